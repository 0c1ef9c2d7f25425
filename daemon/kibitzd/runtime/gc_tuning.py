"""Keeps the interpreter's own pauses short. Its defaults hold moves up for 200 ms and more."""

import asyncio
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

_SWITCH_S = 0.001
_YOUNG_EVERY_S, _ALL_EVERY_S = 0.25, 600
_NEVER = 1 << 30


@contextmanager
def short_gc_pauses() -> Iterator[None]:
    """Enter it in the event loop, once the models are loaded."""
    interval_s, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(_SWITCH_S)  # The network gives up the GIL at each of its steps.
    gc.freeze()  # A full collection need not walk all of torch again.
    gc.set_threshold(*thresholds[:2], _NEVER)
    collecting = asyncio.create_task(_collect())
    try:
        yield
    finally:
        collecting.cancel()
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        sys.setswitchinterval(interval_s)


async def _collect() -> None:
    """Python collects by growth, so in steady play it lets the young objects pile up.

    Games hold no cycles, so a walk through all of them finds next to nothing, and can be rare.
    """
    for tick in count(1):
        await asyncio.sleep(_YOUNG_EVERY_S)
        gc.collect(1 if tick % (_ALL_EVERY_S // _YOUNG_EVERY_S) else 2)
