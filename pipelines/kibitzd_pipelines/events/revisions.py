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

    An analysis, a judgement or a flag replaces the ply's last one of its kind, as it can come again
    after a restart. A withdrawal removes the flag that it names. Any other event is added.
    """
    match event:
        case events.FlagWithdrawn():
            outdated: tuple[str, ...] = (event.flag,)
        case events.Analysis() | events.BrillianceEvent() | events.Trap():
            outdated = (event.type,)
        case events.Judgement():
            outdated = ("judgement", "judgement_revised")
        case _:
            outdated = ()
    if outdated:
        standing[:] = [old for old in standing if old.ply != event.ply or old.type not in outdated]
    if not isinstance(event, events.FlagWithdrawn):
        standing.append(event)
