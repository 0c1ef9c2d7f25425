"""Builds a profile from a player's games."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, player_key
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.profiles.clock_model import ClockModel, clock_features
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.observed_moves import ObservedMoves
from kibitzd_models.profiles.piece_tracking import move_counts
from kibitzd_models.profiles.plans import Plans
from kibitzd_models.profiles.profile import Profile, ProfileMetadata, game_hash
from kibitzd_models.profiles.repertoire import Repertoire, restlessness
from kibitzd_models.profiles.style import Style

MIN_GAMES, MAX_GAMES = 10, 1500
_MIN_PLIES = 6
# The book has every game, but the network reads only the latest moves, and no long endings.
_MOVES_READ, _MOVES_A_GAME = 16_000, 40
_GAMES_AT_ONCE = 16
_TRIAL_SHARE, _MAX_TRIALS = 0.2, 60


def usable_games(
    games: Iterable[Game], before: str | None = None, latest: int = MAX_GAMES
) -> list[Game]:
    """The latest finished ones, once each, the oldest first. An undated one is before no date."""
    distinct = {
        (game_hash(game), game.moves): game
        for game in games
        if game.over and game.playable and len(game.moves) >= _MIN_PLIES
        if before is None or (game.date or before) < before
    }
    return sorted(distinct.values(), key=lambda game: game.began)[-latest:]


def build_profile(name: str, games: Sequence[Game], reference: ModelBundle) -> Profile:
    """`games` are from `usable_games`. Raises `InputError` if they are too few."""
    if len(games) < MIN_GAMES:
        raise InputError(
            f"too few games: {name} has {len(games)} finished ones, "
            f"and a profile needs {MIN_GAMES}; a hundred are better"
        )
    sides = [(game, game.white.key == player_key(name)) for game in games]
    read = _read_latest(sides, reference)
    manners = [
        (game.speed, shown)
        for game, one in zip(games[-len(read) :], read, strict=True)
        if (shown := clock_features(one.plies, one.think_s, one.expected_think_s)) is not None
    ]
    dates = [game.date for game in games if game.date]
    latest, white = sides[-1]
    metadata = ProfileMetadata(
        name=(latest.white if white else latest.black).name,
        network=reference.network_version,
        speeds=dict(Counter(game.speed for game in games).most_common()),
        first_date=min(dates, default=None),
        last_date=max(dates, default=None),
        usual_book=0,
        usual_style=0,
        restlessness=restlessness(sides),
    )
    profile = Profile(
        metadata,
        Repertoire.tally(sides),
        *_style_and_plans(read),
        ClockModel.fit(manners),
        move_counts(sides),
        np.array(list(map(game_hash, games))),
    )
    return _with_usual_scores(profile, sides, read)


def rebuild_profile(old: Profile, games: Sequence[Game], reference: ModelBundle) -> Profile:
    """For another network, from the games that its file kept, which may be only the latest.

    Whatever does not depend on the network stays as it was.
    """
    new = build_profile(old.metadata.name, games, reference)
    metadata = msgspec.structs.replace(
        old.metadata,
        network=new.metadata.network,
        usual_book=new.metadata.usual_book,
        usual_style=new.metadata.usual_style,
        fine_tuned=False,
        awaits_tuning=old.metadata.fine_tuned or old.metadata.awaits_tuning,
    )
    return replace(old, metadata=metadata, style=new.style, plans=new.plans, tempo=new.tempo)


def observe_moves(
    sides: Sequence[tuple[Game, bool]], reference: ModelBundle
) -> list[ObservedMoves]:
    """For games in which the player, who had White or not, made a move."""
    turns = [game.turns_of(white)[:_MOVES_A_GAME] for game, white in sides]
    forecasts = iter(reference.predict([turn for some in turns for turn in some]))
    return [ObservedMoves.of(some, [next(forecasts) for _ in some]) for some in turns]


def _read_latest(sides: Sequence[tuple[Game, bool]], reference: ModelBundle) -> list[ObservedMoves]:
    read: list[ObservedMoves] = []
    while len(read) < len(sides) and sum(len(one.plies) for one in read) < _MOVES_READ:
        read = observe_moves(sides[: len(sides) - len(read)][-_GAMES_AT_ONCE:], reference) + read
    return read


def _style_and_plans(read: list[ObservedMoves]) -> tuple[Style, Plans]:
    choices = ObservedMoves.joined(read).without_repeats()
    style = Style.fit(choices)
    leanings = style.leanings(choices.shortlist, choices.plies, choices.black)
    return style, Plans.fit(choices, leanings)


def _with_usual_scores(
    profile: Profile, sides: Sequence[tuple[Game, bool]], read: list[ObservedMoves]
) -> Profile:
    trials = min(_MAX_TRIALS, round(_TRIAL_SHARE * len(read)))
    repertoire, (style, plans) = Repertoire.tally(sides[:-trials]), _style_and_plans(read[:-trials])
    earlier = replace(profile, repertoire=repertoire, style=style, plans=plans)
    usual_book, usual_style = (
        float(part.sum()) / trials
        for part in ProfileIndex([earlier]).weigh(ObservedMoves.joined(read[-trials:]))
    )
    metadata = msgspec.structs.replace(
        profile.metadata, usual_book=usual_book, usual_style=usual_style
    )
    return replace(profile, metadata=metadata)
