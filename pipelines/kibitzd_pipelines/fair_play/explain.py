"""Why an alert was raised, in sentences for the person who must weigh it."""

from collections.abc import Iterator, Sequence

from kibitzd_pipelines.events import Evidence, RatingSource
from kibitzd_pipelines.fair_play.assistance_score import EVENT_GAMES, EVENT_SHARE, ScoreState
from kibitzd_pipelines.fair_play.game_weights import GameWeights
from kibitzd_pipelines.fair_play.player_history import State

# A profile that is not among a game's rivals is taken to have scored this.
_UNLISTED = -2.0
ODD_RHYTHM = 0.25  # a `clock_oddity` that is worth a mention
EARLIER_TEST = "This comes from the earlier test of kibitzd 0.1.0, which examined 15 moves a game."
RATING_SOURCES: dict[RatingSource, str] = {
    "game": "from the games",
    "other games": "from the player's other games",
    "entry list": "from the entry list",
    "assumed": "assumed, as none was given",
}


def is_match(score: float, games: int) -> bool:
    """About one stranger in twenty scores this well under the best of 400 profiles."""
    return bool(score >= 7 + 1.4 * games)


def better_match(games: Sequence[Evidence]) -> str | None:
    """The enrolled player whom the games clearly resemble, if there is one."""
    lists = [evidence.identity.rivals for evidence in games if evidence.identity]
    totals = {name: sum(one.get(name, _UNLISTED) for one in lists) for name in set().union(*lists)}
    best = max(sorted(totals), key=totals.__getitem__, default=None)
    return best if best and is_match(totals[best], len(lists)) else None


def explain_alert(
    games: Sequence[Evidence], state: State, rate: float | None, followed: Sequence[GameWeights]
) -> list[str]:
    """`followed` are all of the player's games of which there is evidence of this kind."""
    if games[0].kind == "identity":
        return [*_identity(games), _error_rate(games[0].speed, rate)]
    sentences = list(_assistance(games, followed))
    if not isinstance(state, ScoreState):
        return [EARLIER_TEST, *sentences, _error_rate(games[0].speed, rate)]
    return [*sentences, *_score(games, state, rate)]


def _identity(games: Sequence[Evidence]) -> Iterator[str]:
    found = [evidence.identity for evidence in games if evidence.identity]
    yield f"The play in {_count(games)} is unlike the profile."
    strange = [e.colour for e in games if e.identity and e.identity.book < 0]
    white, black = strange.count("white"), strange.count("black")
    yield f"The opening goes against its book in {white} with White and {black} with Black."
    style, usual = (
        sum(getattr(one, f) for one in found) / len(found) for f in ("style", "usual_style")
    )
    yield f"Later moves score {style:+.1f} a game under it; the player's usual is {usual:+.1f}."
    if clock := sum(one.clock for one in found) / len(found):
        yield f"The use of the clock scores {clock:+.1f} a game."
    match = better_match(games)
    yield (
        f"The games resemble the profile of {match}." if match else "They resemble nobody enrolled."
    )


def _assistance(games: Sequence[Evidence], followed: Sequence[GameWeights]) -> Iterator[str]:
    found = [evidence.assistance for evidence in games if evidence.assistance]
    moves = sum(evidence.moves for evidence in games)

    def total(field: str) -> float:
        return float(sum(getattr(one, field) for one in found))

    yield (
        f"In {_count(games)}, {total('matches'):.0f} of {moves} examined moves were Stockfish's "
        f"choice; players of this rating would match about {total('expected_matches'):.0f}."
    )
    yield (
        f"Those moves lost {100 * total('win_chance_lost') / moves:.1f} points of winning chances "
        f"each; {100 * total('expected_win_chance_lost') / moves:.1f} would be expected."
    )
    if odd := sum(one.clock >= ODD_RHYTHM for one in found):
        yield f"In {odd} of the games, think times did not follow the difficulty of the positions."
    done = sum(entry.examined and entry.final for entry in followed)
    yield f"So far {done} of the player's {len(followed)} games have been examined to the end."


def _score(games: Sequence[Evidence], state: ScoreState, rate: float | None) -> Iterator[str]:
    last = [one.assistance.examination for one in games if one.assistance][-1]
    assert last
    yield (
        f"The score is {state.strength:.1f} standard deviations above honest players' average, "
        f"for a rating of {last.rating} ({RATING_SOURCES[last.rating_source]})."
    )
    if rate is None:
        reason = last.uncalibrated_because or f"{last.category} games were not calibrated"
        yield f"The error rate is unknown, because {reason}."
        return
    within = "100 games"
    if state.games <= EVENT_GAMES:
        rate, within = rate * EVENT_SHARE, f"an event of up to {EVENT_GAMES} games"
    yield (
        f"{_honest(rate)} goes this far within {within}, by a model fitted to "
        f"{state.calibration_players} players of {last.category} games."
    )


def _error_rate(speed: str, rate: float | None) -> str:
    if rate is None:
        return f"Not calibrated for {speed} games: the error rate is unknown."
    return f"{_honest(rate)} reaches this strength within 100 games."


def _count(games: Sequence[Evidence]) -> str:
    return f"{len(games)} game{'s' * (len(games) != 1)}"


def _honest(rate: float) -> str:
    # A few hundred players were measured, so anything much rarer is a guess.
    if rate < 0.001:
        return "Fewer than 1 honest player in 1,000"
    return f"About 1 honest player in {1 / rate:,.0f}"
