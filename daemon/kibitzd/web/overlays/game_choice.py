"""Chooses the game for overlays whose address names none."""

from collections import deque
from math import inf

from kibitzd.web.board_state import BoardState
from kibitzd.web.board_store import BoardStore
from kibitzd.web.overlays.options import MAX_DELAY_S

BANNER_S = 12
# A game stays on air for this long after it ends.
_LINGER_S = 20
# A board that has no move this long into the round is taken for a no-show.
_FIRST_MOVE_S = 300


class AutomaticChoice:
    """Keeps to one game until it ends or stalls, or with `hold_s`, follows the most dramatic.

    Its choices are remembered, so that overlays with different delays show the same sequence.
    """

    def __init__(self, store: BoardStore, event: str | None, hold_s: float | None) -> None:
        self._store, self._event, self._hold_s = store, event, hold_s
        self._choices: deque[tuple[float, str | None]] = deque([(-inf, None)])

    def game_at(self, at: float, now: float) -> str | None:
        since, current = self._choices[-1]
        if (chosen := self._choose(self._store.boards.get(current or ""), since, now)) != current:
            self._choices.append((now, chosen))
        while len(self._choices) > 1 and self._choices[1][0] < now - MAX_DELAY_S:
            self._choices.popleft()
        shown = [(since, game) for since, game in self._choices if game in self._store.boards]
        return next(
            (game for since, game in shown[::-1] if since <= at), shown[0][1] if shown else None
        )

    def _choose(self, current: BoardState | None, since: float, now: float) -> str | None:
        if current and _must_stay(current, now):
            return current.header.game
        tournament = self._store.tournaments.find(self._event, now)
        boards, started_at = self._store.boards, None
        in_round = [] if self._event else list(boards.values())
        if tournament:
            round_ = tournament.current_round(now)
            in_round = [boards[game.id] for game in round_.boards.values() if game.id in boards]
            started_at = round_.started_at

        def is_on(board: BoardState) -> bool:
            waited_s = now - max(started_at or 0, board.moved_at)
            return board.is_live(now) or (board.status == "waiting" and waited_s < _FIRST_MOVE_S)

        if self._hold_s is not None and current and is_on(current):
            if now - since >= self._hold_s:
                rivals = (
                    b for b in (in_round if self._event else boards.values()) if b.is_live(now)
                )
                current = max([current, *rivals], key=_drama)
            return current.header.game
        if current and current in in_round and is_on(current):
            return current.header.game
        candidates = list(filter(is_on, in_round))
        if not (candidates or self._event):
            candidates = [board for board in (current, *boards.values()) if board and is_on(board)]
        if candidates:
            return (max(candidates, key=_drama) if self._hold_s else candidates[0]).header.game
        fallback = current or next(iter(in_round if tournament else in_round[::-1]), None)
        return fallback.header.game if fallback else None


def _must_stay(board: BoardState, now: float) -> bool:
    """Whether its banner is up, or it has only just ended."""
    if board.banner and now - board.banner.at < BANNER_S:
        return True
    seen_live = board.last_move is not None and not board.last_move.backfilled
    ended_at = board.ended_at if board.ending else board.moved_at
    over = board.status in ("finished", "checkmate", "stalemate")
    return over and seen_live and now - ended_at < _LINGER_S


def _drama(board: BoardState) -> float:
    return sum(board.drama().values())
