"""Text files as people have them: compressed or not, in whatever encoding."""

import bz2
import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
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

_PREVIEW_BYTES = 2_000_000
# Files joined from several sources mix encodings, so the fallback is per byte and not per file.
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")
_WINDOWS_1252 = {0xDC00 + b: bytes([b]).decode("cp1252", "replace") for b in range(0x80, 0x100)}
_ZIP = b"PK\x03\x04"
_DAMAGE = (OSError, EOFError, UnicodeError, zlib.error, pyzstd.ZstdError)
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x28\xb5\x2f\xfd": pyzstd.open,
    b"\x50\x2a\x4d\x18": pyzstd.open,  # as pzstd writes it, and so Lichess's database
    b"\x1f\x8b": gzip.open,
    # With the digit, or a list that begins with the name BZhang would pass for it.
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}


class GuessedLine(str):
    """A line with bytes that are not UTF-8, which were taken to be Windows-1252."""


def guessed_name(name: str) -> str:
    """The warning about a name from a `GuessedLine`."""
    return f'the name "{name}" is not in UTF-8; if it looks wrong here, save the file as UTF-8'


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
    return "".join(read_small_file(path))


def read_small_file(path: Path) -> list[str]:
    return collect_lines(read_lines(path), str(path))


def collect_lines(lines: Iterable[str], name: str) -> list[str]:
    """Raises `InputError` if they are too many to keep in memory."""
    collected, chars = [], 0
    for line in lines:
        collected.append(line)
        if (chars := chars + len(line)) > MAX_TEXT_CHARS or len(collected) > MAX_TEXT_LINES:
            raise InputError(
                f"{name} has over {MAX_TEXT_LINES:,} lines or {MAX_TEXT_CHARS:,} characters; "
                "is this the right file?"
            )
    return collected


def decode_lines(raw: IO[bytes], name: str, max_bytes: float = inf) -> Iterator[str]:
    """Raises `InputError` if it is damaged, or past a limit."""
    try:
        with _as_text(raw, name, max_bytes) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARS), ""), 1):
                if len(line) == MAX_LINE_CHARS:
                    raise InputError(
                        f"{name}:{number}: a line of over {MAX_LINE_CHARS:,} characters; "
                        "is this the right file?"
                    )
                if line.isascii() or not _NOT_UTF_8.search(line):
                    yield line
                else:
                    yield GuessedLine(line.translate(_WINDOWS_1252))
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


def _as_text(raw: IO[bytes], name: str, max_bytes: float) -> TextIO:
    stream = io.BufferedReader(stored := _Metered(raw), _PREVIEW_BYTES)
    if (start := stream.peek()).startswith(_ZIP):
        raise InputError(f"{name} is a zip archive or a spreadsheet; unpack it, or save it as text")
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    if opener:
        _check_preview(opener, start, name)

    def check(size: int) -> None:
        if size > max_bytes:
            raise InputError(f"{name} has over {max_bytes / 1e6:g} MB of text; split it up")
        _check_inflation(size, stored.count, name)

    stream = io.BufferedReader(_Metered(opener(stream) if opener else stream, check))
    encoding = _encoding(stream.peek(4))
    return io.TextIOWrapper(stream, encoding, "replace" if "16" in encoding else "surrogateescape")


def _check_preview(opener: Callable[..., Any], start: bytes, name: str) -> None:
    """Unpacking is so much faster than reading games that a bomb is best refused beforehand."""
    size, stored = 0, io.BytesIO(start)
    # Damage is reported when the reading reaches it. The preview itself may just be cut off.
    with suppress(*_DAMAGE), opener(stored) as unpacked:
        while block := unpacked.read(1 << 20):
            _check_inflation(size := size + len(block), stored.tell(), name)


def _check_inflation(size: int, stored_size: int, name: str) -> None:
    if size > max(INFLATION_GRACE_BYTES, MAX_INFLATION * stored_size):
        raise InputError(
            f"{name} unpacks to over {MAX_INFLATION} times its size, as no real games do; "
            "if it is genuine, unpack it first"
        )


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if start[:1] == b"\0" else "utf-8-sig"
