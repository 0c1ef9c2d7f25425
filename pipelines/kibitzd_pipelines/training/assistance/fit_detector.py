"""Learns the detector's weights, what to expect of honest players, and how they vary."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from kibitzd_models.arrays import Array
from kibitzd_models.assistance.detector import (
    BAND_RATINGS,
    MIN_CALIBRATION_PLAYERS,
    AssistanceDetector,
    Calibration,
    Expectations,
    MoveWeights,
)
from kibitzd_models.assistance.features import counted_loss, move_features, position_features
from kibitzd_models.errors import InputError
from kibitzd_pipelines.training.assistance.samples import (
    Samples,
    Subject,
    conditions_of,
    rating_band,
)
from kibitzd_pipelines.training.assistance.synthetic_help import (
    EVERY_MOVE,
    KINDS,
    NO_BLUNDERS,
    SHALLOW,
    TOP_THREE,
    ExaminedGame,
    SampleExaminer,
)

# The weights learn more from a few games of many players, and help is costly to make.
_FIT_SHARE, _FIT_GAMES = 0.6, 2
_OTHER_ENGINE_SHARE = 0.5
# How much each kind of engine move counts in the logistic model.
_ENGINE_MOVES = {EVERY_MOVE: 1, SHALLOW: 0.3, TOP_THREE: 0.3}
# Four kinds of help differ only in how often they take the best move, and would drown this one.
_KIND_COUNTS = {NO_BLUNDERS: 4}
# A match must never count against help, nor a loss for it, or nobody could defend the score.
_MEASURE_SIGNS = np.array([1, 1, -1, -1])
# A band's figures are drawn toward those of all the bands, as if by this many more players.
_BAND_PRIOR_PLAYERS = 40
# Players' lasting differences are at least this, against the spread of one move. A small sample
# can easily show none, and ratings do lag.
_MIN_PLAYER_SPREAD = 0.025


class TrainingGames(NamedTuple):
    """All that a fit needs. Gathering it takes the searches, and fitting takes seconds."""

    network: str
    sample: int
    helped: list[ExaminedGame]
    # By engine and kind of game, each honest player's games. The first engine's come first.
    honest: dict[tuple[str, str], list[list[ExaminedGame]]]

    @classmethod
    def gather(
        cls, samples: Samples, examiner: SampleExaminer, size: int, *, other_engines: bool = True
    ) -> "TrainingGames":
        """With `other_engines`, each engine is calibrated, and not only the first."""
        helped, honest = [], {}
        for category in samples.categories:
            some = weight_subjects(samples, category, size)
            examined = examiner.examine(some, f"helping, {category}", with_help=True)
            helped += [game for games in examined for game in games if game.played]
        for number, engine in enumerate(examiner.engines[: None if other_engines else 1]):
            wanted = (size * _OTHER_ENGINE_SHARE, 0) if number else (size, MIN_CALIBRATION_PLAYERS)
            for category in samples.categories:
                subjects = samples.take(category, "thresholds", *wanted)
                if len(subjects) >= MIN_CALIBRATION_PLAYERS:
                    what = f"{engine.name}, {category}"
                    honest[engine.name, category] = examiner.by(engine).examine(subjects, what)
        if not (helped and honest):
            raise InputError(
                f"a detector needs about {3 * MIN_CALIBRATION_PLAYERS} rated players who each have "
                "five games of one kind; over the board, they must be from three events or more"
            )
        return cls(examiner.model.network_version, size, helped, honest)


def weight_subjects(samples: Samples, category: str, size: int) -> list[Subject]:
    """The games that the weights are learnt from."""
    return [one[:_FIT_GAMES] for one in samples.take(category, "fit", _FIT_SHARE * size)]


def fit_detector(
    games: TrainingGames, without_engine: str = "", without_kinds: Collection[str] = ()
) -> AssistanceDetector:
    """An engine's help, or some kinds of help, can be held out to measure how it generalises."""
    helped = [game for game in games.helped if game.helper != without_engine]
    weights = _fit_weights(helped, [kind for kind in KINDS if kind not in without_kinds])
    first_engine = next(iter(games.honest))[0]
    honest = [
        game
        for (engine, _), players in games.honest.items()
        for player in players
        for game in player
        if engine == first_engine and game.played
    ]
    expectations = _fit_expectations([*games.helped, *honest], weights)
    return AssistanceDetector(
        network=games.network,
        sample=games.sample,
        weights=weights,
        expectations=expectations,
        calibrations=[
            _calibrate(engine, category, players, weights, expectations)
            for (engine, category), players in games.honest.items()
        ],
    )


def _fit_weights(games: Sequence[ExaminedGame], kinds: Sequence[str]) -> MoveWeights:
    """Each engine move is set against the move that the person made in the same position."""
    rows, labels, counts = [], [], []
    for game in games:
        position = _positions([game])
        for kind in (kind for kind in kinds if kind in _ENGINE_MOVES and kind in game.helped):
            for label, moves in enumerate((game.played, game.helped[kind])):
                rows.append(np.hstack([move_features(moves), position]))
                labels += [label] * len(moves)
                counts += [_ENGINE_MOVES[kind]] * len(moves)
    odds = _logistic(np.vstack(rows), labels, counts)

    # Fisher's discriminant for each kind of help, scaled to one length and added up.
    unweighted = MoveWeights(odds, [])
    played = [unweighted.measure(game.played, conditions_of(game.side)) for game in games]
    position, measures = _positions(games), np.vstack(played)
    residuals = measures - Ridge(fit_intercept=False).fit(position, measures).predict(position)
    whitening = np.linalg.cholesky(np.cov(residuals.T) + 1e-9 * np.eye(measures.shape[1]))
    target = np.zeros(measures.shape[1])
    for kind in kinds:
        shifts = [
            unweighted.measure(game.helped[kind], conditions_of(game.side)) - own
            for game, own in zip(games, played, strict=True)
            if kind in game.helped
        ]
        if shifts and (shift := np.vstack(shifts).mean(0)).any():
            whitened = np.linalg.solve(whitening, shift)
            target += _KIND_COUNTS.get(kind, 1) * whitened / np.linalg.norm(whitened)
    combined = _MEASURE_SIGNS * nnls(whitening.T * _MEASURE_SIGNS, target)[0]
    return MoveWeights(odds, _rounded(combined / (residuals @ combined).std()))


def _fit_expectations(games: Sequence[ExaminedGame], weights: MoveWeights) -> Expectations:
    position, moves = _positions(games), [move for game in games for move in game.played]
    signal = np.concatenate([weights.signal(g.played, conditions_of(g.side)) for g in games])
    lost = np.array([counted_loss(move) for move in moves])
    loss = PoissonRegressor(alpha=1e-6, fit_intercept=False, solver="newton-cholesky")
    expected_lost = loss.fit(position, lost).predict(position)
    return Expectations(
        _rounded(Ridge(fit_intercept=False).fit(position, signal).coef_),
        _logistic(position, [move.matched for move in moves]),
        _rounded(loss.coef_),
        round(float(((lost - expected_lost) ** 2).sum() / expected_lost.sum()), 5),
    )


def _calibrate(
    engine: str,
    category: str,
    players: Sequence[Sequence[ExaminedGame]],
    weights: MoveWeights,
    expected: Expectations,
) -> Calibration:
    players = [some for player in players if (some := [game for game in player if game.played])]
    games = [game for player in players for game in player]
    position, moves = _positions(games), [move for game in games for move in game.played]
    matches = np.mean([move.matched for move in moves]), expit(position @ expected.match).mean()

    def total_and_moves(game: ExaminedGame) -> tuple[float, int]:
        signal = weights.signal(game.played, conditions_of(game.side))
        return float((signal - _positions([game]) @ expected.signal).sum()), len(signal)

    totals = [np.array([total_and_moves(game) for game in player]) for player in players]
    bands = [rating_band(conditions_of(player[0].side).rating) for player in players]
    overall, by_band = _mean_and_variances(totals), []
    for band in range(len(BAND_RATINGS)):
        own = [one for one, its in zip(totals, bands, strict=True) if its == band]
        trust = len(own) / (len(own) + _BAND_PRIOR_PLAYERS)
        by_band.append(overall + trust * (_mean_and_variances(own) - overall) if own else overall)
    offset, move_variance, player_variance = np.array(by_band).T
    player_variance = np.maximum(player_variance, _MIN_PLAYER_SPREAD**2 * move_variance)
    # An error in the offset is shared by all of a player's moves, like a lasting difference.
    offset_variance = player_variance / len(players) + move_variance / len(moves)
    # Low ratings lag most, but a sample with few juniors does not show it.
    lasting_variance = np.maximum.accumulate((player_variance + offset_variance)[::-1])[::-1]
    return Calibration(
        engine,
        category,
        len(players),
        round(float(logit(matches[0]) - logit(matches[1])), 5),
        round(float(sum(map(counted_loss, moves)) / np.exp(position @ expected.loss).sum()), 5),
        _rounded(offset),
        _rounded(np.sqrt(move_variance)),
        _rounded(np.sqrt(lasting_variance)),
    )


def _mean_and_variances(players: Sequence[Array]) -> Array:
    """The mean for a move, its variance from move to move, and that from player to player.

    Each player has a row for each game: its total, and its number of moves. The first variance is
    taken from whole games, so that it includes what the moves of one game have in common.
    """
    totals, moves = np.vstack(players).T
    mean = totals.sum() / moves.sum()
    products = pairs = 0.0
    for player in players:
        own_moves = player[:, 1]
        deviations = player[:, 0] - mean * own_moves
        products += deviations.sum() ** 2 - deviations @ deviations
        pairs += own_moves.sum() ** 2 - own_moves @ own_moves
    between = max(0, products / pairs) if pairs else 0
    squares = ((totals - mean * moves) ** 2).sum()
    return np.array(
        [mean, max(squares - between * moves @ moves, squares / 4) / moves.sum(), between]
    )


def _positions(games: Iterable[ExaminedGame]) -> Array:
    return np.vstack([position_features(game.played, conditions_of(game.side)) for game in games])


def _logistic(
    rows: Array, labels: Sequence[int], counts: Sequence[float] | None = None
) -> list[float]:
    model = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
    return _rounded(model.fit(rows, labels, counts).coef_[0])


def _rounded(numbers: Array) -> list[float]:
    return [round(float(number), 5) for number in numbers]
