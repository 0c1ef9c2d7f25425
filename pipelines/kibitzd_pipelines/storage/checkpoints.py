"""Small notes that outlast a run: how far each consumer and source had got, and what was missed."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from kibitzd_models.io.atomic_write import atomic_path
from kibitzd_pipelines.storage.database import storage_errors

FORMAT = 1


class _Checkpoint(msgspec.Struct):
    format: int
    name: str
    value: Any


class Gap(msgspec.Struct, kw_only=True):
    """A time in which a source's games may have been missed, and could not be fetched."""

    format: int = FORMAT
    source: str
    since: str
    until: str
    cause: str


class Checkpoints:
    """A file for each, so that no two writers ever wait for one another."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "bookmarks"
        self._gaps = self._folder / "gaps.ndjson"

    def get(self, name: str) -> Any:
        """None if there is none. Starting again is always safe, so a torn one counts as none."""
        try:
            return msgspec.json.decode(self._path(name).read_bytes(), type=_Checkpoint).value
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def put(self, name: str, value: Any) -> None:
        path = self._path(name)
        with storage_errors("write", path):
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_path(path) as draft:
                draft.write_bytes(msgspec.json.encode(_Checkpoint(FORMAT, name, value)))

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def gaps(self) -> Iterator[Gap]:
        lines = self._gaps.read_bytes().splitlines() if self._gaps.exists() else []
        for line in lines:
            try:
                yield msgspec.json.decode(line, type=Gap)
            except msgspec.DecodeError:
                continue  # The disk filled up in the middle of it.

    def add_gap(self, gap: Gap) -> None:
        with storage_errors("write to", self._gaps):
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._gaps.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(gap))

    def forget(self, source: str) -> None:
        self.delete(source)
        if kept := [gap for gap in self.gaps() if gap.source.lower() != source.lower()]:
            self._gaps.write_bytes(msgspec.json.Encoder().encode_lines(kept))
        else:
            self._gaps.unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        kind = re.split(r"\W", name)[0][:20]
        return (
            self._folder / f"{kind}-{hashlib.sha256(name.lower().encode()).hexdigest()[:12]}.json"
        )
