"""The charts and diagrams of a report, as SVG. No text from a game goes in unescaped."""

from collections.abc import Iterator
from itertools import product

import chess
import chess.svg
import numpy as np
from markupsafe import Markup

from kibitzd_models.arrays import Array
from kibitzd_pipelines.fair_play.findings import Finding, Step

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _TOP = 560, 170, 34, 26, 12
_SQUARE = chess.svg.SQUARE_SIZE
_NOTABLE_Z, _STRONGEST_Z = 2, 6


def sprites() -> Markup:
    """The pieces, for `diagram` to refer to."""
    return Markup(f'<svg class="sprites"><defs>{"".join(chess.svg.PIECES.values())}</defs></svg>')


def strength_chart(finding: Finding) -> Markup:
    top = 1.15 * max(finding.threshold, finding.peak)
    count = len(finding.steps)
    xs = _LEFT + (_WIDTH - _LEFT - 8) * (np.arange(count) + 1) / count

    def y(strength: float) -> float:
        return _HEIGHT - _BOTTOM - (_HEIGHT - _BOTTOM - _TOP) * strength / top

    points = [(x, y(step.strength)) for x, step in zip(xs, finding.steps, strict=True)]
    line = " ".join(f"{x:.1f},{height:.1f}" for x, height in [(_LEFT, y(0)), *points])
    dots = Markup().join(
        Markup(
            '<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}: {}</title></circle>'
        ).format(
            "over" if step.strength >= finding.threshold else "under",
            *point,
            3 if count <= 60 else 1.5,
            _dated(step.game, step),
            step.strength,
        )
        for point, step in zip(points, finding.steps, strict=True)
    )
    return Markup(
        '<svg class="chart" viewBox="0 0 {w} {h}" role="img" aria-label="Strength after each game">'
        '<path class="axis" d="M{left} {top}V{zero:.1f}H{w}"/>'
        '<path class="threshold" d="M{left} {level:.1f}H{w}"/>'
        '<text x="{tick}" y="{level:.1f}" dy="4" text-anchor="end">{threshold:.0f}</text>'
        '<text x="{tick}" y="{zero:.1f}" dy="4" text-anchor="end">0</text>'
        '<text x="{left}" y="{level:.1f}" dx="6" dy="-5">alert level</text>'
        '<text x="{left}" y="{h}" dy="-7">{first}</text>'
        '<text x="{w}" y="{h}" dy="-7" text-anchor="end">{last}</text>'
        '<polyline points="{line}"/>{dots}</svg>'
    ).format(
        w=_WIDTH,
        h=_HEIGHT,
        left=_LEFT,
        top=_TOP,
        tick=_LEFT - 6,
        zero=y(0),
        level=y(finding.threshold),
        threshold=finding.threshold,
        first=finding.steps[0].began[:10],
        last=_dated(f"game {count}", finding.steps[-1]),
        line=line,
        dots=dots,
    )


def _dated(label: str, step: Step) -> str:
    return f"{label}, {step.began[:10]}" if step.began else label


def diagram(fen: str, san: str) -> Markup:
    """From the mover's side, with the move's squares marked."""
    board = chess.Board(fen, chess960=True)
    move = board.parse_san(san)
    parts = []
    for square, (x, y) in _layout(board.turn):
        shade = "light" if chess.BB_SQUARES[square] & chess.BB_LIGHT_SQUARES else "dark"
        moved = " moved" * (square in (move.from_square, move.to_square))
        parts.append(f'<rect class="{shade}{moved}" x="{x}" y="{y}" width="45" height="45"/>')
        if piece := board.piece_at(square):
            name = f"{chess.COLOR_NAMES[piece.color]}-{chess.piece_name(piece.piece_type)}"
            parts.append(f'<use href="#{name}" x="{x}" y="{y}"/>')
    return _board_svg(parts, "The position before the move")


def style_maps(own: Array, population: Array) -> list[tuple[str, Markup]]:
    """For each kind of piece, where this player puts it more and less often than others do."""
    maps = []
    for piece, counts, usual in zip(chess.PIECE_TYPES, own, population, strict=True):
        expected = counts.sum() * usual / usual.sum()
        z, parts = (counts - expected) / np.sqrt(expected + 2), []
        for square, (x, y) in _layout(chess.WHITE):
            kind, sign = ("more", "+") if z[square] > 0 else ("less", "&minus;")
            strength = min(1, abs(z[square]) / _STRONGEST_Z)
            said = (
                f"{chess.square_name(square)}: {counts[square]:.0f} against {expected[square]:.0f}"
            )
            parts.append(
                f'<rect class="{kind}" fill-opacity="{strength:.2f}" x="{x}" y="{y}" '
                f'width="45" height="45"><title>{said}</title></rect>'
            )
            if abs(z[square]) >= _NOTABLE_Z:
                parts.append(f'<text x="{x + 22}" y="{y + 34}">{sign}</text>')
        name = chess.piece_name(piece)
        maps.append((name.capitalize(), _board_svg(parts, f"Where the {name} goes")))
    return maps


def _layout(bottom: chess.Color) -> Iterator[tuple[chess.Square, tuple[int, int]]]:
    for file, rank in product(range(8), repeat=2):
        column, row = (file, 7 - rank) if bottom else (7 - file, rank)
        yield chess.square(file, rank), (column * _SQUARE, row * _SQUARE)


def _board_svg(parts: list[str], label: str) -> Markup:
    side = 8 * _SQUARE
    return Markup(
        f'<svg class="diagram" viewBox="0 0 {side} {side}" role="img" aria-label="{label}">'
        f"{''.join(parts)}</svg>"
    )
