import json
from dataclasses import replace

import numpy as np
import pytest

from kibitzd_models.assistance import detector
from kibitzd_models.engine.stockfish import Effort
from kibitzd_models.errors import InputError
from kibitzd_models.game import Player
from kibitzd_pipelines.evaluation.fair_play import assistance
from kibitzd_pipelines.training.assistance import fit_detector, samples, synthetic_help
from kibitzd_pipelines.training.assistance.fit_detector import TrainingGames
from kibitzd_pipelines.training.assistance.samples import Samples
from kibitzd_pipelines.training.assistance.synthetic_help import NamedEngine, SampleExaminer
from support.synthetic_players import ANN, BO, games_of, write


@pytest.fixture
def matches(monkeypatch):
    """Three events, each a match of five games. Two players are enough to calibrate on."""
    for module in (detector, fit_detector, samples):
        monkeypatch.setattr(module, "MIN_CALIBRATION_PLAYERS", 2)
    games = []
    for number, game in enumerate(games_of(ANN, 15, plies=28, opponent=BO)):
        event = number // 5
        white, black = (Player(f"{p.name} {event}", 1900) for p in (game.white, game.black))
        games.append(replace(game, event=f"Match {event}", white=white, black=black))
    return games


def names(subjects):
    return {subject[0].player.name for subject in subjects}


def test_no_event_is_split_and_a_larger_sample_holds_the_smaller(matches):
    split = Samples(matches, leave_out={"bo 2"})
    assert [names(split.take("blitz", part, 10)) for part in ("fit", "thresholds", "report")] == [
        {"Ann 0", "Bo 0"},
        {"Ann 1", "Bo 1"},
        {"Ann 2"},
    ]
    assert split.take("blitz", "fit", 2) == split.take("blitz", "fit", 10)[:1]


def test_the_differences_between_players_are_told_from_chance():
    rng = np.random.default_rng(0)
    means = rng.normal(0.1, 0.05, 3000)
    players = [np.column_stack([rng.normal(25 * mean, 5, 9), np.full(9, 25)]) for mean in means]
    assert fit_detector._mean_and_variances(players) == pytest.approx([0.1, 1, 0.05**2], rel=0.15)


def test_a_lower_rating_is_allowed_to_lag_at_least_as_much_as_a_higher():
    spreads = [one.player_spread for one in detector.AssistanceDetector.load().calibrations]
    assert spreads and spreads == [sorted(bands, reverse=True) for bands in spreads]


def test_a_detector_is_fitted_used_and_measured(
    kibitzd, matches, bundle, pool, tmp_path, monkeypatch
):
    monkeypatch.setattr(synthetic_help, "_HELPER_EFFORTS", (Effort(9000, 3), Effort(9000, 1)))
    monkeypatch.setitem(assistance._HELPED_GAMES, "blitz", 5)
    games = write(tmp_path / "matches.pgn", matches)
    examiner = SampleExaminer(bundle, [NamedEngine(pool.engine_name, pool.search)], 1)
    fitted = fit_detector.fit_detector(TrainingGames.gather(Samples(matches), examiner, 10))
    (folder := tmp_path / "data" / "refiners").mkdir(parents=True)
    (folder / detector.DETECTOR_FILE).write_text(fitted.encode())
    assert (fitted.network, fitted.sample) == (bundle.network_version, 10)
    assert [(one.category, one.players) for one in fitted.calibrations] == [("blitz", 2)]

    report = json.loads(kibitzd("eval", "--assistance", games, "--sample", 10, "--json")[1])
    honest, helped = (
        report["scores"][f"alerted, blitz: {label}"]
        for label in ("as played", "synthetic, 5 games, every move")
    )
    assert report["detector"] == fitted.version and helped[0] > honest[0]

    with pytest.raises(InputError, match="five games of one kind"):
        TrainingGames.gather(Samples(matches[:4]), examiner, 10)
