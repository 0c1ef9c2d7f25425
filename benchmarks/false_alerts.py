"""Counts false alerts for assistance among the tournament players whom nothing else has used.

    python benchmarks/false_alerts.py tournaments/*.pgn [--engine STOCKFISH_17]

Give it the tournaments that the detector was fitted to. It leaves out the players whom
`eval --assistance` reports on, those whose games went into the fit, and their opponents in those
games. Searches are kept in the same cache as `eval`'s.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

import torch

from kibitzd.cli.assistance_resources import open_examiner
from kibitzd.cli.resources import open_fitted
from kibitzd.config import Settings
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors.device import cores
from kibitzd_pipelines.evaluation.fair_play.assistance import PlayerScore, examine_all
from kibitzd_pipelines.evaluation.fair_play.figures import figure_tables, share
from kibitzd_pipelines.training.assistance.fit_detector import weight_subjects
from kibitzd_pipelines.training.assistance.samples import (
    OVER_THE_BOARD,
    Part,
    Samples,
    conditions_of,
    rating_band,
)

_EVERYONE = 1_000_000
_BANDS = ("below 1800", "1800 to 2199", "2200 and above")


def unused_subjects(samples, fitted_size, reported_size):
    fitted = [
        *weight_subjects(samples, OVER_THE_BOARD, fitted_size),
        *samples.take(OVER_THE_BOARD, "thresholds", fitted_size),
    ]
    fitted_games = {side.game.id for subject in fitted for side in subject}
    reported = samples.take(OVER_THE_BOARD, "report", reported_size)
    seen_players = {subject[0].player.key for subject in [*fitted, *reported]}
    return [
        subject
        for part in get_args(Part)
        for subject in samples.take(OVER_THE_BOARD, part, _EVERYONE)
        if subject[0].player.key not in seen_players
        and fitted_games.isdisjoint(side.game.id for side in subject)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--reported", type=int, default=500, help="the --sample of `eval`")
    parser.add_argument("--engine", default=True)
    parser.add_argument("--data-dir", default=Settings().data_dir)
    options = parser.parse_args()
    settings = Settings(engine=options.engine, data_dir=options.data_dir)
    torch.set_num_threads(1)
    samples = Samples(read_games(options.files))
    with ExitStack() as stack:
        examiner = open_examiner(settings, open_fitted(settings), stack)
        subjects = unused_subjects(samples, examiner.detector.sample, options.reported)
        sides = [side for subject in subjects for side in subject]
        print(f"{examiner.engine}: {len(subjects)} players, {len(sides)} sides", flush=True)
        evidence = iter(examine_all(sides, examiner, cores() + 1))
    alerted = {name: [] for name in ("all", *_BANDS)}
    for subject in subjects:
        score = PlayerScore.of(next(evidence) for _ in subject)
        for name in ("all", _BANDS[rating_band(conditions_of(subject[0]).rating)]):
            alerted[name].append(bool(score.alerted_after))
    print(*figure_tables([share("alerted", *group) for group in alerted.items()]), sep="\n")


if __name__ == "__main__":
    main()
