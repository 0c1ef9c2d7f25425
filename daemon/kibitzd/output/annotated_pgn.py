"""Events as annotated PGN: glyphs, evaluations, clocks, human odds, and the reasons for flags."""

from collections.abc import Iterable, Iterator
from typing import TextIO

import chess
import chess.pgn

from kibitzd_models.io.pgn_writer import with_tags
from kibitzd_pipelines import events
from kibitzd_pipelines.events.revisions import PlyEvent
from kibitzd_pipelines.events.transcript import Transcript

_GLYPHS = {
    "inaccuracy": chess.pgn.NAG_DUBIOUS_MOVE,
    "mistake": chess.pgn.NAG_MISTAKE,
    "blunder": chess.pgn.NAG_BLUNDER,
}
# Judgements can come after a game's end, so a game is held until this many more have begun.
_GAMES_HELD = 2000


def write_annotated(journal: Iterable[events.Event], out: TextIO) -> int:
    """Writes the games in the order they began, and returns how many there were."""
    count = 0
    for notes in _gathered(journal):
        _game(notes).accept(chess.pgn.FileExporter(out))
        count += 1
    return count


def _gathered(journal: Iterable[events.Event]) -> Iterator[Transcript]:
    held: dict[str, Transcript] = {}
    for event in journal:
        if isinstance(event, events.GameStarted):
            held[event.game] = Transcript(event)  # If it is told twice, the later telling stands.
            if len(held) > _GAMES_HELD:
                yield held.pop(next(iter(held)))
        elif isinstance(event, events.GameEvent) and event.game in held:
            held[event.game].apply(event)
    yield from held.values()


def _game(notes: Transcript) -> chess.pgn.Game:
    game = with_tags(notes.record(), {"Annotator": "kibitzd"})
    nodes: list[chess.pgn.GameNode] = [game]
    favourites = {
        e.ply: e.moves[0]
        for e in notes.plies
        if isinstance(e, events.Prediction) and e.stage == "intuition"
    }
    # A flag's reasons say how many players find the move, and a second figure would confuse.
    with_reasons = events.Brilliance | events.MissedBrilliance | events.Trap
    flagged = {e.ply for e in notes.plies if isinstance(e, with_reasons)}
    for event in notes.plies:
        if isinstance(event, events.Move):
            nodes.append(node := nodes[-1].add_variation(chess.Move.from_uci(event.uci)))
            node.set_clock(event.clock_s)
            if event.ply not in flagged:
                node.comments += _odds(event, favourites.get(event.ply))
    for event in notes.plies:
        if event.ply < len(nodes):
            _annotate(nodes[event.ply - 1], nodes[event.ply], event)
    for one in nodes:  # Several comments in a row are valid, but some readers keep only one.
        one.comments = [" ".join(one.comments)] if one.comments else []
    return game


def _odds(move: events.Move, favourite: events.Candidate | None) -> list[str]:
    if move.predicted_p is None or favourite is None:
        return []
    rival = "" if favourite.uci == move.uci else f" ({favourite.san} {favourite.p:.0%})"
    return [f"Human odds {move.predicted_p:.{0 if move.predicted_p >= 0.01 else 1}%}{rival}."]


def _annotate(before: chess.pgn.GameNode, node: chess.pgn.GameNode, event: PlyEvent) -> None:
    match event:
        case events.Judgement():
            if event.white_cp is not None:
                node.comments.insert(0, f"[%eval {event.white_cp / 100:.2f}]")
            elif event.white_mate:
                node.comments.insert(0, f"[%eval #{event.white_mate}]")
            if event.mark:
                node.nags.add(_GLYPHS[event.mark])
                node.comments.append(f"{event.mark.capitalize()}; {event.best_san} was best.")
        case events.Brilliance():
            node.nags.add(chess.pgn.NAG_BRILLIANT_MOVE)
            node.comments += event.reasons
        case events.MissedBrilliance():
            board, variation = before.board(), before
            for san in event.line:
                variation = variation.add_variation(board.push_san(san))
            before.variations[-1].nags.add(chess.pgn.NAG_BRILLIANT_MOVE)
            before.variations[-1].comments.append(" ".join(event.reasons))
        case events.Trap():
            node.comments += ["There was a trap here.", *event.reasons]
