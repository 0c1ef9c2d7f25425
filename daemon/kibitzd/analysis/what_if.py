"""Analysis of a position that is in no game being followed."""

from functools import partial

from kibitzd.analysis.messages import Predicted
from kibitzd.analysis.position_analyser import PositionAnalyser
from kibitzd.analysis.positions import FIRST, PositionState
from kibitzd.analysis.scheduler import Priority, SearchScheduler
from kibitzd.tracking.messages import Change


async def search_once(
    scheduler: SearchScheduler, analyser: PositionAnalyser, intuition: Predicted, step: int
) -> list[Change]:
    """The refined prediction and, from `step` 1 on, the analysis at that step of the ladder."""
    position = PositionState(intuition, intuition)
    await scheduler.submit(partial(position.search, FIRST), Priority.FEATURED)
    found = analyser.refine(position)
    for nodes in analyser.limit.steps(intuition.turn)[:step][-1:]:
        work = partial(analyser.search_step, position, nodes)
        found.append(await scheduler.submit(work, Priority.FEATURED))
    return found
