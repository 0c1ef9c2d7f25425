"""Removes a player from a data folder: their games, what was said of them, and every mention."""

import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import msgspec

from kibitzd_models.game import player_key
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.events import Alert, Event, Evidence, GameHeader
from kibitzd_pipelines.fair_play.player_history import decode_player_history
from kibitzd_pipelines.monitors.scoreboard import decode_game_score
from kibitzd_pipelines.storage.analysis_queue import AnalysisQueue
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from kibitzd_pipelines.storage.database import DAMAGED_FOLDER, StorageError, storage_errors
from kibitzd_pipelines.storage.journal import Journal, JournalCursor
from kibitzd_pipelines.storage.monitor_store import MonitorStore
from kibitzd_pipelines.storage.running_games import RunningGames

_E = TypeVar("_E", bound=Event)


def erase(name: str, folder: Path, profile_store: ProfileStore, cache: Path) -> Counter[str]:
    """Returns how much of each went.

    Raises `StorageError` if a daemon is using the folder, or if anything may be left.
    """
    key, gone = player_key(name), Counter[str]()
    with closing(Journal(folder)) as journal, closing(Archive(folder)) as archive:
        games = {summary.game for summary in archive.summaries(name)}
        with closing(JournalCursor(folder, 0, ("game_started", "game_updated"))) as cursor:
            headers = (event for event in cursor if isinstance(event, GameHeader))
            games |= {h.game for h in headers if _plays(key, h)}
        with closing(RunningGames(folder)) as running:
            headers = (e for told in running.by_game() for e in told if isinstance(e, GameHeader))
            games |= {h.game for h in headers if _plays(key, h)}
        # The stores that name the games go last, so that an interrupted erasure can be repeated.
        with closing(MonitorStore(folder)) as monitor_store:
            _from_monitor_store(monitor_store, key, games)
        with closing(AnalysisQueue(folder)) as analysis_queue:
            for game in games:
                analysis_queue.remove(game)
            analysis_queue.scrub()
        gone["profiles"] = profile_store.delete(name)
        for profile in profile_store.profiles():
            stored = profile_store.games(profile.metadata.name)
            kept = [game for game in stored if key not in (game.white.key, game.black.key)]
            if len(kept) < len(stored):
                profile_store.put(profile, kept)
        for part in ("corpora", "downloads"):
            if (cache / part).exists():
                with storage_errors("delete", cache / part):
                    shutil.rmtree(cache / part)
        Checkpoints(folder).forget(f"@{name}")

        with closing(RunningGames(folder)) as running:
            running.remove(games)
            running.scrub()
        for game in games:
            del archive[game]
        archive.scrub()
        with closing(JournalCursor(folder, 0, ("evidence", "alert"))) as cursor:
            revised = [new for old in cursor if (new := _unnamed(old, key)) is not old]
        gone.update(games=len(games), events=journal.erase(games, key, revised))
    _check_nothing_is_left(name, folder, profile_store)
    return gone


def _check_nothing_is_left(name: str, folder: Path, profile_store: ProfileStore) -> None:
    unreadable = [path for path in profile_store.stamps() if not profile_store.read_or_warn(path)]
    if left := [*unreadable, *(folder / DAMAGED_FOLDER).glob("*")]:
        raise StorageError(
            f"{name} is erased from all but damaged files, which cannot be searched; "
            f"to finish, delete {', '.join(map(str, left))}"
        )


def _plays(key: str, header: GameHeader) -> bool:
    return key in map(player_key, (header.white.name, header.black.name))


def _from_monitor_store(monitor_store: MonitorStore, key: str, games: set[str]) -> None:
    for table, shape in ((monitor_store.evidence, Evidence), (monitor_store.alerts, Alert)):
        for place, value in list(table.items()):
            event = msgspec.json.decode(value, type=shape)
            if player_key(event.player) == key or getattr(event, "game", None) in games:
                del table[place]
            elif (unnamed := _unnamed(event, key)) is not event:
                table[place] = msgspec.json.encode(unnamed)
    for place, value in list(monitor_store.player_histories.items()):
        if player_key((player_history := decode_player_history(value)).player) == key:
            del monitor_store.player_histories[place]
        else:
            player_history.entries = [
                entry for entry in player_history.entries if entry.game not in games
            ]
            player_history.alerts = {
                name: _unnamed(alert, key) for name, alert in player_history.alerts.items()
            }
            monitor_store.player_histories[place] = msgspec.json.encode(player_history)
    cards = [
        place
        for place, value in monitor_store.scores.items()
        if decode_game_score(value).game in games
    ]
    for place in cards:
        del monitor_store.scores[place]
    monitor_store.scrub()


def _unnamed(event: _E, key: str) -> _E:
    """The very same event, unless it says that someone resembles the player."""
    replace = msgspec.structs.replace
    if isinstance(event, Alert) and event.resembles and player_key(event.resembles) == key:
        grounds = [line.replace(event.resembles, "an erased player") for line in event.grounds]
        return replace(event, resembles=None, grounds=grounds)
    if (
        isinstance(event, Evidence)
        and (like := event.identity)
        and key in map(player_key, like.rivals)
    ):
        rivals = {name: score for name, score in like.rivals.items() if player_key(name) != key}
        return replace(event, identity=replace(like, rivals=rivals))
    return event
