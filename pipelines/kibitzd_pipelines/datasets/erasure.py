"""Removes a player from a data folder: their games, what was said of them, and every mention."""

import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import msgspec

from kibitzd_models.game import player_key
from kibitzd_models.profiles.store import Shelf
from kibitzd_pipelines.events import Alert, Event, Evidence, GameHeader
from kibitzd_pipelines.fair_play.monitor import decode_dossier
from kibitzd_pipelines.monitors.scoreboard import decode_card
from kibitzd_pipelines.storage.analysis_queue import Docket
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.checkpoints import Bookmarks
from kibitzd_pipelines.storage.journal import Cursor, Journal
from kibitzd_pipelines.storage.monitor_store import Casebook

_E = TypeVar("_E", bound=Event)


def erase(name: str, folder: Path, shelf: Shelf, cache: Path) -> Counter[str]:
    """Raises `StorageError` if a daemon is using the folder. Returns how much of each went."""
    key, gone = player_key(name), Counter[str]()
    with closing(Journal(folder)) as journal, closing(Archive(folder)) as archive:
        games = {summary.game for summary in archive.summaries(name)}
        with closing(Cursor(folder, 0, ("game_started", "game_updated"))) as cursor:
            headers = (event for event in cursor if isinstance(event, GameHeader))
            games |= {
                h.game for h in headers if key in map(player_key, (h.white.name, h.black.name))
            }
        # The two that name the games go last, so that an erasure which is cut off can be repeated.
        with closing(Casebook(folder)) as casebook:
            _from_casebook(casebook, key, games)
        with closing(Docket(folder)) as docket:
            for game in games:
                docket.strike(game)
            docket.scrub()
        gone["profiles"] = shelf.delete(name)
        for profile in shelf.profiles():
            stored = shelf.games(profile.facts.name)
            kept = [game for game in stored if key not in (game.white.key, game.black.key)]
            if len(kept) < len(stored):
                shelf.put(profile, kept)
        for part in ("corpora", "downloads"):
            shutil.rmtree(cache / part, ignore_errors=True)
        Bookmarks(folder).forget(f"@{name}")

        for game in games:
            del archive[game]
        archive.scrub()
        with closing(Cursor(folder, 0, ("evidence", "alert"))) as cursor:
            revised = [new for old in cursor if (new := _unnamed(old, key)) is not old]
        gone.update(games=len(games), events=journal.erase(games, key, revised))
    return gone


def _from_casebook(casebook: Casebook, key: str, games: set[str]) -> None:
    for table, shape in ((casebook.evidence, Evidence), (casebook.alerts, Alert)):
        for place, value in list(table.items()):
            event = msgspec.json.decode(value, type=shape)
            if player_key(event.player) == key or getattr(event, "game", None) in games:
                del table[place]
            elif (unnamed := _unnamed(event, key)) is not event:
                table[place] = msgspec.json.encode(unnamed)
    for place, value in list(casebook.dossiers.items()):
        if player_key((dossier := decode_dossier(value)).player) == key:
            del casebook.dossiers[place]
        else:
            dossier.entries = [entry for entry in dossier.entries if entry.game not in games]
            dossier.alerts = {name: _unnamed(alert, key) for name, alert in dossier.alerts.items()}
            casebook.dossiers[place] = msgspec.json.encode(dossier)
    cards = [place for place, value in casebook.scores.items() if decode_card(value).game in games]
    for place in cards:
        del casebook.scores[place]
    casebook.scrub()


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
