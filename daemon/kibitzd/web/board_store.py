"""The games as one role knows them: the operator at once, a viewer after the delay."""

from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Callable, Collection
from itertools import dropwhile

from cachetools import LRUCache

from kibitzd.web.board_state import BoardState, EventReader
from kibitzd.web.tournaments import Tournaments
from kibitzd.web.viewer_delay import TimedEvent
from kibitzd_pipelines import events

_FINISHED_KEPT, _MAX_GAMES, _EVENTS_KEPT, _PAST_STATES_KEPT = 200, 5000, 20_000, 1000


class BoardStore:
    """`on_removed` is called with the id of each game that is forgotten to make room."""

    def __init__(self, read: EventReader, on_removed: Callable[[str], object] = len) -> None:
        self.boards: dict[str, BoardState] = {}  # those that are shown
        self.hidden: dict[str, BoardState] = {}  # the others, which may be shown again
        self.changed: set[str] = set()  # for whoever shows them to clear
        self.tournaments = Tournaments(self.boards)
        self._read, self._on_removed = read, on_removed
        self._hidden_ids: Collection[str] = ()
        self._finished: OrderedDict[str, None] = OrderedDict()
        self._recent_seqs: deque[int] = deque(maxlen=_EVENTS_KEPT)
        self._past_states = LRUCache[int, BoardState | None](_PAST_STATES_KEPT)  # by last seq

    def apply(self, timed: TimedEvent) -> None:
        event, _, at = timed
        self._recent_seqs.append(event.seq)
        if not isinstance(event, events.GameEvent) or isinstance(event, events.GameSummary):
            return
        self.tournaments.apply(event, at)
        boards = self.hidden if event.game in self._hidden_ids else self.boards
        if isinstance(event, events.GameStarted):
            boards.pop(event.game, None)
            boards[event.game] = BoardState(event, at, self._read)
        elif board := boards.get(event.game):
            board.apply(event, at)
        else:
            return
        self.changed.add(event.game)
        self._make_room(event)

    def hide(self, games: Collection[str]) -> None:
        """Hides exactly these games."""
        self._hidden_ids = games
        for game in [game for game in self.hidden if game not in games]:
            self.boards[game] = self.hidden.pop(game)
            self.changed.add(game)
        for game in [game for game in games if game in self.boards]:
            self.hidden[game] = self.boards.pop(game)
            self.changed.add(game)

    def board_at(self, game: str | None, at: float) -> BoardState | None:
        """The game as it was shown at that time."""
        if (board := self.boards.get(game or "")) is None or board.times[-1] <= at:
            return board
        if not (count := bisect_right(board.times, at)):
            return None
        if (seq := board.seqs[count - 1]) not in self._past_states:
            self._past_states[seq] = board.replayed(count)
        return self._past_states[seq]

    def seqs_since(self, seq: int) -> list[int] | None:
        """What this role was sent after that event, or None if that is too long ago."""
        if seq == 0 and len(self._recent_seqs) < _EVENTS_KEPT:
            return list(self._recent_seqs)
        later = list(dropwhile(seq.__ne__, self._recent_seqs))
        return later[1:] if later else None

    def _make_room(self, event: events.GameEvent) -> None:
        if isinstance(event, events.GameEnded | events.GameAbandoned):
            self._finished[event.game] = None
        elif isinstance(event, events.GameStarted | events.Correction | events.Move):
            self._finished.pop(event.game, None)
        if len(self._finished) > _FINISHED_KEPT:
            self._remove(next(iter(self._finished)))
        if len(self.boards) > _MAX_GAMES:
            self._remove(min(self.boards.values(), key=lambda board: board.moved_at).header.game)

    def _remove(self, game: str) -> None:
        for games in (self.boards, self.hidden, self._finished):
            games.pop(game, None)
        self.changed.add(game)
        self._on_removed(game)
