"""Applies a later word on a ply to what was said before."""

from kibitzd_pipelines import events

PlyEvent = (
    events.Move
    | events.Prediction
    | events.Analysis
    | events.Judgement
    | events.BrillianceEvent
    | events.Trap
)


def apply_revision(standing: list[PlyEvent], event: PlyEvent | events.FlagWithdrawn) -> None:
    """Updates the events that still hold, of one game or of one of its plies.

    An analysis replaces the ply's last one, and a revised judgement its judgement. A withdrawal
    removes the flag that it names. Any other event is added.
    """
    match event:
        case events.FlagWithdrawn():
            outdated: tuple[str, ...] = (event.flag,)
        case events.Analysis():
            outdated = ("analysis",)
        case events.JudgementRevised():
            outdated = ("judgement", "judgement_revised")
        case _:
            outdated = ()
    if outdated:
        standing[:] = [old for old in standing if old.ply != event.ply or old.type not in outdated]
    if not isinstance(event, events.FlagWithdrawn):
        standing.append(event)
