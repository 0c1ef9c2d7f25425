import random

import msgspec
import numpy as np
import pytest

from kibitzd_models.errors import InputError
from kibitzd_pipelines.evaluation.fair_play.fit_thresholds import (
    SplitHalfThresholds,
    fit_false_alarm_curve,
    peaks,
)
from kibitzd_pipelines.events import Resemblance
from kibitzd_pipelines.fair_play import monitor as monitor_module
from kibitzd_pipelines.fair_play.findings import finding
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor, with_state
from kibitzd_pipelines.fair_play.thresholds import (
    DEFAULT_RATE,
    THRESHOLDS_FILE,
    FalseAlarmCurve,
    load_thresholds,
)
from support.evidence import evidence, scored


def monitor(rate=DEFAULT_RATE):
    return FairPlayMonitor({}, {}, load_thresholds(), rate)


def fold(fair_play, events):
    return [alert for event in events for alert in fair_play.fold(event)]


def spree(games, **options):
    return [evidence(game, 4, **options) for game in games]


def standing(fair_play):
    return [alert.games for alert in finding(fair_play, "ann", "assistance").alerts]


def test_an_episode_raises_one_alert_that_states_its_grounds():
    fair_play = monitor()
    (alert,) = fold(fair_play, [evidence(0, -2), evidence(1, -1), *spree(range(2, 30))])
    needed = int(
        np.ceil(fair_play.thresholds.kinds["assistance"].threshold(DEFAULT_RATE) / 2)
    )  # the most that one game can add
    assert (alert.state, alert.player, alert.kind) == ("open", "Ann", "assistance")
    assert alert.games == [f"g{game}" for game in range(2, 2 + needed)]
    assert (alert.moves, alert.strength) == (15 * needed, 2 * needed)
    assert 0 < alert.false_alarm_rate <= DEFAULT_RATE
    assert f"{10 * needed} of {15 * needed} examined moves" in alert.grounds[1]
    assert "cheat" not in " ".join(alert.grounds)


def test_one_game_alone_raises_nothing_however_odd():
    assert not fold(monitor(), [evidence(0, 100), evidence(1, 100, kind="identity")])


def test_corrections_withdraw_an_alert():
    fair_play = monitor()
    (opened,) = fold(fair_play, spree(range(8)))
    undone = [evidence(game, 0, seq=100 + game, plies=0, moves=0) for game in range(7, 1, -1)]
    (withdrawn,) = fold(fair_play, undone)
    assert (withdrawn.state, withdrawn.episode) == ("withdrawn", opened.episode)
    assert withdrawn.id != opened.id and not standing(fair_play)


def test_the_rest_of_a_game_can_withdraw_an_alert_and_later_games_reopen_it():
    fair_play = monitor()
    (opened,) = fold(fair_play, [*spree(range(2)), evidence(2, 4, final=False, plies=20)])
    (withdrawn,) = fair_play.fold(evidence(2, -1, seq=100))
    (again,) = fair_play.fold(evidence(3, 4))
    assert (withdrawn.state, again.state, again.id) == ("withdrawn", "open", opened.id)


@pytest.mark.parametrize("evidence", [evidence, scored])
@pytest.mark.parametrize("seed", range(10))
def test_repeats_order_and_a_second_daemon_change_nothing(seed, evidence):
    rng = random.Random(seed)
    weights = [rng.gauss(2.5 * (10 < game < 25) - 0.7, 2) for game in range(40)]
    final = [evidence(game, weight, seq=1000 + game) for game, weight in enumerate(weights)]
    running = [evidence(game, rng.gauss(0, 6), final=False, plies=20) for game in range(40)]
    twin = [evidence(game, weights[game], origin="two") for game in range(0, 40, 2)]
    jumble = 2 * (final + running + twin)
    rng.shuffle(jumble)
    fold(tidy := monitor(), final)
    fold(jumbled := monitor(), jumble)
    assert finding(jumbled, "ann", "assistance") == finding(tidy, "ann", "assistance")
    assert (
        jumbled.player_history("ann", "assistance").alerts.keys()
        == tidy.player_history("ann", "assistance").alerts.keys()
    )


def test_a_dismissal_clears_its_games_and_later_ones_must_speak_for_themselves():
    fair_play = monitor()
    (alert,) = fold(fair_play, spree(range(10)))
    assert not fair_play.fold(with_state(alert, "dismissed", games=[f"g{n}" for n in range(10)]))
    assert not fold(fair_play, spree([10])) and not standing(fair_play)
    (again,) = fold(fair_play, spree(range(11, 20)))
    assert again.games[0] == "g10" and again.episode != alert.episode


def test_an_untested_speed_is_kept_apart_and_said_to_be_uncalibrated():
    fair_play = monitor()
    (alert,) = fold(fair_play, [evidence(0, 4), *spree(range(1, 12), speed="correspondence")])
    assert "g0" not in alert.games and alert.false_alarm_rate is None
    assert "Not calibrated for correspondence" in alert.grounds[-1]
    assert finding(fair_play, "Ann", "assistance").verdict == "alert, not calibrated"


@pytest.mark.parametrize(
    ("games", "speed", "verdict"),
    [
        (0, "blitz", "not examined"),
        (4, "blitz", "too few games"),
        (5, "blitz", "nothing unusual"),
        (9, "correspondence", "not calibrated"),
    ],
)
def test_too_little_evidence_is_never_a_verdict(games, speed, verdict):
    fold(fair_play := monitor(), [evidence(game, -1, speed=speed) for game in range(games)])
    assert finding(fair_play, "Ann", "assistance").verdict == verdict


def test_a_smaller_budget_takes_more_evidence():
    lax, strict = (fold(monitor(rate), spree(range(30)))[0] for rate in (0.1, 0.0001))
    assert len(lax.games) < len(strict.games) and strict.false_alarm_rate <= 0.0001


@pytest.mark.parametrize(("rivals", "named"), [({"Bo": 4, "Cy": 0.5}, "Bo"), ({"Cy": 0.5}, None)])
def test_an_identity_alert_names_a_clear_match_or_nobody(rivals, named):
    (alert,) = fold(monitor(), spree(range(20), kind="identity", rivals=rivals))
    assert alert.resembles == named
    assert ("nobody enrolled" in " ".join(alert.grounds)) == (named is None)


@pytest.mark.parametrize("colour", [0, 1])
def test_a_new_opening_alone_raises_no_identity_alert(colour):
    books = (-8 if game % 2 == colour else 1 for game in range(100))
    likenesses = [Resemblance({}, book, 0.2, 0, 3, 0.2, 0.1) for book in books]
    games = [evidence(n, 0, kind="identity", identity=one) for n, one in enumerate(likenesses)]
    assert not fold(monitor(), games)


def test_a_player_history_keeps_only_the_latest_games(monkeypatch):
    monkeypatch.setattr(monitor_module, "MAX_ENTRIES", 5)
    fold(fair_play := monitor(), [evidence(game, -1) for game in (*range(9), 0)])
    assert [e.game for e in fair_play.player_history("Ann", "assistance").entries] == [
        "g4",
        "g5",
        "g6",
        "g7",
        "g8",
    ]
    assert len(fair_play.evidence) == 5


def told(alerts):
    return [(alert.episode, alert.state) for alert in alerts]


@pytest.mark.parametrize(
    ("kind", "evidence"), [("identity", evidence), ("assistance", evidence), ("assistance", scored)]
)
@pytest.mark.parametrize("seed", range(3))
def test_forgetting_old_games_neither_opens_nor_withdraws_an_alert(
    monkeypatch, kind, evidence, seed
):
    rng = random.Random(seed)
    weights = [rng.gauss(2 if game % 60 < 20 else -1.5, 2) for game in range(140)]
    games = [evidence(game, weight, kind=kind) for game, weight in enumerate(weights)]
    expected = told(fold(whole := monitor(), games))
    monkeypatch.setattr(monitor_module, "MAX_ENTRIES", 12)
    short = monitor()
    assert told(fold(short, games)) == expected != []
    assert finding(short, "Ann", kind).steps == finding(whole, "Ann", kind).steps[-12:]

    # Nor does the order matter within the window, or a repeat of any age.
    jumble = [e for n in range(0, 140, 4) for e in rng.sample(games[n : n + 4], 4)]
    late = [evidence(game, 4, kind=kind, origin="two", seen="2027") for game in range(128)]
    fold(jumbled := monitor(), jumble)
    assert not fold(jumbled, [*games, *late])
    states = [one.player_history("Ann", kind) for one in (short, jumbled)]
    assert len({(tuple(d.entries), *d.carried.items(), *sorted(d.alerts)) for d in states}) == 1


def test_an_alert_older_than_the_window_stands_until_it_is_dismissed(monkeypatch):
    monkeypatch.setattr(monitor_module, "MAX_ENTRIES", 8)
    (alert,) = fold(fair_play := monitor(), spree(range(30)))
    (shown,) = finding(fair_play, "Ann", "assistance", [alert]).alerts
    assert (shown.episode, shown.since, shown.strength) == (alert.episode, alert.since, 60)
    assert not fair_play.fold(with_state(shown, "dismissed"))
    assert not fold(fair_play, spree([30]))
    assert finding(fair_play, "Ann", "assistance").steps[-1].strength == 2


def test_dismissals_do_not_grow_a_player_history_without_end(monkeypatch):
    monkeypatch.setattr(monitor_module, "MAX_ENTRIES", 8)
    fair_play = monitor()
    for first in range(0, 60, 6):
        (alert,) = fold(fair_play, spree(range(first, first + 6)))
        games = [f"g{game}" for game in range(first, first + 6)]
        assert not fair_play.fold(with_state(alert, "dismissed", games=games))
    kept = fair_play.player_history("Ann", "assistance")
    assert len(kept.cleared) <= 16 and len(kept.forgotten) <= 8


def test_a_kind_that_saved_norms_lack_keeps_the_bundled_norm(tmp_path):
    bundled, own = load_thresholds(), FalseAlarmCurve(1, 2, ("blitz",))
    saved = msgspec.structs.replace(bundled, kinds={"identity": own})
    (tmp_path / THRESHOLDS_FILE).write_bytes(msgspec.json.encode(saved))
    assert load_thresholds(tmp_path).kinds == bundled.kinds | {"identity": own}


def test_thresholds_that_cannot_be_used_are_refused_on_loading(tmp_path):
    saved = msgspec.structs.replace(
        load_thresholds(), kinds={"identity": FalseAlarmCurve(1, 0, ())}
    )
    (tmp_path / THRESHOLDS_FILE).write_bytes(msgspec.json.encode(saved))
    with pytest.raises(InputError, match=r"is damaged.*delete it"):
        load_thresholds(tmp_path)


def test_a_fitted_norm_gives_the_rate_that_it_states_under_continuous_watching():
    rng = np.random.default_rng(0)
    players = [
        [[evidence(g, w)] for g, w in enumerate(rng.normal(-1, 1.4, 100))] for _ in range(600)
    ]
    threshold = fit_false_alarm_curve(players[:300]).threshold(0.05)
    assert np.mean([peaks(p)[-1] >= threshold for p in players[300:]]) == pytest.approx(
        0.05, abs=0.03
    )
    assert np.mean(SplitHalfThresholds(players, 0.01).alerted(players)) < 0.02
