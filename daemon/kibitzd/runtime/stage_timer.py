"""Where the daemon's processor time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

Stage = Literal["tracking", "predicting", "wording", "storing", "showing"]


class Timesheet:
    """Each stage belongs to one thread."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = dict.fromkeys(get_args(Stage), 0)

    @contextmanager
    def __call__(self, stage: Stage) -> Iterator[None]:
        started = time.thread_time()
        try:
            yield
        finally:
            self.seconds[stage] += time.thread_time() - started
