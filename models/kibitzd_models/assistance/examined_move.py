"""The stored facts of one examined move."""

import msgspec


class ExaminedMove(msgspec.Struct, frozen=True, gc=False):
    """All that scoring a move needs. Chances and losses are the mover's, from 0 to 1."""

    ply: int
    uci: str
    p: float  # by the human model
    lost: float  # against the engine's choice; below 0 if the move proved better
    agreement: float  # the share of the last depths at which the engine chose this move
    survey_rank: int  # from 0; a move that the survey does not list comes after those it does
    survey_lost: float
    # The rest describe the position, and are the same whichever move is played.
    best_uci: str
    best_p: float
    best_agreement: float
    best_survey_rank: int
    chance: float
    entropy: float  # of the human model's forecast, in nats
    risk: float  # the loss that the human model expects, by the survey's values
    second_lost: float  # by the survey's second choice
    last_lost: float  # by its last
    listed_p: float  # of all the survey's moves together

    @property
    def matched(self) -> bool:
        return self.uci == self.best_uci
