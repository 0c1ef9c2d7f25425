import asyncio
import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import structlog

from kibitzd.config import Settings, read_token
from kibitzd.sources.game_filter import GameFilter
from kibitzd.sources.lichess.past_games import download_past_games
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.predictors.device import choose_device
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.builder import MAX_GAMES, MIN_GAMES, usable_games
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.fair_play.enrolment import Enroller
from kibitzd_pipelines.fair_play.names import warn_of_other_spellings
from kibitzd_pipelines.progress import progress

log = structlog.get_logger()
_FROM_LICHESS = 200


def run(arguments: Namespace, settings: Settings) -> int:
    names = chosen_names(arguments.player, settings.players)
    if arguments.files and arguments.source:
        raise InputError("give either files or --from, not both")
    files, wanted = find_files(arguments.files), GameFilter(settings).admits
    enroller = Enroller(
        settings.folder,
        ProfileStore(settings.profiles),
        reference_model(),
        before=arguments.before,
        latest=arguments.games,
        afresh=arguments.afresh,
        tuning_on=choose_device(settings.device) if arguments.fine_tune else None,
    )
    if arguments.files:
        read = filter(wanted, read_games(files, settings.conventions))
        games = _gathered(warn_of_other_spellings(read, names.values()), names, arguments.before)
    else:
        games = _fetched(arguments, settings, names, enroller, wanted)
    return int(not enroller.enroll_all(names, games))


def _gathered(
    games: Iterable[Game], names: Mapping[str, str], before: str | None
) -> dict[str, list[Game]]:
    found: dict[str, list[Game]] = defaultdict(list)
    with progress("reading", None, "games") as bar:
        for game in games:
            bar.update()
            for key in {game.white.key, game.black.key} & names.keys():
                found[key].append(game)
                if len(found[key]) > 3 * MAX_GAMES:
                    found[key] = usable_games(found[key], before, 2 * MAX_GAMES)
    return found


def _fetched(
    arguments: Namespace,
    settings: Settings,
    names: Mapping[str, str],
    enroller: Enroller,
    wanted: Callable[[Game], bool],
) -> dict[str, list[Game]]:
    games: dict[str, list[Game]] = {}
    if arguments.source != "lichess":
        games = {key: list(filter(wanted, enroller.archived(name))) for key, name in names.items()}
    missing = {key: name for key, name in names.items() if len(games.get(key, ())) < MIN_GAMES}
    if enough := len(names) - len(missing):
        log.info("taking games from the archive; --from lichess fetches them", players=enough)
    if missing and arguments.source != "archive":
        token, count = read_token(settings, os.environ), arguments.games or _FROM_LICHESS
        folder = settings.cache / "downloads"
        # With a filter, the download reads further back.
        only = wanted if settings.speeds or settings.rated else None
        games |= asyncio.run(
            download_past_games(settings, token, missing, count, arguments.before, folder, only)
        )
    return games
