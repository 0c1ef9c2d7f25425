"""Valid PGN is read as python-chess reads it, and nothing else in a game is passed over."""

import io
import random
from itertools import pairwise

import chess.pgn
import pytest

from support.fuzz import seeds
from support.games import chess960, game_of, random_script, readings

AWKWARD = [
    *("[U1800]", "] 1-0", "[", "]", '"', '"]', '] [White "', "\\", "{", "}", ";", "%", "(", ")"),
    *("1. e4", "0-1", "1/2-1/2", "*", "+/-", "$1", "Nf3", "O-O", "½", "\u2013", "“", "”", "♘", "Ö"),
]
QUOTED_GAME = '\n[Event "Quoted"]\n[Result "1-0"]\n\n1. d4 1-0\n\n[Event "Another"]\n'
GLYPHS = ["$1", "$14", "$146", "!", "?!", "+/-", "-/+", "+-", "-+", "=", "+=", "±", "∞", "=/+"]
TAGS = ("Event", "Site", "Round", "White", "Black", "WhiteTeam", "Opening", "Odd_Tag+1")


def phrase(rng):
    return "a" + "".join(rng.choice(["", " "]) + word for word in rng.sample(AWKWARD, 4))


def comment(rng):
    if rng.random() < 0.2:
        return f"; {phrase(rng)}\n"
    if rng.random() < 0.1:
        return f"{{{QUOTED_GAME}}}"
    lines = rng.choice([" ", "\n", "\n\n", "\n% "]).join(phrase(rng) for _ in range(2))
    return "{" + lines.replace("}", "") + "}"


def movetext(rng, board, moves, depth=0):
    """Yields tokens, with glyphs, comments, clocks and variations among the moves."""
    for move in moves:
        if board.turn or rng.random() < 0.5:
            dots = rng.choice([".", " .", "...", " "] if board.turn else ["...", ". ...", "."])
            yield f"{board.fullmove_number}{dots}"
        before = board.copy(stack=False)
        yield board.san_and_push(move) + rng.choice(["", "", "", "!", "?!", "??"]) + " "
        if rng.random() < 0.2:
            yield f"{rng.choice(GLYPHS)} "
        if rng.random() < 0.6:
            seconds = f"{rng.randrange(60):02}{rng.choice(['', '.5'])}"
            yield f"{{ [%eval 0.1] [%{rng.choice(['clk', 'emt'])} 1:{depth}9:{seconds}] }}"
        if rng.random() < 0.15:
            yield comment(rng)
        if rng.random() < 0.03:
            yield f"{{}}\n%{phrase(rng)}\n"
        if depth < 3 and rng.random() < 0.15:
            yield "("
            yield from movetext(rng, before, [rng.choice(list(before.legal_moves))], depth + 1)
            yield ")"


def generated(rng):
    setup = chess960(rng.randrange(960)) if rng.random() < 0.2 else {}
    script = random_script(rng.randrange(10**6), rng.randrange(30), **setup)
    tags = {name: phrase(rng) for name in TAGS} | {"Result": rng.choice(["1-0", "1/2-1/2", "*"])}
    tags |= {"Variant": "Chess960", "FEN": script.fen} if setup else {}
    escaped = {k: v.replace("\\", "\\\\").replace('"', '\\"') for k, v in tags.items()}
    header = "".join(f'[{k} "{v}"]\n' for k, v in rng.sample(list(escaped.items()), len(tags)))
    tokens = [*movetext(rng, script.board(0), script.moves), f" {tags['Result']}", "\n\n"]
    # python-chess takes a blank line for the end of the game.
    spaced = (a + rng.choice(["", " ", "\t", "\n" * ("\n" not in a)]) for a, _ in pairwise(tokens))
    return f"{header}\n{''.join(spaced)}\n\n"


def as_python_chess_reads(text):
    stream = io.StringIO(text)
    while game := chess.pgn.read_game(stream):
        assert not game.errors
        tags = [game.headers[name] for name in (*TAGS[:-1], "Result")]
        yield tags, [(node.uci(), node.clock(), node.emt()) for node in game.mainline()]


def as_we_read(text):
    for game, problem, complete, *_ in readings(text):
        assert (problem, complete) == (None, True)
        tags = [game.event, game.site, game.round, game.white.name, game.black.name]
        unknown = [None] * len(game.moves)
        moves = zip(game.moves, game.left_s or unknown, game.elapsed_s or unknown, strict=True)
        yield [*tags, game.white.team, game.opening, game.result], list(moves)


@pytest.mark.parametrize("seed", seeds(10))
def test_generated_games_read_as_in_python_chess(seed):
    rng = random.Random(seed)
    text = "".join(generated(rng) for _ in range(15))
    expected = list(as_python_chess_reads(text))
    assert len(expected) == 15
    assert list(as_we_read(text)) == expected


TIDY = '[Event "Open [A]"]\n[White "Ann"]\n\n1. e4 e5 2. Nf3 Nc6 1-0\n'


@pytest.mark.parametrize(
    "text",
    [
        TIDY.replace('[White "Ann"]', '[ White\n  "Ann"\n]'),
        TIDY.replace('[White "Ann"]', '[White"Ann"]'),
        TIDY.replace('[White "Ann"]', "[White Ann]"),
        TIDY.replace('[White "Ann"]', '[White "Ann"'),
        TIDY.replace(". ", " "),
        TIDY.replace(". ", ") "),
        TIDY.replace(" ", "\n").replace("Open\n", "Open "),
        TIDY.replace("e5", "e5N,").replace("Nf3", "Nf3 N 2..."),
        TIDY.replace("1-0", "1 - 0") + "\nNext week, e4 again.\n",
    ],
)
def test_other_layouts_read_the_same(text):
    found = [(parsed.game, parsed.problem) for parsed in readings(text * 2)]
    assert found == [(game_of(TIDY), None)] * 2


@pytest.mark.parametrize(
    "text",
    ["Sf3", "Cf3", "nf3", "N f3", "resigns", "<Nf3>", "Nf3x", "Nf9", "a@b.c", "[%clk 0:01]", "}"],
)
def test_text_that_is_not_understood_stops_the_game_with_a_warning(text):
    bad, good = readings(TIDY.replace("Nf3", f"\n{text}") + TIDY)
    assert bad.game.moves == ("e2e4", "e7e5") and bad.complete
    assert bad.problem.startswith("test.pgn:5: Ann - ?:") and "at ply 3" in bad.problem
    assert (good.game, good.problem) == (game_of(TIDY), None)


@pytest.mark.parametrize(
    ("text", "cause"), [("e5 0-1", "moves follow the result"), ("e5 )", "never opened")]
)
def test_moves_are_never_dropped_or_taken_from_a_variation_in_silence(text, cause):
    (parsed,) = readings(TIDY.replace("e5", text))
    assert len(parsed.game.moves) == 2 and cause in parsed.problem


def test_castling_at_the_end_of_a_line_is_no_double_forfeit():
    game = game_of('[Result "0-0"]\n\n1. e4 e5 2. Nf3 Nf6 3. Bc4 Bc5 4. 0-0\nd6 0-0\n')
    assert (len(game.moves), game.reason) == (8, "0-0")


def test_a_comment_that_is_never_closed_does_not_swallow_the_next_game():
    clocked = TIDY.replace("e5", "e5 {[%clk 1:00:00]}")
    bad, good = readings(TIDY.replace("e5", "e5 {so") + clocked)
    assert "a comment is never closed" in bad.problem and good.game == game_of(clocked)


def test_the_main_line_s_evaluations_are_kept_as_text():
    (parsed,) = readings("1. e4 {[%eval 0.2]} e5 (1... f6 {[%eval 1.5]}) 2. f4 {[%eval #-9]} *")
    assert parsed.evals == {0: "0.2", 2: "#-9"}
