"""Synthetic evidence, for the monitors."""

import chess

from kibitzd_pipelines.events import EngineMatch, Evidence, Examination, Resemblance


def evidence(game, weight, *, kind="assistance", seq=None, origin="one", **fields):
    """Game number `game` of Ann's, with that many nats against her, as 0.1.0 gave it."""
    findings = {
        "assistance": EngineMatch(weight, 0, 10, 6.0, 0.05, 0.3, []),
        "identity": Resemblance(fields.pop("rivals", {}), -weight, -weight, 0, 0, 0, 0.3),
    }
    began = f"2026-01-01T{game // 60:02}:{game % 60:02}:00"
    usual = {
        "player": "Ann",
        "colour": ("white", "black")[game % 2],
        "opponent": "Bo",
        "speed": "blitz",
        "plies": 60,
    }
    usual |= {"began": began, "seen": began, "final": True, "moves": 15, kind: findings[kind]}
    return Evidence(
        id=f"e{game}",
        origin=origin,
        seq=seq or game + 1,
        kind=kind,
        game=f"g{game}",
        **usual | fields,
    )


def scored(game, score, *, moves=25, examination=(), **fields):
    """The same from the present test for assistance, with that score for the game alone."""
    usual = {
        "version": "0.2.0",
        "engine": "Stockfish 15.1",
        "nodes": 8000,
        "network": "n",
        "detector": "d",
        "category": fields.get("speed", "blitz"),
        "calibration_players": 200,
        "uncalibrated_because": None,
        "rating": 1900,
        "rating_source": "game",
        "excess": score * moves**0.5,
        "player_spread": 0.03,
        "match_variance": 0.2 * moves,
        "lost_variance": 0.002 * moves,
        "event": "Club championship",
        "round": str(game + 1),
        "result": "1-0",
        "opponent_rating": 1850,
        "start_fen": chess.STARTING_FEN,
        "chess960": False,
        "line": "e2e4 e7e5",
    } | {name: [] for name in ("examined", "move_excess", "match_p", "expected_lost")}
    found = Examination(**usual | dict(examination))
    match = EngineMatch(0, 0, moves * 4 // 5, 0.4 * moves, 0.01 * moves, 0.03 * moves, [], found)
    return evidence(game, 0, moves=moves, assistance=match, **fields)
