import chess
import numpy as np
import pytest
from numba.core.caching import CacheImpl

from kibitzd_models import kernels
from kibitzd_models.rules import notation, position, square_control, tactics
from kibitzd_models.rules.fast_board import FastBoard
from support.fuzz import seeds
from support.games import chess960, random_script

KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"


def legal(board):
    p, moves = position.from_board(board), np.empty(position.MAX_MOVES, np.int64)
    found = moves[: position.legal_moves(p, p.ours, moves)].tolist()
    written = (position.to_uci_view(p, move, not board.turn, board.chess960) for move in found)
    return dict(zip(map(notation.unpack, written), found, strict=True))


def assert_agrees(board):
    moves = legal(board)
    assert sorted(moves) == sorted(move.uci() for move in board.legal_moves), board.fen()
    diagram = FastBoard(board.root().fen(), board.chess960, [m.uci() for m in board.move_stack])
    assert diagram.fen == board.fen()
    assert [diagram.read(uci) for uci in (*moves, "a1a1", "")] == [*moves, None, None]
    sans = [board.san(chess.Move.from_uci(uci)) for uci in moves]
    assert diagram.sans(np.array([*map(notation.pack, moves)])) == sans
    before = position.from_board(board)
    for uci, move in moves.items():
        board.push_uci(uci)
        assert position.play(before, move) == position.from_board(board), (board.fen(), uci)
        board.pop()


@pytest.mark.parametrize("seed", seeds(12))
def test_moves_agree_with_python_chess_through_random_games(seed):
    options = [{}, {"fen": KIWIPETE}, chess960(79 * seed % 960)][seed % 3]
    script = random_script(seed, 100, **options)
    for plies in range(len(script.moves) + 1):
        assert_agrees(script.board(plies))
    read = notation.read_moves(script.fen, script.variant == "chess960", script.sans())
    assert read == (tuple(script.ucis), "")


@pytest.mark.parametrize(
    "fen",
    [
        "8/8/8/K2pP2r/8/8/8/7k w - d6 0 2",  # en passant would bare the king
        "4k3/8/8/8/8/8/8/rRK5 w B - 0 1",  # the castling rook shields the king
        "4k3/8/8/8/8/8/8/6KR w H - 0 1",  # the king does not move
        "4k3/8/8/8/8/8/8/1RK2R2 w FB - 0 1",
        "rr2k1rr/8/8/8/8/8/8/RR2K1RR b GBgb - 0 1",  # the inner rooks castle
        "7k/8/8/8/3pP3/8/8/K7 b - e3 0 1",
        "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1",  # 218 moves
    ],
)
def test_moves_agree_in_awkward_positions(fen):
    assert_agrees(chess.Board(fen, chess960=True))


@pytest.mark.parametrize(
    ("written", "uci"),
    [("0-0", "e1g1"), ("O-O-O+", "e1c1"), ("e1h1", "e1g1"), ("Ne5-f7", "e5f7"), ("de6", "d5e6")],
)
def test_other_spellings_of_moves(written, uci):
    assert notation.read_moves(KIWIPETE, False, [written]) == ((uci,), "")


@pytest.mark.parametrize(
    ("written", "fault"), [("Nd2", "ambiguous"), ("Ke3", "illegal"), ("Zz9", "unreadable")]
)
def test_each_kind_of_bad_move_is_named(written, fault):
    moves, found = notation.read_moves(
        chess.STARTING_FEN, False, ["d4", "d5", "Nf3", "e6", written]
    )
    assert (len(moves), found) == (4, fault)


@pytest.mark.parametrize(
    ("fen", "uci", "pawns"),
    [
        ("4k3/8/2p5/3p4/8/8/8/3QK3 w - - 0 1", "d1d5", -8),
        (
            "3rk3/8/8/3p4/8/8/3R4/3RK3 w - - 0 1",
            "d2d5",
            1,
        ),  # the second rook sees through the first
        ("4k3/8/2p5/3n4/4P3/8/8/4K3 w - - 0 1", "e4d5", 2),
        ("4k3/8/2p5/8/8/2N5/8/4K3 w - - 0 1", "c3d5", -3),
    ],
)
def test_exchanges_are_counted(fen, uci, pawns):
    assert tactics.exchange(position.from_board(chess.Board(fen)), notation.pack(uci)) == pawns


def test_checks_find_what_captures_alone_do_not():
    def value(fen, depth):
        return tactics.search(
            position.from_board(chess.Board(fen)), -tactics.MATE, tactics.MATE, depth
        )

    fork, mate = "r3k3/8/8/3N4/8/8/8/4K3 w - - 0 1", "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"
    assert (value(fork, tactics.CAPTURES), value(fork, tactics.CHECKS)) == (-2, 3)
    assert (value(mate, tactics.CAPTURES), value(mate, tactics.CHECKS)) == (2, tactics.MATE)


def surveyed(fen):
    return square_control.survey(position.from_board(chess.Board(fen)))


def squares(bitboard):
    return {chess.square_name(square) for square in chess.SquareSet(bitboard % 2**64)}


def test_a_survey_finds_hanging_pieces_passers_and_weak_pawns():
    us, them = surveyed("6k1/p4ppp/2n5/1P1r4/7N/1B5P/P6P/6K1 w - - 0 1")
    assert (squares(us.hanging), squares(them.hanging)) == ({"b5"}, {"c6", "d5"})
    assert (squares(us.passers), squares(them.passers)) == (set(), {"f7"})
    assert (us.weak_pawns, them.weak_pawns) == (3, 1)


def test_a_survey_finds_safe_checks_and_forks():
    us, them = surveyed("r3k3/8/8/3N4/8/8/8/4K3 w - - 0 1")
    assert (us.safe_checks, squares(us.forks)) == (2, {"c7"})
    assert (them.safe_checks, them.forks) == (1, 0)


@pytest.mark.parametrize("seed", range(3))
def test_control_agrees_with_python_chess(seed):
    script = random_script(seed, 80)
    for board in map(script.board, range(0, len(script.moves), 2)):
        for side, colour in zip(surveyed(board.fen()), (chess.WHITE, chess.BLACK), strict=True):
            counts = {chess.square_name(s): len(board.attackers(colour, s)) for s in chess.SQUARES}
            assert squares(side.control.once) == {name for name, n in counts.items() if n}
            assert squares(side.control.twice) == {name for name, n in counts.items() if n > 1}


def test_a_user_with_nowhere_to_write_is_told_and_not_stopped(monkeypatch, logs):
    assert kernels._can_cache() and not logs
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert not kernels._can_cache() and "NUMBA_CACHE_DIR" in logs[0]["fix"]
