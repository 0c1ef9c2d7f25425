"""Each test's verdict on one player, with the reason for it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isinf

import msgspec

from kibitzd_pipelines.events import Alert, EvidenceKind
from kibitzd_pipelines.fair_play.assistance_score import MIN_MOVES, ScoreState
from kibitzd_pipelines.fair_play.game_weights import GameWeights
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor
from kibitzd_pipelines.fair_play.player_history import PlayerHistory
from kibitzd_pipelines.fair_play.totals import Totals

MIN_GAMES = 5
ALERT, DISMISSED, CLEAR = "alert", "alert dismissed", "nothing unusual"
TOO_FEW, TOO_FEW_MOVES, UNCALIBRATED = "too few games", "too few moves", "not calibrated"
NO_PROFILE, NOT_COMPARABLE = "no profile", "not comparable"
NOT_EXAMINED, NO_RATING = "not examined", "no rating"
EARLIER_SERIES = "games examined by the earlier test of kibitzd 0.1.0"


class ChartPoint(msgspec.Struct):
    game: str
    began: str
    speed: str
    strength: float  # of the test after this game
    threshold: float | None  # the alert level at that point; none while it is too early
    series: str  # names the games that are tested together
    calibrated: bool
    dismissed: bool


class Finding(msgspec.Struct):
    kind: EvidenceKind
    verdict: str
    reason: str  # the verdict as a sentence
    threshold: float  # the latest alert level
    games: int  # followed
    examined: int
    steps: list[ChartPoint]
    uncalibrated: list[str]  # speeds
    alerts: list[Alert]  # the open ones as they stand now, under the names that they opened with
    calibrated: bool
    score: float | None  # Only assistance has these two.
    totals: Totals | None


def finding(
    monitor: FairPlayMonitor,
    player: str,
    kind: EvidenceKind,
    published: Sequence[Alert] = (),
    *,
    enrolled: bool = False,
) -> Finding:
    """`published` are the player's alerts that were sent out. Workers may know more games."""
    history = monitor.player_history(player, kind)
    games, steps = history.games(), _steps(monitor, history)
    own = [alert for alert in published if alert.kind == kind]
    alerts, totals = _open_alerts(monitor, history, own), Totals.of(games)
    dismissed = any(alert.state == "dismissed" for alert in own)
    if alerts:
        calibrated = any(alert.false_alarm_rate is not None for alert in alerts)
        verdict = ALERT if calibrated else f"{ALERT}, {UNCALIBRATED}"
        reason = "The evidence reached the alert level. A person should look at the games."
    elif dismissed:
        verdict, reason = DISMISSED, "A reviewer dismissed the alert. Later games are tested anew."
    else:
        reasons = _identity_gaps(games, enrolled) if kind == "identity" else _assistance_gaps(games)
        verdict, reason = next(reasons, None) or _verdict(monitor, history, steps)
    levels = [step.threshold for step in steps if step.threshold]
    # The score leaves out evidence from 0.1.0, and so must what is said of its calibration.
    known_rates = totals.calibration.values() if totals else [step.calibrated for step in steps]
    return Finding(
        kind,
        verdict,
        reason,
        levels[-1] if levels else round(monitor.usual_threshold(kind), 2),
        len(games),
        sum(entry.examined for entry in games),
        steps,
        sorted({step.speed for step in steps if not step.calibrated}),
        alerts,
        bool(known_rates) and all(known_rates),
        totals.score if totals else None,
        totals,
    )


def _steps(monitor: FairPlayMonitor, history: PlayerHistory) -> list[ChartPoint]:
    """A dismissed game keeps the place on the chart that it had."""
    kind, cleared, steps = history.kind, set(history.cleared), {}
    for with_cleared in (True, False) if cleared else (False,):
        for track in monitor.tracks(history, with_cleared=with_cleared):
            for entry, state in zip(*track, strict=True):
                level = monitor.threshold(kind, state)
                calibrated = monitor.is_calibrated(kind, entry)
                if isinstance(state, ScoreState) and entry.tally:
                    series = f"{entry.tally.category} games"
                elif kind == "assistance":
                    series = EARLIER_SERIES
                else:
                    series = "games" if calibrated else f"{entry.speed} games"
                steps[entry.game] = ChartPoint(
                    entry.game,
                    entry.began,
                    entry.speed,
                    round(state.strength, 2),
                    None if isinf(level) else round(level, 2),
                    series if calibrated else f"{series}, {UNCALIBRATED}",
                    calibrated,
                    entry.game in cleared,
                )
    return [steps[entry.game] for entry in history.games() if entry.game in steps]


def _open_alerts(
    monitor: FairPlayMonitor, history: PlayerHistory, published: Sequence[Alert]
) -> list[Alert]:
    current = (monitor.alert(history, one.peak, one.games) for one in monitor.episodes(history))
    alerts = {alert.episode: alert for alert in current}
    for known in published:
        if known.state == "dismissed":
            alerts.pop(known.episode, None)
        elif known.episode in alerts:
            alerts[known.episode].history = known.history
        elif known.state == "open":
            alerts[known.episode] = known
    return list(alerts.values())


def _identity_gaps(games: Sequence[GameWeights], enrolled: bool) -> Iterator[tuple[str, str]]:
    if not (games or enrolled):
        yield NO_PROFILE, "Only players who have been enrolled are tested."
    compared = sum(entry.examined for entry in games)
    if compared < min(len(games), MIN_GAMES):
        yield (
            NOT_COMPARABLE,
            f"Only {compared} of {len(games)} games could be compared. A game counts if the "
            "profile has ten games at that speed, and not that very game.",
        )


def _assistance_gaps(games: Sequence[GameWeights]) -> Iterator[tuple[str, str]]:
    if not games:
        yield (
            NOT_EXAMINED,
            "No game of this player has been examined. This test needs Stockfish, and takes a "
            "running game from its tenth move.",
        )
    examined = sum(entry.examined for entry in games)
    if examined < min(len(games), MIN_GAMES):
        yield (
            NOT_EXAMINED,
            f"Only {examined} of {len(games)} games have been examined. The engine has not yet "
            "reached the others, or its search failed.",
        )
    moves = sum(entry.moves for entry in games)
    if examined >= MIN_GAMES and moves < MIN_MOVES:
        reason = f"The games have only {moves} informative moves, and a verdict takes {MIN_MOVES}."
        yield TOO_FEW_MOVES, reason


def _verdict(
    monitor: FairPlayMonitor, history: PlayerHistory, steps: Sequence[ChartPoint]
) -> tuple[str, str]:
    """For a player with no alert, whose games could be tested."""
    tested = Counter(step.series for step in steps if step.calibrated)
    # A short draw may have no informative move, but it was a game, and was examined.
    empty = sum(bool(entry.tally) and not entry.moves for entry in history.games())
    enough = {series for series, count in tested.items() if count + empty >= MIN_GAMES}
    if any(step.threshold for step in steps if step.series in enough):
        return CLEAR, "The evidence stayed below the alert level. That is no proof of fair play."
    if enough:
        return TOO_FEW_MOVES, (
            f"A verdict takes {MIN_MOVES} informative moves from two or more games of one kind."
        )
    if (count := len(steps) + empty) < MIN_GAMES:
        return TOO_FEW, f"A verdict takes {MIN_GAMES} games, and {count} could be tested."
    if not (others := {step.game for step in steps if not step.calibrated}):
        return TOO_FEW, f"A verdict takes {MIN_GAMES} games of one kind; these are of several."
    last = [entry for entry in history.games() if entry.game in others][-1]
    if last.tally and last.tally.rating_source == "assumed":
        return NO_RATING, (
            f"The player has no rating, so {last.tally.rating} was assumed from the opponents'. "
            "For a verdict, give `kibitzd review` an entry list with ratings as --players."
        )
    because = f"{last.speed} games were not calibrated"
    for evidence in monitor.details(history, [last]):
        if evidence.assistance and evidence.assistance.examination:
            because = evidence.assistance.examination.uncalibrated_because or because
    return UNCALIBRATED, f"The error rate is unknown, because {because}."
