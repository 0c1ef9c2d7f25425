"""Sets thresholds on one half of the players and tries them on the other, both ways round."""

from collections import Counter
from collections.abc import Sequence
from math import log

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.errors import InputError
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.cusum import CusumState
from kibitzd_pipelines.fair_play.game_weights import GameWeights
from kibitzd_pipelines.fair_play.thresholds import DEFAULT_RATE, FalseAlarmCurve

PlayerEvidence = Sequence[
    Sequence[Evidence]
]  # for each of a player's games, all that was said of it
_TAIL = 0.2
_MIN_PLAYERS = 10  # with as many games at a speed, for it to count as calibrated


def peaks(record: PlayerEvidence) -> Array:
    """The highest strength so far, by the end of each game, looking whenever the daemon does."""
    trial, highest = CusumState(), [0.0]
    for told in record:
        looks = [trial.after(GameWeights.of(evidence)) for evidence in told if evidence.moves]
        trial = looks[-1] if looks else trial
        highest.append(max([highest[-1], *(look.strength for look in looks)]))
    return np.array(highest)


def fit_false_alarm_curve(honest: Sequence[PlayerEvidence]) -> FalseAlarmCurve:
    counted = [Counter(told[-1].speed for told in record if told[-1].moves) for record in honest]
    reached = np.sort(
        [peaks(record)[-1] for record, games in zip(honest, counted, strict=True) if games]
    )
    if len(reached) < _MIN_PLAYERS:
        raise InputError(f"thresholds need {2 * _MIN_PLAYERS} players with games to test on")
    start, *tail = reached[-max(3, round(_TAIL * len(reached))) - 1 :].tolist()
    slope = 1 / max(float(np.mean(tail)) - start, 0.1)
    # Watching for longer gives proportionally more chances of a false alert.
    share = len(tail) / len(reached) * 100 / np.mean([games.total() for games in counted if games])
    players = Counter(s for games in counted for s in games if games[s] >= _MIN_PLAYERS)
    speeds = sorted(speed for speed, count in players.items() if count >= _MIN_PLAYERS)
    return FalseAlarmCurve(round(log(share) + slope * start, 3), round(slope, 4), tuple(speeds))


class SplitHalfThresholds:
    def __init__(self, honest: Sequence[PlayerEvidence], rate: float = DEFAULT_RATE) -> None:
        thresholds = (fit_false_alarm_curve(honest[half::2]) for half in (1, 0))
        self.thresholds = [curve.threshold(rate) for curve in thresholds]

    def alerted(
        self, records: Sequence[PlayerEvidence | None], games: int | None = None
    ) -> list[bool]:
        """Who is, within so many games. The records line up with the honest ones."""
        return [
            peaks(record[:games])[-1] >= self.thresholds[index % 2]
            for index, record in enumerate(records)
            if record and any(told[-1].moves for told in record)
        ]
