import asyncio
import gc
import weakref

import pytest

from kibitzd.runtime import gc_tuning
from support.daemon import until


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.mark.parametrize("reason", ["idle", "grown"])
async def test_survivors_are_not_walked_again_until_there_is_reason(monkeypatch, reason):
    for name in ("_YOUNG_EVERY_S", "_IDLE_WALK_EVERY_S", "_FREEZE_ABOVE_S"):
        monkeypatch.setattr(gc_tuning, name, 0)
    idle = False
    with gc_tuning.short_gc_pauses(lambda: idle):
        survivor = Cycle()
        await until(lambda: not any(isinstance(one, Cycle) for one in gc.get_objects()))
        frozen, young = weakref.ref(survivor), weakref.ref(Cycle())
        del survivor
        await until(lambda: young() is None)
        await asyncio.sleep(0.05)
        assert frozen() is not None
        idle = reason == "idle"
        if reason == "grown":
            monkeypatch.setattr(gc_tuning, "_MAX_GROWTH_BLOCKS", -(1 << 40))
        await until(lambda: frozen() is None)


async def test_survivors_of_a_quick_collection_are_not_frozen(monkeypatch):
    monkeypatch.setattr(gc_tuning, "_YOUNG_EVERY_S", 0)
    monkeypatch.setattr(gc_tuning, "_FREEZE_ABOVE_S", 60)
    with gc_tuning.short_gc_pauses(lambda: False):
        survivor, full_collections = Cycle(), gc.get_stats()[2]["collections"]
        await until(lambda: gc.get_stats()[2]["collections"] > full_collections + 1)
        dropped = weakref.ref(survivor)
        del survivor
        await until(lambda: dropped() is None)
