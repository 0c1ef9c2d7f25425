"""Why an alert was raised, in sentences for the person who must weigh it."""

from collections.abc import Iterator, Sequence

from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.cusum import GameWeights

# A profile that is not among a game's rivals is taken to have scored this.
_UNLISTED = -2.0
ODD_RHYTHM = 0.25  # a `clock_oddity` that is worth a mention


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
    games: Sequence[Evidence], rate: float | None, followed: Sequence[GameWeights]
) -> list[str]:
    """`followed` are all of the player's games of which there is evidence of this kind."""
    identity = games[0].kind == "identity"
    sentences = list(_identity(games) if identity else _assistance(games, followed))
    if rate is None:
        return [
            *sentences,
            f"Not calibrated for {games[0].speed} games: the error rate is unknown.",
        ]
    return [*sentences, f"{_honest(rate)} reaches this strength within 100 games."]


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
        f"In {_count(games)}, {total('matches'):.0f} of {moves} real choices were Stockfish's; "
        f"players of this level and clock would match about {total('expected_matches'):.0f}."
    )
    yield (
        f"Those moves lost {100 * total('win_chance_lost') / moves:.1f} points of winning chances "
        f"each; {100 * total('expected_win_chance_lost') / moves:.1f} would be expected."
    )
    if odd := sum(one.clock >= ODD_RHYTHM for one in found):
        yield f"In {odd} of the games, think times did not follow the difficulty of the positions."
    done = sum(entry.examined and entry.final for entry in followed)
    yield f"So far {done} of the player's {len(followed)} games have been examined to the end."


def _count(games: Sequence[Evidence]) -> str:
    return f"{len(games)} game{'s' * (len(games) != 1)}"


def _honest(rate: float) -> str:
    # A few hundred players were measured, so anything much rarer is a guess.
    if rate < 0.001:
        return "Fewer than 1 honest player in 1,000"
    return f"About 1 honest player in {1 / rate:,.0f}"
