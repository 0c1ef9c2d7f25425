"""Numbers as a chess audience reads them. static/format.js rounds in the same way for the pages."""


def percent(p: float) -> str:
    if p < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= p < 1 else f"{_rounded(100 * p)}%"


def duration(seconds: float) -> str:
    return f"{_rounded(seconds / 60)} min" if seconds >= 100 else f"{max(1, _rounded(seconds))} s"


def score(white_cp: int | None, white_mate: int | None) -> str:
    if white_cp is None:
        return f"#{white_mate or ''}"
    tenths = _rounded(abs(white_cp) / 10)
    return f"{'+' if white_cp > 0 else '-'}{tenths / 10:.1f}" if tenths else "0.0"


def halves(points: float) -> str:
    return "½" if points == 0.5 else f"{points:g}".replace(".5", "½")


def numbered(san: str, fen_after: str) -> str:
    """A move with its number: `12.Nf3` or `12…Nf6`."""
    _, turn, *_, number = fen_after.split()
    return f"{number}.{san}" if turn == "b" else f"{int(number) - 1}…{san}"


def _rounded(number: float) -> int:
    """Halves go up, as in JavaScript."""
    return int(number + 0.5)
