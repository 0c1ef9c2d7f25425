"""Downloads players' past games, a page at a time, so that live polling gets its turns."""

import asyncio
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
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
_MAX_READ_PER_WANTED = 5  # so that a player of other variants is not read to the end


async def download_past_games(
    settings: Settings,
    token: str | None,
    names: Mapping[str, str],
    count: int,
    before: str | None,
    folder: Path,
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
                pages = _Pages(folder / f"{key}.{before or 'latest'}.ndjson")
                await _download(lichess, name, count, round(1000 * until.timestamp()), pages)
                histories[key] = pages
            except Refused as refusal:
                log.error("no games from Lichess", player=name, cause=str(refusal))
    return {key: pages.take()[:count] for key, pages in histories.items()}


class _Pages:
    def __init__(self, path: Path) -> None:
        self._path, self.exports = path, list[GameJson]()
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_mtime > time.time() - _RESUMABLE_FOR_S:
            *whole, _cut_off = path.read_bytes().split(b"\n")
            self.exports = [msgspec.json.decode(line, type=GameJson) for line in whole]
        path.write_bytes(msgspec.json.Encoder().encode_lines(self.exports))
        self.games = _playable(self.exports)

    def add(self, page: list[GameJson]) -> None:
        self.exports += page
        self.games += _playable(page)
        with self._path.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(page))

    def take(self) -> list[Game]:
        self._path.unlink()
        return self.games


def _playable(exports: list[GameJson]) -> list[Game]:
    return [game for export in exports if (game := export.read().game) and game.playable]


async def _download(
    lichess: LichessClient, name: str, count: int, until_ms: int, pages: _Pages
) -> None:
    with progress(f"fetching {name}", count, "games", len(pages.games)) as bar:
        while (had := len(pages.games)) < count:
            if len(pages.exports) >= _MAX_READ_PER_WANTED * count:
                log.warning("stopping, as most games are of other variants", player=name, found=had)
                return
            passed_over = len(pages.exports) - had  # As many again may be.
            wanted = min(PAGE, count - had + passed_over)
            older_than = min([until_ms, *(export.created_at for export in pages.exports)])
            page = await lichess.call(f"the user {name}", partial(_page, name, older_than, wanted))
            pages.add(page)
            bar.update(min(count, len(pages.games)) - had)
            if len(page) < wanted:
                return
            await asyncio.sleep(_PAGE_GAP_S)


def _page(name: str, older_than_ms: int, count: int, client: berserk.Client) -> list[GameJson]:
    # With a filter such as `perf_type`, Lichess goes by the time of a game's last move instead of
    # its start, and paging would skip games.
    exports = client.games.export_by_player(
        name, as_pgn=False, until=older_than_ms - 1, max=count, clocks=True
    )
    # berserk turns Lichess's milliseconds into dates.
    return [
        msgspec.convert(
            export | {"createdAt": round(1000 * export["createdAt"].timestamp())}, GameJson
        )
        for export in exports
        if isinstance(export, dict)
    ]
