"""However a followed PGN is cut, shuffled or corrected, each game keeps one id."""

import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from kibitzd.sources.pgn.feed import PgnFeed
from kibitzd.sources.pgn.game_index import PgnGameIndex
from kibitzd.tracking.messages import Corrected, Ended, Feed, HeadersChanged, Snapshot
from kibitzd.tracking.tracker import Tracker
from kibitzd_models.game import Game
from support.fuzz import seeds
from support.games import OPERA, game_of, random_script, scripted

CASES = Path(__file__).parents[3] / "cases"
WAIT_S = 4


class Follower:
    """Polls a text as the daemon does, on a clock of its own."""

    def __init__(self, earlier=None):
        self._feed, self._tracker = PgnFeed("pgn:x", WAIT_S, earlier=earlier), Tracker()
        self._now_s, self.changes = 0, defaultdict(list)

    def show(self, text, for_s=2 * WAIT_S):
        for _ in range(for_s):
            self._now_s += 1
            for game in self._feed.update(text.encode(), self._now_s):
                self.changes[game.id] += self._tracker.apply(
                    Snapshot(Feed("pgn:x", whole=True), game)
                )
        return self

    def of(self, kind):
        return [c for changes in self.changes.values() for c in changes if isinstance(c, kind)]

    @property
    def games(self):
        return [changes[-1].game for changes in self.changes.values()]


def board(name, sans, result="*", round_="1", clocks=False):
    moves = [
        f"{san} {{[%clk 0:04:{59 - ply}]}}" if clocks else san
        for ply, san in enumerate(sans.split())
    ]
    tags = {
        "Event": "E",
        "Round": round_,
        "White": name,
        "Black": name.lower() * 2,
        "Result": result,
    }
    header = "".join(f'[{tag} "{value}"]\n' for tag, value in tags.items())
    return f"{header}\n{' '.join(['1.', *moves, result])}\n\n"


LONG = board("A", " ".join(OPERA.split()[:24]), "1-0")
ROUND = [LONG, board("B", "e4"), board("C", "", "0-1"), board("D", "d4 d5", clocks=True)]
LATER = [LONG, board("B", "e4 c5", "1/2-1/2"), ROUND[2], board("D", "d4 d5 c4", clocks=True)]
NEXT_ROUND = [board("B", "e4 e5", round_="2"), board("A", "", round_="2")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], ROUND),
        (ROUND, LATER),
        (ROUND, LATER[::-1]),
        (ROUND[1:], NEXT_ROUND + LATER[1:]),
        (ROUND[1:], NEXT_ROUND),
        (ROUND[1:], [text.replace('White "', 'White "Mc') for text in LATER[1:]]),
    ],
    ids=["first start", "moves", "reordered", "round added above", "overwritten", "renamed"],
)
def test_a_file_cut_at_any_point_gives_the_events_of_an_uncut_run(before, after):
    before, after = "".join(before), "".join(after)

    def changes(*cut):
        follower = Follower().show(before, WAIT_S + 1)
        for text in cut:
            follower.show(text, WAIT_S - 1)
        return follower.show(after, 3 * WAIT_S + 1).changes

    uncut = changes()
    for length in range(len(after)):
        assert changes(after[:length]) == uncut, after[:length]


def test_a_cut_that_stands_for_long_doubles_no_game():
    text = "".join(LATER)
    for length in range(len(text)):
        follower = Follower().show(text, 1).show(text[:length], 4 * WAIT_S).show(text, 1)
        assert [replace(game, id="") for game in follower.games] == list(map(game_of, LATER))


@pytest.mark.parametrize("seed", seeds(5))
def test_a_round_s_games_keep_their_ids_however_its_file_is_shuffled_or_cut(seed):
    rng, follower = random.Random(seed), Follower()
    scripts = [random_script(3 * seed + n, 12, white=f"Player {n}") for n in range(3)]
    for plies in [*range(12), None]:
        text = "".join(script.pgn(plies) for script in rng.sample(scripts, 3))
        follower.show(text[: rng.randrange(len(text))], 1).show(text, 1)
    assert sorted(list(game.moves) for game in follower.games) == sorted(s.ucis for s in scripts)
    assert not follower.of(Corrected)


@pytest.mark.parametrize(("away_s", "endings"), [(7, []), (60, ["overwritten"])])
@pytest.mark.parametrize("gone", [0, 1], ids=["finished", "running"])
def test_a_game_that_leaves_the_file_comes_back_as_itself(gone, away_s, endings):
    texts = [LONG, board("B", "e4 c5"), board("D", "d4")]
    follower = (
        Follower().show("".join(texts)).show("".join(texts[:gone] + texts[gone + 1 :]), away_s)
    )
    follower.show("".join(texts).replace("c5", "c5 Nf3"))
    assert [len(game.moves) for game in follower.games] == [24, 3, 1]
    assert [end.game.reason for end in follower.of(Ended)[1:]] == endings * gone
    assert not follower.games[1].over


def test_the_next_round_ends_unfinished_games_after_one_wait():
    follower = Follower().show(ROUND[3]).show("".join(NEXT_ROUND), WAIT_S)
    assert not follower.of(Ended)
    (ended,) = follower.show("".join(NEXT_ROUND), 1).of(Ended)
    assert (ended.game.round, ended.game.reason) == ("1", "overwritten")


def test_a_busy_file_goes_on_while_a_missing_game_is_awaited_and_then_ends_it():
    follower, sans = Follower().show(board("B", "d4") + board("D", "")), OPERA.split()
    for plies in range(1, 15):
        follower.show(board("D", " ".join(sans[:plies])), 1)
        assert len(follower.games[1].moves) == plies
    assert follower.games[0].reason == "overwritten"


def test_a_file_that_never_has_a_result_at_its_end_is_followed_move_by_move():
    follower = Follower().show("1. e4 e5\n")
    texts = ("1. e4 e5 2. Nf3\n", "1. e4 ", "1. e4 e5 2. Nf3 Nc6 3. Bb")
    assert [len(follower.show(text, 1).games[0].moves) for text in texts] == [3, 3, 3]
    assert len(follower.show("1. e4 e5 2. Nf3 Nc6 ", 1).games[0].moves) == 4


def test_both_names_corrected_on_a_numbered_board():
    follower = Follower()
    for version in (1, 2):
        follower.show((CASES / f"both-renamed.{version}.pgn").read_text(), 4 * WAIT_S)
    assert [(game.white.name, len(game.moves)) for game in follower.games] == [
        ("Lee, Ann", 9),
        ("X", 9),
    ]
    assert len(follower.of(HeadersChanged)) == 3 and not follower.of(Ended)


@pytest.mark.parametrize("plies", [0, 2])
@pytest.mark.parametrize(
    ("old", "new", "tags"),
    [
        (("Lee,A", "Muller,B"), ("Lee, Ann", "Müller, Bo"), {}),
        (("Ann", "Bo"), ("Bo", "Ann"), {}),
        (("?", "?"), ("Ann", "Bo"), {}),
        (("Smyth", "Jonse"), ("Smith", "Jones"), {"Round": "3"}),
        (("Smyth", "Jonse"), ("Smith", "Jones"), {"Board": "1"}),
    ],
)
def test_names_corrected_or_swapped_early_keep_the_game(old, new, tags, plies):
    follower, other = Follower(), scripted("d4", white="?", black="?").pgn(1)
    for (white, black), played in ((old, plies), (new, plies + 1)):
        text = scripted(OPERA, white=white, black=black).pgn(played, **tags)
        follower.show(text + other, 4 * WAIT_S)
    assert [(game.white.name, game.over) for game in follower.games] == [
        (new[0], False),
        ("?", False),
    ]


@pytest.mark.parametrize(
    "then",
    [
        scripted(OPERA).pgn(2),
        scripted(OPERA, white="Bo", black="Ann").pgn(2),
        scripted(OPERA, black="Cy").pgn(0),
        scripted("d4 d5").pgn(),
    ],
    ids=["rematch", "colours reversed", "new opponent", "rematch already over"],
)
def test_what_follows_a_finished_game_without_round_tags_is_a_new_game(then):
    script = scripted(OPERA)
    follower = Follower().show(script.pgn(2)).show(script.pgn()).show(then)
    assert len(follower.games) == 2 and not follower.of(Corrected)


def test_two_games_with_the_same_tags_are_told_apart_by_their_moves():
    one, two = scripted(OPERA), scripted("d4 d5 c4 e6")
    follower = Follower().show(one.pgn(2) + two.pgn(2)).show(two.pgn(4) + one.pgn(4))
    assert [list(game.moves) for game in follower.games] == [one.ucis[:4], two.ucis]


def test_a_date_filled_in_later_keeps_the_game():
    script = scripted(OPERA)
    assert len(Follower().show(script.pgn(2)).show(script.pgn(4, Date="2026.01.02")).games) == 1


def earlier_run(running=(), finished=(), source="pgn:x"):
    return Mock(
        running_in_file=lambda _: list(running),
        finished_in_files=lambda *_: [(source, game) for game in finished],
    )


def test_an_archived_game_is_not_taken_for_a_running_one_that_began_alike():
    old, now = scripted(OPERA).pgn(), scripted("e4 e5 f4").pgn(3)
    running, archived = replace(game_of(now).cut(2), id="now"), replace(game_of(old), id="old")
    follower = Follower(earlier_run([running], [archived])).show(old + now)
    assert {game.id: len(game.moves) for game in follower.games} == {"old": 33, "now": 3}


def test_a_game_that_another_file_finished_first_still_ends_in_this_one():
    script = scripted(OPERA)
    mirrored = earlier_run(finished=[replace(game_of(script.pgn()), id="other")], source="pgn:y")
    (game,) = Follower(mirrored).show(script.pgn(2)).show(script.pgn(), 4 * WAIT_S).games
    assert game.result == "1-0"


@pytest.mark.parametrize(
    ("name", "as_stored"),
    [
        ("brackets-in-tags", lambda game: replace(game, event=game.event.partition("]")[0])),
        ("plus-minus-glyph", lambda game: replace(game, moves=game.moves[:14], board_label=None)),
        ("cyrillic-pieces", lambda game: replace(game, moves=(*game.moves, "c2c4", "e7e6"))),
    ],
)
def test_a_game_that_the_last_release_misread_keeps_its_id(name, as_stored):
    text = (CASES / f"{name}.pgn").read_text().partition("\n\n[Event")[0]
    stored = replace(as_stored(game_of(text)), id="stored")
    assert list(Follower(earlier_run(finished=[stored])).show(text).changes) == ["stored"]


def test_a_running_game_stored_without_its_board_is_not_taken_by_one_that_began_alike():
    ours, other = scripted(OPERA), scripted(OPERA, white="Cy", black="Di")
    stored = replace(game_of(ours.pgn(4, Round="1.1")), id="stored", board_label=None)
    text = other.pgn(4, Round="1.1") + ours.pgn(3, Round="1.1")
    assert Follower(earlier_run([stored])).show(text).changes["stored"][0].game.white.name == "Ann"


class Move(str):
    """Counts how often any is compared or looked up."""

    looks = 0

    def __eq__(self, other):
        Move.looks += 1
        return super().__eq__(other)

    def __hash__(self):
        Move.looks += 1
        return super().__hash__()


@pytest.mark.parametrize("event", [None, "Renamed"])
def test_a_long_match_is_recognised_without_comparing_every_pair_of_games(event):
    def match(event):
        lines = (tuple(map(Move, f"{number:020b}"[::-1])) for number in range(300))
        return [Game(moves=line, result="1-0", event=event) for line in lines]

    index = PgnGameIndex()
    before = {game.moves: game.id for game in index.update(match(None))}
    Move.looks = 0
    index.update(match(event)[::-1])
    assert Move.looks < 5 * 300 * 20
    assert {game.moves: game.id for game in index.games.values()} == before


def test_a_preview_gives_the_live_boards_and_the_whole_reading_gives_the_rest():
    feed, content = PgnFeed("pgn:x", WAIT_S), ("Our season\n\n" + "".join(ROUND)).encode()
    assert [game.white.name for game in feed.preview(content)[0]] == ["B", "D"]
    assert [game.white.name for game in feed.update(content, 0)] == ["A", "C"]
