"""Examines real games as they were played, and with an engine's moves put into them.

Help replaces one move at a time: the next position is again the real game's.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from kibitzd_models.assistance.examination import (
    ExaminedPosition,
    candidate_turns,
    chance_after,
)
from kibitzd_models.assistance.examined_move import ExaminedMove
from kibitzd_models.engine.stockfish import Effort, Query, Searcher
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_pipelines.fair_play.evidence import PlayerGame
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.training.assistance.samples import Subject

EVERY_MOVE, SHALLOW, TOP_THREE = "every move", "every move, shallower", "one of the top three"
ONE_IN_THREE, CRITICAL, NO_BLUNDERS = "one move in three", "critical moments", "blunders avoided"
KINDS = (EVERY_MOVE, SHALLOW, TOP_THREE, ONE_IN_THREE, CRITICAL, NO_BLUNDERS)
BLUNDER = 0.10  # as the paper on individual behaviour has it

# Players take these by turns, each with its own engine if there are two.
_HELPER_EFFORTS = (Effort(nodes=64_000, lines=3), Effort(nodes=48_000, lines=1))
_SHALLOWER_DEPTHS = 4
_PLAYABLE_LOSS = 0.05  # A second or third choice that loses more is not taken.
_CRITICAL_RISK = 0.03


class NamedEngine(NamedTuple):
    name: str
    search: Searcher


class ExaminedGame(NamedTuple):
    side: PlayerGame
    played: list[ExaminedMove]
    helper: str  # the engine's name; empty if there was none
    helped: dict[str, list[ExaminedMove]]  # by kind of help, beside `played`


@dataclass(frozen=True)
class SampleExaminer:
    model: ModelBundle
    engines: Sequence[NamedEngine]  # The first examines. All of them give help.
    threads: int

    def by(self, engine: NamedEngine) -> "SampleExaminer":
        return replace(self, engines=[engine])

    def examine(
        self, subjects: Sequence[Subject], what: str, *, with_help: bool = False
    ) -> list[list[ExaminedGame]]:
        """For each subject, its games. `what` labels the progress bar."""
        jobs = [
            (side, number % 2 if with_help else None)
            for number, subject in enumerate(subjects)
            for side in subject
        ]
        games = in_parallel(lambda job: self._game(*job), jobs, self.threads, what, "sides")
        remaining = iter(list(games))
        return [list(islice(remaining, len(subject))) for subject in subjects]

    def _game(self, side: PlayerGame, helper_number: int | None) -> ExaminedGame:
        search, turns = self.engines[0].search, candidate_turns(side.turns)
        positions = [
            position
            for turn, forecast in zip(turns, self.model.predict(turns), strict=True)
            if (position := ExaminedPosition.of(turn, forecast, self.model.book, search))
        ]
        played = [position.examine(position.turn.played, search) for position in positions]
        if helper_number is None:
            return ExaminedGame(side, played, "", {})
        helper, helped = (
            self.engines[helper_number % len(self.engines)],
            dict[str, list[ExaminedMove]](),
        )
        for position, own in zip(positions, played, strict=True):
            advice = dict(_advice(position, own, helper.search, _HELPER_EFFORTS[helper_number]))
            moves = {uci: position.examine(uci, search) for uci in set(advice.values())}
            for kind, uci in advice.items():
                helped.setdefault(kind, []).append(moves[uci])
        return ExaminedGame(side, played, helper.name, helped)


def _advice(
    position: ExaminedPosition, own: ExaminedMove, helper: Searcher, effort: Effort
) -> Iterator[tuple[str, str]]:
    """The move that each kind of help leads to."""
    turn = position.turn
    search = helper(Query.of(turn)._replace(effort=effort))
    best = search[-1][0]
    digest = hashlib.blake2b(str(turn.game.moves[: turn.plies]).encode(), digest_size=8).digest()
    yield EVERY_MOVE, best.uci
    yield SHALLOW, search[max(0, len(search) - 1 - _SHALLOWER_DEPTHS)][0].uci
    if effort.lines > 1:
        playable = [line for line in search[-1] if best.chance - line.chance <= _PLAYABLE_LOSS]
        yield TOP_THREE, playable[int.from_bytes(digest) % len(playable)].uci
    yield ONE_IN_THREE, best.uci if int.from_bytes(digest[:4]) % 3 == 0 else own.uci
    yield CRITICAL, best.uci if own.risk >= _CRITICAL_RISK else own.uci
    # The helper has the last word on what is a blunder. It is asked only about doubtful moves.
    doubtful = own.lost >= BLUNDER / 2
    blunder = doubtful and best.chance - chance_after(turn, own.uci, helper, effort) >= BLUNDER
    yield NO_BLUNDERS, best.uci if blunder else own.uci
