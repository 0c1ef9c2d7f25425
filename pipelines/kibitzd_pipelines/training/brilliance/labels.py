"""Moves that annotators marked, and a sample of them to learn from."""

import csv
import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import chess

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Player, Turn
from kibitzd_models.game.start_position import parse_setup
from kibitzd_models.io.game_files import read_games
from kibitzd_models.io.text_files import read_lines
from kibitzd_models.rules.notation import read_moves
from kibitzd_models.rules.sacrifice import offer_of

BRILLIANT, GOOD, BAD = ("!!",), ("!", "!?"), ("?!", "?", "??")
_SAME_GAME_PLIES = 24
_COLUMNS = ("source", "split_group", "start_fen", "moves_before", "move", "glyph")
# Negatives for each brilliant move. The unmarked ones are sacrifices, as most live ones will be.
_GOOD_EACH, _UNMARKED_EACH = 2.1, 0.25


class Label(NamedTuple):
    turn: Turn  # its `played` is the move
    glyph: str
    source: str
    group: str  # Moves of one group are never split between training and testing.
    # In a sample, this undoes the matching by set-up, and leaves that by source.
    weight: float = 1

    @property
    def stratum(self) -> tuple[str, bool]:
        """Either of these alone predicts the glyph: puzzles are full of `!!`."""
        return self.source, self.turn.game.start_fen == chess.STARTING_FEN


def read_labels(path: Path) -> list[Label]:
    """Raises `InputError` at the first row that cannot be used."""
    rows = csv.DictReader(read_lines(path), delimiter="\t", quoting=csv.QUOTE_NONE, restval="")
    if missing := [name for name in _COLUMNS if name not in (rows.fieldnames or ())]:
        raise InputError(
            f"{path} lacks the column {missing[0]}; labels are tab-separated, with the columns "
            + ", ".join(_COLUMNS)
        )
    labels = []
    for row in rows:
        try:
            labels.append(_label(row))
        except ValueError as error:
            raise InputError(f"{path}:{rows.line_num}: {error}") from error
    return labels


def _label(row: dict[str, str]) -> Label:
    if row["glyph"] not in (*BRILLIANT, *GOOD, *BAD):
        raise ValueError(f"{row['glyph']!r} is not one of {' '.join((*BRILLIANT, *GOOD, *BAD))}")
    variant, fen = parse_setup(None, row["start_fen"] or None)
    white, black = (
        Player(rating=int(rating) if rating.isdecimal() else None)
        for rating in (row.get("white_elo", ""), row.get("black_elo", ""))
    )
    game = Game(white=white, black=black, variant=variant, start_fen=fen)
    written = [*row["moves_before"].split(), row["move"]]
    moves, fault = read_moves(fen, game.chess960, written)
    if fault:
        raise ValueError(f"{fault} move {written[len(moves)]!r} at ply {len(moves) + 1}")
    turn = Turn(game.continued(moves, ()), len(moves) - 1)
    return Label(turn, row["glyph"], row["source"], row["split_group"])


def read_sample(path: Path) -> list[Label]:
    """The moves to learn from. The classics are left out, so that they can serve as a test."""
    if not (sample := draw_sample(without_games(read_labels(path), classics()))):
        raise InputError(f"{path} has no `!!` move to learn from")
    return sample


def is_held_out(group: str) -> bool:
    """Figures are reported on these groups, so no design choice may be made by looking at them."""
    return zlib.crc32(group.encode()) % 2 == 1


def draw_sample(labels: list[Label]) -> list[Label]:
    """Every `!!`, and negatives in the same proportions by source and by set-up."""
    rng = random.Random(0)
    sample = [label for label in labels if label.glyph in BRILLIANT]
    wanted = Counter(label.stratum for label in sample)
    unmarked = list(_unmarked(labels))
    offers = rng.sample(unmarked, min(len(unmarked), 40 * len(sample)))
    offers = [label for label in offers if offer_of(label.turn, label.turn.played).sacrifice]
    good = [label for label in labels if label.glyph in GOOD]
    for candidates, each in ((good, _GOOD_EACH), (offers, _UNMARKED_EACH)):
        strata = defaultdict(list)
        for label in candidates:
            strata[label.stratum].append(label)
        drawn = [
            label
            for stratum, count in wanted.items()
            for label in rng.sample(strata[stratum], min(len(strata[stratum]), round(each * count)))
        ]
        usual, own = _shares(candidates), _shares(drawn)
        sample += [one._replace(weight=usual[one.stratum] / own[one.stratum]) for one in drawn]
    return sample


def _shares(labels: list[Label]) -> dict[tuple[str, bool], float]:
    """Each stratum's, of its source."""
    sources, strata = Counter(one.source for one in labels), Counter(one.stratum for one in labels)
    return {stratum: count / sources[stratum[0]] for stratum, count in strata.items()}


def classics() -> list[Turn]:
    """Twenty famous moves."""
    games = read_games([Path(__file__).parent / "classics.pgn"])
    return [Turn(game, len(game.moves) - 1) for game in games]


def without_games(labels: list[Label], turns: Sequence[Turn]) -> list[Label]:
    """Leaves out every group that has a move from the same games as these turns."""
    openings = {turn.game.moves[:_SAME_GAME_PLIES] for turn in turns}
    boards = {turn.game.board(turn.plies).board_fen() for turn in turns}
    groups = {
        label.group
        for label in labels
        if label.turn.game.moves[:_SAME_GAME_PLIES] in openings
        or label.turn.game.board(label.turn.plies).board_fen() in boards
    }
    return [label for label in labels if label.group not in groups]


def _unmarked(labels: list[Label]) -> Iterator[Label]:
    """Moves that an annotator passed over on the way to a marked one."""
    seen = {_line(label.turn) for label in labels}
    for label in labels:
        for plies in reversed(range(label.turn.plies)):
            turn = Turn(label.turn.game, plies)
            if (line := _line(turn)) in seen:
                break  # The moves before that one have had their turn, or will.
            seen.add(line)
            yield label._replace(turn=turn, glyph="")


def _line(turn: Turn) -> tuple[str, ...]:
    return turn.game.start_fen, *turn.game.moves[: turn.plies + 1]
