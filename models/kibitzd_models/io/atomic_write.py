"""Writes files whole or not at all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from kibitzd_models.errors import InputError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Where to write what will take the file's place, if nothing goes wrong."""
    draft = path.with_name(path.name + ".draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        with suppress(OSError):  # It is in its place, or was never made.
            draft.unlink()


@contextmanager
def atomic_text_file(path: Path, sources: Iterable[Path] = ()) -> Iterator[TextIO]:
    """For text. It never writes over one of the files that it is made from."""
    if path.exists() and any(map(path.samefile, sources)):
        raise InputError(f"{path} is one of the files being read; choose another name")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    with atomic_path(path) as draft:
        try:
            out = draft.open("w", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        with out:
            yield out
