import pytest

from kibitzd_models.brilliance.move_analysis import analyse_move, deepened
from kibitzd_models.brilliance.reasons import Alternative, explain
from kibitzd_models.game import Turn
from kibitzd_pipelines.training.brilliance.labels import classics
from support.games import game_of, scripted


@pytest.fixture
def explained(bundle, pool):
    def search(query):
        """The ideas here are shallow, so a short search finds them."""
        return pool.search(query._replace(effort=query.effort._replace(nodes=40_000)))

    def explained(turn):
        analysis = deepened(analyse_move(turn, turn.played, bundle.scorer, search), search)
        return explain(analysis, 0.04, Alternative("next best move", analysis.next_best))

    return explained


def first_move(fen, san):
    return Turn(game_of(scripted(san, fen=fen).pgn(1)), 0)


@pytest.mark.parametrize(
    ("black", "idea", "line", "motifs"),
    [
        (
            "Tartakower",
            "Gives up the queen, luring the king to d8.",
            "If it is taken: 9... Kxd8 10. Bg5+ ",
            ("decoy", "mate"),
        ),
        (
            "Brunswick and Isouard",
            "Gives up the queen, deflecting the knight to open the d-file.",
            "If it is taken: 16... Nxb8 17. Rd8#.",
            ("deflection", "mate"),
        ),
        (
            "Marshall",
            "Gives up the queen, threatening mate with Qxh2.",
            "If it is taken: 24. fxg3 Ne2+ 25. Kh1 Rxf1#, a back-rank mate.",
            ("mate_threat", "back_rank_mate"),
        ),
    ],
)
def test_a_classic_is_explained_by_its_idea(explained, black, idea, line, motifs):
    said = explained(next(turn for turn in classics() if turn.game.black.name == black))
    assert said.reasons[:2] == (idea, "4% of players find it.")
    assert said.reasons[2].startswith(line) and said.motifs == motifs


@pytest.mark.parametrize(
    ("fen", "san", "idea"),
    [
        # The mate was there before the move, so the move does not threaten it.
        ("6k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 30", "h3", "A quiet move"),
        (
            "6k1/pb3pbp/1p6/3qPP2/6Q1/2n5/PB4PP/5RK1 b - - 0 39",
            "h5",
            "Leaves the knight hanging, attacking the queen.",
        ),
        (
            "6k1/5p1p/3q2p1/6N1/8/2Q5/5PPP/6K1 w - - 0 30",
            "Qh8+",
            "Gives up the queen, deflecting the king from f7.",
        ),
    ],
)
def test_a_move_is_credited_only_with_what_it_does(explained, fen, san, idea):
    said = explained(first_move(fen, san))
    assert said.reasons[0].startswith(idea) and "mate_threat" not in said.motifs


def test_a_move_that_mates_needs_no_line(explained):
    said = explained(first_move("6k1/4ppbp/3p2p1/8/4P3/QP3P2/Kp4PP/2r5 b - - 0 31", "b1=B#"))
    assert (said.reasons[0], said.reasons[2]) == ("Promotes to a bishop.", "It is checkmate.")
    assert said.line == ("b2b1b",)
