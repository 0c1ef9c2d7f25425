"""Downloads players' past games, a page at a time, so that live polling gets its turns."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from math import inf
from pathlib import Path

import berserk
import msgspec
import structlog

from kibitzd.config import Settings
from kibitzd.sources.http import Refused, open_session
from kibitzd.sources.lichess.client import LichessClient
from kibitzd.sources.targets import parse_user
from kibitzd_models.game import Game
from kibitzd_models.io.lichess_json import GameJson
from kibitzd_pipelines.progress import progress

log = structlog.get_logger()
PAGE = 40  # two seconds' worth
_PAGE_GAP_S = 0.25
_RESUMABLE_FOR_S = 86400
# So that a player of other variants or speeds is not read to the end.
_MAX_READ_PER_WANTED, _MAX_READ_PER_FILTERED = 5, 25


async def download_past_games(
    settings: Settings,
    token: str | None,
    names: Mapping[str, str],
    count: int,
    before: str | None,
    folder: Path,
    wanted: Callable[[Game], bool] | None = None,
) -> dict[str, list[Game]]:
    """Each player's latest games. A download that was cut off goes on from its last page."""
    until = datetime.fromisoformat(before).replace(tzinfo=UTC) if before else datetime.now(UTC)
    histories = {}
    async with open_session(settings) as session:
        lichess = LichessClient(session, settings, token)
        for key, name in names.items():
            try:
                if parse_user(name) != name:
                    raise Refused(f"{name!r} is not a Lichess user name; give files instead")
                pages = _Pages(folder / f"{key}.{before or 'latest'}.ndjson", wanted)
                await _download(lichess, name, count, round(1000 * until.timestamp()), pages)
                histories[key] = pages
            except Refused as refusal:
                log.error("no games from Lichess", player=name, cause=str(refusal))
    return {key: pages.take()[:count] for key, pages in histories.items()}


class _Pages:
    def __init__(self, path: Path, wanted: Callable[[Game], bool] | None) -> None:
        self._path, self.wanted, self.exports = path, wanted, list[GameJson]()
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_mtime > time.time() - _RESUMABLE_FOR_S:
            *whole, _cut_off = path.read_bytes().split(b"\n")
            self.exports = [msgspec.json.decode(line, type=GameJson) for line in whole]
        path.write_bytes(msgspec.json.Encoder().encode_lines(self.exports))
        self.games = self._usable(self.exports)

    def add(self, page: list[GameJson]) -> None:
        self.exports += page
        self.games += self._usable(page)
        with self._path.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(page))

    def take(self) -> list[Game]:
        self._path.unlink()
        return self.games

    def _usable(self, exports: list[GameJson]) -> list[Game]:
        games = [game for export in exports if (game := export.read().game) and game.playable]
        return list(filter(self.wanted, games)) if self.wanted else games


async def _download(
    lichess: LichessClient, name: str, count: int, until_ms: int, pages: _Pages
) -> None:
    limit = count * (_MAX_READ_PER_FILTERED if pages.wanted else _MAX_READ_PER_WANTED)
    with progress(f"fetching {name}", count, "games", len(pages.games)) as bar:
        while (had := len(pages.games)) < count:
            if len(pages.exports) >= limit:
                log.warning(
                    "stopping, as most games are of other variants or speeds",
                    player=name,
                    found=had,
                )
                return
            passed_over = len(pages.exports) - had  # As many again may be.
            wanted = min(PAGE, count - had + passed_over)
            older_than = min([until_ms, *(export.created_at for export in pages.exports)])
            page = await lichess.call(
                f"the user {name}", partial(_page, name, None, older_than, wanted)
            )
            pages.add(page)
            bar.update(min(count, len(pages.games)) - had)
            if len(page) < wanted:
                return
            await asyncio.sleep(_PAGE_GAP_S)


async def games_between(
    lichess: LichessClient, name: str, since_ms: int | None, until_ms: int | None
) -> AsyncIterator[GameJson]:
    """A player's finished games that began in that time, the newest first."""
    while True:
        page = await lichess.call(
            f"the user {name}", partial(_page, name, since_ms, until_ms, PAGE)
        )
        for export in page:
            yield export
        oldest_ms = min((export.created_at for export in page), default=0)
        if len(page) < PAGE or not 0 < oldest_ms < (until_ms or inf):
            return
        until_ms = oldest_ms
        await asyncio.sleep(_PAGE_GAP_S)


def _page(
    name: str, since_ms: int | None, older_than_ms: int | None, count: int, client: berserk.Client
) -> list[GameJson]:
    # With a filter such as `perf_type`, Lichess goes by the time of a game's last move instead of
    # its start, and paging would skip games.
    exports = client.games.export_by_player(
        name,
        as_pgn=False,
        since=since_ms,
        until=older_than_ms and older_than_ms - 1,
        max=count,
        clocks=True,
        opening=True,
    )
    # berserk turns Lichess's milliseconds into dates.
    return [
        msgspec.convert(
            export | {"createdAt": round(1000 * export["createdAt"].timestamp())}, GameJson
        )
        for export in exports
        if isinstance(export, dict)
    ]
