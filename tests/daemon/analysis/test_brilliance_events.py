import asyncio
import io
import json
import re
from dataclasses import replace

import chess.pgn
import pytest

from kibitzd.config import Settings
from kibitzd.output.annotated_pgn import write_annotated
from kibitzd.output.terminal import TerminalView
from kibitzd.tracking.messages import Feed, Snapshot
from kibitzd_pipelines import events
from support.daemon import running, until
from support.games import LEGAL, game_of, scripted

FOUND, MISSED = f"{LEGAL} Nxe5 Bxd1 Bxf7+ Ke7 Nd5#", f"{LEGAL} d3 Nf6"


@pytest.fixture
async def board(tmp_path, bundle, pool):
    async def forever(_ingest):
        await asyncio.Event().wait()

    async with running(
        Settings(data_dir=str(tmp_path), effort="normal"), bundle, forever, pool
    ) as daemon:

        async def show(sans, plies, *, settle=True):
            game = replace(game_of(scripted(sans).pgn(plies)), id="game0001")
            daemon.service.ingest.receive(Snapshot(Feed("broadcast:x", whole=True), game))
            if settle:
                await until(lambda: daemon.service.idle)

        yield daemon, show


def said(daemon):
    kinds = ("opportunity", "brilliance", "missed_brilliance", "correction")
    return [(e["type"], e.get("san")) for e in daemon.events() if e["type"] in kinds]


async def test_a_brilliancy_is_announced_then_flagged_then_withdrawn_by_a_correction(board):
    daemon, show = board
    await show(FOUND, 8)
    assert said(daemon) == [("opportunity", "Nxe5")]
    await show(FOUND, 9)
    (flag,) = daemon.events("brilliance")
    assert (flag["ply"], flag["uci"], flag["line"][0]) == (9, "f3e5", "Nxe5")
    assert "mate" in flag["motifs"] and flag["p"] == daemon.events("opportunity")[0]["p"]
    await show(MISSED, 9)
    assert said(daemon)[2:] == [("correction", None), ("missed_brilliance", "Nxe5")]

    bodies = list(map(json.dumps, daemon.events()))
    view = TerminalView(colour=False)
    (row,) = (line for body in bodies for line in view.render([body]) if "5. Nxe5 " in line)
    assert "%" not in row
    assert any(
        "5. Nxe5!! is withdrawn" in line for line in TerminalView(colour=False).render(bodies)
    )
    write_annotated(map(events.decode, bodies), out := io.StringIO())
    assert not chess.pgn.read_game(io.StringIO(out.getvalue())).end().nags & {
        chess.pgn.NAG_BRILLIANT_MOVE
    }


async def test_a_move_that_is_taken_back_during_its_deep_look_is_never_flagged(board):
    daemon, show = board
    await show(FOUND, 8)
    await show(FOUND, 9, settle=False)
    await show(FOUND, 8)
    assert not daemon.events("brilliance")


async def test_nothing_is_announced_for_a_position_that_play_has_passed(board):
    daemon, show = board
    await show(FOUND, 11)
    assert said(daemon) == [("brilliance", "Nxe5")]


def test_replay_writes_pgn_with_glyphs_evaluations_odds_and_reasons(kibitzd, tmp_path):
    games = scripted(FOUND, white="Ann } {").pgn() + scripted(MISSED).pgn()
    (source := tmp_path / "games.pgn").write_text(games)
    status, out, _ = kibitzd("replay", source, "--speed", "max", "--annotate", tmp_path / "out.pgn")
    assert status == 0 and "5. Nxe5!! Gives up the queen" in out and "missed: 5. Nxe5!!" in out

    with (tmp_path / "out.pgn").open() as file:
        found, missed = chess.pgn.read_game(file), chess.pgn.read_game(file)
    assert not found.errors and not missed.errors
    assert (found.headers["White"], found.headers["Result"]) == ("Ann } {", "1-0")
    nodes = list(found.mainline())
    assert [node.san() for node in nodes] == FOUND.split()
    assert [node.clock() for node in nodes] == pytest.approx(scripted(FOUND).clocks)
    assert (nodes[8].nags, nodes[9].nags) == ({3}, {4})
    assert nodes[8].eval().white().score() > 100 and nodes[9].eval().white().mate() == 2
    assert "Human odds" in nodes[7].comments[0] and "Gives up the queen" in nodes[8].comments[0]
    assert len(re.findall(r"\d%", nodes[8].comments[0])) == 1
    _, chance = list(missed.mainline())[7].variations
    assert (chance.san(), chance.nags) == ("Nxe5", {3})


def test_an_annotated_file_never_replaces_its_source(kibitzd, tmp_path):
    (source := tmp_path / "games.pgn").write_text(text := scripted(FOUND).pgn())
    status, _, err = kibitzd("replay", source, "--annotate", source)
    assert (status, source.read_text()) == (1, text) and "choose another name" in err
