"""What earlier runs announced, so that after a restart each game goes on where it stopped."""

from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import structlog

from kibitzd.tracking.messages import OFFLINE, Feed, Resumed
from kibitzd_models.game import Game, Pool
from kibitzd_pipelines import events
from kibitzd_pipelines.events.transcript import Transcript
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.journal import Journal, JournalCursor

log = structlog.get_logger()
_MILESTONES, _DAYS = 20_000, 7


class Recovery:
    """Running games come from the journal, and finished ones from the archive."""

    def __init__(self, journal: Journal) -> None:
        self._origin, self._archive = journal.origin, Archive(journal.path.parent)
        self.running: dict[str, Resumed] = {}
        self._from_files: dict[str, list[str]] = defaultdict(list)
        self._said_so = False
        with closing(JournalCursor(journal.path.parent)) as cursor:
            begun, told = self._unfinished(cursor), defaultdict(list)
            for row in cursor.of_games(begun, min(begun.values())) if begun else ():
                told[row.game].append(row.body)
        for bodies in told.values():
            transcript = Transcript.of(map(events.decode, bodies))
            if transcript and not transcript.header.replayed:
                self.running[transcript.header.game] = _resumed(
                    transcript, events.decode(bodies[0]).at
                )

    def __call__(self, game_id: str) -> Resumed | None:
        if resumed := self.running.pop(game_id, None):
            return resumed
        if (resumed := self._finished(game_id)) and not self._said_so:
            log.info(
                "games that are in the archive already are not announced again", such_as=game_id
            )
            self._said_so = True
        return resumed

    def games_from(self, source: str) -> list[Game]:
        """Of a PGN file, whose games have no ids but those that we gave them."""
        found = (
            self.running.get(id_) or self._finished(id_) for id_ in self._from_files.pop(source, ())
        )
        return [resumed.game for resumed in found if resumed]

    def archived_from_files(self, white: str) -> list[Game]:
        """However long ago they were played. `white` is a player's key. For any thread."""
        with closing(Archive(self._archive.path.parent)) as archive:
            return [
                replace(summary.record.game(), id=summary.game)
                for summary in archive.summaries(white)
                if summary.source.startswith("pgn:") and summary.record.white.key == white
            ]

    def close(self) -> None:
        self._archive.close()

    def _unfinished(self, cursor: JournalCursor) -> dict[str, int]:
        """Where in the journal each began."""
        begun, ended = dict[str, int](), set[str]()
        since = (datetime.now(UTC) - timedelta(_DAYS)).isoformat()
        for row in cursor.milestones(_MILESTONES):
            event = events.decode(row.body)
            if isinstance(event, events.GameStarted) and event.at >= since and not event.replayed:
                begun[event.game] = event.seq
                if event.source.startswith("pgn:"):
                    self._from_files[event.source].append(event.game)
            (ended.add if isinstance(event, events.GameEnded) else ended.discard)(row.game or "")
        return {game: seq for game, seq in begun.items() if game not in ended}

    def _finished(self, game_id: str) -> Resumed | None:
        for account in self._archive.accounts(game_id):
            if account.origin == self._origin and not account.replayed:
                game = account.record.game()
                where = game, _feed(account.source, account.lag_plies), len(game.moves)
                return Resumed(*where, account.seen, account.partial, account.calls)
        return None


def _feed(source: str, lag_plies: int) -> Feed:
    return Feed(source, lag_plies, whole=source.startswith(OFFLINE))


def _resumed(transcript: Transcript, seen: str) -> Resumed:
    header, moves = transcript.header, transcript.moves
    feed = _feed(header.source, header.lag_plies)
    game = replace(transcript.record(), pool=Pool.OTHER if feed.whole else Pool.LICHESS)
    return Resumed(game, feed, len(moves), seen, header.partial, _calls(transcript, moves))


def _calls(transcript: Transcript, moves: list[events.Move]) -> list[events.Calls]:
    said = {(e.stage, e.ply): e for e in transcript.plies if isinstance(e, events.Prediction)}
    rows = defaultdict(list)
    for (stage, ply), prediction in said.items():
        if ply <= len(moves):
            move, best = moves[ply - 1], prediction.moves[0]
            listed = {one.uci: (one.p, rank) for rank, one in enumerate(prediction.moves, 1)}
            # The journal has a refined chance for the likeliest moves only.
            unlisted = (
                (move.predicted_p, move.predicted_rank) if stage == "intuition" else (None, None)
            )
            row = ply, best.uci, best.p, *listed.get(move.uci, unlisted), prediction.timely
            rows[prediction.model, stage].append(row)
    return [events.Calls(*key, *map(list, zip(*some, strict=True))) for key, some in rows.items()]
