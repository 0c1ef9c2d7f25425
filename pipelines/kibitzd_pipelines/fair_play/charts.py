"""The charts and diagrams of a report, as SVG. No text from a game goes in unescaped."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import ceil, floor

import chess
import chess.svg
import numpy as np
from markupsafe import Markup

from kibitzd_pipelines.fair_play.findings import ChartPoint

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 560, 200, 34, 10, 12, 26
_SQUARE = chess.svg.SQUARE_SIZE
_MAX_TICKS = 6


def sprites() -> Markup:
    """The pieces and an empty board, for diagrams to refer to."""
    dark = "".join(
        f"M{_SQUARE * column} {_SQUARE * row}h{_SQUARE}v{_SQUARE}h-{_SQUARE}z"
        for column, row in product(range(8), repeat=2)
        if (column + row) % 2
    )
    board = (
        '<g id="squares"><rect width="360" height="360" fill="#eceff4"/>'
        f'<path d="{dark}" fill="#9fb0c7"/></g>'
    )
    pieces = "".join(chess.svg.PIECES.values())
    return Markup(f'<svg class="sprites" aria-hidden="true"><defs>{board}{pieces}</defs></svg>')


def strength_chart(steps: Sequence[ChartPoint], usual_level: float) -> Markup:
    """One series of games: the strength after each, and the alert level that it had to reach."""
    strengths = [step.strength for step in steps]
    levels = [step.threshold for step in steps if step.threshold] or [usual_level]
    low, high = floor(min(0, *strengths)), ceil(max(levels[-1] + 1, *strengths))
    xs = _LEFT + (_WIDTH - _LEFT - _RIGHT) * (np.arange(len(steps)) + 1) / len(steps)

    def y(strength: float) -> float:
        return _TOP + (_HEIGHT - _BOTTOM - _TOP) * (high - strength) / (high - low)

    spacing = ceil((high - low) / _MAX_TICKS)
    grid = Markup().join(
        Markup(
            '<path class="axis" d="M{0} {1:.1f}H{2}"/>'
            '<text x="{0}" y="{1:.1f}" dx="-6" dy="4" text-anchor="end">{3}</text>'
        ).format(_LEFT, y(tick), _WIDTH, tick)
        for tick in range(low, high + 1)
        if tick % spacing == 0
    )
    dots = Markup().join(
        Markup(
            '<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}: {}</title></circle>'
        ).format(
            _dot_class(step),
            x,
            y(step.strength),
            3.5 if len(steps) <= 60 else 1.5,
            _dated(f"After game {number}", step),
            step.strength,
        )
        for number, (x, step) in enumerate(zip(xs, steps, strict=True), 1)
    )
    # Each game's level spans the way to its point, so that even a single one can be seen.
    level = [
        (x, y(step.threshold))
        for start, end, step in zip([_LEFT, *xs], xs, steps, strict=False)
        if step.threshold
        for x in (start + _RIGHT, end + _RIGHT)
    ]
    label = Markup('<text x="{}" y="{:.1f}" dy="-6" text-anchor="end">alert level</text>')
    return Markup(
        '<svg class="chart" viewBox="0 0 {w} {h}" role="img" aria-label="Strength after each game">'
        '{grid}<polyline class="threshold" points="{level}"/>{label}'
        '<text x="{left}" y="{h}" dy="-5">{first}</text>'
        '<text x="{w}" y="{h}" dy="-5" text-anchor="end">{last}</text>'
        '<polyline points="{line}"/>{dots}</svg>'
    ).format(
        w=_WIDTH,
        h=_HEIGHT,
        left=_LEFT,
        grid=grid,
        level=_points(level),
        label=label.format(_WIDTH - 2 * _RIGHT, y(levels[-1])) if level else "",
        first=steps[0].began[:10],
        last=_dated(f"game {len(steps)}", steps[-1]),
        line=_points([(_LEFT, y(0)), *zip(xs, map(y, strengths), strict=True)]),
        dots=dots,
    )


def diagram(fen: str, san: str) -> Markup:
    """The position before a move, from the mover's side, with the move's squares marked."""
    board = chess.Board(fen, chess960=True)
    move = board.parse_san(san)

    def place(square: chess.Square) -> str:
        file, rank = chess.square_file(square), chess.square_rank(square)
        column, row = (file, 7 - rank) if board.turn else (7 - file, rank)
        return f'x="{column * _SQUARE}" y="{row * _SQUARE}"'

    marks = (
        f'<rect class="moved" {place(square)} width="{_SQUARE}" height="{_SQUARE}"/>'
        for square in (move.from_square, move.to_square)
    )
    pieces = (
        f'<use href="#{chess.COLOR_NAMES[piece.color]}-{chess.piece_name(piece.piece_type)}" '
        f"{place(square)}/>"
        for square, piece in board.piece_map().items()
    )
    return Markup(
        '<svg class="diagram" viewBox="0 0 360 360" role="img" aria-label="Before the move">'
        f'<use href="#squares"/>{"".join([*marks, *pieces])}</svg>'
    )


def _dot_class(step: ChartPoint) -> str:
    if step.dismissed:
        return "dismissed"
    return "over" if step.threshold and step.strength >= step.threshold else "under"


def _points(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _dated(label: str, step: ChartPoint) -> str:
    return f"{label}, {step.began[:10]}" if step.began else label
