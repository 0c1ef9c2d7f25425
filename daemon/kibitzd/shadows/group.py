"""All of a daemon's shadows, as the service uses them."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager

import structlog

from kibitzd.analysis.messages import Predicted
from kibitzd.config import Settings
from kibitzd.shadows.shadow import Shadow
from kibitzd.tracking.messages import Change

log = structlog.get_logger()
# A poll may bring a few moves at once. More than that is the past of a game that was joined late.
_MAX_PLIES_BEHIND = 6


class ShadowGroup:
    def __init__(self, settings: Settings) -> None:
        self._shadows = [Shadow(spec, settings) for spec in dict.fromkeys(settings.shadow)]

    def __iter__(self) -> Iterator[Shadow]:
        return iter(self._shadows)

    def __len__(self) -> int:
        return len(self._shadows)

    @asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        """Loads them side by side. One that cannot be loaded raises `ModelError`."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for shadow in self:
                    tasks.create_task(shadow.start())
            yield
            for shadow in self:
                log.info("shadow", model=shadow.name, predicted=shadow.predicted, shed=shadow.shed)
        finally:
            for shadow in self:
                await shadow.stop()

    def offer(self, batch: Sequence[Change]) -> None:
        """Queues the live positions that the main model has just predicted."""
        if self._shadows and (live := [c for c in batch if _is_intuition(c) and _is_live(c)]):
            for shadow in self:
                shadow.offer(live)

    def take_answers(self) -> list[Change]:
        return [answer for shadow in self for answer in shadow.take_answers()]

    async def complete(self, batch: list[Change]) -> list[Change]:
        """Waits for the shadows, and puts their predictions after each of the main model's."""
        if not self._shadows:
            return batch
        positions = list(filter(_is_intuition, batch))
        answers = defaultdict[tuple[int, int], list[Change]](list)
        for found in await asyncio.gather(*(shadow.predict_all(positions) for shadow in self)):
            for answer in found:
                answers[id(answer.game), answer.plies].append(answer)
        completed = []
        for change in batch:
            completed.append(change)
            if _is_intuition(change):
                completed += answers.pop((id(change.game), change.plies), ())
        return completed


def _is_intuition(change: Change) -> bool:
    return isinstance(change, Predicted) and not change.refined


def _is_live(change: Change) -> bool:
    return not change.game.over and len(change.game.moves) - change.plies <= _MAX_PLIES_BEHIND
