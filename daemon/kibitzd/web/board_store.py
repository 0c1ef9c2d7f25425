"""The games as one audience knows them: the operator at once, a viewer after the delay."""

import re
from collections import OrderedDict, deque
from collections.abc import Callable
from itertools import dropwhile

from kibitzd.tracking.messages import OFFLINE
from kibitzd.web.board_state import BoardState
from kibitzd.web.viewer_delay import TimedEvent
from kibitzd_pipelines import events
from kibitzd_pipelines.events.transcript import Transcript
from kibitzd_pipelines.storage.journal import JournalCursor

_ENDED_KEPT, _MAX_GAMES, _EVENTS_KEPT = 200, 5000, 20_000


class BoardStore:
    def __init__(self, journal: JournalCursor, on_gone: Callable[[str], object] = len) -> None:
        self.boards: dict[str, BoardState] = {}  # in the order in which they began
        self.changed: set[str] = set()  # for whoever shows them to clear
        self._journal, self._on_gone = journal, on_gone
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._recent: deque[int] = deque(maxlen=_EVENTS_KEPT)

    def apply(self, timed: TimedEvent) -> None:
        event, _, at = timed
        self._recent.append(event.seq)
        if not isinstance(event, events.GameEvent) or isinstance(event, events.GameSummary):
            return
        if isinstance(event, events.GameStarted):
            self.boards.pop(event.game, None)
            self.boards[event.game] = BoardState(event, at)
        elif (board := self.boards.get(event.game)) is None:
            return
        elif isinstance(event, events.Correction):
            board.seqs.append(event.seq)
            self._rebuild(board, at)
        else:
            board.apply(event, at)
        self.changed.add(event.game)
        self._make_room(event)

    def transcript(self, board: BoardState) -> Transcript | None:
        """None if the journal no longer has the game's beginning."""
        return Transcript.of(events.decode(row.body) for row in self._journal.pick(board.seqs))

    def since(self, seq: int) -> list[int] | None:
        """What this audience was told after that event, or None if that is too long ago."""
        if seq == 0 and len(self._recent) < _EVENTS_KEPT:
            return list(self._recent)
        later = list(dropwhile(seq.__ne__, self._recent))
        return later[1:] if later else None

    def remove(self, game: str) -> None:
        self.boards.pop(game, None)
        self._ended.pop(game, None)
        self.changed.add(game)
        self._on_gone(game)

    def current_round(self) -> list[str]:
        """Its games by board. It is the latest with a game under way, or else the latest."""
        boards = [b for b in self.boards.values() if b.header.source.startswith(OFFLINE)]
        boards = boards or list(self.boards.values())
        playing = [board for board in boards if board.plies and not board.ending]
        latest = _round_of((playing or boards)[-1]) if boards else None
        games = [board for board in boards if _round_of(board) == latest]
        return [board.header.game for board in sorted(games, key=_board_number)]

    def _rebuild(self, board: BoardState, at: float) -> None:
        if (transcript := self.transcript(board)) is None:
            self.remove(board.header.game)
            return
        fresh = self.boards[board.header.game] = BoardState(transcript.header, at)
        for event in transcript.plies:
            fresh.apply(event, at)
        fresh.seqs, fresh.brilliancy_at = board.seqs, None

    def _make_room(self, event: events.GameEvent) -> None:
        if isinstance(event, events.GameEnded):
            self._ended[event.game] = None
        elif isinstance(event, events.GameStarted | events.Correction):
            self._ended.pop(event.game, None)
        if len(self._ended) > _ENDED_KEPT:
            self.remove(next(iter(self._ended)))
        if len(self.boards) > _MAX_GAMES:
            self.remove(min(self.boards.values(), key=lambda board: board.moved_at).header.game)


def _round_of(board: BoardState) -> tuple[str | None, ...]:
    header = board.header
    broadcast_round, slash, _ = header.game.partition("/")
    if slash:
        return (broadcast_round,)
    return header.source, header.event, (header.round or "").partition(".")[0]


def _board_number(board: BoardState) -> list[int]:
    """From a round such as 5.12. Without one, the sort leaves games in the order they came."""
    return [int(part) for part in re.findall(r"\.(\d{1,6})", board.header.round or "")]
