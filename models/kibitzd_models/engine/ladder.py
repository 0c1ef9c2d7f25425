"""The steps in which a position is searched more and more deeply, and how far `--effort` goes."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from kibitzd_models.engine.stockfish import (
    Effort,
    EngineLine,
    Query,
    Search,
    Searcher,
    first_effort,
)
from kibitzd_models.game import Turn

EffortName = Literal["quick", "normal", "deep"]
DEEP_NODES = 400_000
LADDER = (50_000, DEEP_NODES, 2_400_000, 20_000_000, 160_000_000)
_LINES = 4
# A step is worth taking only if it has this many times the nodes of the one before.
_MIN_GROWTH = 3
# A move outside the engine's lines gets one part in so many of the step's nodes.
_LIKELY_P, _LIKELY_PARTS, _UNLIKELY_PARTS = 0.05, 10, 40


class SearchLimit(NamedTuple):
    max_nodes: int = LADDER[-1]  # for one step
    confirms: bool = True  # whether marks and flags get a deeper search

    @classmethod
    def of(cls, effort: EffortName | int) -> "SearchLimit":
        if isinstance(effort, int):
            return cls(effort)
        return cls(DEEP_NODES if effort == "deep" else 0, confirms=effort != "quick")

    def steps(self, turn: Turn) -> list[int]:
        """The node budgets that follow the position's first search."""
        first = first_effort(turn).nodes
        if self.max_nodes <= first:
            return []
        lowest, highest = first * _MIN_GROWTH, self.max_nodes / _MIN_GROWTH
        return [*(nodes for nodes in LADDER if lowest <= nodes <= highest), self.max_nodes]


class Step(NamedTuple):
    """The result of one step of the ladder."""

    nodes: int
    search: Search
    probes: tuple[EngineLine, ...] = ()  # of likely moves that are not among the search's lines

    @classmethod
    def first(cls, turn: Turn, search: Search) -> "Step":
        return cls(first_effort(turn).nodes, search)

    @property
    def lines(self) -> tuple[EngineLine, ...]:
        """The engine's choice is first."""
        return (*self.search[-1], *self.probes)

    def loss(self, uci: str) -> float:
        """In win chance. For a move that has no line, it is a lower limit."""
        own = next((line for line in self.lines if line.uci == uci), self.search[-1][-1])
        return self.lines[0].chance - own.chance


def step_query(turn: Turn, nodes: int) -> Query:
    return Query.of(turn, Effort(nodes, _LINES))


def search_step(
    turn: Turn, nodes: int, likely: Iterable[tuple[str, float]], searcher: Searcher
) -> Step:
    """Finds the best lines, and a line for each `likely` move, which is given with its chance.

    The main search does not depend on the model, and each probe depends on one move only, so a
    cache of them outlasts a change of model.
    """
    search = searcher(query := step_query(turn, nodes))
    listed, probes = {line.uci for line in search[-1]}, []
    for uci, p in likely:
        if uci not in listed:
            effort = Effort(nodes // (_LIKELY_PARTS if p >= _LIKELY_P else _UNLIKELY_PARTS), 1)
            line = searcher(query.probe([uci], effort))[-1][0]
            # The longer search found it no better than its own last line.
            probes.append(line._replace(mover_cp=min(line.mover_cp, search[-1][-1].mover_cp)))
    return Step(nodes, search, tuple(probes))
