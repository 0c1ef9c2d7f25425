"""`MoveScorer.forward` for a CPU, as one kernel. A test holds the two together.

torch takes some 150 steps over a batch, and gives up the GIL at each. For the few positions of a
live batch, that costs ten times the arithmetic. Its aligned blocks also fragment a daemon's heap.
"""

from typing import Any, NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import fastmath_kernel
from kibitzd_models.predictors.scorer.embedding_bag import add_embeddings
from kibitzd_models.predictors.scorer.network import ILLEGAL, KNOTS, MoveScorer

_ZERO, _ONE = np.float32(0), np.float32(1)  # Plain literals would bring in double precision.


class _Layer(NamedTuple):
    weight: Array
    bias: Array

    @classmethod
    def of(cls, module: Any) -> "_Layer":
        weight, bias = module.weight.detach().numpy(), module.bias
        return cls(weight, np.zeros_like(weight[:, 0]) if bias is None else bias.detach().numpy())


class _Round(NamedTuple):
    brief: _Layer
    up: _Layer
    down: _Layer
    verdict: _Layer


class _Weights(NamedTuple):
    board: Array
    glance: Array
    moves: Array
    conditions: _Layer
    digest_norm: _Layer
    digest_in: _Layer
    digest_out: _Layer
    glance_brief: _Layer
    first_impression: _Layer
    heads_in: _Layer
    heads_out: _Layer
    rounds: tuple[_Round, ...]


class _Scratch(NamedTuple):
    """For one turn. The matrices have a row for each move of the shortlist."""

    context: Array  # one row: the position, then the move to be expected, then the doubt
    candidates: Array
    normal: Array
    wide: Array  # these two are as wide as any layer
    spare: Array
    logits: Array
    p: Array


class _Scores(NamedTuple):
    logits: Array
    heads: Array
    shortlist: Array
    traits: Array


class CpuInference:
    """Shares the network's weights, so it must stay on the CPU. For any number of threads."""

    def __init__(self, network: MoveScorer) -> None:
        net: Any = network
        bags = (bag.weight.detach().numpy() for bag in (net.board, net.glance, net.moves))
        before = net.conditions, net.digest[0], net.digest[1], net.digest[3], net.glance_brief
        after = net.first_impression, net.heads[0], net.heads[2]
        rounds = tuple(
            _Round(*map(_Layer.of, (weigh.brief, weigh.up, weigh.down, verdict)))
            for weigh, verdict in zip(net.rounds, net.verdicts, strict=True)
        )
        self._weights = _Weights._make([*bags, *map(_Layer.of, (*before, *after)), rounds])
        self._shape = shape = network.shape
        sizes = shape.position, 2 * shape.move, 2 * shape.glance, net.heads[0].out_features
        self._widest = max(net.conditions.in_features, *sizes)

    def __call__(
        self, positions: Array, conditions: Array, moves: Array, _owners: Array, slots: Array
    ) -> list[Array]:
        """The fields of `Scores`, but that `glance` is not kept apart from `logits`."""
        turns, listed, move = len(positions), self._shape.shortlist, self._shape.move
        sizes = [(1, self._shape.position + move + 2), *[(listed, move)] * 2]
        sizes += [(listed, self._widest)] * 2
        scratch = _Scratch(*(np.empty(size, np.float32) for size in (*sizes, listed, listed)))
        out = _Scores(
            np.full(slots.shape, ILLEGAL, np.float32),
            np.empty((turns, len(self._weights.heads_out.bias)), np.float32),
            np.tile(np.arange(listed), (turns, 1)),
            np.zeros((turns, listed, move), np.float32),
        )
        _forward(self._weights, positions, conditions, moves, slots, scratch, out)
        return [out.logits, out.logits, out.heads[:, :2], out.heads[:, 2:], *out[2:]]


@fastmath_kernel
def _forward(
    weights: _Weights,
    positions: Array,
    conditions: Array,
    moves: Array,
    slots: Array,
    scratch: _Scratch,
    out: _Scores,
) -> None:
    for turn in range(len(positions)):
        first, legal = slots[turn, 0], 0
        for slot in slots[turn]:
            legal += slot >= 0
        own, logits = moves[first : first + legal], out.logits[turn, :legal]
        shortlist = out.shortlist[turn, :legal]
        _read_position(weights, positions[turn], conditions[turn], scratch)
        _glance(weights, own, scratch, logits)
        _pick_best(logits, shortlist)
        _embed_candidates(weights, own, logits, shortlist, scratch)
        for weigh in weights.rounds:
            _weigh(weigh, len(shortlist), scratch)
            for rank in range(len(shortlist)):
                scratch.logits[rank] += scratch.wide[rank, 0]
                logits[shortlist[rank]] += scratch.wide[rank, 0]
        _apply_heads(weights, scratch, out.traits[turn, :legal], out.heads[turn : turn + 1])


@fastmath_kernel
def _read_position(
    weights: _Weights, features: Array, conditions: Array, scratch: _Scratch
) -> None:
    wide, spare = scratch.wide, scratch.spare
    position = scratch.context[0, : weights.board.shape[1]]
    for condition in range(len(conditions)):
        for knot in range(KNOTS):
            lit = 1 - abs(conditions[condition] * (KNOTS - 1) - knot)
            wide[0, condition * KNOTS + knot] = max(lit, 0)
    _apply(weights.conditions, wide[:1], scratch.context)
    add_embeddings(weights.board, features, position)
    _normalise(position, wide[0])
    scale, shift = weights.digest_norm
    for unit in range(len(position)):
        wide[0, unit] = wide[0, unit] * scale[unit] + shift[unit]
    _apply(weights.digest_in, wide[:1], spare)
    _rectify(spare[0, : len(position)])
    _apply(weights.digest_out, spare[:1], wide)
    for unit in range(len(position)):
        wide[0, unit] += position[unit]
    _normalise(wide[0, : len(position)], position)


@fastmath_kernel
def _glance(weights: _Weights, moves: Array, scratch: _Scratch, logits: Array) -> None:
    size = weights.glance.shape[1]
    _apply(weights.glance_brief, scratch.context, scratch.wide)
    brief, seen = scratch.wide[0], scratch.spare[0, :size]
    for move in range(len(moves)):
        for unit in range(size):
            seen[unit] = brief[unit]
        add_embeddings(weights.glance, moves[move], seen)
        total = _ZERO
        for unit in range(size):
            total += max(seen[unit], _ZERO) * brief[size + unit]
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
def _embed_candidates(
    weights: _Weights, moves: Array, logits: Array, shortlist: Array, scratch: _Scratch
) -> None:
    everything = _log_sum(logits)
    for rank in range(len(shortlist)):
        first = scratch.logits[rank] = logits[shortlist[rank]] - everything
        scratch.wide[rank, 0], scratch.wide[rank, 1] = np.exp(first), max(first, -10) / 5
    _apply(weights.first_impression, scratch.wide[: len(shortlist)], scratch.candidates)
    for rank in range(len(shortlist)):
        add_embeddings(weights.moves, moves[shortlist[rank]], scratch.candidates[rank])


@fastmath_kernel
def _weigh(weigh: _Round, listed: int, scratch: _Scratch) -> None:
    """Leaves each candidate's verdict at the start of its row of `wide`."""
    candidates, wide, spare = scratch.candidates[:listed], scratch.wide, scratch.spare
    size = candidates.shape[1]
    _update_probabilities(listed, scratch)
    _average(scratch.p[:listed], scratch.normal, scratch.context[0, -2 - size : -2])
    _apply(weigh.brief, scratch.context, wide)
    _apply(weigh.up, scratch.normal[:listed], spare)
    for rank in range(listed):
        for unit in range(size):
            scaled = spare[rank, unit] * (_ONE + wide[0, unit])
            spare[rank, unit] = max(scaled + wide[0, size + unit], _ZERO)
    _apply(weigh.down, spare[:listed], wide)
    for rank in range(listed):
        for unit in range(size):
            candidates[rank, unit] += wide[rank, unit]
    _apply(weigh.verdict, candidates, wide)


@fastmath_kernel
def _apply_heads(weights: _Weights, scratch: _Scratch, traits: Array, heads: Array) -> None:
    listed, size = traits.shape
    context, p, mean = scratch.context[0], scratch.p[:listed], scratch.spare[0, :size]
    _update_probabilities(listed, scratch)
    _average(p, scratch.normal, mean)
    context[-2] = context[-1] = 0
    for rank in range(listed):
        context[-2] -= p[rank] * np.log(p[rank] + 1e-30)
        context[-1] = max(context[-1], p[rank])
        for unit in range(size):
            traits[rank, unit] = scratch.normal[rank, unit] - mean[unit]
    _average(p, scratch.candidates, mean)
    _normalise(mean, context[-2 - size : -2])
    _apply(weights.heads_in, scratch.context, scratch.wide)
    _rectify(scratch.wide[0, : len(weights.heads_in.bias)])
    _apply(weights.heads_out, scratch.wide[:1], heads)


@fastmath_kernel
def _update_probabilities(listed: int, scratch: _Scratch) -> None:
    """Brings `p` and `normal` up to date."""
    everything = _log_sum(scratch.logits[:listed])
    for rank in range(listed):
        scratch.p[rank] = np.exp(scratch.logits[rank] - everything)
        _normalise(scratch.candidates[rank], scratch.normal[rank])


@fastmath_kernel
def _apply(layer: _Layer, rows: Array, out: Array) -> None:
    """Either may be wider than the layer. Four units at a time share each load of the input."""
    weight, bias = layer
    last = len(weight) - 1
    for a in range(0, len(weight), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        first, second, third, fourth = weight[a], weight[b], weight[c], weight[d]
        for row in range(len(rows)):
            w, x, y, z, given = bias[a], bias[b], bias[c], bias[d], rows[row]
            for unit in range(len(first)):
                w += given[unit] * first[unit]
                x += given[unit] * second[unit]
                y += given[unit] * third[unit]
                z += given[unit] * fourth[unit]
            out[row, a], out[row, b], out[row, c], out[row, d] = w, x, y, z


@fastmath_kernel
def _normalise(given: Array, out: Array) -> None:
    mean = spread = _ZERO
    for unit in range(len(given)):
        mean += given[unit]
    mean /= np.float32(len(given))
    for unit in range(len(given)):
        spread += (given[unit] - mean) * (given[unit] - mean)
    scale = np.float32(1 / np.sqrt(spread / len(given) + 1e-5))
    for unit in range(len(given)):
        out[unit] = (given[unit] - mean) * scale


@fastmath_kernel
def _average(p: Array, rows: Array, out: Array) -> None:
    out[:] = 0
    for row in range(len(p)):
        share = p[row]
        for unit in range(len(out)):
            out[unit] += share * rows[row, unit]


@fastmath_kernel
def _rectify(units: Array) -> None:
    for unit in range(len(units)):
        units[unit] = max(units[unit], _ZERO)


@fastmath_kernel
def _log_sum(logits: Array) -> Any:
    top, total = logits[0], _ZERO
    for logit in logits:
        top = max(top, logit)
    for logit in logits:
        total += np.exp(logit - top)
    return top + np.log(total)
