"""Every command and its options."""

from argparse import ArgumentParser
from collections.abc import Callable

from kibitzd import __version__
from kibitzd.cli.options import Options

_Command = Callable[[str, str], Options]
_MODULES = {"eval": "evaluate"}
_OR_ARCHIVE = " (default: the archive)"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser("kibitzd", description="Predicts what people will play in live chess.")
    parser.add_argument("--version", action="version", version=f"kibitzd {__version__}")
    commands, made = parser.add_subparsers(required=True, metavar="COMMAND"), []

    def command(name: str, summary: str) -> Options:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        sub.set_defaults(module=_MODULES.get(name, name))
        made.append(Options(sub))
        return made[-1]

    for add in (_live, _operation, _fair_play, _data, _models):
        add(command)
    for options in made:
        options.finish()
    return parser


def _targets(options: Options) -> Options:
    summary = (
        "tv, tv:CHANNEL, @USER, arenas, broadcasts, a PGN file or address that is being "
        "rewritten, or the Lichess address of a game, team, arena, Swiss or broadcast"
    )
    options.add("targets", "TARGET", summary, nargs="*").conventions().under("which games")
    options.setting("--players", "FILE", "follow these Lichess users, a name a line")
    options.kinds_of_game()
    return options.switch("--both-listed", "only games between two of the players, or of a team")


def _live(command: _Command) -> None:
    demo = command("demo", "play famous and synthetic games through the daemon, offline")
    demo.pace("3", 6).flag("--once", "exit after one showing").daemon()

    watch = command("watch", "follow live games")
    watch.flag("--once", "exit when the games found have ended")
    watch.flag("--stay", "keep running with nothing to follow; paste targets into the page")
    summary = "games a day for `arenas` and `broadcasts`, such as blitz:1200-1599=500"
    _targets(watch).setting("--quota", "SPEED:LOW-HIGH=N", summary)
    watch.setting("--max-games", "N", "the most games at once from arenas and Swiss events")
    watch.lichess()
    watch.setting("--game-streams", "N", "streams to open before falling back to polling")
    watch.setting(
        "--broadcast-streams", "N", "the same for broadcasts (default: 2; 7 with a token)"
    )
    watch.setting("--poll-s", "S", "seconds between polls for moves")
    watch.setting("--discover-s", "S", "seconds between looks for new games")
    watch.setting("--pause-s", "S", "the pause after a 429")
    watch.setting("--silence-s", "S", "the silence after which a stream is reopened")
    watch.setting("--backoff-s", "S", "the longest wait before a retry").daemon()

    replay = command("replay", "play stored games as if they were live").files().pace("1", 100)
    replay.path("--annotate", "FILE", "write the games as PGN with the findings").daemon()


def _operation(command: _Command) -> None:
    events = command("events", "print the journal as NDJSON")
    events.count("--after", "start after this `seq`", 0, least=0).flag("--follow", "keep printing")

    links = command("links", "print the pages' addresses, with their tokens")
    links.setting("--listen", "HOST:PORT", "as the daemon has it")
    scoreboard = command("scoreboard", "show how the predictions have fared").json()
    scoreboard.add(
        "--window", None, "a line for each", choices=("hour", "day", "all"), default="day"
    )
    scoreboard.count("--days", "how far back", 7).kafka("read the workers' table instead")

    command("process", "run the monitors as a Faust worker").kafka("the cluster").budget()
    doctor = command("doctor", "check this machine, and list the games that any targets have")
    _targets(doctor.kafka("check this cluster too")).lichess().model()


def _fair_play(command: _Command) -> None:
    enroll = command("enroll", "build players' profiles, or add games to them")
    enroll.files(" (default: the archive if it has ten of the player's games, or else Lichess)")
    enroll.players()
    enroll.add("--from", None, "with no files", dest="source", choices=("archive", "lichess"))
    enroll.count("--games", "only the latest (default: 200 from Lichess; at most 1,500 are kept)")
    enroll.date("--before", "leave out games from this day on")
    enroll.flag("--afresh", "forget the games that the profile has")
    enroll.flag("--fine-tune", "also try training a whole network on the player").device().lichess()

    profiles = command("profiles", "list profiles, add the archive's new games to them, or delete")
    profiles.add("action", None, "", nargs="?", choices=("list", "update", "delete"))
    profiles.add("names", "NAME", "", nargs="*").json()

    identify = command("identify", "rank the profiles by how like them a player's games are")
    identify.files().players().count("--games", "only each player's first").json()

    review = command("review", "write the fair-play report for stored games").files().players()
    review.path("--out", "FILE", "the HTML report", default="review.html").json().budget().engine()


def _data(command: _Command) -> None:
    export = command("export", "write the archive as PGN and Parquet, in splits")
    export.path("out", "FOLDER", "empty, or an earlier export", nargs="?", default="export")
    export.date("--cut-off", "games after this day are the `future` split")
    export.flag("--pseudonyms", "replace names and ids")
    summary = "keep this split out of all training, promotion, calibration and profiles"
    export.add("--freeze", None, summary, choices=("validation", "test", "future"))
    export.kafka("first add the workers' archive to this one").under("which games")
    export.date("--since", "from this day").date("--until", "to this day").ratings().players()
    export.kinds_of_game()
    summary = "any of incomplete, bot, variant, backfilled, replayed"
    export.add("--without", "LIST", summary, action="append", default=[])

    erase = command("erase", "remove players from everything in the data folder")
    erase.add("names", "NAME", "", nargs="+")


def _models(command: _Command) -> None:
    train = command("train", "train a model, its calibration and its refiner").files(_OR_ARCHIVE)
    train.path("--out", "FILE", "where to write the model (default: KIND.safetensors)")
    train.count("--positions", "how many to learn from (default: 12 million, or two passes)")
    train.count("--batch", "positions a step (default: 1024; 256 for Otter)")
    train.count("--seed", "for the first weights and the order of positions", 0, least=0)
    train.count("--threads", "for features and for torch (default: every core)")
    train.flag("--refiner-only", "keep the network of --model, and fit the rest to it")
    train.count("--refiner-positions", "to search for the refiner", 40_000)
    train.path("--classical", "FILE", "over-the-board games to calibrate on", nargs="+", default=[])
    train.path("--brilliance", "LABELS", "fit the brilliance classifier instead").model()

    retrain = command(
        "retrain", "train on newly archived games, and promote the model if it is better"
    )
    retrain.count("--positions", "how many to learn from (default: one pass)")
    retrain.flag("--back", "go back to the model before the last promotion instead").device()

    evaluate = command("eval", "measure a model's predictions").files(_OR_ARCHIVE).json()
    evaluate.path("--plots", "FOLDER", "also draw a PNG for each file")
    evaluate.flag("--ablation", "also score with history and clocks hidden")
    evaluate.path(
        "--chess2vec", "FILE", "also score Chess2vec, fitted to these games", action="append"
    )
    evaluate.count("--games", "only the first of each file")
    evaluate.path(
        "--brilliance", "LABELS", "measure brilliance flags instead, here and on the games"
    )
    evaluate.path("--roster", "TSV", "measure these players' profiles, and the alerts, instead")
    evaluate.model()
