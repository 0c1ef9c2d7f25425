import numpy as np

from kibitzd_pipelines.evaluation.paired import standings


def test_paired_intervals_cover_the_truth_although_games_differ():
    """Synthetic games of uneven length and ease, in which one model is 0.02 better on average."""
    rng, covered, narrower = np.random.default_rng(0), 0, 0
    for _ in range(400):
        positions = rng.integers(10, 120, 40)
        first = positions * rng.normal(1.5, 0.3, 40)
        losses = np.array([first, first + positions * rng.normal(-0.02, 0.05, 40)])
        second = standings(["a", "b"], positions, 0 * losses, losses)[1]
        difference, level = second.log_loss_difference, second.log_loss
        covered += difference.low <= -0.02 <= difference.high
        narrower += difference.high - difference.low < (level.high - level.low) / 3
    assert 0.92 < covered / 400 < 0.98 and narrower > 390
