import io
import json
from contextlib import closing

import chess.pgn
import msgspec
import pytest
from msgspec.structs import asdict

from kibitzd.output.annotated_pgn import write_annotated
from kibitzd.output.terminal import TerminalView
from kibitzd_pipelines import events
from kibitzd_pipelines.storage.archive import Archive
from support.games import scripted

SCHOLARS = scripted("e4 e5 Bc4 Nc6 Qh5 Nf6 Qxf7#")
QUIET = scripted("d4 d5 Nf3 Nf6 c3 c6 e3 e6 h3 h6 a3 a6")


@pytest.fixture
def replay(kibitzd, tmp_path):
    def run(effort):
        (file := tmp_path / "game.pgn").write_text(SCHOLARS.pgn())
        options = ["--speed", "max", "--events", "-", "--effort", effort, "--no-fair-play"]
        status, out, _ = kibitzd("replay", file, *options, "--engines", 1)
        assert status == 0
        return list(map(events.decode, out.splitlines()))

    return run


def shown(told):
    """The terminal's text, and the glyphs of 3... Nf6 in annotated PGN."""
    lines = TerminalView(colour=False).render([msgspec.json.encode(e).decode() for e in told])
    write_annotated(told, out := io.StringIO())
    return "\n".join(lines), chess.pgn.read_game(io.StringIO(out.getvalue())).end().parent.nags


def test_an_unconfirmed_error_has_no_mark_and_the_latest_revision_counts(replay):
    told = replay("quick")
    (quick,) = (e for e in told if isinstance(e, events.Judgement) and e.ply == 6)
    text, glyphs = shown(told)
    assert (quick.verdict, glyphs) == ("blunder", set()) and "??" not in text

    told.append(events.JudgementRevised(**asdict(quick) | {"confirmed": True}))
    text, glyphs = shown(told)
    assert glyphs == {chess.pgn.NAG_BLUNDER} and "3... Nf6?? blunder" in text

    told.append(events.JudgementRevised(**asdict(told[-1]) | {"best_san": "Nh6"}))
    assert shown(told)[0].endswith("better was Nh6")

    told.append(events.JudgementRevised(**asdict(told[-1]) | {"verdict": "good"}))
    text, glyphs = shown(told)
    assert not glyphs and text.endswith("revised: 3... Nf6 is no blunder")


@pytest.mark.parametrize(
    "withdrawal",
    [
        events.FlagWithdrawn(id="", game="g", ply=1, flag="brilliance"),
        events.Correction(id="", game="g", keep_plies=0),
    ],
)
def test_the_brief_terminal_withdraws_a_brilliancy_that_it_showed(withdrawal):
    move = {"ply": 1, "uci": "e2e4", "san": "e4", "score": 1, "p": 0, "reasons": [], "line": []}
    later = events.Correction(id="", game="g", keep_plies=5)
    told = [events.Brilliance(id="", game="g", **move), later, withdrawal]
    view = TerminalView(colour=False, brief=True)
    flagged, withdrawn = view.render([msgspec.json.encode(event).decode() for event in told])
    assert "1. e4!!" in flagged and "withdrawn" in withdrawn


def test_the_archive_keeps_the_odds_of_the_latest_analysis(replay, tmp_path):
    analyses = [event for event in replay("30,000") if isinstance(event, events.Analysis)]
    assert [(event.ply, event.nodes) for event in analyses] == [(n, 30_000) for n in range(1, 8)]
    assert (analyses[-1].moves[0].line, analyses[-1].moves[0].white_mate) == (["Qxf7#"], 1)
    with closing(Archive(tmp_path / "data")) as archive:
        (summary,) = archive.summaries()
    (refined,) = (calls for calls in summary.calls if calls.stage == "refined")
    assert refined.p == [event.moves[0].p for event in analyses]


@pytest.mark.parametrize("effort", ["deeper", "0", "2.5"])
def test_a_wrong_effort_is_told_what_it_may_be(kibitzd, tmp_path, effort):
    status, _, log = kibitzd("replay", tmp_path / "none.pgn", "--effort", effort)
    assert status and "use quick, normal, deep or a number of nodes" in log


def test_an_engine_that_was_not_measured_is_mentioned_once(kibitzd, stockfish, tmp_path):
    (engine := tmp_path / "engine").write_text(
        f"#!/bin/sh\n{stockfish} | while read -r line; do "
        'case $line in "id name"*) echo id name Stockfish 99;; *) echo "$line";; esac; done\n'
    )
    engine.chmod(0o755)
    (file := tmp_path / "game.pgn").write_text(scripted("e4").pgn())
    _, _, log = kibitzd("replay", file, "--speed", "max", "--engine", engine, "--engines", 2)
    assert log.count("has not been measured with this engine") == 1


def test_eval_checks_marks_against_the_file_s_evaluations(kibitzd, tmp_path):
    """They show the real blunder, and also a mistake at 2. Bc4 that is not there."""
    game = chess.pgn.read_game(io.StringIO(SCHOLARS.pgn()))
    for node, score in zip(game.mainline(), (0.3, 0.3, -1.5, -1.5, -1.5, "#1"), strict=False):
        node.comments.append(f"[%eval {score}]")
    (file := tmp_path / "games.pgn").write_text(f"{game}\n\n{QUIET.pgn()}")
    search = json.loads(kibitzd("eval", file, "--json", "--engines", 1)[1])["search"]
    assert (
        search["mistakes_supported"]["moves"],
        search["mistakes_supported"]["mean"]["value"],
    ) == (1, 1)
    assert (search["mistakes_marked"]["moves"], search["mistakes_marked"]["mean"]["value"]) == (
        2,
        0.5,
    )
    assert "its mistakes and blunders that get a mark" in kibitzd("eval", file)[1]
