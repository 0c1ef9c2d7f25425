"""What the user says about spellings that a file leaves in doubt."""

from typing import Literal, NamedTuple

from kibitzd_models.game.time_control import TimeControl

DateOrder = Literal["dmy", "mdy"]


class Conventions(NamedTuple):
    time_control: TimeControl | None = None  # of every game that is not from a server
    date_order: DateOrder | None = None


NO_CONVENTIONS = Conventions()
