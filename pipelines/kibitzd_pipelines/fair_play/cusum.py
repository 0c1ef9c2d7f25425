"""The test for identity: Page's CUSUM over a player's games, in the order that they began.

Its strength is the weight of the most suspicious run of games that ends with the latest. Looking
after every game costs nothing, as thresholds are set on the highest that honest players reach.
"""

from typing import NamedTuple

from kibitzd_pipelines.fair_play.game_weights import GameWeights

# A game that is still running may yet take back some of what it has shown.
_RUNNING_MARGIN = 1.0


class CusumState(NamedTuple):
    """The test after some games."""

    white: float = 0
    black: float = 0
    play: float = 0
    run: tuple[GameWeights, ...] = ()

    @property
    def strength(self) -> float:
        """The colour that agrees least counts most, so that one new opening is not enough."""
        return max(0, self.play + (self.white + self.black) / 2 + min(self.white, self.black))

    @property
    def first_game(self) -> str:
        return self.run[0].game if self.run else ""

    def after(self, entry: GameWeights) -> "CusumState":
        added = (entry.white, entry.black, entry.play - _RUNNING_MARGIN * (not entry.final))
        white, black, play = (
            entry.fading * old + new for old, new in zip(self[:3], added, strict=True)
        )
        return (
            CusumState(white, black, play, (*self.run, entry))
            if white + black + play > 0
            else CusumState()
        )
