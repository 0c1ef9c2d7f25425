"""Synthetic games with clocks, in which a model plays both sides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.stockfish import Effort, Query, Searcher
from kibitzd_models.game import Game, Player, Turn
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast, softmax
from kibitzd_models.rules.notation import has_legal_move, pack, unpack

_RESIGN_AT = 0.93
_THINK_SPREAD = 0.6
_TASTE_PLIES, _TASTE = 30, 1.0
_REPERTOIRE_PLIES, _LOYALTY = 6, 6
_ADVICE, _ADVICE_FROM_PLY, _RELAY_S = Effort(nodes=6000, lines=1), 14, (3, 5)


class SyntheticPlayer(NamedTuple):
    name: str
    rating: int
    favourites: str = ""  # moves in UCI that it likes early on; they also seed its other tastes
    adviser: Searcher | None = None  # an engine that chooses its moves


def play_itself(
    model: ModelBundle,
    pairings: Sequence[tuple[SyntheticPlayer, SyntheticPlayer]],
    control: TimeControl,
    seed: int,
    most_plies: int = 160,
) -> list[Game]:
    """Moves and think times are drawn from the model's forecasts. A long game is called a draw."""
    rng = np.random.default_rng(seed)
    games = [
        Game(
            white=Player(white.name, white.rating),
            black=Player(black.name, black.rating),
            time_control=control,
            event="Synthetic self-play",
            round=f"{seed}.{board}",
        )
        for board, (white, black) in enumerate(pairings, 1)
    ]
    for plies in range(most_plies):
        boards = [board for board, game in enumerate(games) if not game.over]
        turns = [Turn(games[board], plies) for board in boards]
        for board, turn, forecast in zip(boards, turns, model.predict(turns), strict=True):
            games[board] = _move(turn, forecast, pairings[board][plies % 2], rng)
    return [game if game.over else replace(game, result="1/2-1/2", reason="draw") for game in games]


def _move(
    turn: Turn, forecast: Forecast, persona: SyntheticPlayer, rng: np.random.Generator
) -> Game:
    assert forecast.outcome is not None and forecast.think_s is not None
    game, plies = turn
    think_s, logits = forecast.think_s * rng.lognormal(0, _THINK_SPREAD), forecast.log_p
    if persona.favourites and plies < _TASTE_PLIES:
        logits = logits + _tastes(persona.favourites)[forecast.moves % 4096]
        if plies < _REPERTOIRE_PLIES:
            logits += _LOYALTY * np.isin(
                forecast.moves, list(map(pack, persona.favourites.split()))
            )
    uci = unpack(int(rng.choice(forecast.moves, p=softmax(logits.astype(float)))))
    if persona.adviser and plies >= _ADVICE_FROM_PLY:
        uci = persona.adviser(Query.of(turn)._replace(effort=_ADVICE))[-1][0].uci
        think_s = rng.uniform(*_RELAY_S)

    clock, (loss, win) = game.clocks[plies], ("0-1", "1-0")[:: 1 if plies % 2 == 0 else -1]
    if think_s >= clock.left_s or forecast.outcome[2] > _RESIGN_AT:
        return replace(
            game, result=loss, reason="outoftime" if think_s >= clock.left_s else "resign"
        )
    game = game.with_move(uci, round(clock.left_s - think_s + clock.increment_s, 1))
    if has_legal_move(game.start_fen, game.chess960, game.moves):
        return game
    mate = game.board().is_checkmate()
    return replace(game, result=win if mate else "1/2-1/2", reason="mate" if mate else "stalemate")


@cache
def _tastes(favourites: str) -> Array:
    return np.random.default_rng(list(favourites.encode())).normal(0, _TASTE, 4096)
