import chess
import pytest

from kibitzd_models.brilliance.motifs import Motif, ideas_at, preparations
from kibitzd_models.brilliance.payoff import payoff
from kibitzd_models.brilliance.variation import Variation, exchange_gain
from support.games import random_script

OPERA = "4kb1r/p2n1ppp/4q3/4p1B1/4P3/1Q6/PPP2PPP/2KR4 w k - 0 16"
IMMORTAL = "r1bk2nr/p2p1pNp/n2B4/1p1NP2P/6P1/3P1Q2/P1P1K3/q5b1 w - - 1 22"
RETI = "rnb1kb1r/pp3ppp/2p5/4q3/4n3/3Q4/PPPB1PPP/2KR1BNR w kq - 0 9"
CAPABLANCA = "3r2k1/p4ppp/1q6/8/8/2R1P3/P3QPPP/6K1 b - - 0 29"
BOTVINNIK = "8/p3q1kp/1p2Pnp1/3pQ3/2pP4/1nP3N1/1B4PP/6K1 w - - 5 30"
MORPHY = "4r1k1/p1pb1ppp/Qbp1r3/8/1P6/2Pq1B2/R2P1PPP/2B2RK1 b - - 4 17"
SHIROV = "8/8/4kpp1/3p1b2/p6P/2B5/6P1/6K1 b - - 0 47"
TORRE = "r3rnk1/pb3pp1/3pp2p/1q4BQ/1P1P4/4N1R1/P4PPP/4R1K1 w - - 4 25"
LASKER = "r4rk1/1b2bppp/ppq1p3/2ppB2n/5P2/1P1BP3/P1PPQ1PP/R4RK1 w - - 0 15"
FRENCH = "rnbq1rk1/pppn1ppp/4p3/3pP3/1b1P4/2NB1N2/PPP2PPP/R1BQK2R w KQ - 0 7"
NOAHS_ARK = "r1bqkbnr/5ppp/p2p4/1pp5/4P3/1B6/PPP2PPP/RNBQK2R b KQkq - 0 9"
ROYAL_FORK = "2q3k1/5ppp/8/3N4/8/8/5PPP/6K1 w - - 0 1"
SKEWER = "8/1q6/8/3k4/8/8/4B3/6K1 w - - 0 1"
QUEEN_ON_THE_FILE = "4k3/8/8/4q3/8/8/5K2/R7 w - - 0 1"
BATTERY = "3q2k1/5pp1/8/8/8/3B4/5PPP/3R2K1 w - - 0 1"
KNIGHT_GUARDS = "r4rk1/5ppp/5n2/7Q/8/3B4/6PP/5RK1 w - - 0 1"


def line_of(fen, sans, *, mirrored=False):
    board = chess.Board(fen)
    moves = [board.push_san(san) for san in sans.split()]
    start = board.root()
    if mirrored:
        flip = chess.square_mirror
        moves = [chess.Move(flip(m.from_square), flip(m.to_square), m.promotion) for m in moves]
        start = start.mirror()
    return Variation(start, [move.uci() for move in moves])


def ideas(line):
    return dict([*ideas_at(line, 0), *preparations(line)])


IDEAS = [
    (Motif.FORK, ROYAL_FORK, "Ne7+ Kf8 Nxc8", "forking the king and the queen"),
    (Motif.SKEWER, SKEWER, "Bf3+ Kd4 Bxb7", "skewering the king and the queen"),
    (Motif.PIN, QUEEN_ON_THE_FILE, "Re1 Qxe1+ Kxe1", "pinning the queen to the king"),
    (Motif.PIN, TORRE, "Bf6 Qxh5 Rxg7+", "using the pin on the g-pawn"),
    (Motif.DISCOVERED_ATTACK, BATTERY, "Bh7+ Kxh7 Rxd8", "uncovering an attack on the queen"),
    (
        Motif.DISCOVERED_ATTACK,
        "4k3/7q/8/8/4N3/8/8/4R1K1 w - - 0 1",
        "Ng5+ Kd7 Nxh7",
        "giving discovered check",
    ),
    (Motif.DOUBLE_CHECK, "4k3/8/8/8/4N3/8/8/4R1K1 w - - 0 1", "Nf6+", "giving double check"),
    (Motif.TRAPPED_PIECE, NOAHS_ARK, "c4 Bxc4 bxc4", "trapping the bishop on b3"),
    (Motif.DEFLECTION, IMMORTAL, "Qf6+ Nxf6 Be7#", "deflecting the knight on g8 from e7"),
    (Motif.DEFLECTION, CAPABLANCA, "Qb2 Qxb2 Rd1#", "deflecting the queen from d1"),
    (Motif.DEFLECTION, OPERA, "Qb8+ Nxb8 Rd8#", "deflecting the knight to open the d-file"),
    (
        Motif.DEFLECTION,
        BOTVINNIK,
        "Ba3 Qxa3 Nh5+ gxh5 Qg5+ Kf8 Qxf6+",
        "deflecting the queen from f6",
    ),
    (Motif.DEFLECTION, MORPHY, "Qxf3 gxf3 Rg6+", "opening the g-file"),
    (Motif.DECOY, RETI, "Qd8+ Kxd8 Bg5+", "luring the king to d8"),
    (Motif.DEFENDER_REMOVED, KNIGHT_GUARDS, "Rxf6 gxf6 Qxh7#", "removing the defender of h7"),
    (
        Motif.INTERFERENCE,
        "6k1/1q3n2/4P3/8/8/8/5R1K/8 w - - 0 1",
        "e7 Kg7 Rxf7+",
        None,  # The king guards f7 as well, so cutting the queen off wins nothing.
    ),
    (
        Motif.INTERFERENCE,
        "k7/1q5r/4P3/8/8/8/8/K6R w - - 0 1",
        "e7 Qxe7 Rxh7",
        None,  # The queen takes the blocker and guards the rook again.
    ),
    (
        Motif.INTERFERENCE,
        "k7/1r5n/3B4/8/8/8/8/K6R w - - 0 1",
        "Be7 Ka7 Rxh7",
        "cutting the rook off from h7",
    ),
    (Motif.CLEARANCE, SHIROV, "Bh3 gxh3 Kf5", "clearing f5 for the king"),
    (Motif.CLEARANCE, TORRE, "Bf6 Qxh5 Rxg7+", "clearing the g-file for the rook on g3"),
    (Motif.GREEK_GIFT, FRENCH, "Bxh7+ Kxh7 Ng5+", "offering the Greek gift"),
    (Motif.KING_EXPOSED, LASKER, "Bxh7+ Kxh7 Qxh5+", "breaking up the king's pawn cover"),
    # The forking knight is simply taken.
    (Motif.FORK, "2q2bk1/5ppp/8/3N4/8/8/5PPP/6K1 w - - 0 1", "Ne7+ Bxe7 h3", None),
    # Two guarded knights are no targets for a queen.
    (Motif.FORK, "6k1/p5p1/1n3n2/8/8/8/8/3Q2K1 w - - 0 1", "Qd4 Kh7 Qxb6", None),
    # The check is blocked, so the queen behind is never reached.
    (Motif.SKEWER, "8/1q6/8/3k4/8/2n5/4B3/6K1 w - - 0 1", "Bf3+ Ne4 Kg2", None),
    # An everyday pin, which wins nothing.
    (
        Motif.PIN,
        "rnbqkb1r/ppp2ppp/4pn2/3p4/2PP4/2N5/PP2PPPP/R1BQKBNR w KQkq - 2 4",
        "Bg5 Be7 Bxf6 Bxf6 e3",
        None,
    ),
    # With the a-pawn advanced, the bishop has a2.
    (
        Motif.TRAPPED_PIECE,
        "r1bqkbnr/5ppp/p2p4/1pp5/4P3/PB6/1PP2PPP/RNBQK2R b KQkq - 0 9",
        "c4 Bxc4 bxc4",
        None,
    ),
    # From f1 the queen still guards d1.
    (Motif.DEFLECTION, "3r2k1/5ppp/8/1b6/8/8/4QPPP/6K1 b - - 0 1", "Bd3 Qxd3 Rd7", None),
    (Motif.DEFLECTION, CAPABLANCA, "Qb1+ Qf1 Rd1", None),
    # An even trade with check to follow is no decoy.
    (Motif.DECOY, "3qk3/8/8/8/8/8/8/3QK2R w - - 0 1", "Qxd8+ Kxd8 Rh8+", None),
    # The knight did not guard f7.
    (Motif.DEFENDER_REMOVED, KNIGHT_GUARDS, "Rxf6 gxf6 Qxf7+", None),
    (Motif.GREEK_GIFT, LASKER, "Bxh7+ Kxh7 Qxh5+", None),
    (Motif.DISCOVERED_ATTACK, BATTERY, "Bc2 Qxd1+ Bxd1", None),
    # The rook that castles gives the check itself.
    (Motif.DISCOVERED_ATTACK, "5k2/8/8/8/8/8/8/4K2R w K - 0 1", "O-O+ Ke7 Kg2", None),
    (Motif.CLEARANCE, chess.STARTING_FEN, "e4 e5 Ne2", None),
    (Motif.KING_EXPOSED, OPERA, "Qb8+ Nxb8 Rd8#", None),
]


@pytest.mark.parametrize(("motif", "fen", "sans", "phrase"), IDEAS)
def test_an_idea_is_named_only_where_the_board_shows_it(motif, fen, sans, phrase):
    assert ideas(line_of(fen, sans)).get(motif) == phrase
    assert (motif in ideas(line_of(fen, sans, mirrored=True))) == (phrase is not None)


@pytest.mark.parametrize(
    ("fen", "sans", "point"),
    [
        (CAPABLANCA, "Qb2 Qxb2 Rd1#", (3, "a back-rank mate", Motif.BACK_RANK_MATE)),
        (IMMORTAL, "Qf6+ Nxf6 Be7#", (3, "", Motif.MATE)),
        (
            "5r1k/6pp/7N/8/2Q5/8/8/6K1 w - - 0 1",
            "Qg8+ Rxg8 Nf7#",
            (3, "a smothered mate", Motif.SMOTHERED_MATE),
        ),
        # Mate on the edge, with no pawns to wall the king in.
        ("6k1/R7/8/8/8/8/8/1R4K1 w - - 0 1", "Kg2 Kh8 Rb8#", (3, "", Motif.MATE)),
        (
            "6k1/5p1p/3q2p1/6N1/8/2Q5/5PPP/6K1 w - - 0 1",
            "Qh8+ Kxh8 Nxf7+ Kg7 Nxd6 Kf6",
            (3, "forking the king and the queen", Motif.FORK),
        ),
        (
            TORRE,
            "Bf6 Qxh5 Rxg7+ Kh8 Rxf7+ Kg8 Rg7+ Kh8 Rxb7+",
            (3, "starting a windmill", Motif.WINDMILL),
        ),
        (
            "7k/ppp5/8/PPP5/8/8/8/7K w - - 0 1",
            "b6 axb6 c6 bxc6 a6 Kg7 a7 Kf7 a8=Q",
            (9, "and the pawn promotes", Motif.PROMOTION),
        ),
        # The new queen is taken at once.
        ("7r/6k1/P7/8/8/8/8/K7 w - - 0 1", "a7 Kf7 a8=Q Rxa8+", None),
        (BATTERY, "Bh7+ Kxh7 Rxd8 Kg6", (3, "winning the queen", None)),
        # Queens are only traded.
        ("3qk3/8/8/8/8/8/8/3QK2R w - - 0 1", "Rh2 Ke7 Qxd8+ Kxd8", None),
        # The mover is the one mated.
        (chess.STARTING_FEN, "f3 e5 g4 Qh4#", None),
    ],
)
def test_a_line_is_cut_at_its_point(fen, sans, point):
    assert payoff(line_of(fen, sans)) == point


@pytest.mark.parametrize(
    ("fen", "sans", "motif"),
    [
        ("7k/8/8/8/8/1q6/6R1/K7 w - - 0 1", "Rh2+ Kg8 Rg2+ Kh8 Rg8+ Kxg8", Motif.STALEMATE),
        (
            "r4rk1/5pp1/8/8/8/8/qr4PP/2Q3RK w - - 0 1",
            "Qg5 Qa3 Qxg7+ Kxg7",
            None,
        ),
        (
            "r4rk1/5p2/8/8/8/8/qr4PP/2Q3RK w - - 0 1",
            "Qg5+ Kh8 Qh6+ Kg8 Qg5+ Kh8",
            Motif.PERPETUAL_CHECK,
        ),
        (chess.STARTING_FEN, "Nf3 Nf6 Ng1 Ng8 Nf3 Nf6", None),
    ],
)
def test_a_draw_is_named_only_if_the_engine_scores_it_as_one(fen, sans, motif):
    point = payoff(line_of(fen, sans), drawn=True)
    assert (point and point.motif) == motif
    assert payoff(line_of(fen, sans)) is None


def test_a_pinned_piece_takes_no_part_in_an_exchange():
    pinned = chess.Board("4k3/4n3/8/3p4/8/8/4R3/3QK3 w - - 0 1")
    free = chess.Board("5k2/4n3/8/3p4/8/8/4R3/3QK3 w - - 0 1")
    assert (exchange_gain(pinned, chess.D5), exchange_gain(free, chess.D5)) == (1, 0)


@pytest.mark.parametrize("seed", range(8))
def test_any_legal_line_can_be_described(seed):
    ucis, board = random_script(seed, 160).ucis, chess.Board()
    for ply, uci in enumerate(ucis):
        line = Variation(board, ucis[ply : ply + 1 + (ply + seed) % 9])
        point = payoff(line, drawn=True, start=0)
        assert point is None or 0 < point.plies <= len(line)
        assert all(phrase.split()[0].endswith("ing") for phrase in ideas(line).values())
        board.push_uci(uci)
