"""The ways in which a function is compiled with numba."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import structlog

log = structlog.get_logger()
_F = TypeVar("_F", bound=Callable[..., Any])


def _can_cache() -> bool:
    """Beside the package, or else in the user's home."""
    try:
        numba.njit(cache=True)(_can_cache)
    except RuntimeError:
        fix = "set NUMBA_CACHE_DIR to a folder that you can write to"
        log.warning("nowhere to keep compiled code, so every start is slow", fix=fix)
        return False
    return True


def _sources_stamp() -> str:
    package = Path(__file__).parent
    patterns = (
        "rules/*.py",
        "predictors/scorer/*.py",
        "predictors/board_planes.py",
        "predictors/turn_arrays.py",
        "kernels.py",
    )
    files = sorted(file for pattern in patterns for file in package.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:8]


_STAMP = _sources_stamp()
_OPTIONS = {"cache": _can_cache(), "nogil": True, "_nrt": False, "error_model": "numpy"}


def _compile(function: _F, *signatures: Any, **options: object) -> _F:
    # numba's cache misses a change to a kernel in another file, but it is kept by name.
    function.__qualname__ = f"v{_STAMP}.{function.__qualname__}"
    return cast(_F, numba.njit(*signatures, **_OPTIONS | options)(function))


def kernel(function: _F) -> _F:
    """Compiles a function that allocates nothing, and so needs no reference counting."""
    return _compile(function)


def gil_kernel(function: _F) -> _F:
    """A kernel that Python calls, and that is over sooner than the GIL could change hands."""
    return _compile(function, nogil=False)


def fastmath_kernel(function: _F) -> _F:
    """A kernel whose sums may be reordered, which lets them use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def inline(function: _F) -> _F:
    """A small kernel. A call would cost more than its body: tuples are passed field by field."""
    return _compile(function, forceinline=True)


def typed_kernel(*signatures: Any, nogil: bool = True) -> Callable[[_F], _F]:
    """A kernel compiled for these signatures alone, not again for each constant passed to it."""
    return lambda function: _compile(function, list(signatures), nogil=nogil)
