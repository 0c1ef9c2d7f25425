"""Loads a model, and predicts positions with it."""

import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, TypedDict, Unpack, overload

import chess
import chess.engine
import chess.pgn

from kibitzd.config import Settings, load_settings
from kibitzd_models.engine.ladder import EffortName, SearchLimit, Step, search_step
from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL, EngineLine, Query, find_stockfish
from kibitzd_models.errors import EngineError, InputError
from kibitzd_models.game import Turn, player_key
from kibitzd_models.io.python_chess import AnyPosition, read_turns, with_mover
from kibitzd_models.predictors import registry
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.device import cores
from kibitzd_models.predictors.position import PoolName, Position
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.refiner.steps import likeliest
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.personalizer import Personalizer
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_models.rules.notation import unpack
from kibitzd_pipelines.training.promotion import resolve_auto

StrPath = str | os.PathLike[str]
_MAX_ENGINES = 8
_MAX_THREADS = 4  # More would only wait for the GIL.


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    """What a model expects of the player to move. Later releases may add fields."""

    moves: dict[chess.Move, float]
    """Every legal move with its probability, the likeliest first."""
    think_s: float | None
    """The median think time in seconds, if the time control is known."""
    think_range_s: tuple[float, float] | None
    """The 10th and 90th percentiles of the think time."""
    outcome: dict[str, float]
    """The chances of the result: `white`, `draw` and `black`."""
    stage: Literal["intuition", "refined"]
    """`refined` if Stockfish's search went into the probabilities."""
    engine_move: chess.Move | None
    """Stockfish's choice, if it was asked."""
    engine_score: chess.engine.PovScore | None
    """Stockfish's evaluation, if it was asked."""


class _Options(TypedDict, total=False):
    white_rating: int | None
    black_rating: int | None
    time_control: str | None
    white_clock_s: float | None
    black_clock_s: float | None
    pool: PoolName | None
    player: str | None
    engine: bool | StrPath
    effort: EffortName | int


def load_model(
    model: StrPath = "bundled", *, device: str = "auto", data_dir: StrPath | None = None
) -> "Model":
    """Loads whatever `--model` takes, on whatever `--device` takes. Raises `KibitzError`.

    No data folder is read unless `data_dir` names one. It then supplies the model that `auto`
    means, anything that `kibitzd train` fitted to the model, and the enrolled players.
    """
    if data_dir is None:
        return Model(registry.load_model(resolve_auto(os.fspath(model), None), device), None)
    settings = Settings(data_dir=os.fspath(data_dir))
    if not settings.folder.is_dir():
        raise InputError(f"there is no data folder at {settings.folder}")
    spec = resolve_auto(os.fspath(model), settings.folder)
    return Model(registry.load_model(spec, device, settings.heads_folder), settings)


class Model:
    """A loaded model. Get one from `load_model`; the constructor is not public."""

    def __init__(self, bundle: ModelBundle, settings: Settings | None) -> None:
        self._bundle, self._settings = bundle, settings
        self._engines: dict[str, EnginePool] = {}
        self._personalizer: Personalizer | None = None

    def __repr__(self) -> str:
        return f"<kibitzd.Model {self.name}>"

    @property
    def name(self) -> str:
        """As in events: the kind of model, and a hash that changes when any weight does."""
        return self._bundle.name

    @overload
    def predict(self, positions: AnyPosition, /, **options: Unpack[_Options]) -> Prediction: ...

    @overload
    def predict(
        self, positions: Iterable[AnyPosition], /, **options: Unpack[_Options]
    ) -> list[Prediction]: ...

    def predict(
        self,
        positions: AnyPosition | Iterable[AnyPosition],
        /,
        *,
        white_rating: int | None = None,
        black_rating: int | None = None,
        time_control: str | None = None,
        white_clock_s: float | None = None,
        black_clock_s: float | None = None,
        pool: PoolName | None = None,
        player: str | None = None,
        engine: bool | StrPath = False,
        effort: EffortName | int = "normal",
    ) -> Prediction | list[Prediction]:
        """Predicts one position, or returns a list for an iterable of them, which is much faster.

        A position is a `chess.Board`, a `Position`, or a node of a `chess.pgn.Game`. The first six
        keywords are the fields of `Position`, and describe bare boards; the other two kinds bring
        their own. `player` names an enrolled player as the one to move. `engine` is True, or
        Stockfish's path, to refine each prediction with a search; `effort` is as `--effort`.

        Raises `KibitzError` for a position that is invalid or has no legal move.
        """
        single = isinstance(positions, str | AnyPosition) or not isinstance(positions, Iterable)
        given = [positions] if single else list(positions)  # type: ignore[arg-type]
        details = Position(
            chess.Board(None),
            white_rating=white_rating,
            black_rating=black_rating,
            time_control=time_control,
            white_clock_s=white_clock_s,
            black_clock_s=black_clock_s,
            pool="lichess" if pool is None else pool,
        )
        stated = (white_rating, black_rating, time_control, white_clock_s, black_clock_s, pool)
        if any(value is not None for value in stated) and any(
            isinstance(one, Position | chess.pgn.GameNode) for one in given
        ):
            raise InputError(
                "ratings, clocks, time_control and pool describe a bare chess.Board; "
                "a Position or a game's node brings its own"
            )
        turns = read_turns(given, details)
        forecasts = self._forecasts(turns)
        if player is not None:
            forecasts = iter(self._personalized(turns, list(forecasts), player))
        predictions = (
            self._refined(turns, forecasts, self._engine_pool(engine), _search_limit(effort))
            if engine
            else list(map(_prediction, turns, forecasts))
        )
        return predictions[0] if single else predictions

    def _forecasts(self, turns: Sequence[Turn]) -> Iterator[Forecast]:
        """The bundled network's kernels release the GIL, so its batches can share the cores."""
        bundle, size = self._bundle, self._bundle.max_batch
        if bundle.kind != "scorer" or bundle.on_gpu or len(turns) <= size:
            yield from bundle.predict(turns)
            return
        batches = (turns[start : start + size] for start in range(0, len(turns), size))
        with ThreadPoolExecutor(min(cores(), _MAX_THREADS)) as threads:
            for forecasts in threads.map(bundle.predict, batches):
                yield from forecasts

    def _personalized(
        self, turns: Sequence[Turn], forecasts: Sequence[Forecast], player: str
    ) -> list[Forecast]:
        if self._settings is None:
            raise InputError(
                "profiles are in a data folder; pass its path to load_model(data_dir=)"
            )
        self._personalizer = self._personalizer or Personalizer(
            ProfileStore(self._settings.profiles), reference_model()
        )
        self._personalizer.refresh()
        if not self._personalizer.profile_index.get(player_key(player)):
            raise InputError(
                f"{player} has no profile in {self._settings.folder}; see `kibitzd enroll`"
            )
        turns = [with_mover(turn, player) for turn in turns]
        personal = self._personalizer.personalize(self._bundle, turns, forecasts)
        return [personal[index].forecast for index in range(len(turns))]

    def _refined(
        self,
        turns: Sequence[Turn],
        forecasts: Iterable[Forecast],
        pool: EnginePool,
        limit: SearchLimit,
    ) -> list[Prediction]:
        heads = self._bundle.heads

        def refine(turn: Turn, intuition: Forecast) -> Prediction:
            step = Step.first(turn, first := pool.search(Query.of(turn)))
            refined = heads.refine(turn, intuition, first)
            for nodes in limit.steps(turn)[-1:]:
                step = search_step(turn, nodes, likeliest(refined), pool.search)
                refined = heads.refine_further(turn, intuition, first, step)
            prediction = _prediction(turn, intuition)
            if heads.refiner:
                prediction = replace(_prediction(turn, refined), stage="refined")
            return _with_engine(prediction, turn, step.lines[0])

        with ThreadPoolExecutor(pool.size) as threads:
            return list(threads.map(refine, turns, forecasts))

    def _engine_pool(self, engine: bool | StrPath) -> EnginePool:
        """Its processes run until the model is discarded."""
        path = find_stockfish(None if isinstance(engine, bool) else os.fspath(engine))
        if path is None:
            raise EngineError(f"there is no Stockfish on PATH; {HOW_TO_INSTALL}")
        if path not in self._engines:
            self._engines[path] = pool = EnginePool(path, min(cores(), _MAX_ENGINES))
            weakref.finalize(self, pool.close)
        return self._engines[path]


def _search_limit(effort: EffortName | int) -> SearchLimit:
    return SearchLimit.of(load_settings({"effort": effort}, {}).effort or "normal")


def _prediction(turn: Turn, forecast: Forecast) -> Prediction:
    assert forecast.outcome is not None
    win, draw, loss = forecast.outcome.tolist()
    white, black = (win, loss) if turn.game.white_to_move(turn.plies) else (loss, win)
    return Prediction(
        moves=dict(zip(map(_move, forecast.moves.tolist()), forecast.p.tolist(), strict=True)),
        think_s=forecast.think_s,
        think_range_s=forecast.think_range_s,
        outcome={"white": white, "draw": draw, "black": black},
        stage="intuition",
        engine_move=None,
        engine_score=None,
    )


def _with_engine(prediction: Prediction, turn: Turn, best: EngineLine) -> Prediction:
    score = chess.engine.Cp(best.mover_cp) if best.mate is None else chess.engine.Mate(best.mate)
    return replace(
        prediction,
        engine_move=chess.Move.from_uci(best.uci),
        engine_score=chess.engine.PovScore(score, turn.game.white_to_move(turn.plies)),
    )


@cache
def _move(packed: int) -> chess.Move:
    """Shared, because making thirty new ones would add a tenth to the cost of a prediction."""
    return chess.Move.from_uci(unpack(packed))
