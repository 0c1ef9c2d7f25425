import contextvars
from dataclasses import replace
from types import SimpleNamespace

import pytest

from kibitzd.sources import health
from kibitzd.sources.ingest import Ingest
from kibitzd.tracking.messages import Moved, Snapshot
from support.games import OPERA, game_of, scripted
from support.tracking import BROADCAST


@pytest.mark.parametrize(("outage_s", "backfilled"), [(2, False), (48, True)])
def test_a_move_that_was_played_during_a_long_outage_is_backfilled(outage_s, backfilled):
    changes, game = [], replace(game_of(scripted(OPERA).pgn()), id="g")
    ingest = Ingest(SimpleNamespace(put=changes.extend))

    def follow():
        health.current.set(source := health.SourceHealth(BROADCAST.source))
        ingest.receive(Snapshot(BROADCAST, game.cut(4)))
        health.record_error("no answer")
        source.heard_at -= outage_s
        health.record_contact()
        ingest.receive(Snapshot(BROADCAST, game.cut(5)))

    contextvars.copy_context().run(follow)
    assert [one for one in changes if isinstance(one, Moved)][-1].backfilled is backfilled
