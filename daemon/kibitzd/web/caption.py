"""A board as flat text fields, for vMix and other title tools. Every field is always there."""

import time
from typing import Any

from kibitzd.output.terminal import clock_text, duration_text

_MOVES = 3
_BANNER_S = 15


def caption(state: dict[str, Any] | None) -> dict[str, str]:
    fields = dict.fromkeys(_FIELDS, "")
    if state is None:
        return fields
    for colour in ("white", "black"):
        side, left_s = state[colour], state[f"{colour}_clock_s"]
        if (
            left_s is not None
            and state["turn"] == colour
            and state["plies"]
            and not state["result"]
        ):
            left_s = max(0, left_s - (time.time() - state["moved_at"]))
        fields |= {colour: side.name, f"{colour}_rating": str(side.rating or "")}
        fields[f"{colour}_clock"] = "" if left_s is None else clock_text(left_s)
    fields |= {"game": state["id"], "fen": state["fen"], "result": state["result"] or ""}
    fields["last_move"] = state["last"]["san"] if state["last"] else ""
    if prediction := state["prediction"]:
        for number, move in enumerate(prediction["moves"][:_MOVES], 1):
            fields |= {f"move_{number}": move["san"], f"move_{number}_chance": f"{move['p']:.0%}"}
        for name in ("white", "draw", "black"):
            fields[f"{name}_chance"] = f"{getattr(prediction['outcome'], name):.0%}"
        fields["think"] = (
            "" if prediction["think_s"] is None else duration_text(prediction["think_s"])
        )
    if engine := state["engine"]:
        mate, cp = engine["white_mate"], engine["white_cp"]
        fields["engine_move"] = engine["san"] or ""
        fields["engine_score"] = f"#{mate}" if cp is None else f"{cp / 100:+.1f}"
    if time.time() - (state["brilliancy_at"] or 0) < _BANNER_S:
        flag = state["brilliancy"]
        fields |= {"brilliancy": f"{flag.san}!!", "brilliancy_reasons": " ".join(flag.reasons[:3])}
    return fields


_FIELDS = (
    *("game", "fen", "last_move", "result", "think", "engine_move", "engine_score"),
    *(f"{colour}{part}" for colour in ("white", "black") for part in ("", "_rating", "_clock")),
    *(f"{name}_chance" for name in ("white", "draw", "black")),
    *(f"move_{number}{part}" for number in range(1, _MOVES + 1) for part in ("", "_chance")),
    *("brilliancy", "brilliancy_reasons"),
)
