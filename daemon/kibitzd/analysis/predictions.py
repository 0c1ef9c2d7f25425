"""Predicts every position, a batch at a time."""

from collections.abc import Iterator

import structlog

from kibitzd.analysis.messages import Predicted
from kibitzd.tracking.messages import Change, ToMove
from kibitzd.tracking.tracker import Tracker
from kibitzd_models.errors import ModelError
from kibitzd_models.failures import FailureCounter
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.profiles.personalizer import Personalizer

log = structlog.get_logger()


def predict(
    bundle: ModelBundle,
    personalizer: Personalizer,
    tracker: Tracker,
    changes: list[Change],
    failures: FailureCounter,
) -> list[Change]:
    """Puts a prediction in the place of each `ToMove`. It blocks, so run it off the event loop."""
    turns = [change.turn for change in changes if isinstance(change, ToMove)]
    forecasts, model = _forecasts(bundle, personalizer, turns, failures), bundle.name
    predicted: list[Change] = []
    for change in changes:
        if not isinstance(change, ToMove):
            predicted.append(change)
        elif found := next(forecasts):
            where, current = (change.game, change.feed, change.plies), tracker.is_current(change)
            predicted.append(Predicted(*where, found[0], model, current, reference=found[1]))
    return predicted


def _forecasts(
    bundle: ModelBundle, personalizer: Personalizer, turns: list[Turn], failures: FailureCounter
) -> Iterator[tuple[Forecast, Forecast | None] | None]:
    """If a batch fails, its halves are tried, so that a bad position fails alone."""
    try:
        forecasts = bundle.predict(turns)
        personal = personalizer.personalize(bundle, turns, forecasts)
    except ModelError:
        raise
    except Exception as error:
        if len(turns) == 1:
            log.exception(
                "no prediction for a position", game=turns[0].game.id, plies=turns[0].plies
            )
            failures.record_failure(f"{type(error).__name__}: {error}")
            yield None
        else:
            yield from _forecasts(bundle, personalizer, turns[: len(turns) // 2], failures)
            yield from _forecasts(bundle, personalizer, turns[len(turns) // 2 :], failures)
    else:
        if turns:
            failures.record_success()
        for index, forecast in enumerate(forecasts):
            # A shortlist is a view, which would keep its whole batch in memory.
            yield personal.get(index) or (Forecast(*forecast[:-1]), None)
