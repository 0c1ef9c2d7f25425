"""The judgements and flags that stand for one game, in the short form that its summary has."""

from collections.abc import Iterable
from typing import cast, get_args

from kibitzd_pipelines import events

Finding = events.Judgement | events.BrillianceEvent | events.Trap | events.FlagWithdrawn
FINDING_TYPES = ("judgement", "judgement_revised", "flag_withdrawn", *get_args(events.FlagType))


class Findings:
    """It follows `apply_revision`, but keeps too little of each event to weigh on a daemon."""

    def __init__(
        self, judgements: Iterable[events.JudgedMove] = (), flags: Iterable[events.Flag] = ()
    ) -> None:
        self._judgements = {judged.ply: judged for judged in judgements}
        self._flags = {(flag.ply, flag.type): flag for flag in flags}

    def apply(self, event: Finding) -> None:
        if isinstance(event, events.Judgement):
            fields = (getattr(event, name) for name in events.JudgedMove.__struct_fields__)
            self._judgements[event.ply] = events.JudgedMove(*fields)
        elif isinstance(event, events.FlagWithdrawn):
            self._flags.pop((event.ply, event.flag), None)
        else:
            flag = events.Flag(event.ply, cast(events.FlagType, event.type))
            self._flags[flag.ply, flag.type] = flag

    def withdraw_after(self, plies: int) -> None:
        self._judgements = {ply: one for ply, one in self._judgements.items() if ply <= plies}
        self._flags = {key: flag for key, flag in self._flags.items() if flag.ply <= plies}

    def in_order(self) -> tuple[list[events.JudgedMove], list[events.Flag]]:
        judgements = [self._judgements[ply] for ply in sorted(self._judgements)]
        return judgements, [self._flags[key] for key in sorted(self._flags)]
