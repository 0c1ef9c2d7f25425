"""Tables for the terminal, all in one style."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate


def text_table(
    rows: Iterable[Sequence[str]], headers: Sequence[str] = (), align: str = ""
) -> list[str]:
    """The table's lines. `align` has "<" or ">" for each column; without it, all are "<".

    Cells are shown as they are, so text from outside must be made printable first.
    """
    if not (rows := list(rows)):
        return []
    sides = ["right" if side == ">" else "left" for side in align] or None
    return tabulate(rows, headers, "plain", colalign=sides, disable_numparse=True).splitlines()
