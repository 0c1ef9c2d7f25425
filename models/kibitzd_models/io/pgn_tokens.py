"""The tokens of PGN: the standard's, and the other spellings that real files use.

The possessive quantifiers keep each pattern linear, whatever the text.
"""

import re
from collections.abc import Iterable

_LONG_LINE_CHARS = 10_000
_NAME = r"\w[\w+\#=:-]*+"
_TAG_START = rf"""\[\s*+{_NAME}\s*+["“„]"""
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_UNTIL_NEXT_TAG = rf"(?:(?!{_TAG_START}).)"
_VALID_TAG = rf"\[\s*+{_NAME}\s*+{_STRING}\s*+\]"
# The standard's form is tried first. The others have stray or curly quotes, or lack an ending.
_TAG = (
    rf"{_VALID_TAG}"
    rf"""|{_TAG_START}{_UNTIL_NEXT_TAG}*?["”“]\s{{0,20}}(?:\]|$)"""
    rf"|{_TAG_START}{_UNTIL_NEXT_TAG}*\]"
)
_AROUND_TAGS = re.compile(f"({_TAG})")
_ESCAPE = re.compile(r'\\(["\\])')

TAG_START = re.compile(rf"\s*+{_TAG_START}")
VALID_TAG = re.compile(rf"\s*+{_VALID_TAG}")
PLAIN_TAG_LINE = re.compile(r'\[(\w++) "([^"\\]*+)"\]\s*+')
UNQUOTED_TAG_LINE = re.compile(r"""\[([A-Z]\w*+) ([^"“„\]]*+)\]\s*+""")
UNFINISHED_TAG_LINE = re.compile(rf"\s*+\[\s*+(?:{_NAME}\s*+(?:{_STRING}\s*+)?)?")

_POINTS = r"(?:1/2|\d(?:[.,][05])?F?)"
SCORE = rf"{_POINTS}\s?[-:]\s?{_POINTS}"
FORFEIT = r"[-+][-/:][-+]"
_SKIPPED = r"(?:[\s,\x1a]++|\.++|\\?\$\d++)*+"
_SQUARE = "[a-h][1-8]"
_MOVE = (
    rf"[PNBRQK]?[a-h]?[1-8]?[-x:@]?{_SQUARE}"
    r"(?:(?<=[18])(?:[=/]?[NBRQKnbrq](?![a-z\d])|\([NBRQ]\)))?"
    r"|[Oo]-?[Oo](?:-?[Oo])?|0-0(?:-0)?(?![.,]5)|--(?![-+])|Z0"
)
# A lone N marks a novelty, unless it is a knight that has come apart from its square.
_GLYPH = (
    r"[-+=/!?\#~&‼⁇⁈⁉±∓⩲⩱∞□○⊕⨁⊙⨀→↑⇆⇄⟳↻Δ∆⌓≤≥†‡]++|\d++(?![\d/-])|e\.?p\b"
    rf"|(?:T?N|D)\b(?!\s*+x?{_SQUARE})|\[/?pgn\]"
)
_TOKEN = re.compile(
    rf"""{_SKIPPED}(?:(?P<number>\d++)(?:\s*+\.(?![05]\s?[-:]\s?\d[.,]|5)|(?=\s++[A-Za-z])){_SKIPPED})?
    (?: (?P<move>{_MOVE})(?:(?!\w|[-:][a-hO0])|e\.?p\b|N\b)[+\#!?:]*+
      | (?P<comment>\{{[^}}]*+\}}?|;.*+)
      | (?P<result>\*|(?:{SCORE}|1/2(?![-:]))(?![\w/]))
      | (?P<bracket>\(|\d*+\))
      | (?P<tag>{_TAG})
      | (?P<glyph>{FORFEIT}(?![-+])|{_GLYPH})
      | (?P<word>[^\s(){{;][^\s(){{;\[]*+)
      | $)""",
    re.VERBOSE,
)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\xad♙♟\ufe0e\ufe0f", "")
    | dict(zip("♔♕♖♗♘♚♛♜♝♞", "KQRBNKQRBN", strict=True))
    | {"½": "1/2", "…": "...", "\u00d7": "x"}
)


def tokens(line: str) -> Iterable[tuple[str, ...]]:
    """Each is (number, move, comment, result, bracket, tag, glyph, word).

    `number` is the move number before the token, if any. At most one of the rest is not empty.
    A word is text that is not PGN. Every character but spacing and `$` glyphs is in some token.
    """
    if not line.isascii():
        parts = _AROUND_TAGS.split(line)
        parts[::2] = map(plain, parts[::2])
        line = "".join(parts)
    if len(line) < _LONG_LINE_CHARS:
        return _TOKEN.findall(line)
    return (token.groups("") for token in _TOKEN.finditer(line))


def split_tag(tag: str) -> tuple[str, str]:
    """A tag token's name and value."""
    name, value = re.split('["“„]', tag, maxsplit=1)
    value = value.removesuffix("]").rstrip()
    value = value[:-1] if value.endswith(('"', "”", "“")) else value
    return name.strip().removeprefix("[").strip(), _ESCAPE.sub(r"\1", value)


def plain(text: str) -> str:
    """Undoes what word processors do to notation."""
    return text if text.isascii() else text.translate(_TYPOGRAPHY)
