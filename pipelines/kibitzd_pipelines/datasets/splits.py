"""The splits of "Learning Models of Individual Behavior in Chess", and frozen hold-outs."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from kibitzd_models.game import Game
from kibitzd_models.io.atomic_write import atomic_text_file
from kibitzd_pipelines.storage.versioned_json import Versioned, read_versioned

TRAIN, VALIDATION, TEST, FUTURE = SPLITS = ("train", "validation", "test", "future")
_FILE_NAME = "hold-out.json"


def split_of(game_id: str, date: str, cut_off: str | None) -> str:
    """80, 10 and 10 in a hundred by the id alone, so that no game ever changes its split."""
    if cut_off and date > cut_off:
        return FUTURE
    tenth = int.from_bytes(hashlib.sha256(game_id.encode()).digest()[:8]) % 10
    return {8: VALIDATION, 9: TEST}.get(tenth, TRAIN)


def is_for_training(game: Game) -> bool:
    return split_of(game.id, game.began, cut_off=None) == TRAIN


def fingerprint(game: Game) -> str:
    """Of the moves alone, so that a game is known again under pseudonyms or from another source."""
    return hashlib.blake2b(
        " ".join((game.start_fen, *game.moves)).encode(), digest_size=8
    ).hexdigest()


class HoldOut(Versioned, kw_only=True):
    """Games that nothing may be fitted to or chosen by."""

    games: set[str] = msgspec.field(default_factory=set)

    @classmethod
    def load(cls, folder: Path) -> "HoldOut":
        return read_versioned(folder / _FILE_NAME, cls, "restore it, or freeze again") or cls()

    def save(self, folder: Path) -> None:
        with atomic_text_file(folder / _FILE_NAME) as out:
            out.write(msgspec.json.encode(self, order="sorted").decode())

    @property
    def version(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()

    def without(self, games: Iterable[Game]) -> Iterator[Game]:
        return (game for game in games if not self.games or fingerprint(game) not in self.games)
