"""The models that retraining has promoted, the latest of which is the one in use."""

from pathlib import Path

import msgspec

from kibitzd_models.errors import InputError
from kibitzd_models.io.atomic_write import atomic_text_file
from kibitzd_pipelines.storage.versioned_json import Versioned, read_versioned


class _PromotedFiles(Versioned):
    files: tuple[str, ...] = ()  # the oldest first


class Promotions:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "models"
        self._path = self.folder / "promoted.json"

    @property
    def current(self) -> str:
        """As a `--model` value."""
        files = self._read().files
        return str(self.folder / files[-1]) if files else "bundled"

    def promote(self, file: Path) -> None:
        """The file is in `folder`."""
        self._write((*self._read().files, file.name))

    def step_back(self) -> None:
        if not (files := self._read().files):
            raise InputError("no model has been promoted, so the bundled one is in use already")
        self._write(files[:-1])

    def _read(self) -> _PromotedFiles:
        return (
            read_versioned(self._path, _PromotedFiles, "delete it to use the bundled model")
            or _PromotedFiles()
        )

    def _write(self, files: tuple[str, ...]) -> None:
        with atomic_text_file(self._path) as out:
            out.write(msgspec.json.encode(_PromotedFiles(files=files)).decode())


def resolve_auto(spec: str, data_folder: Path | None) -> str:
    """A `--model` value in which `auto`, alone or in a blend, is replaced by the model in use."""
    if "auto" not in (parts := spec.split("+")):
        return spec
    current = Promotions(data_folder).current if data_folder else "bundled"
    return "+".join(current if part == "auto" else part for part in parts)
