"""Numbers features, so that one embedding table holds them all. Number 0 is padding."""

from typing import NamedTuple

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import inline


class Family(NamedTuple):
    """Features that differ in up to three small counts, such as piece type and square."""

    offset: int
    a: int
    b: int
    c: int


class Vocabulary:
    def __init__(self) -> None:
        self.size = 1

    def family(self, a: int, b: int = 1, c: int = 1) -> Family:
        family = Family(self.size, a, b, c)
        self.size += a * b * c
        return family


@inline
def put(row: Array, family: Family, a: int, b: int = 0, c: int = 0) -> None:
    """Appends a feature, clamping each count to its range. A row's last cell holds its length."""
    a, b = max(0, min(a, family.a - 1)), max(0, min(b, family.b - 1))
    length = row[-1]
    if length < len(row) - 1:
        row[length] = family.offset + (a * family.b + b) * family.c + max(0, min(c, family.c - 1))
        row[-1] = length + 1


@inline
def graded(pawns: int) -> int:
    """A gain or loss of material on a scale of 0 to 14, with 7 for none."""
    size = abs(pawns)
    grade = size if size < 4 else 4 if size < 6 else 5 if size < 9 else 6 if size < 50 else 7
    return 7 + grade if pawns > 0 else 7 - grade


@inline
def sign(value: int) -> int:
    """0, 1 or 2 for negative, zero or positive."""
    return 1 + (value > 0) - (value < 0)
