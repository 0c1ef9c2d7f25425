"""Whatever our parsers and the tracker are given, they give a sound result or a clear error."""

import json
import random
from contextlib import suppress
from dataclasses import replace

import chess
import numpy as np
import pytest

from kibitzd.config import Settings, load_settings
from kibitzd.sources.game_filter import Quota
from kibitzd.sources.player_list import read_players
from kibitzd.sources.targets import parse_target
from kibitzd.tracking.messages import Dropped, Ending, NoHistory, Pairing, Snapshot
from kibitzd.web.access_rules import parse_listen
from kibitzd.web.viewer_delay import DelayRules
from kibitzd_models.errors import InputError
from kibitzd_models.game import Turn
from kibitzd_models.game.time_control import parse_time_control, possible_time_controls
from kibitzd_models.io.game_files import read_file
from kibitzd_models.rules.notation import has_legal_move
from support.fake_lichess import Live
from support.fuzz import mangled, seeds
from support.games import chess960, game_of, random_script, scripted
from support.tracking import BROADCAST, POLL, STREAM, TV, CheckedTracker, export, seen

PGN = (
    random_script(1, 12, tags={"Date": "17/03/2024", "UTCTime": "9:05"}).pgn()
    + random_script(2, 6, **chess960(99)).pgn(clocks=False)
    + '[FEN "8/8/3k4/8/8/5K2/P7/8 w - - 0 60"]\n\n60. a3 (60. a4 {x}) Ke6 {[%emt 0:05]} 61. Ke4 1-0'
)
EXPORT = json.dumps(Live(random_script(1, 12, **chess960(9)), 12, 10**12).export(clocks=True))


@pytest.mark.parametrize("clean", [PGN, EXPORT], ids=["pgn", "json"])
def test_a_mangled_file_gives_games_that_can_be_predicted_or_problems(tmp_path, bundle, clean):
    turns = []
    for text in mangled(clean, 700):
        (tmp_path / "games").write_text(text, "utf-8")
        with suppress(InputError):
            for game, problem, *_ in read_file(tmp_path / "games"):
                assert game or problem
                if game and game.playable:
                    board = game.board(0)
                    assert all(board.push_uci(uci) for uci in game.moves), text
                    moves_on = has_legal_move(game.start_fen, game.chess960, game.moves)
                    assert moves_on == any(board.legal_moves), text
                    turns += [Turn(game, len(game.moves))] * moves_on
    assert len(turns) > 40
    for turn, forecast in zip(turns, bundle.predict(turns), strict=True):
        assert np.isfinite([*forecast.p, *forecast.outcome, forecast.think_s or 0]).all(), turn


@pytest.mark.parametrize(
    "clean", ["40/5400+30:1800+30", "25+10", "2 hours for 40 moves, 30 min + 30 s from move 41"]
)
def test_a_time_control_reads_back_as_it_is_written_in_events(clean):
    controls = [control for text in mangled(clean, 300) for control in possible_time_controls(text)]
    assert controls
    for control in controls:
        assert parse_time_control(str(control), online=True).periods == control.periods
        assert parse_time_control(control.as_tag(), online=True) == control.of_side(white=True)


@pytest.mark.parametrize(
    ("parse", "clean"),
    [
        (lambda text: parse_target(text, "http://x"), "https://lichess.org/broadcast/a/b/Rr12Rr34"),
        (lambda text: parse_target(text, "http://x"), "~/rounds/one.pgn"),
        (lambda text: DelayRules(Settings(delay=[text])), "tv:blitz=4.5 min"),
        (Quota.parse, "blitz:1200-1599=500"),
        (parse_listen, "[::1]:8765"),
    ],
    ids=["address", "path", "delay", "quota", "listen"],
)
def test_a_mangled_argument_is_taken_or_refused_clearly(parse, clean):
    assert 0 < refusals(parse, clean) < 1


@pytest.mark.parametrize(
    ("read", "clean"),
    [
        (read_players, '#,"Name"\n1,ann\n'),
        (lambda path: load_settings({"config": str(path)}, {}), 'poll_s = 2\ntargets = ["tv"]\n'),
    ],
    ids=["players", "settings"],
)
def test_a_mangled_list_or_configuration_is_taken_or_refused_clearly(tmp_path, read, clean):
    def parse(text):
        (tmp_path / "file").write_text(text, "utf-8")
        read(tmp_path / "file")

    assert 0 < refusals(parse, clean) < 1


def refusals(parse, clean):
    """The share that is refused."""
    refused = []
    for text in mangled(clean, 300):
        try:
            parse(text)
            refused.append(False)
        except InputError:
            refused.append(True)
    return np.mean(refused)


def branch(rng, script):
    """The same game with some of its last moves taken back, and others played."""
    sans, board = script.sans(keep := rng.randrange(len(script.moves) + 1)), script.board(keep)
    while rng.random() < 0.9 and (legal := list(board.legal_moves)):
        sans.append(board.san_and_push(rng.choice(legal)))
    setting = {"fen": script.fen, "variant": script.variant, "white": script.white}
    return scripted(" ".join(sans), script.id, winner=rng.choice(["white", "black"]), **setting)


@pytest.mark.parametrize("seed", seeds(20))
def test_any_mix_of_repeats_cuts_and_corrections_ends_in_the_broadcast_s_final_game(seed):
    rng, checked = random.Random(seed), CheckedTracker()
    script = random_script(seed, 20, **(chess960(seed % 960) if seed % 3 == 0 else {}))
    for _ in range(15):
        script = branch(rng, script) if rng.random() < 0.3 else script
        plies = rng.choice([None, rng.randrange(len(script.moves) + 1)])
        game = replace(game_of(script.pgn(plies)), id=script.id)
        checked.receive(*[Snapshot(BROADCAST, game)] * rng.randrange(1, 3))
        assert (tuple(checked.moves), checked.result) == (game.moves, game.result)


@pytest.mark.parametrize("seed", seeds(40))
def test_whatever_feeds_say_and_in_whatever_order_the_final_export_stands(seed):
    rng, checked = random.Random(seed), CheckedTracker()
    script = random_script(seed, 20, **(chess960(seed % 960) if seed % 3 == 0 else {}))
    checked.receive(export(script, 0))
    for _ in range(30):
        script = branch(rng, script) if rng.random() < 0.15 else script
        ply, feed = rng.randrange(len(script.moves) + 1), rng.choice([TV, STREAM])
        fen = rng.choice(
            ["", "8/8/8/8/8/8/8/8 w", script.board(ply).board_fen(), chess.STARTING_FEN]
        )
        checked.receive(
            *rng.choice(
                [
                    seen(script, *range(ply, min(ply + 4, len(script.moves))), feed=feed),
                    seen(script, ply, feed=feed, reconnected=True, lm=rng.choice(["a1a1", "?"])),
                    seen(script, ply, feed=feed, fen=fen),
                    [export(script, ply)],
                    [Pairing(POLL, export(script, 0).game)],
                    [NoHistory(script.id)],
                    [Ending(script.id, "0-1", "resign")],
                    [Dropped("another")],
                ]
            )
        )
        board = script.board(0)
        assert all(board.push_uci(uci) for uci in checked.moves)
    checked.receive(export(script))
    assert (checked.moves, checked.result) == (script.ucis, script.result)
