"""The events that kibitzd emits. docs/events.md is the reference for their fields."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal, get_args

import msgspec

from kibitzd_models.assistance.examined_move import ExaminedMove
from kibitzd_models.engine.judgement import ERRORS
from kibitzd_models.game.stored_game import StoredGame

VERSION = 1
SUMMARY_TOP_MOVES = 5
Stage = Literal["intuition", "refined"]
FlagType = Literal["opportunity", "trap", "brilliance", "missed_brilliance"]
EvidenceKind = Literal["identity", "assistance"]
RatingSource = Literal["game", "other games", "entry list", "assumed"]
CaseStatus = Literal["under review", "referred", "dismissed", "reopened"]


class Event(msgspec.Struct, kw_only=True, tag_field="type"):
    v: int = VERSION
    id: str
    # The journal fills in these three.
    origin: str = ""
    seq: int = 0
    at: str = ""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class GameEvent(Event, kw_only=True):
    game: str


class Side(msgspec.Struct, repr_omit_defaults=True):
    name: str
    rating: int | None
    title: str | None
    team: str | None = None
    fide_id: int | None = None


class GameHeader(GameEvent, kw_only=True):
    white: Side
    black: Side
    time_control: str | None
    start_fen: str
    variant: str
    event: str | None
    site: str | None
    date: str | None
    round: str | None
    source: str
    lag_plies: int
    partial: bool
    replayed: bool
    board: str | None = None
    opening: str | None = None
    eco: str | None = None
    black_time_control: str | None = None


class GameStarted(GameHeader, tag="game_started"):
    pass


class GameUpdated(GameHeader, tag="game_updated"):
    pass


class Move(GameEvent, kw_only=True, tag="move"):
    ply: int
    uci: str
    san: str
    fen: str
    clock_s: float | None
    think_s: float | None
    predicted_p: float | None
    predicted_rank: int | None
    backfilled: bool = False


class Candidate(msgspec.Struct):
    uci: str
    san: str
    p: float


class Preference(Candidate, omit_defaults=True):
    usual_p: float | None = None


class EngineChoice(msgspec.Struct):
    uci: str
    san: str
    white_cp: int | None
    white_mate: int | None


class Outcome(msgspec.Struct):
    white: float
    draw: float
    black: float


class OddsAfter(msgspec.Struct):
    """The likeliest moves, once the player has thought for `after_s` without moving."""

    after_s: float
    moves: list[Candidate]


class Prediction(GameEvent, kw_only=True, tag="prediction"):
    ply: int
    fen: str
    stage: Stage
    model: str
    personalized: bool = False
    moves: list[Preference]
    think_s: float | None
    think_range_s: tuple[float, float] | None = None
    outcome: Outcome
    engine: EngineChoice | None = None
    p_mistake: float | None = None
    if_thinking: list[OddsAfter] = []
    timely: bool
    source: str
    lag_plies: int


class AnalysedMove(Candidate):
    white_cp: int | None
    white_mate: int | None
    line: list[str]


class Analysis(GameEvent, kw_only=True, tag="analysis"):
    """A deeper search of the position before `ply`. The latest for a ply counts."""

    ply: int
    fen: str
    model: str
    nodes: int
    depth: int
    engine_name: str
    engine: EngineChoice
    moves: list[AnalysedMove]
    outcome: Outcome
    p_mistake: float
    if_thinking: list[OddsAfter]


class Judgement(GameEvent, kw_only=True, tag="judgement"):
    ply: int
    uci: str
    san: str
    white_cp: int | None
    white_mate: int | None
    best_uci: str
    best_san: str
    win_chance_lost: float
    verdict: str
    # Both are None in an event that version 0.1.0 stored.
    nodes: int | None = None
    confirmed: bool | None = None

    @property
    def mark(self) -> str | None:
        """The verdict, if it is an error that should be shown."""
        return self.verdict if self.verdict in ERRORS and self.confirmed is not False else None


class JudgementRevised(Judgement, tag="judgement_revised"):
    """It replaces the ply's judgement."""


class BrillianceEvent(GameEvent, kw_only=True):
    """About a brilliant move."""

    ply: int
    uci: str
    san: str
    score: float
    p: float
    reasons: list[str]
    line: list[str]
    motifs: list[str] = []


class Opportunity(BrillianceEvent, tag="opportunity"):
    pass


class Brilliance(BrillianceEvent, tag="brilliance"):
    pass


class MissedBrilliance(BrillianceEvent, tag="missed_brilliance"):
    pass


class Snare(Candidate):
    win_chance_lost: float


class Trap(GameEvent, kw_only=True, tag="trap"):
    ply: int
    p: float
    moves: list[Snare]
    best_uci: str
    best_san: str
    reasons: list[str]
    line: list[str]


class FlagWithdrawn(GameEvent, kw_only=True, tag="flag_withdrawn"):
    ply: int
    flag: FlagType


class Correction(GameEvent, kw_only=True, tag="correction"):
    keep_plies: int


class ClockCorrected(GameEvent, kw_only=True, tag="clock_corrected"):
    """It replaces the `clock_s` of that ply's move."""

    ply: int
    clock_s: float


class GameAbandoned(GameEvent, kw_only=True, tag="game_abandoned"):
    """The game has no result, and is no longer followed."""


class GameEnded(GameEvent, kw_only=True, tag="game_ended"):
    result: str
    reason: str | None


class Calls(msgspec.Struct):
    """What one model said at one stage of a game's moves. The lists run side by side."""

    model: str
    stage: Stage
    ply: list[int]
    uci: list[str]  # the likeliest move
    p: list[float]
    played_p: list[float | None]
    played_rank: list[int | None]
    timely: list[bool]
    # These lists are empty in what 0.1.0 stored, and in a game of thousands of moves.
    top_uci: list[str | None] = []  # the likeliest moves, with spaces between
    top_p: list[tuple[float, ...] | None] = []
    think_s: list[float | None] = []
    think_range_s: list[tuple[float, float] | None] = []
    outcome: list[tuple[float, ...] | None] = []  # White wins, a draw, Black wins
    cut_off: str | None = None  # of the model's training games


class JudgedMove(msgspec.Struct, gc=False):
    """From the ply's latest judgement."""

    ply: int
    white_cp: int | None
    white_mate: int | None
    best_uci: str
    win_chance_lost: float
    verdict: str
    confirmed: bool | None


class Flag(msgspec.Struct):
    ply: int
    type: FlagType


class GameSummary(GameEvent, kw_only=True, tag="game_summary"):
    record: StoredGame
    source: str
    lag_plies: int
    seen: str
    partial: bool
    replayed: bool
    backfilled: bool
    calls: list[Calls]
    shadows: list[Calls] = []
    judgements: list[JudgedMove] = []
    flags: list[Flag] = []


class Resemblance(msgspec.Struct):
    """Log odds for the player's own profile, against anyone of that rating."""

    rivals: dict[str, float]
    book: float
    style: float
    clock: float
    usual_book: float
    usual_style: float
    restlessness: float


class TellingMove(msgspec.Struct):
    ply: int
    san: str
    fen: str
    p: float
    think_s: float | None
    weight: float


class Examination(msgspec.Struct, kw_only=True):
    """All that is needed to show an examined game, to score it again, and to repeat it."""

    version: str  # of kibitzd
    engine: str
    nodes: int
    network: str
    detector: str
    category: str
    calibration_players: int
    uncalibrated_because: str | None
    rating: int
    rating_source: RatingSource
    excess: float
    player_spread: float
    match_variance: float
    lost_variance: float
    event: str | None
    round: str | None
    result: str
    opponent_rating: int | None
    start_fen: str
    chess960: bool
    line: str  # the game's moves in UCI
    examined: list[ExaminedMove]
    # These run side by side with `examined`.
    move_excess: list[float]
    match_p: list[float]
    expected_lost: list[float]


class EngineMatch(msgspec.Struct):
    weight: float
    clock: float
    matches: int
    expected_matches: float
    win_chance_lost: float
    expected_win_chance_lost: float
    telling: list[TellingMove]
    examination: Examination | None = None  # Evidence from 0.1.0 has none.


class PrivateEvent(Event, kw_only=True):
    """About a person. It is never shown to a viewer."""

    player: str
    kind: EvidenceKind


class Evidence(PrivateEvent, kw_only=True, tag="evidence"):
    game: str
    colour: Literal["white", "black"]
    opponent: str
    speed: str
    began: str
    seen: str
    plies: int
    final: bool
    moves: int
    identity: Resemblance | None = None
    assistance: EngineMatch | None = None


class CaseNote(msgspec.Struct, frozen=True, order=True):
    at: str
    status: CaseStatus
    note: str


class Alert(PrivateEvent, kw_only=True, tag="alert"):
    episode: str
    state: Literal["open", "withdrawn", "dismissed"]
    games: list[str]
    since: str
    until: str
    moves: int
    strength: float
    false_alarm_rate: float | None
    resembles: str | None
    grounds: list[str]
    note: str | None = None
    history: list[CaseNote] = []

    @property
    def revision(self) -> int:
        """How many decisions reviewers have made. 0 in an event that a monitor raised."""
        return len(self.history) or int(self.state == "dismissed")


AnyEvent = (
    GameStarted
    | GameUpdated
    | Move
    | Prediction
    | Analysis
    | Judgement
    | JudgementRevised
    | Opportunity
    | Brilliance
    | MissedBrilliance
    | Trap
    | FlagWithdrawn
    | Correction
    | ClockCorrected
    | GameAbandoned
    | GameEnded
    | GameSummary
    | Evidence
    | Alert
)
TYPES = frozenset(str(kind.__struct_config__.tag) for kind in get_args(AnyEvent))
decode = msgspec.json.Decoder(AnyEvent).decode


def json_schema() -> dict[str, Any]:
    """What docs/events.schema.json holds."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "kibitzd event"}
    # Through JSON, so that a default that is a tuple becomes the list that the file has.
    return dialect | msgspec.json.decode(
        msgspec.json.encode(msgspec.json.schema(AnyEvent)), type=dict
    )


def event_id(kind: type[Event], game: str, moves: Sequence[str], *details: object) -> str:
    """The same for the same fact, whichever daemon sees it and whenever."""
    parts = [str(kind.__struct_config__.tag), game, " ".join(moves), *map(str, details)]
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=12).hexdigest()
