"""The folder of profiles. Each is one file, which keeps its games so that it can be rebuilt."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyzstd
import structlog

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError
from kibitzd_models.game import Game, player_key
from kibitzd_models.game.stored_game import StoredGame
from kibitzd_models.io.weights_file import (
    arrays_of,
    load_into,
    prefixed,
    read_weights,
    section,
    write_weights,
)
from kibitzd_models.predictors.scorer.network import MoveScorer, Shape
from kibitzd_models.profiles.clock_model import ClockModel
from kibitzd_models.profiles.plans import Plans
from kibitzd_models.profiles.profile import Profile, ProfileMetadata
from kibitzd_models.profiles.repertoire import Repertoire
from kibitzd_models.profiles.style import Style

log = structlog.get_logger()
_KIND, _SUFFIX = "profile", ".profile"
_MAX_BYTES = 990_000


class ProfileStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        key = player_key(name)
        readable = re.sub(r"[^a-z0-9]+", "-", key).strip("-")[:40]
        return self.folder / f"{readable}-{hashlib.sha256(key.encode()).hexdigest()[:8]}{_SUFFIX}"

    def network_path(self, name: str) -> Path:
        """Of the player's fine-tuned network, if there is one."""
        return self.path(name).with_suffix(".safetensors")

    def stamps(self) -> dict[Path, int]:
        """Every profile's file, with a number that changes when it does."""
        stamps = {}
        for path in sorted(self.folder.glob(f"*{_SUFFIX}")):
            try:
                stamps[path] = path.stat().st_mtime_ns
            except FileNotFoundError:
                continue  # It has just been deleted.
        return stamps

    def profiles(self) -> list[Profile]:
        return [profile for path in self.stamps() if (profile := self.read_or_warn(path))]

    def read(self, path: Path) -> Profile:
        """Raises `ModelError` if it is damaged."""
        arrays, about = read_weights(path)
        try:
            return Profile(
                msgspec.convert(about[_KIND], ProfileMetadata),
                Repertoire(**section(arrays, "repertoire")),
                Style(**section(arrays, "style")),
                Plans(**section(arrays, "plans")),  # 0.1.0 stored none.
                ClockModel(**section(arrays, "tempo")),
                arrays["move_counts"],
                arrays["game_marks"],
            )
        except (KeyError, TypeError, msgspec.ValidationError) as error:
            raise ModelError(f"{path} is no profile; delete it and enroll again") from error

    def read_or_warn(self, path: Path) -> Profile | None:
        try:
            return self.read(path)
        except ModelError as error:
            log.warning("skipping a profile", cause=str(error))
            return None

    def games(self, name: str) -> list[Game]:
        """Those kept in a player's profile; none if there is no profile."""
        if not (path := self.path(name)).exists():
            return []
        try:
            text = pyzstd.decompress(read_weights(path)[0]["games"].tobytes())
            return [stored.game() for stored in msgspec.json.decode(text, type=list[StoredGame])]
        except (KeyError, pyzstd.ZstdError, msgspec.DecodeError) as error:
            raise ModelError(f"{path} is damaged; delete it and enroll again") from error

    def put(self, profile: Profile, games: Sequence[Game]) -> None:
        """Keeps as many of the latest games as leave the file under a megabyte."""
        arrays = {"move_counts": profile.move_counts, "game_marks": profile.game_marks}
        for part in ("repertoire", "style", "plans", "tempo"):
            arrays |= prefixed(getattr(profile, part)._asdict(), part)
        room = _MAX_BYTES - _size(arrays)
        while len(packed := _packed(games)) > room:
            games = games[len(games) - int(0.97 * len(games) * room / len(packed)) :]
        about = {"kind": _KIND, _KIND: msgspec.to_builtins(profile.metadata)}
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_weights(self.path(profile.metadata.name), arrays | {"games": packed}, about)
        if not profile.metadata.fine_tuned:
            self.network_path(profile.metadata.name).unlink(missing_ok=True)

    def network(self, name: str, shape: Shape) -> MoveScorer:
        """Raises `ModelError` if it is missing or damaged."""
        network, path = MoveScorer(shape), self.network_path(name)
        load_into(network, read_weights(path)[0], f"{path} is damaged")
        return network

    def put_network(self, name: str, network: MoveScorer) -> None:
        arrays = {part: array.astype(np.float16) for part, array in arrays_of(network).items()}
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_weights(self.network_path(name), arrays, {"kind": "fine-tuned"})

    def delete(self, name: str) -> bool:
        """Whether there was one."""
        found = self.path(name).exists()
        for path in (self.path(name), self.network_path(name)):
            path.unlink(missing_ok=True)
        return found


def _packed(games: Sequence[Game]) -> Array:
    text = msgspec.json.encode(list(map(StoredGame.of, games)))
    return np.frombuffer(pyzstd.compress(text, 9), np.uint8)


def _size(arrays: Mapping[str, Array]) -> int:
    return sum(array.nbytes for array in arrays.values())
