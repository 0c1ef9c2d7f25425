"""Flags that several commands have."""

from argparse import SUPPRESS, ArgumentError, ArgumentParser, _ActionsContainer
from contextlib import suppress
from pathlib import Path

from kibitzd.cli.arguments import values

ParserOrGroup = _ActionsContainer


def add_game_files(parser: ArgumentParser, default: str | None = None) -> None:
    """With a `default`, which says what is read instead, the files may be left out."""
    formats = "PGN or Lichess NDJSON, plain or as .zst, .gz or .bz2; or a folder of them"
    parser.add_argument(
        "files",
        metavar="FILE",
        type=Path,
        nargs="*" if default else "+",
        help=f"{formats} (default: {default})" if default else formats,
    )
    add_pgn_conventions(parser)


def add_targets(parser: ArgumentParser) -> ParserOrGroup:
    parser.add_argument(
        "targets",
        metavar="TARGET",
        nargs="*",
        help="tv, tv:CHANNEL, @USER, arenas, broadcasts, a PGN file or address that is being "
        "rewritten, or the Lichess address of a game, team, arena, Swiss or broadcast",
    )
    add_pgn_conventions(parser)
    group = parser.add_argument_group("which games")
    group.add_argument(
        "--players", metavar="FILE", help="follow these Lichess users, a name a line"
    )
    add_game_filters(group)
    group.add_argument(
        "--both-listed",
        action="store_true",
        default=None,
        help="only games between two of the players, or of a team",
    )
    return group


def add_pgn_conventions(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--time-control",
        metavar="CONTROL",
        help="such as 25min+10s; it overrides the tag in games that are not from a server",
    )
    parser.add_argument(
        "--date-order", metavar="dmy|mdy", help="how to read a date such as 01/02/2026"
    )


def add_game_filters(parser: ParserOrGroup) -> None:
    parser.add_argument(
        "--speeds", "--speed", metavar="LIST", action="append", help="such as blitz,rapid or 45+45"
    )
    parser.add_argument("--rated", action="store_true", default=None, help="only rated games")


def add_players(parser: ParserOrGroup) -> None:
    parser.add_argument(
        "--player",
        metavar="NAME",
        action="append",
        default=[],
        help="as the games have it; may be repeated",
    )
    parser.add_argument("--players", metavar="FILE", help="a name a line")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print lines of JSON instead")


def add_replay_speed(parser: ArgumentParser, *, speed: str, boards: int) -> None:
    parser.add_argument(
        "--speed",
        metavar="N|max",
        type=values.replay_speed,
        default=speed,
        help="times real speed; `max` searches every position and does not wait",
    )
    parser.add_argument(
        "--boards", metavar="N", type=values.positive, default=boards, help="games in play at once"
    )


def add_lichess(parser: ArgumentParser) -> ParserOrGroup:
    group = parser.add_argument_group("Lichess")
    group.add_argument("--token-file", metavar="FILE", help="holds a token; or set KIBITZD_TOKEN")
    group.add_argument(
        "--contact", metavar="TEXT", help="how Lichess can reach you, for the User-Agent"
    )
    group.add_argument("--lichess-url", metavar="URL", help="the server")
    return group


def add_alert_budget(parser: ArgumentParser) -> ParserOrGroup:
    group = parser.add_argument_group("fair play")
    group.add_argument(
        "--alert-budget",
        metavar="N",
        help="false alerts to accept from the roster in 100 games each (default: 1 in 25 players)",
    )
    group.add_argument(
        "--roster-size", metavar="N", help="players who share it (default: those listed)"
    )
    return group


def add_device(parser: ParserOrGroup) -> None:
    parser.add_argument("--device", help="auto, cpu, cuda or cuda:N")


def add_model(parser: ArgumentParser, *, several: bool = False) -> ParserOrGroup:
    """With `several`, the flag may be repeated, and its values are in `models`."""
    group = parser.add_argument_group("model")
    kinds = (
        "auto, bundled, a trained file, otter[:FILE], maia1:FOLDER, maia3[:SIZE|FILE], "
        "a plug-in's package.module:factory, or a blend such as bundled+maia1:FOLDER"
    )
    if several:
        group.add_argument(
            "--model",
            metavar="MODEL",
            dest="models",
            action="append",
            default=[],
            help=f"{kinds}; repeat it to compare models (default: auto)",
        )
    else:
        group.add_argument("--model", help=kinds)
    add_device(group)
    return group


def add_engine(parser: ArgumentParser, *, processes: bool = True) -> ParserOrGroup:
    group = parser.add_argument_group("engine")
    group.add_argument(
        "--engine", metavar="PATH", help="Stockfish, if not on PATH or in /usr/games"
    )
    group.add_argument(
        "--no-engine",
        dest="engine",
        action="store_false",
        default=None,
        help="no refined predictions, judgements, brilliance or assistance",
    )
    if processes:
        group.add_argument(
            "--engines", metavar="N", help="Stockfish processes (default: by the number of cores)"
        )
    return group


def add_effort(parser: ParserOrGroup, default: str) -> None:
    parser.add_argument(
        "--effort",
        metavar="quick|normal|deep|NODES",
        help="how far to search each position: `quick` gives no marks or flags, `normal` confirms "
        f"them, and `deep` gives every position 400,000 nodes (default: {default})",
    )


def add_daemon(parser: ArgumentParser) -> None:
    """For the commands that run the daemon: `watch`, `replay` and `demo`."""
    group = parser.add_argument_group("output")
    group.add_argument(
        "--events", metavar="FILE|-", help="append NDJSON; `-` replaces the terminal view"
    )
    group.add_argument("--quiet", action="store_true", default=None, help="no terminal view")
    group.add_argument("--kafka", metavar="HOST:PORT", help="relay events to this cluster")
    group.add_argument("--webhook", metavar="URL", help="post alerts here")
    group.add_argument("--top-moves", metavar="N", help="moves in each prediction")
    group.add_argument(
        "--batch-size", metavar="N", help="a batch closes at this many moves and positions"
    )
    group.add_argument("--batch-wait-ms", metavar="MS", help="or this long after the one before")

    group = parser.add_argument_group("pages")
    group.add_argument("--listen", metavar="HOST:PORT", help="(default: 127.0.0.1:8765)")
    group.add_argument(
        "--delay",
        metavar="[TARGET=]DELAY",
        action="append",
        help="for viewers, such as 15m or 4plies; may be repeated",
    )
    group.add_argument(
        "--no-web", dest="web", action="store_false", default=None, help="serve nothing"
    )

    add_alert_budget(parser).add_argument(
        "--no-fair-play",
        dest="fair_play",
        action="store_false",
        default=None,
        help="no evidence and no alerts",
    )
    add_model(parser).add_argument(
        "--shadow",
        metavar="MODEL",
        action="append",
        help="also predicts each position, for the scoreboard and exports only; may be repeated",
    )
    add_effort(add_engine(parser), default="no limit, or `normal` at --speed max")


def add_general(parser: ArgumentParser) -> None:
    """For every command, after its own flags."""
    group = parser.add_argument_group("general")
    group.add_argument("--config", metavar="FILE", help="a TOML file of settings")
    group.add_argument("--data-dir", metavar="FOLDER", help="where everything is kept")
    group.add_argument("--log-format", metavar="text|json", help="how to log to standard error")

    # Every command accepts these, so that a script can pass the same flags to each. A command
    # that uses one has added it already, which is the error that is suppressed.
    for flag in ("--events", "--listen", "--model", "--device", "--kafka", "--lichess-url"):
        with suppress(ArgumentError):
            group.add_argument(flag, help=SUPPRESS)
    for name in ("web", "engine"):
        with suppress(ArgumentError):
            group.add_argument(
                f"--no-{name}", dest=name, action="store_false", default=None, help=SUPPRESS
            )
