"""Keeps the interpreter's own pauses short. Its defaults hold moves up for 200 ms and more.

A collection stops every thread while it walks the objects that it covers. Most objects belong to
running games, which hold no reference cycles and are freed without the collector. So once a
collection takes a few milliseconds its survivors are frozen, which leaves them out of later ones,
and a pause depends on the last second's work instead of on the number of games.
"""

import asyncio
import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SWITCH_S = 0.001
_YOUNG_EVERY_S, _YOUNG_PER_FULL = 0.25, 3
_FREEZE_ABOVE_S = 0.004
_NEVER = 1 << 30
# A frozen object can still become cyclic garbage, which takes a walk through the whole heap to
# find. That is made while no game is running, or else when memory has grown by this many blocks.
_IDLE_WALK_EVERY_S, _MAX_GROWTH_BLOCKS = 3600, 5_000_000


@contextmanager
def short_gc_pauses(is_idle: Callable[[], bool]) -> Iterator[None]:
    """Enter it in the event loop, once the models are loaded."""
    interval_s, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(_SWITCH_S)  # The network gives up the GIL at each of its steps.
    gc.freeze()
    gc.set_threshold(*thresholds[:2], _NEVER)
    collecting = asyncio.create_task(_collect(is_idle))
    try:
        yield
    finally:
        collecting.cancel()
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        sys.setswitchinterval(interval_s)


async def _collect(is_idle: Callable[[], bool]) -> None:
    walked_at, blocks = time.monotonic(), sys.getallocatedblocks()
    while True:
        # By the clock, as Python collects by growth and in steady play lets the young pile up.
        for _ in range(_YOUNG_PER_FULL):
            await asyncio.sleep(_YOUNG_EVERY_S)
            gc.collect(1)
        walk_due = time.monotonic() - walked_at > _IDLE_WALK_EVERY_S and is_idle()
        if walk_due or sys.getallocatedblocks() - blocks > _MAX_GROWTH_BLOCKS:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            walked_at, blocks = time.monotonic(), sys.getallocatedblocks()
        else:
            began_s = time.thread_time()
            gc.collect()
            if time.thread_time() - began_s >= _FREEZE_ABOVE_S:
                gc.freeze()
