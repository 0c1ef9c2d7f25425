"""Small JSON files that state their format."""

from pathlib import Path
from typing import TypeVar

import msgspec

from kibitzd_models.errors import InputError


class Versioned(msgspec.Struct, kw_only=True):
    format: int = 1


_V = TypeVar("_V", bound=Versioned)


def read_versioned(path: Path, shape: type[_V], fix: str) -> _V | None:
    """None if there is no such file. `fix` is what to do about a damaged one."""
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=Versioned).format > Versioned().format:
            raise InputError(f"{path} was written by a newer kibitzd; upgrade to use it")
        return msgspec.json.decode(content, type=shape)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}); {fix}") from error
