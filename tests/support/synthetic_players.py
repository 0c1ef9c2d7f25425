"""Synthetic players with tastes of their own, and their games."""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache

from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.io.pgn_writer import as_pgn
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.predictors.self_play import SyntheticPlayer, play_itself

BLITZ = TimeControl.of(180, 2)
ANN = SyntheticPlayer("Ann", 1900, "d2d4 c2c4 b1c3 c7c5 g7g6 f8g7")
BO = SyntheticPlayer("Bo", 1900, "e2e4 f1c4 d2d3 e7e5 d7d5 b8c6")
CY = SyntheticPlayer("Cy", 1900, "g1f3 g2g3 f1g2 e7e6 b7b6 c8b7")
CROWD = SyntheticPlayer("Anonymous", 1900)


@cache
def games_of(persona, count, seed=0, plies=44, opponent=CROWD):
    """A game a day, with alternate colours. A higher seed gives later games."""
    pairings = [(persona, opponent)[:: (-1) ** number] for number in range(count)]
    games = play_itself(
        reference_model(), pairings, BLITZ, 100 * seed + sum(persona.favourites.encode()), plies
    )
    first = date(2020 + seed, 1, 1)
    return tuple(replace(g, date=str(first + timedelta(day))) for day, g in enumerate(games))


def earlier(persona):
    return games_of(persona, 60)


def later(persona, count=24, under=None):
    """`under` is the name on the account."""
    return games_of(persona._replace(name=under or persona.name), 24, 1)[:count]


def assisted(pool):
    """Dee's games, in which Stockfish chooses her moves."""
    helped = SyntheticPlayer("Dee", 1700, adviser=pool.search)
    return games_of(helped, 8, plies=50, opponent=SyntheticPlayer("Anonymous", 2200))


def write(path, *series):
    path.write_text("".join(as_pgn(game) for games in series for game in games), encoding="utf-8")
    return path
