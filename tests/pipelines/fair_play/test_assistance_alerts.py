import random

import msgspec
import numpy as np
import pytest

from kibitzd_models.errors import InputError
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.fair_play.assistance_score import EVENT_GAMES, EVENT_SHARE, ScoreState
from kibitzd_pipelines.fair_play.findings import finding
from kibitzd_pipelines.fair_play.game_weights import GameWeights
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor, with_state
from kibitzd_pipelines.fair_play.player_report import outline
from kibitzd_pipelines.fair_play.published_alerts import case_history, decide, record_alert
from kibitzd_pipelines.fair_play.report import conclusion
from kibitzd_pipelines.fair_play.thresholds import DEFAULT_RATE, load_thresholds
from support.evidence import evidence, scored

UNCALIBRATED = {"calibration_players": 0, "uncalibrated_because": "it is another engine"}


def monitor(rate=DEFAULT_RATE):
    return FairPlayMonitor({}, {}, load_thresholds(), rate)


def fold(fair_play, events):
    return [alert for event in events for alert in fair_play.fold(event)]


def helped(games, **options):
    return [scored(game, 2, **options) for game in games]


def assistance(fair_play, *published):
    return finding(fair_play, "Ann", "assistance", published)


def test_an_alert_states_its_figures_its_rating_and_the_players_behind_its_rate():
    (alert,) = fold(monitor(), helped(range(30)))
    assert alert.games == ["g0", "g1", "g2", "g3"] and alert.moves == 100
    assert alert.strength == round(40 / np.hypot(10, 3), 1)
    assert 0 < alert.false_alarm_rate <= DEFAULT_RATE
    grounds = " ".join(alert.grounds)
    assert "80 of 100 examined moves" in grounds and "a rating of 1900" in grounds
    assert "200 players of blitz games" in grounds and "cheat" not in grounds


def test_one_game_or_a_few_moves_raise_nothing_however_odd():
    assert not fold(monitor(), [scored(0, 100, moves=90)])
    assert not fold(monitor(), [scored(game, 100, moves=2) for game in range(12)])


def test_no_error_rate_is_stated_where_there_is_no_calibration():
    (alert,) = fold(monitor(), helped(range(12), examination=UNCALIBRATED))
    assert alert.false_alarm_rate is None and "honest player in" not in " ".join(alert.grounds)
    assert alert.grounds[-1] == "The error rate is unknown, because it is another engine."


def test_honest_players_are_alerted_at_no_more_than_the_stated_rates():
    """Each has a lasting difference of the size that the evidence allows for."""
    rng, rate, first_alerts = np.random.default_rng(0), 0.1, []
    template = GameWeights.of(scored(0, 0))
    for _ in range(600):
        state, first = ScoreState(), np.inf
        for excess in rng.normal(25 * rng.normal(0, 0.03), 5, 100).tolist():
            tally = msgspec.structs.replace(template.tally, excess=excess)
            state = state.after(msgspec.structs.replace(template, tally=tally))
            if state.strength >= state.threshold(rate):
                assert state.rate() <= rate
                first = state.games
                break
        first_alerts.append(first)
    assert 0.5 * rate < np.mean(np.array(first_alerts) <= 100) < 1.1 * rate
    assert np.mean(np.array(first_alerts) <= EVENT_GAMES) < 1.2 * rate * EVENT_SHARE


def test_help_that_begins_after_many_honest_games_is_found():
    (alert,) = fold(
        monitor(), [*(scored(game, -0.2) for game in range(80)), *helped(range(80, 90))]
    )
    assert alert.games[-1] in ("g86", "g87", "g88") and len(alert.games) == EVENT_GAMES


def test_much_blitz_does_not_hide_help_in_slow_games():
    games = [
        scored(game, 2, speed="rapid") if game % 10 == 0 else scored(game, -0.3)
        for game in range(60)
    ]
    (alert,) = fold(monitor(), games)
    assert alert.games == ["g0", "g10", "g20", "g30"]


def test_evidence_from_the_earlier_test_keeps_its_alert_and_stays_out_of_the_score():
    (earlier,) = fold(fair_play := monitor(), [evidence(game, 4) for game in range(6)])
    assert "earlier test" in earlier.grounds[0]
    assert not fold(fair_play, [scored(game, 0) for game in range(6, 12)])
    found = assistance(fair_play, earlier)
    assert (found.score, found.totals.games) == (0, 6)
    assert [alert.episode for alert in found.alerts] == [earlier.episode]
    assert ["0.1.0" in step.series for step in found.steps] == [True] * 6 + [False] * 6


@pytest.mark.parametrize(
    ("games", "verdict", "reason"),
    [
        ([], "not examined", "needs Stockfish"),
        ([scored(g, 0) for g in range(4)], "too few games", "and 4 could"),
        ([scored(g, 0, moves=3) for g in range(8)], "too few moves", "only 24"),
        ([scored(g, 9, moves=40 * (g == 0)) for g in range(5)], "too few moves", "two or more"),
        ([scored(g, 0, speed=("blitz", "rapid")[g % 2]) for g in range(8)], "too few", "one kind"),
        ([evidence(g, 0, moves=0, assistance=None) for g in range(8)], "not examined", "0 of 8"),
        ([scored(g, 0, examination=UNCALIBRATED) for g in range(8)], "not calibrated", "engine"),
        (
            [
                scored(g, 0, examination=UNCALIBRATED | {"rating_source": "assumed"})
                for g in range(8)
            ],
            "no rating",
            "1900 was assumed",
        ),
        (
            [scored(g, 0, moves=25 * bool(g)) for g in range(5)],
            "nothing unusual",
            "below the alert level",
        ),
    ],
)
def test_a_verdict_gives_its_true_reason(games, verdict, reason):
    fold(fair_play := monitor(), games)
    found = assistance(fair_play)
    assert found.verdict.startswith(verdict) and reason in found.reason


def test_uncalibrated_evidence_from_the_earlier_test_leaves_the_score_calibrated():
    fold(fair_play := monitor(), [evidence(0, 0, speed="classical"), scored(1, 0)])
    assert assistance(fair_play).calibrated


def test_the_conclusion_gives_the_highest_score_and_who_has_no_verdict():
    games = [
        *(scored(g, 0.5) for g in range(9)),
        *(scored(g, 0, player="Cy", examination=UNCALIBRATED) for g in range(9)),
        *(evidence(g, -1, player="Cy", kind="identity") for g in range(9)),
    ]
    fold(fair_play := monitor(), games)
    ann, cy = (outline(fair_play, name, ProfileIndex([])) for name in ("Ann", "Cy"))
    assert cy.identity.verdict == "nothing unusual"
    assert conclusion([ann, cy]) == [
        "No player has an open alert.",
        "Nothing unusual was found for 1 player.",
        f"The highest score is +1.4, and an alert takes +{ann.assistance.threshold:.1f}.",
        "There is no verdict on 1 player: not calibrated (1).",
    ]


def test_there_are_figures_from_the_first_game_on():
    fold(fair_play := monitor(), [scored(0, 1)])
    totals = assistance(fair_play).totals
    assert (totals.moves, totals.matches.observed, totals.matches.expected) == (25, 0.8, 0.4)
    assert totals.matches.high == pytest.approx(0.4 + 1.96 * 5**0.5 / 25, abs=1e-4)


@pytest.mark.parametrize(
    ("before", "after", "state"), [(0.2, 1e-4, "withdrawn"), (1e-4, 0.2, "open")]
)
def test_the_verdict_and_the_chart_agree_after_the_budget_changes(before, after, state):
    fold(old := monitor(before), [scored(game, 1) for game in range(9)])
    new = FairPlayMonitor(old.player_histories, old.evidence, old.thresholds, after)
    (news,) = new.update(new.player_history("Ann", "assistance"))
    found = assistance(new, news)
    crossed = any(step.threshold and step.strength >= step.threshold for step in found.steps)
    assert news.state == state and crossed == (found.verdict == "alert") == (state == "open")


def test_a_dismissal_keeps_its_grounds_and_clears_only_its_own_games():
    fold(fair_play := monitor(), [*helped(range(8)), *(scored(game, -1) for game in range(8, 11))])
    (alert,) = assistance(fair_play).alerts
    dismissal = decide(alert, "dismissed", "Preparation", "t1")
    assert not fair_play.fold(dismissal)
    found = assistance(fair_play, dismissal)
    assert found.verdict == "alert dismissed" and dismissal.grounds == alert.grounds
    assert [step.dismissed for step in found.steps] == [True] * 8 + [False] * 3
    (again,) = fold(fair_play, helped(range(11, 24)))
    assert again.episode != alert.episode and not set(again.games) & set(alert.games)


@pytest.mark.parametrize("seed", range(6))
def test_a_case_s_decisions_come_to_the_same_in_any_order(seed):
    fold(fair_play := monitor(), helped(range(8)))
    decisions = assistance(fair_play).alerts
    for time, status in enumerate(("under review", "dismissed", "reopened", "referred")):
        decisions.append(decide(decisions[-1], status, f"note {time}", f"t{time}"))
    table = {}
    for event in random.Random(seed).sample(2 * decisions, 10):
        assert not (event.revision and fair_play.fold(event))
        record_alert(table, event)
    (stored,) = (msgspec.json.decode(value, type=Alert) for value in table.values())
    (shown,) = assistance(fair_play, stored).alerts
    assert shown.history == decisions[-1].history and len({d.id for d in decisions}) == 5
    assert not fair_play.player_history("Ann", "assistance").cleared


def test_a_dismissal_by_the_first_release_can_be_read_and_reopened():
    (alert,) = fold(fair_play := monitor(), [evidence(game, 4) for game in range(3)])
    fair_play.fold(old := with_state(alert, "dismissed", note="Her coach", at="t0"))
    with pytest.raises(InputError, match="is dismissed now"):
        decide(old, "referred", "Why not", "t1")
    reopened = decide(old, "reopened", "New facts", "t1")
    assert not fair_play.fold(reopened)
    assert [entry.note for entry in case_history(reopened)] == ["Her coach", "New facts"]
    assert assistance(fair_play, reopened).verdict == "alert"
