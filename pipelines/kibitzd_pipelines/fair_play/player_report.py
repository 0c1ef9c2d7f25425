"""All that is known of one player, gathered for a person to read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import chess
import msgspec

from kibitzd_models.assistance.features import counted_loss
from kibitzd_models.game import player_key
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_pipelines.events import Alert, Evidence, Examination, TellingMove
from kibitzd_pipelines.fair_play.assistance_score import standard_deviation
from kibitzd_pipelines.fair_play.examiner import RARE_P, is_rare
from kibitzd_pipelines.fair_play.explain import ODD_RHYTHM
from kibitzd_pipelines.fair_play.findings import Finding, finding
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor

_RARE_MOVES = 6
_POINTS = {"1-0": ("won", "lost"), "0-1": ("lost", "won"), "1/2-1/2": ("drew", "drew")}


class GameRow(NamedTuple):
    """One of the player's games. Evidence of either kind describes it."""

    evidence: Evidence
    weight: float | None  # its part of the player's score
    dismissed: bool
    alerted: bool

    @property
    def examination(self) -> Examination | None:
        return self.evidence.assistance.examination if self.evidence.assistance else None

    @property
    def result(self) -> str:
        results = _POINTS.get(self.examination.result) if self.examination else None
        return results[self.evidence.colour == "black"] if results else ""

    def board_data(self) -> str:
        """JSON for the viewer in `report.js`."""
        found = self.examination
        assert found
        board, sans, examined = chess.Board(found.start_fen, chess960=found.chess960), [], {}
        scale = (self.weight or 0) / found.excess if found.excess else 0
        rows = zip(found.examined, found.expected_lost, found.move_excess, strict=True)
        by_ply = {row[0].ply: row for row in rows}
        for ply, uci in enumerate(found.line.split(), 1):
            if ply in by_ply:
                move, expected_lost, excess = by_ply[ply]
                examined[ply] = {
                    "best": board.san(chess.Move.from_uci(move.best_uci)),
                    "bestUci": move.best_uci,
                    "p": move.p,
                    "lost": counted_loss(move),
                    "expected": expected_lost,
                    "weight": round(scale * excess, 3),
                    "rare": is_rare(move),
                }
            sans.append(board.san_and_push(chess.Move.from_uci(uci)))
        game = {"fen": found.start_fen, "line": found.line, "sans": " ".join(sans)}
        side = {"colour": self.evidence.colour, "examined": examined}
        return msgspec.json.encode(game | side).decode()


class Method(NamedTuple):
    """What an appeal needs to repeat an examination."""

    engine: str
    nodes: int
    network: str
    detector: str
    version: str


@dataclass
class PlayerReport:
    player: str
    identity: Finding
    assistance: Finding
    closed: list[Alert]  # dismissed or withdrawn
    games: list[GameRow] = field(default_factory=list)
    nearest: list[tuple[str, float]] = field(default_factory=list)
    rank: int | None = None  # by score, among the players of one report
    ranked_players: int = 0

    @property
    def findings(self) -> tuple[Finding, Finding]:
        return self.identity, self.assistance

    @property
    def main_finding(self) -> Finding:
        """The one that a summary quotes."""
        tested = self.assistance.games or not self.identity.games
        return self.assistance if tested else self.identity

    @property
    def alerts(self) -> list[Alert]:
        return [*self.assistance.alerts, *self.identity.alerts]

    @property
    def game_count(self) -> int:
        return max(self.identity.games, self.assistance.games)

    @property
    def status(self) -> str:
        """The latest decision on an open alert, if there is one."""
        notes = sorted(alert.history[-1] for alert in self.alerts if alert.history)
        return notes[-1].status if notes else ""

    @property
    def methods(self) -> list[Method]:
        used = (row.examination for row in self.games)
        return sorted(
            {Method(e.engine, e.nodes, e.network, e.detector, e.version) for e in used if e}
        )

    @property
    def odd_clock_games(self) -> int:
        found = (row.evidence.assistance for row in self.games)
        return sum(one.clock >= ODD_RHYTHM for one in found if one)

    @property
    def rare_moves(self) -> list[tuple[Evidence, TellingMove]]:
        """Those that weigh most."""
        found = [
            (row.evidence, move)
            for row in self.games
            if row.evidence.assistance
            for move in row.evidence.assistance.telling
            if move.p < RARE_P
        ]
        return sorted(found, key=lambda pair: -pair[1].weight)[:_RARE_MOVES]


def outline(
    monitor: FairPlayMonitor, player: str, profiles: ProfileIndex, published: Sequence[Alert] = ()
) -> PlayerReport:
    """The findings alone, for a list of many players."""
    enrolled = player_key(player) in profiles.places
    return PlayerReport(
        player,
        finding(monitor, player, "identity", published, enrolled=enrolled),
        finding(monitor, player, "assistance", published),
        [alert for alert in published if alert.state != "open"],
    )


def player_report(
    monitor: FairPlayMonitor, player: str, profiles: ProfileIndex, published: Sequence[Alert] = ()
) -> PlayerReport:
    report = outline(monitor, player, profiles, published)
    if profile := profiles.get(player_key(player)):
        report.nearest = profiles.nearest(profile.key)
    alerted = {game for alert in report.alerts for game in alert.games}
    rows: dict[str, GameRow] = {}
    cleared: set[str] = set()
    for kind in ("identity", "assistance"):
        history = monitor.player_history(player, kind)
        cleared.update(history.cleared)
        deviation = standard_deviation(games := history.games())
        for evidence in monitor.details(history, games):
            found = evidence.assistance and evidence.assistance.examination
            weight = found.excess / deviation if found and evidence.moves else None
            game = evidence.game
            rows[game] = GameRow(evidence, weight, game in cleared, game in alerted)
    report.games = sorted(rows.values(), key=lambda row: (row.evidence.began, row.evidence.seen))
    return report


def ranked(reports: Sequence[PlayerReport]) -> list[PlayerReport]:
    """Gives each scored player a rank. Returns them with open alerts first, and then by rank."""
    scored = [report for report in reports if report.assistance.score is not None]
    for rank, report in enumerate(sorted(scored, key=lambda r: -(r.assistance.score or 0)), 1):
        report.rank, report.ranked_players = rank, len(scored)
    return sorted(reports, key=lambda report: (not report.alerts, report.rank or len(reports) + 1))
