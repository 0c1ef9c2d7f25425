"""A model that a user trained with 0.1.0. The expected values are what 0.1.0 gave."""

import pytest

from kibitzd_models.game import Game, Player, Pool, Turn
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.predictors.registry import load_model
from support.version1_model import write_version1_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = write_version1_model(tmp_path_factory.mktemp("model") / "mine.safetensors")
    return load_model(str(path), "cpu")


def test_it_keeps_the_version_that_its_refiners_are_filed_under(model):
    assert model.network_version == "23379e38"


@pytest.mark.parametrize(
    ("base_s", "pool", "plies", "p", "think_s", "outcome"),
    [
        (180, Pool.LICHESS, 0, 0.0577, 10.3, [0.3819, 0.2859, 0.3323]),
        (180, Pool.LICHESS, 4, 0.10384, 9.4, [0.474, 0.3142, 0.2118]),
        (5400, Pool.OTHER, 0, 0.04447, 40.4, [0.4368, 0.2301, 0.3331]),
        (5400, Pool.OTHER, 4, 0.12125, 41.8, [0.5349, 0.2872, 0.1779]),
    ],
)
def test_it_predicts_what_it_did(model, base_s, pool, plies, p, think_s, outcome):
    game = Game(
        white=Player("a", 1500),
        black=Player("b", 2100),
        pool=pool,
        time_control=TimeControl.of(base_s, 2),
        moves=("e2e4", "d7d5", "e4d5", "d8d5", "b1c3"),
        left_s=tuple(base_s * share for share in (1, 1, 0.98, 0.95, 0.9)),
    )
    (forecast,) = model.predict([Turn(game, plies)])
    assert forecast.of(game.moves[plies])[0] == pytest.approx(p, abs=2e-5)
    assert forecast.think_s == pytest.approx(think_s, rel=0.02)
    assert forecast.outcome == pytest.approx(outcome, abs=1e-4)
