"""Encodes a batch of turns for the network: a row of features per position and per legal move."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
from chess import KING, PAWN

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import kernel
from kibitzd_models.predictors.scorer import move_features as mf
from kibitzd_models.predictors.scorer.history import (
    CAPTURED,
    HISTORY_PLIES,
    ORIGIN,
    PIECE,
    TARGET,
    History,
    recall,
)
from kibitzd_models.predictors.scorer.opening_book import (
    BANDS,
    BOOK_PLIES,
    ONLINE_BANDS,
    OpeningBook,
    band_of,
    find_move,
)
from kibitzd_models.predictors.scorer.outcome_features import OUTCOME_WIDTH, describe_sides
from kibitzd_models.predictors.scorer.vocabulary import Vocabulary, graded, put
from kibitzd_models.predictors.turn_arrays import POOL, RATING, TurnArrays
from kibitzd_models.rules.bitboards import count, first, has, last, rest
from kibitzd_models.rules.position import (
    MAX_MOVES,
    from_uci_view,
    in_check,
    legal_moves,
    play,
    to_uci_view,
    turned,
)
from kibitzd_models.rules.tactics import CAPTURES, CHECKS, EVERYTHING, MATE, material, search

MOVE_WIDTH, POSITION_WIDTH = 116, 100
_HOPELESS = 6  # pawns
_TURNS_PER_THREAD = 8

POSITION_VOCABULARY = _v = Vocabulary()
_PIECE_SQUARE = _v.family(12, 64)
_HANGING = _v.family(12)
_PIECE_COUNT = _v.family(2, 5, 9)
_CASTLING = _v.family(4, 4, 2)
_MATERIAL = _v.family(15, 4)
_OUTLOOK = _v.family(15, 15)
_CHOICE = _v.family(16, 2)
_PLY = _v.family(40)
_HALFMOVES = _v.family(12)
_KINGS = _v.family(2, 8, 4)
_POOL = _v.family(3, 2)
_BOOK_GAMES = _v.family(2, 16)
_RECENT_TARGET = _v.family(4, 6, 64)
_RECENT_ORIGIN = _v.family(2, 64)
_RECENT_KIND = _v.family(HISTORY_PLIES, 6, 2)
_OVER_THE_BOARD_GAMES = _v.family(2, 16)


class Features(NamedTuple):
    positions: Array  # int16 (turns, POSITION_WIDTH), padded with 0
    sides: Array  # int16 (turns, 2, OUTCOME_WIDTH): the mover's, then the opponent's
    conditions: Array  # as in `TurnArrays`
    moves: Array  # int16 (all the turns' legal moves, MOVE_WIDTH), padded with 0
    bounds: Array  # turn i's moves are rows bounds[i] to bounds[i + 1]
    legal: Array  # each row's move, as packed UCI


def encode(
    turn_arrays: TurnArrays, book: OpeningBook, unplayed: Array | None = None, threads: int = 1
) -> Features:
    """The kernels release the GIL, so `threads` share a large batch between that many cores.

    For turns from games that the book counts, `unplayed` gives the move that came next. It is
    taken out of the counts, which would otherwise give the answer away.
    """
    turns = len(turn_arrays.plies)
    legal, bounds = np.empty(turns * MAX_MOVES, np.int64), np.zeros(turns + 1, np.int64)
    _list_moves(turn_arrays, np.empty((HISTORY_PLIES, 5), np.int64), legal, bounds)
    features = Features(
        np.zeros((turns, POSITION_WIDTH), np.int16),
        np.zeros((turns, 2, OUTCOME_WIDTH), np.int16),
        turn_arrays.conditions,
        np.zeros((bounds[-1], MOVE_WIDTH), np.int16),
        bounds,
        legal[: bounds[-1]].copy(),
    )
    own = np.zeros(turns, np.int64) if unplayed is None else unplayed

    def encode_part(part: Array) -> None:
        recent, scratch = (
            np.empty((HISTORY_PLIES, 5), np.int64),
            np.empty((MAX_MOVES, BANDS), np.int64),
        )
        _encode(turn_arrays, part, book, own, recent, scratch, features)

    parts = min(threads, turns // _TURNS_PER_THREAD)
    if parts > 1:
        list(_pool().map(encode_part, np.array_split(np.arange(turns), parts)))
    else:
        encode_part(np.arange(turns))
    return features


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, "features")


@kernel
def _recall(turn_arrays: TurnArrays, turn: int, recent: Array) -> History:
    moves = turn_arrays.moves[
        turn_arrays.begins[turn] : turn_arrays.begins[turn] + turn_arrays.plies[turn]
    ]
    return recall(turn_arrays.setups[turn], moves, turn_arrays.remembered[turn], recent)


@kernel
def _list_moves(turn_arrays: TurnArrays, recent: Array, legal: Array, bounds: Array) -> None:
    for turn in range(len(turn_arrays.plies)):
        p = _recall(turn_arrays, turn, recent).now
        bounds[turn + 1] = bounds[turn] + legal_moves(p, p.ours, legal[bounds[turn] :])


@kernel
def _encode(
    turn_arrays: TurnArrays,
    part: Array,
    book: OpeningBook,
    unplayed: Array,
    recent: Array,
    scratch: Array,
    out: Features,
) -> None:
    for turn in part:
        history = _recall(turn_arrays, turn, recent)
        scene = mf.scene(history.now)
        legal = out.legal[out.bounds[turn] : out.bounds[turn + 1]]
        rows, row = out.moves[out.bounds[turn] : out.bounds[turn + 1]], out.positions[turn]
        _describe_position(row, scene, history, len(legal))
        pool = int(turn_arrays.conditions[turn, POOL])
        put(row, _POOL, pool, turn_arrays.chess960[turn])
        for index in range(len(legal)):
            mf.describe_squares(rows[index], legal[index], scene.p)
        lead = _describe_tactics(row, rows, legal, scene, scratch[:, 0])
        describe_sides(out.sides[turn], scene, history, lead, pool)
        if history.ply < BOOK_PLIES:
            band = band_of(turn_arrays.conditions[turn, RATING], pool)
            _describe_book(row, rows, legal, history, book, unplayed[turn], band, scratch)
        for index in range(len(legal)):
            mf.describe_move(rows[index], legal[index], scene, history)
            rows[index, -1] = 0
            legal[index] = to_uci_view(
                scene.p, legal[index], history.black, turn_arrays.chess960[turn]
            )
        row[-1] = 0


@kernel
def _describe_position(row: Array, scene: mf.Scene, history: History, choices: int) -> None:
    p = scene.p
    pieces = p.ours | p.theirs
    while pieces:
        square, pieces = first(pieces), rest(pieces)
        put(row, _PIECE_SQUARE, mf.piece_code_at(p, square), square)
        if has(scene.us.hanging | scene.them.hanging, square):
            put(row, _HANGING, mf.piece_code_at(p, square))
    for piece in range(PAWN, KING):
        put(row, _PIECE_COUNT, 0, piece - 1, count(p[piece - 1] & p.ours))
        put(row, _PIECE_COUNT, 1, piece - 1, count(p[piece - 1] & p.theirs))
    put(row, _CASTLING, count(p.castling & p.ours), count(p.castling & p.theirs), history.black)
    put(row, _MATERIAL, graded(material(p)), mf.phase(p))
    put(row, _CHOICE, choices if choices < 5 else 4 + choices // 5, in_check(p))
    put(row, _PLY, history.ply // 2 if history.ply < 40 else 15 + history.ply // 8)
    put(row, _HALFMOVES, history.halfmoves // 4)
    put(row, _KINGS, 0, scene.us.king_pressure, scene.them.safe_checks)
    put(row, _KINGS, 1, scene.them.king_pressure, scene.us.safe_checks)
    for age in range(history.known):
        ply = history.recent[age]
        put(row, _RECENT_KIND, age, ply[PIECE] - 1, ply[CAPTURED] > 0)
        if age < 6:
            put(row, _RECENT_TARGET, age if age < 2 else 2 + age % 2, ply[PIECE] - 1, ply[TARGET])
        if age < 2:
            put(row, _RECENT_ORIGIN, age, ply[ORIGIN])


@kernel
def _describe_tactics(
    row: Array, rows: Array, legal: Array, scene: mf.Scene, settled: Array
) -> int:
    """What each move comes to once the captures are over; for plausible ones, a deeper look.

    Returns the mover's lead in material after the best of them.
    """
    p = scene.p
    standing, best = material(p), -MATE
    for index in range(len(legal)):
        # Bounds keep this quick: no move gains more than it takes, and how bad the worst are
        # matters little.
        reply = play(p, legal[index])
        most = MATE if in_check(reply) else -material(reply)
        settled[index] = -search(reply, -most, _HOPELESS - standing, CAPTURES)
        best = max(best, settled[index])
    danger = 0 if in_check(p) else search(turned(p), -standing, MATE, CHECKS) + standing
    put(row, _OUTLOOK, graded(best - standing), graded(danger))

    for index in range(len(legal)):
        value, reply = settled[index], play(p, legal[index])
        gap, check = graded(best - value) - 7, in_check(reply)
        put(rows[index], mf.SETTLED_GAP, gap, graded(best - standing) - 4, check)
        put(rows[index], mf.SETTLED_GAIN, graded(value - standing), graded(standing))
        if best - value > (3 if check else 1):
            continue
        checked = -search(reply, -value, 3 - value, CHECKS)
        put(rows[index], mf.CHECKED_GAP, 1 + graded(value - checked) - 7, graded(danger) - 7)
        threat = MATE if check else search(turned(reply), -material(reply), MATE, CHECKS)
        if not check:
            piece = mf.piece_code_at(p, legal[index] & 63)
            put(rows[index], mf.THREAT, 1 + graded(threat + material(reply)) - 7, gap, piece)
        if threat > max(value, -material(reply)) + 1:
            # Is there any answer to the threat?
            forced = -search(reply, -threat, -value, EVERYTHING)
            put(rows[index], mf.FORCED_GAIN, 1 + graded(forced - value) - 7, gap, check)
    return best


@kernel
def _describe_book(
    row: Array,
    rows: Array,
    legal: Array,
    history: History,
    book: OpeningBook,
    unplayed: int,
    own_band: int,
    games: Array,
) -> None:
    own = from_uci_view(history.now, unplayed, history.black) if unplayed else 0
    for index in range(len(legal)):
        entry, left = find_move(book, history.now, legal[index]), 0
        for band in range(BANDS):
            games[index, band] = 0 if entry < 0 else book.games[entry, band]
            if legal[index] == own and band == own_band:
                games[index, band] = max(0, games[index, band] - 1)
            left += games[index, band]
        if left < book.least_games:
            games[index] = 0
    for band in range(BANDS):
        total = 0
        for index in range(len(legal)):
            total += games[index, band]
        if total:
            online, strong = band < ONLINE_BANDS, band % 2
            put(row, _BOOK_GAMES if online else _OVER_THE_BOARD_GAMES, strong, last(total))
            family = mf.BOOK_SHARE if online else mf.OVER_THE_BOARD_SHARE
            for index in range(len(legal)):
                share = np.sqrt(games[index, band] / total)
                put(rows[index], family, strong, int(np.ceil(11 * share)), last(total))
