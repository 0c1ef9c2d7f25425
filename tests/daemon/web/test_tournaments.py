"""Which game is board N, and the standings, from events alone."""

from itertools import count

import pytest

from kibitzd.web.board_store import BoardStore
from kibitzd.web.standings import player_standings, team_matches
from kibitzd.web.viewer_delay import TimedEvent
from kibitzd_models.game import Game
from kibitzd_pipelines import events

AFTER_E4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"
UNSET = dict.fromkeys(("time_control", "site", "date"))


class Season:
    """Each event comes a second after the last."""

    def __init__(self):
        self.store, self._clock, self.now = BoardStore(lambda seqs: []), count(), 0

    def _apply(self, kind, game, **fields):
        self.now = next(self._clock)
        self.store.apply(TimedEvent(kind(id="", game=game, **fields), "", self.now))

    def pair(self, players, round_tag, *, game=None, teams=(None, None), fide_id=None, **tags):
        white, black = players.split("-")
        self._apply(
            events.GameStarted,
            game := game or f"{players} {round_tag}",
            white=events.Side(white, None, None, teams[0], fide_id),
            black=events.Side(black, None, None, teams[1]),
            start_fen=Game().start_fen,
            round=round_tag,
            **{"event": "Open", "source": "pgn:a.pgn", "variant": "standard"} | UNSET | tags,
            lag_plies=0,
            partial=False,
            replayed=False,
        )
        return game

    def play(self, players, round_tag, result=None, *, backfilled=False, **tags):
        game = self.pair(players, round_tag, **tags)
        unknown = dict.fromkeys(("clock_s", "think_s", "predicted_p", "predicted_rank"))
        move = {"ply": 1, "uci": "e2e4", "san": "e4", "fen": AFTER_E4, "backfilled": backfilled}
        self._apply(events.Move, game, **move, **unknown)
        if result:
            self._apply(events.GameEnded, game, result=result, reason=None)

    def round(self, event=None, at=None):
        at = self.now if at is None else at
        return self.store.tournaments.find(event, at).current_round(at)

    def whites(self, event=None, at=None):
        return {n: game.header.white.name for n, game in self.round(event, at).boards.items()}


@pytest.fixture
def season():
    return Season()


@pytest.mark.parametrize(
    ("tags", "numbers"),
    [
        ([("3.7", "7"), ("3.2", "2")], [7, 2]),
        ([("3", "5"), ("3", "1")], [5, 1]),
        ([("3.5", "1"), ("3.1", "1")], [5, 1]),  # the top boards of two matches
        ([("3.2.1", "2.1"), ("3.1.1", "1.1")], [2, 1]),
        ([("3", None), ("3", None)], [1, 2]),
        ([("1.1", "1"), ("1.1", "1")], [1, 2]),  # the first games of a knock-out
    ],
)
def test_boards_are_numbered_by_whichever_tag_tells_them_apart(season, tags, numbers):
    for players, (round_tag, board) in zip(("A-B", "C-D"), tags, strict=True):
        season.play(players, round_tag, board=board)
    assert season.whites() == dict(zip(numbers, "AC", strict=True))


def test_the_second_game_of_a_match_is_board_1_of_a_new_round(season):
    season.play("A-B", "1.1", "1-0", board="1")
    season.play("B-A", "1.2", board="2")
    assert season.whites() == {1: "B"}


@pytest.mark.parametrize("tags", [("10.1", "9.1"), ("?", "?")])
def test_finished_rounds_that_are_read_after_the_live_one_do_not_displace_it(season, tags):
    season.play("A-B", tags[0], backfilled=True)
    season.play("B-A", tags[1], "1-0", backfilled=True)
    assert season.whites() == {1: "A"}


def test_a_delayed_scene_changes_round_when_its_video_does(season):
    season.play("A-B", "1.1", "1-0")
    before = season.now
    season.play("B-A", "2.1", source="pgn:round2.pgn")
    assert (season.whites(at=before), season.whites()) == ({1: "A"}, {1: "B"})


def test_two_sections_with_one_event_tag_are_told_apart_by_their_files(season):
    season.play("A-B", "1.1")
    season.play("W-X", "1.1", source="pgn:women.pgn")
    assert (season.whites(), season.whites("Women.pgn")) == ({1: "A"}, {1: "W"})


def test_an_event_that_was_over_before_another_appeared_gives_way(season):
    season.play("A-B", "9.1", "1-0")
    season.play("C-D", "1.1", event="Blitz")
    assert (season.whites(), season.whites("open")) == ({1: "C"}, {1: "A"})


def test_a_lichess_round_is_one_round_whatever_its_event_tags(season):
    for players in ("A-B", "C-D"):
        season.play(players, None, game=f"round001/{players}", event=f"Round 1: {players[0]} - Z")
    assert season.whites() == {1: "A", 2: "C"}


def test_rounds_that_lichess_titles_by_their_games_belong_to_their_players_event(season):
    season.play("A-B", "1.1", "1-0", game="round001/a")
    for number in (2, 3):
        tags = {"game": f"round00{number}/a", "source": f"broadcast:round00{number}"}
        (season.play if number == 2 else season.pair)(
            "B-A", None, event=f"Round {number}: B - A", **tags
        )
    assert [one.name for one in season.store.tournaments.all()] == ["Open"]
    assert season.round().label == "2"


def test_another_event_s_pairings_do_not_take_a_finished_round_off_the_air(season):
    season.play("A-B", "9.1", "1-0")
    season.pair("C-D", "1.1", event="Blitz")
    assert season.whites() == {1: "A"}


def test_standings_follow_a_player_through_a_change_of_spelling_and_share_ranks(season):
    season.play("Ann-Bo", "1.1", "1-0", fide_id=7)
    season.play("A. Nn-Cy", "2.1", "1/2-1/2", fide_id=7)
    season.play("Di-BO", "2.2", "1/2-1/2")
    season.play("Cy-Di", "3.1", "*")
    rows = player_standings(season.store.tournaments.find(None, season.now), season.now)
    assert [(row.rank, row.name, row.played, row.points) for row in rows] == [
        (1, "Ann", 2, 1.5),
        (2, "Bo", 2, 0.5),
        (2, "Cy", 1, 0.5),
        (2, "Di", 1, 0.5),
    ]


def test_standings_match_names_in_either_order_unless_the_fide_ids_differ(season):
    season.play("Li, Wang-Giri, Anish", "1.1", "1-0", fide_id=1)
    season.play("Wang Li-Anish Giri", "2.1", "1-0", fide_id=2)
    rows = player_standings(season.store.tournaments.find(None, season.now), season.now)
    assert [(row.name, row.played) for row in rows] == [
        ("Li, Wang", 1),
        ("Wang Li", 1),
        ("Giri, Anish", 2),
    ]


def test_players_clubs_do_not_make_a_team_event(season):
    season.play("A-B", "1.1", teams=("North", "South"))
    season.play("C-D", "1.2", teams=("North", "East"))
    assert not team_matches(season.round())
