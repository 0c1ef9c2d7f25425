"""`MoveScorer.forward` for a CPU, as one kernel. A test holds the two together.

torch takes some 200 steps over a batch, and gives up the GIL at each. For the few positions of a
live batch, that costs ten times the arithmetic. Its aligned blocks also fragment a daemon's heap.
"""

from typing import Any, NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import fastmath_kernel
from kibitzd_models.predictors.scorer.conditions import CONDITIONS, KNOTS, OUTCOME_CONDITIONS
from kibitzd_models.predictors.scorer.embedding_bag import add_embeddings
from kibitzd_models.predictors.scorer.layers import (
    PANEL,
    ZERO,
    Linear,
    activate,
    add_to,
    apply,
    average,
    log_sum_exp,
    normalise,
    spread_over_knots,
)
from kibitzd_models.predictors.scorer.network import ILLEGAL, MoveScorer
from kibitzd_models.predictors.think_time import BINS

# The weights do not fit in a core's cache, so this many turns go through each layer together.
_GROUP = 8


class _Weights(NamedTuple):
    """Each has the name that it has in the torch network."""

    board: Array
    glance: Array
    moves: Array
    patterns: Array
    side: Array
    conditions: Linear
    glance_brief: Linear
    first_impression: Linear
    think_position: Linear
    think_move: Linear
    think: Linear
    outcome: tuple[Linear, ...]
    blocks: tuple[tuple[Linear, ...], ...]
    rounds: tuple[tuple[Linear, ...], ...]  # each with its verdict
    squared: bool


class _Scratch(NamedTuple):
    """For one group of turns. Candidates are the shortlisted moves, turn after turn."""

    context: Array  # for each turn: the position, the move to be expected, and the doubt
    briefs: Array  # for each turn
    candidates: Array
    normal: Array
    wide: Array  # these two have a row for each candidate, and are as wide as any layer
    spare: Array
    logits: Array  # (turns, shortlist)
    p: Array


class _Scores(NamedTuple):
    logits: Array
    think: Array
    outcome: Array
    shortlist: Array
    traits: Array


class CpuInference:
    """Shares the network's embeddings, so it must stay on the CPU. For any number of threads."""

    def __init__(self, network: MoveScorer) -> None:
        net: Any = network
        self._shape = shape = network.shape
        bags = net.board, net.glance, net.moves, net.patterns, net.outcome.side
        layers = net.conditions, net.glance_brief, net.first_impression
        think = net.think_position, net.think_move, net.think
        rounds = zip(net.rounds, net.verdicts, strict=True)
        self._weights = _Weights._make(
            [
                *(bag.weight.detach().numpy() for bag in bags),
                *_linears(*layers, *think),
                _linears(net.outcome.conditions, net.outcome.hidden, net.outcome.out),
                tuple(_linears(block.up, block.down) for block in net.blocks),
                tuple(_linears(r.brief, r.up, r.down, verdict) for r, verdict in rounds),
                not shape.version1,
            ]
        )
        widths = shape.position, 2 * shape.hidden, 2 * shape.glance, 2 * CONDITIONS * KNOTS
        self._widest = max(widths) + PANEL

    def __call__(
        self,
        positions: Array,
        sides: Array,
        conditions: Array,
        moves: Array,
        _owners: Array,
        slots: Array,
    ) -> list[Array]:
        """The fields of `Scores`, but that `glance` is not kept apart from `logits`."""
        turns, listed, move = len(positions), self._shape.shortlist, self._shape.move
        group = min(turns, _GROUP)
        sizes = [(group, self._shape.position + move + 2), (group, self._widest)]
        sizes += [(group * listed, move)] * 2 + [(group * (listed + 1), self._widest)] * 2
        scratch = _Scratch(*(np.empty(s, np.float32) for s in (*sizes, *[(group, listed)] * 2)))
        out = _Scores(
            np.full(slots.shape, ILLEGAL, np.float32),
            np.empty((turns, listed + 1, BINS), np.float32),
            np.empty((turns, 3), np.float32),
            np.empty((turns, listed), np.int64),
            np.empty((turns, listed, move), np.float32),
        )
        _forward(self._weights, positions, sides, conditions, moves, slots, scratch, out)
        return [out.logits, *out]


def _linears(*layers: Any) -> tuple[Linear, ...]:
    return tuple(map(Linear.of, layers))


@fastmath_kernel
def _forward(
    weights: _Weights,
    positions: Array,
    sides: Array,
    conditions: Array,
    moves: Array,
    slots: Array,
    scratch: _Scratch,
    out: _Scores,
) -> None:
    for start in range(0, len(positions), _GROUP):
        end = min(start + _GROUP, len(positions))
        _read_positions(weights, positions[start:end], conditions[start:end], scratch)
        apply(weights.glance_brief, scratch.context[: end - start], scratch.briefs)
        for turn in range(start, end):
            first, legal = slots[turn, 0], 0
            for slot in slots[turn]:
                legal += slot >= 0
            own, logits = moves[first : first + legal], out.logits[turn]
            _glance(weights, own, scratch.briefs[turn - start], scratch.spare[0], logits)
            _pick_best(logits, out.shortlist[turn])
            _read_candidates(weights, own, logits, out.shortlist[turn], turn - start, scratch)
            _judge_outcome(weights, sides[turn], conditions[turn], scratch, out.outcome[turn])
        for layers in weights.rounds:
            _weigh(
                layers, weights.squared, out.shortlist[start:end], out.logits[start:end], scratch
            )
        _conclude(weights, scratch, out.traits[start:end], out.think[start:end])


@fastmath_kernel
def _read_positions(
    weights: _Weights, features: Array, conditions: Array, scratch: _Scratch
) -> None:
    turns, size = len(features), weights.board.shape[1]
    position, wide, spare = scratch.briefs[:turns], scratch.wide[:turns], scratch.spare[:turns]
    for turn in range(turns):
        for player in range(2):
            spread_over_knots(conditions[turn, player], wide[turn, player * CONDITIONS * KNOTS :])
    apply(weights.conditions, wide, position)
    for turn in range(turns):
        add_embeddings(weights.board, features[turn], position[turn])
    for up, down in weights.blocks:
        for turn in range(turns):
            normalise(position[turn, :size], wide[turn])
        apply(up, wide, spare)
        for turn in range(turns):
            activate(spare[turn, :size], weights.squared)
        apply(down, spare, wide)
        for turn in range(turns):
            add_to(position[turn, :size], wide[turn])
    for turn in range(turns):
        normalise(position[turn, :size], scratch.context[turn])


@fastmath_kernel
def _glance(weights: _Weights, moves: Array, brief: Array, seen: Array, logits: Array) -> None:
    size = weights.glance.shape[1]
    reading = brief[size:]
    for move in range(len(moves)):
        for unit in range(size):
            seen[unit] = brief[unit]
        add_embeddings(weights.glance, moves[move], seen)
        total = ZERO
        for unit in range(size):
            total += max(seen[unit], ZERO) * reading[unit]
        logits[move] = total


@fastmath_kernel
def _pick_best(logits: Array, best: Array) -> None:
    """By insertion, the highest first."""
    for move in range(len(logits)):
        rank = min(move, len(best))
        while rank and logits[move] > logits[best[rank - 1]]:
            if rank < len(best):
                best[rank] = best[rank - 1]
            rank -= 1
        if rank < len(best):
            best[rank] = move


@fastmath_kernel
def _read_candidates(
    weights: _Weights, moves: Array, logits: Array, shortlist: Array, turn: int, scratch: _Scratch
) -> None:
    listed, size = len(shortlist), scratch.candidates.shape[1]
    everything, patterns = log_sum_exp(logits[: len(moves)]), scratch.wide[0]
    for rank in range(listed):
        first = scratch.logits[turn, rank] = logits[shortlist[rank]] - everything
        scratch.wide[rank, 0], scratch.wide[rank, 1] = np.exp(first), max(first, -10) / 5
    apply(weights.first_impression, scratch.wide[:listed], scratch.spare)
    for rank in range(listed):
        candidate = scratch.candidates[turn * listed + rank]
        for unit in range(size):
            candidate[unit] = scratch.spare[rank, unit]
        if rank < len(moves):
            features, patterns[:] = moves[shortlist[rank]], 0
            add_embeddings(weights.moves, features, candidate)
            add_embeddings(weights.patterns, features[:2], patterns)
            for start in range(0, weights.patterns.shape[1], size):
                chosen, position = patterns[start:], scratch.context[turn, start:]
                for unit in range(size):
                    candidate[unit] += chosen[unit] * position[unit]


@fastmath_kernel
def _weigh(
    layers: tuple[Linear, ...], squared: bool, shortlists: Array, logits: Array, scratch: _Scratch
) -> None:
    brief, up, down, verdict = layers
    (turns, listed), size, hidden = shortlists.shape, up.panels.shape[1], down.panels.shape[1]
    rows = turns * listed
    candidates, wide, spare = scratch.candidates[:rows], scratch.wide, scratch.spare[:rows]
    _update_odds(turns, scratch)
    for turn in range(turns):
        rivals = scratch.context[turn, -2 - size : -2]
        average(scratch.p[turn], scratch.normal[turn * listed :], rivals)
    apply(brief, scratch.context[:turns], scratch.briefs)
    apply(up, scratch.normal[:rows], spare)
    for row in range(rows):
        scale, shift = scratch.briefs[row // listed], scratch.briefs[row // listed, hidden:]
        for unit in range(hidden):
            spare[row, unit] += spare[row, unit] * scale[unit] + shift[unit]
        activate(spare[row, :hidden], squared)
    apply(down, spare, wide)
    for row in range(rows):
        add_to(candidates[row], wide[row])
    apply(verdict, candidates, wide)
    for row in range(rows):
        turn, rank = divmod(row, listed)
        scratch.logits[turn, rank] += wide[row, 0]
        logits[turn, shortlists[turn, rank]] += wide[row, 0]


@fastmath_kernel
def _conclude(weights: _Weights, scratch: _Scratch, traits: Array, think: Array) -> None:
    (turns, listed, size), wide, spare = traits.shape, scratch.wide, scratch.spare
    _update_odds(turns, scratch)
    for turn in range(turns):
        context, p, mean = scratch.context[turn], scratch.p[turn], spare[0, :size]
        normal, inputs = scratch.normal[turn * listed :], wide[turn * (listed + 1) :]
        average(p, normal, mean)
        context[-2] = context[-1] = inputs[listed] = 0
        for rank in range(listed):
            log_p = np.log(p[rank] + 1e-30)
            context[-2] -= p[rank] * log_p
            context[-1] = max(context[-1], p[rank])
            for unit in range(size):
                traits[turn, rank, unit] = normal[rank, unit] - mean[unit]
                inputs[rank, unit] = normal[rank, unit]
            inputs[rank, size], inputs[rank, size + 1] = p[rank], max(log_p, -10) / 5 + 2
        average(p, scratch.candidates[turn * listed :], mean)
        normalise(mean, context[-2 - size : -2])
    rows, hidden = turns * (listed + 1), weights.think.panels.shape[1]
    apply(weights.think_position, scratch.context[:turns], scratch.briefs)
    apply(weights.think_move, wide[:rows], spare)
    for row in range(rows):
        add_to(spare[row, :hidden], scratch.briefs[row // (listed + 1)])
        activate(spare[row, :hidden], False)
    for turn in range(turns):
        apply(weights.think, spare[turn * (listed + 1) : (turn + 1) * (listed + 1)], think[turn])


@fastmath_kernel
def _update_odds(turns: int, scratch: _Scratch) -> None:
    """Brings `p` and `normal` up to date."""
    listed = scratch.p.shape[1]
    for turn in range(turns):
        everything = log_sum_exp(scratch.logits[turn])
        for rank in range(listed):
            row = turn * listed + rank
            scratch.p[turn, rank] = np.exp(scratch.logits[turn, rank] - everything)
            normalise(scratch.candidates[row], scratch.normal[row])


@fastmath_kernel
def _judge_outcome(
    weights: _Weights, sides: Array, conditions: Array, scratch: _Scratch, logits: Array
) -> None:
    (first, hidden, last), size = weights.outcome, weights.side.shape[1]
    wide, spare = scratch.wide[:2], scratch.spare[:2]
    for side in range(2):
        spread_over_knots(conditions[side, :OUTCOME_CONDITIONS], wide[side])
        theirs = wide[side, OUTCOME_CONDITIONS * KNOTS :]
        spread_over_knots(conditions[1 - side, :OUTCOME_CONDITIONS], theirs)
    apply(first, wide, spare)
    for side in range(2):
        add_embeddings(weights.side, sides[side], spare[side])
        activate(spare[side, :size], False)
    apply(hidden, spare, wide)
    for side in range(2):
        activate(wide[side, :size], False)
    apply(last, wide, spare)
    logits[0], logits[1], logits[2] = spare[0, 0], spare[0, 1] + spare[1, 1], spare[1, 0]
