"""Gives each PGN file or address a source name of its own, which it keeps from run to run.

A name shows only a file's last part or an address's host, as the rest may be secret. So two
targets can want the same one, and the later gets `#2` after it.
"""

import hashlib
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from kibitzd.sources.targets import Target, TargetKind
from kibitzd_pipelines.storage.checkpoints import Checkpoints

_CHECKPOINT = "pgn names"


class NamedPgn(NamedTuple):
    target: Target
    source: str

    @property
    def name(self) -> str:
        """For messages."""
        return self.source.partition(":")[2]

    def __str__(self) -> str:
        return str(self.target)


def name_pgns(targets: Iterable[Target], checkpoints: Checkpoints) -> list[NamedPgn]:
    """A name is free again once its target is no longer among these."""
    wanted = {_fingerprint(target): target for target in targets}
    owners: dict[str, str] = checkpoints.get(_CHECKPOINT) or {}
    names = {owner: name for name, owner in owners.items() if owner in wanted}
    for owner, target in wanted.items():
        if owner not in names:
            taken = {name.lower() for name in names.values()}  # Checkpoints ignore case.
            choices = chain([target.source], (f"{target.source}#{n}" for n in count(2)))
            names[owner] = next(name for name in choices if name.lower() not in taken)
            owners[names[owner]] = owner
            checkpoints.put(_CHECKPOINT, owners)
    return [NamedPgn(target, names[owner]) for owner, target in wanted.items()]


def _fingerprint(target: Target) -> str:
    place = Path(target.name).absolute() if target.kind is TargetKind.FILE else target.name
    return hashlib.sha256(ascii(str(place)).encode()).hexdigest()[:16]
