"""Scores any games against a file that says which sides were assisted."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from sklearn.metrics import roc_auc_score

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, player_key
from kibitzd_models.io.text_files import read_lines
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, draws
from kibitzd_pipelines.evaluation.fair_play.assistance import PlayerScore, examine_all
from kibitzd_pipelines.evaluation.fair_play.figures import Figure, figure_tables, share
from kibitzd_pipelines.events import Evidence, RatingSource
from kibitzd_pipelines.fair_play.evidence import PlayerGame
from kibitzd_pipelines.fair_play.examiner import Examiner

_VALUES = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)


class Selector(NamedTuple):
    """Which sides a label is for. An empty field stands for any."""

    game: str
    round: str
    player: str
    colour: str


class LabelledSide(msgspec.Struct):
    game: str
    player: str
    colour: str
    assisted: bool
    moves: int
    score: float
    rating: int
    rating_source: RatingSource

    @classmethod
    def of(cls, e: Evidence, assisted: bool) -> "LabelledSide":
        found = e.assistance and e.assistance.examination
        assert found
        score = round(PlayerScore.of([e]).score, 2)
        rating = found.rating, found.rating_source
        return cls(e.game, e.player, e.colour, assisted, e.moves, score, *rating)


class LabelEvaluation(msgspec.Struct):
    engine: str
    figures: list[Figure]
    sides: list[LabelledSide]
    unlabelled_sides: int
    unused_labels: int


def read_labels(path: Path) -> dict[Selector, bool]:
    lines = list(read_lines(path))
    delimiter = next((mark for mark in "\t;" if lines and mark in lines[0]), ",")
    rows = csv.DictReader(lines, delimiter=delimiter, restval="")
    labels: dict[Selector, bool] = {}
    rows.fieldnames = [
        name.strip().lower().replace("color", "colour") for name in rows.fieldnames or ()
    ]
    if "assisted" not in rows.fieldnames or not {"player", "colour"} & {*rows.fieldnames}:
        raise InputError(
            f"{path} needs a header with `assisted`, with `player` or `colour`, "
            "and perhaps with `game` or `round`"
        )
    for row in rows:
        game, round_, player, colour = (row.get(name, "").strip() for name in Selector._fields)
        selector = Selector(game, round_, player_key(player), colour.lower())
        if not any((*selector, value := row["assisted"].strip().lower())):
            continue
        where = f"{path}, line {rows.line_num}"
        if value not in _VALUES:
            raise InputError(f"{where}: `assisted` is {value!r}; write 1 or 0")
        if selector.colour not in ("white", "black", "") or not (player or colour):
            raise InputError(f"{where}: give a player, or `white` or `black` as the colour")
        if labels.setdefault(selector, _VALUES[value]) != _VALUES[value]:
            raise InputError(f"{where}: an earlier line gives that side the opposite label")
    return labels


def evaluate_labels(
    games: Iterable[Game], labels: dict[Selector, bool], examiner: Examiner, threads: int
) -> LabelEvaluation:
    """The most specific label counts. Sides with none are left out."""
    sides, truth, used, unlabelled = [], [], set(), 0
    for number, game in enumerate(games):
        for white in (True, False):
            side = PlayerGame(replace(game, id=game.id or f"#{number + 1}"), white, "", True)
            selectors = [selector for selector in _selectors(side) if selector in labels]
            used.update(selectors)
            if selectors:
                sides.append(side)
                truth.append(_label(side, {selector: labels[selector] for selector in selectors}))
            else:
                unlabelled += 1
    if len(set(truth)) < 2:
        raise InputError(
            f"the labels fit {sum(truth)} assisted sides and {len(truth) - sum(truth)} others, and "
            "both kinds are needed; `game` is a game's id or its Site tag"
        )
    evidence = examine_all(sides, examiner, threads)
    scored = list(map(LabelledSide.of, evidence, truth))
    # A side without a name is a player of its own.
    people = [s.player.key if s.player.named else f"\n{place}" for place, s in enumerate(sides)]
    figures = [figure for figure in _figures(scored, evidence, people) if figure.players]
    return LabelEvaluation(examiner.engine, figures, scored, unlabelled, len(labels.keys() - used))


def render(report: LabelEvaluation) -> Iterator[str]:
    assisted = sum(side.assisted for side in report.sides)
    yield (
        f"{report.engine} examined {len(report.sides)} sides, of which {assisted} are labelled as "
        f"assisted. {report.unlabelled_sides} sides have no label, and {report.unused_labels} "
        "labels fit no game."
    )
    if unrated := sum(side.rating_source == "assumed" for side in report.sides):
        yield f"{unrated} sides have no rating, so one was assumed, and their scores may be off."
    yield from figure_tables(report.figures)


def _label(side: PlayerGame, fitting: dict[Selector, bool]) -> bool:
    fields = {selector: sum(map(bool, selector)) for selector in fitting}
    label, *others = {fitting[one] for one in fitting if fields[one] == max(fields.values())}
    if others:
        raise InputError(
            f"two lines give {side.player.name} opposite labels in game {side.game.id}; "
            "remove one, or fill in more of its columns"
        )
    return label


def _selectors(side: PlayerGame) -> Iterator[Selector]:
    game = side.game
    for name in ("", game.id, game.site or ""):
        for round_ in ("", game.round or ""):
            for player in ("", side.player.key):
                for colour in ("", "white" if side.white else "black"):
                    yield Selector(name, round_, player, colour)


def _figures(
    sides: Sequence[LabelledSide], evidence: Sequence[Evidence], people: Sequence[str]
) -> Iterator[Figure]:
    places = defaultdict(list)
    for place, person in enumerate(people):
        places[person].append(place)
    labels = [any(sides[place].assisted for place in own) for own in places.values()]
    scores = [PlayerScore.of(evidence[place] for place in own) for own in places.values()]
    topic = "area under the ROC curve"
    yield _auc(topic, "one game", [s.assisted for s in sides], [s.score for s in sides], people)
    if len(set(labels)) == 2:
        yield _auc(topic, "all of a player's games", labels, [s.score for s in scores], [*places])
    for wanted, label in ((True, "with an assisted game"), (False, "with none")):
        some = [score for score, assisted in zip(scores, labels, strict=True) if assisted == wanted]
        yield share("players alerted", label, [bool(score.alerted_after) for score in some])


def _auc(
    topic: str, label: str, truth: Sequence[bool], scores: Sequence[float], people: Sequence[str]
) -> Figure:
    """Its interval comes from drawing whole players again."""
    distinct, which = np.unique(people, return_inverse=True)
    weights = (drawn[which] for drawn in draws(len(distinct)))
    areas = [
        roc_auc_score(truth, scores, sample_weight=some)
        for some in weights
        if 0 < some @ truth < some.sum()
    ]
    return Figure(topic, label, len(distinct), Estimate.of(np.array(areas)))
