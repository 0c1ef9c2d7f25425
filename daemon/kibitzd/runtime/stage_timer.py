"""Where the daemon's processor time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

TimedStage = Literal["tracking", "predicting", "wording", "storing", "showing"]


class StageTimer:
    """Each stage belongs to one thread."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = dict.fromkeys(get_args(TimedStage), 0)

    @contextmanager
    def __call__(self, stage: TimedStage) -> Iterator[None]:
        started = time.thread_time()
        try:
            yield
        finally:
            self.seconds[stage] += time.thread_time() - started
