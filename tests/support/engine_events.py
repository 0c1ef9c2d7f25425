"""Made-up findings of an engine, for testing what shows them without running one."""

from kibitzd_pipelines import events


def _candidates(board, odds):
    """`odds` are by SAN. Without them, the first two legal moves get 60% and 30%."""
    odds = odds or dict(zip(map(board.san, board.legal_moves), (0.6, 0.3), strict=False))
    return [(board.parse_san(san).uci(), san, p) for san, p in odds.items()]


def _position(script, plies, moves, white_cp, outcome, if_thinking):
    board = script.board(plies)
    return {
        "id": "made up",
        "game": script.id,
        "ply": plies + 1,
        "fen": board.fen(),
        "model": "made up",
        "outcome": events.Outcome(*outcome),
        "engine": events.EngineChoice(*moves[-1][:2], white_cp, None),
        "if_thinking": [
            events.OddsAfter(after_s, [events.Candidate(*m) for m in _candidates(board, odds)])
            for after_s, odds in (if_thinking or {}).items()
        ],
    }


def refined(script, plies, odds=None, *, white_cp=20, outcome=(0.4, 0.3, 0.3), **fields):
    """The engine prefers the last of the moves."""
    moves = _candidates(script.board(plies), odds)
    return events.Prediction(
        **_position(script, plies, moves, white_cp, outcome, fields.pop("if_thinking", None)),
        stage="refined",
        moves=[events.Preference(*move) for move in moves],
        **{"think_s": 48, "timely": True, "source": "made up", "lag_plies": 0} | fields,
    )


def analysis(script, plies, odds, lines, *, depth=22, p_mistake=0.1, if_thinking=None):
    """`lines` has a score and a line for each move. The engine prefers the last."""
    moves = _candidates(script.board(plies), odds)
    return events.Analysis(
        **_position(script, plies, moves, lines[-1][0], (0.4, 0.3, 0.3), if_thinking),
        moves=[
            events.AnalysedMove(*move, white_cp, None, line.split())
            for move, (white_cp, line) in zip(moves, lines, strict=True)
        ],
        nodes=1_500_000,
        depth=depth,
        engine_name="Stockfish",
        p_mistake=p_mistake,
    )


def judgement(script, ply, verdict="best", lost=0.0, *, revised=False, confirmed=True):
    board, move = script.board(ply - 1), script.moves[ply - 1]
    best = move if verdict == "best" else next((m for m in board.legal_moves if m != move), move)
    return (events.JudgementRevised if revised else events.Judgement)(
        id="made up",
        game=script.id,
        ply=ply,
        uci=move.uci(),
        san=board.san(move),
        white_cp=10 * ply,
        white_mate=None,
        best_uci=best.uci(),
        best_san=board.san(best),
        win_chance_lost=lost,
        verdict=verdict,
        nodes=400_000,
        confirmed=confirmed,
    )


def brilliance(script, ply):
    san = script.sans(ply)[-1]
    return events.Brilliance(
        id="made up",
        game=script.id,
        ply=ply,
        uci=script.ucis[ply - 1],
        san=san,
        score=0.9,
        p=0.02,
        reasons=["Gives up the queen.", "Stockfish agrees."],
        line=[san],
    )


def withdrawal(flag):
    return events.FlagWithdrawn(id="made up", game=flag.game, ply=flag.ply, flag=flag.type)
