"""Measures the test for assistance on players who played no part in fitting it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from kibitzd_models.game import Game
from kibitzd_pipelines.evaluation.fair_play.figures import Figure, figure_tables, share
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.assistance_score import ScoreState, standard_score
from kibitzd_pipelines.fair_play.evidence import PlayerGame, games_by_player
from kibitzd_pipelines.fair_play.examiner import Examiner
from kibitzd_pipelines.fair_play.game_weights import GameWeights
from kibitzd_pipelines.fair_play.ratings import Rating
from kibitzd_pipelines.fair_play.thresholds import DEFAULT_RATE
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.text_table import text_table
from kibitzd_pipelines.training.assistance.fit_detector import TrainingGames, fit_detector
from kibitzd_pipelines.training.assistance.samples import (
    OVER_THE_BOARD,
    Samples,
    Subject,
    conditions_of,
    rating_band,
)
from kibitzd_pipelines.training.assistance.synthetic_help import (
    EVERY_MOVE,
    KINDS,
    ONE_IN_THREE,
    TOP_THREE,
    ExaminedGame,
    SampleExaminer,
)

_HELPED_GAMES = {OVER_THE_BOARD: 9, "blitz": 10}
_BANDS = ("below 1800", "1800 to 2199", "2200 and above")
_LAG, _LAGGING_PLAYERS = 200, 120


class PlayerScore(NamedTuple):
    score: float  # over all the games
    peak: float
    alerted_after: int | None  # games

    @classmethod
    def of(cls, evidence: Iterable[Evidence]) -> "PlayerScore":
        """As one series of games, looked at after each of them."""
        entries, state = [GameWeights.of(one) for one in evidence if one.moves], ScoreState()
        states = [state := state.after(entry) for entry in entries]
        over = (one.games for one in states if one.strength >= one.threshold(DEFAULT_RATE))
        peak = max((one.strength for one in states), default=0)
        return cls(standard_score(entries), peak, next(over, None))


class Bot(msgspec.Struct):
    name: str
    games: int
    strength: float
    alerted_after: int | None  # games


class AssistanceEvaluation(msgspec.Struct):
    engine: str
    network: str
    detector: str
    figures: list[Figure]
    scores: dict[str, list[float]]  # of the players behind each figure


def evaluate_assistance(
    samples: Samples, examiner: Examiner, sampler: SampleExaminer, size: int, helped_size: int
) -> AssistanceEvaluation:
    """`size` players over the board are tested as they played, and `helped_size` with help."""
    detector = examiner.detector
    found = AssistanceEvaluation(examiner.engine, detector.network, detector.version, [], {})
    training = TrainingGames.gather(samples, sampler, detector.sample, other_engines=False)
    unseen = sampler.engines[-1].name if len(sampler.engines) > 1 else ""
    held_out = replace(examiner, detector=fit_detector(training, unseen, [TOP_THREE]))

    def add(topic: str, label: str, players: Sequence[PlayerScore]) -> None:
        if players:
            found.figures.append(share(topic, label, [bool(one.alerted_after) for one in players]))
            found.scores[f"{topic}: {label}"] = [round(one.score, 2) for one in players]

    for category in samples.categories:
        subjects = samples.take(category, "report", size)
        topic, honest = f"alerted, {category}", sampler.examine(subjects, f"honest, {category}")
        add(topic, "as played", _scores(examiner, honest))
        for band, name in enumerate(_BANDS):
            some = [p for p in honest if rating_band(conditions_of(p[0].side).rating) == band]
            add(topic, f"as played, rated {name}", _scores(examiner, some))
        if category == OVER_THE_BOARD:
            underrated = list(map(_underrated, subjects[:_LAGGING_PLAYERS]))
            lagging = sampler.examine(underrated, "lagging ratings")
            add(topic, f"as played, with a rating {_LAG} too low", _scores(examiner, lagging))
        if count := _HELPED_GAMES.get(category):
            subjects = samples.take(category, "report", helped_size)
            complete = [subject[:count] for subject in subjects if len(subject) >= count]
            helped = sampler.examine(complete, f"helping, {category}", with_help=True)
            for kind in KINDS:
                add(topic, f"synthetic, {count} games, {kind}", _scores(examiner, helped, kind))
            add(topic, f"held-out kind: {TOP_THREE}", _scores(held_out, helped, TOP_THREE))
            theirs = [player for player in helped if player[0].helper == unseen]
            for kind in (EVERY_MOVE, ONE_IN_THREE):
                add(topic, f"held-out {unseen}: {kind}", _scores(held_out, theirs, kind))
    return found


def examine_all(sides: Sequence[PlayerGame], examiner: Examiner, threads: int) -> list[Evidence]:
    return list(in_parallel(examiner.evidence, sides, threads, "examining", "sides"))


def on_bots(games: Iterable[Game], examiner: Examiner, threads: int) -> list[Bot]:
    """What the test makes of declared bots, if it is not told."""
    bots, disguised = set(), []
    for game in games:
        if declared := {player.key for player in (game.white, game.black) if player.bot}:
            bots |= declared
            white, black = (replace(player, title=None) for player in (game.white, game.black))
            disguised.append(replace(game, white=white, black=black))
    found = []
    for _, sides in sorted(games_by_player(disguised, bots).items()):
        _, peak, after = PlayerScore.of(examine_all(sides, examiner, threads))
        found.append(Bot(sides[0].player.name, len(sides), round(peak, 1), after))
    return found


def render(report: AssistanceEvaluation) -> Iterator[str]:
    yield f"{report.engine}, network {report.network}, detector {report.detector}"
    yield from figure_tables(report.figures)


def bot_table(bots: Sequence[Bot]) -> list[str]:
    def cells(bot: Bot) -> list[str]:
        verdict = f"alert after {bot.alerted_after}" if bot.alerted_after else "no alert"
        return [bot.name, str(bot.games), str(bot.strength), verdict]

    return text_table(map(cells, bots), ("bot", "games", "strength", ""), "<>><")


def _scores(
    examiner: Examiner, players: Iterable[Sequence[ExaminedGame]], kind: str | None = None
) -> list[PlayerScore]:
    """With that kind of help, for those who were given it."""

    def evidence(game: ExaminedGame) -> Evidence:
        rating = Rating(conditions_of(game.side).rating, "game")
        return examiner.score(game.side, rating, game.helped.get(kind, []) if kind else game.played)

    return [
        PlayerScore.of(map(evidence, games))
        for games in players
        if kind is None or any(kind in game.helped for game in games)
    ]


def _underrated(subject: Subject) -> Subject:
    return [side.rerated(conditions_of(side).rating - _LAG) for side in subject]
