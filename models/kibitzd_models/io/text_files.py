"""Text files as people have them: compressed or not, in whatever encoding."""

import bz2
import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from math import inf
from pathlib import Path
from typing import IO, Any, TextIO

import pyzstd

from kibitzd_models.errors import InputError
from kibitzd_models.io.limits import (
    INFLATION_GRACE_BYTES,
    MAX_INFLATION,
    MAX_LINE_CHARS,
    MAX_TEXT_CHARS,
    MAX_TEXT_LINES,
)

_ZIP = b"PK\x03\x04"
_DAMAGE = (OSError, EOFError, UnicodeError, zlib.error, pyzstd.ZstdError)
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x28\xb5\x2f\xfd": pyzstd.open,
    b"\x50\x2a\x4d\x18": pyzstd.open,  # as pzstd writes it, and so Lichess's database
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
}


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Files joined from several sources mix encodings, so the fallback is per byte and not per file.
codecs.register_error("kibitzd-1252", _as_windows_1252)


def user_path(text: str) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it leaves an unknown user's name as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def read_lines(path: Path) -> Iterator[str]:
    """Streams a file's lines. Raises `InputError` if it cannot be read to its end."""
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    with raw:
        yield from decode_lines(raw, str(path))


def read_text(path: Path) -> str:
    """All of a small file."""
    return join_lines(read_lines(path), str(path))


def join_lines(lines: Iterable[str], name: str) -> str:
    text = io.StringIO()
    for number, line in enumerate(lines):
        text.write(line)
        if text.tell() > MAX_TEXT_CHARS or number > MAX_TEXT_LINES:
            raise InputError(
                f"{name} has over {MAX_TEXT_LINES:,} lines or {MAX_TEXT_CHARS:,} characters; "
                "is this the right file?"
            )
    return text.getvalue()


def decode_lines(raw: IO[bytes], name: str, most_bytes: float = inf) -> Iterator[str]:
    """Raises `InputError` if it is damaged, or past a limit."""
    try:
        with _as_text(raw, name, most_bytes) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARS), ""), 1):
                if len(line) == MAX_LINE_CHARS:
                    raise InputError(
                        f"{name}:{number}: a line of over {MAX_LINE_CHARS:,} characters; "
                        "is this the right file?"
                    )
                yield line
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"cannot read {name}: {cause}") from error


class _Metered(io.RawIOBase):
    """Counts the bytes that are read, which a pipe cannot tell, and has `check` look at them."""

    def __init__(self, source: Any, check: Callable[[int], None] | None = None) -> None:
        self._source, self._check, self.count = source, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._source.readinto1(buffer)
        self.count += size
        if self._check:
            self._check(self.count)
        return size


def _as_text(raw: IO[bytes], name: str, most_bytes: float) -> TextIO:
    def check(size: int) -> None:
        if size > most_bytes:
            raise InputError(f"{name} has over {most_bytes / 1e6:g} MB of text; split it up")
        if size > max(INFLATION_GRACE_BYTES, MAX_INFLATION * stored.count):
            raise InputError(
                f"{name} unpacks to over {MAX_INFLATION} times its size, as no real games do; "
                "if it is genuine, unpack it first"
            )

    stream = io.BufferedReader(stored := _Metered(raw))
    if (start := stream.peek(4)).startswith(_ZIP):
        raise InputError(f"{name} is a zip archive or a spreadsheet; unpack it, or save it as text")
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    stream = io.BufferedReader(_Metered(opener(stream) if opener else stream, check))
    return io.TextIOWrapper(stream, _encoding(stream.peek(4)), "kibitzd-1252")


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if start[:1] == b"\0" else "utf-8-sig"
