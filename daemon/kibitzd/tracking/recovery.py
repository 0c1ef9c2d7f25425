"""What earlier runs announced, so that after a restart each game goes on where it stopped."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import structlog
from msgspec.structs import astuple

from kibitzd.tracking.messages import OFFLINE, Feed, Resumed
from kibitzd_models.game import Game, Pool
from kibitzd_pipelines import events
from kibitzd_pipelines.events.transcript import Transcript
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.journal import Journal, JournalCursor
from kibitzd_pipelines.storage.running_games import RunningGames

log = structlog.get_logger()
_RECENT_MILESTONES = 2000


class Recovery:
    """Running games come from their own store, and finished ones from the archive."""

    def __init__(self, journal: Journal) -> None:
        self._folder = folder = journal.path.parent
        self._origin, self._archive = journal.origin, Archive(folder)
        self._logged_archive = False
        with closing(RunningGames(folder)) as store:
            found = filter(None, map(self._unfinished, store.by_game()))
            self.running = {resumed.game.id: resumed for resumed in found}
        self._owners: dict[str, str] = {}  # the file that has each id, in this run
        self._recent = defaultdict[str, list[str]](list)  # ids, by file
        with closing(JournalCursor(folder)) as cursor:
            for row in cursor.milestones(count=_RECENT_MILESTONES):
                event = events.decode(row.body)
                if isinstance(event, events.GameStarted) and event.source.startswith("pgn:"):
                    self._recent[event.source].append(event.game)

    def __call__(self, game_id: str) -> Resumed | None:
        if resumed := self.running.pop(game_id, None):
            return resumed
        if (resumed := self._finished(game_id)) and not self._logged_archive:
            log.info(
                "games that are in the archive already are not announced again", such_as=game_id
            )
            self._logged_archive = True
        return resumed

    # The games of a PGN file have no ids but those that we gave them.

    def running_in_file(self, source: str) -> list[Game]:
        games = [resumed.game for resumed in self.running.values() if resumed.feed.source == source]
        self._owners |= {game.id: source for game in games}
        return games

    def finished_in_files(self, source: str, players: Iterable[str]) -> list[tuple[str, Game]]:
        """That file's latest games, and any file's games of those players, with their sources.

        `players` are keys. For any thread.
        """
        with closing(Archive(self._folder)) as archive:
            return [
                (summary.source, replace(summary.record.game(), id=summary.game))
                for summary in archive.select(players, self._recent.get(source, ()))
                if summary.source.startswith("pgn:")
            ]

    def claim_id(self, game: Game, source: str) -> bool:
        """Gives the game's id to that file, unless another game has it. For any thread."""
        # A file that has been moved takes its running games along.
        earlier = self.running.get(game.id)
        if earlier and game.moves[: earlier.plies] != earlier.game.moves:
            return False
        return self._owners.setdefault(game.id, source) == source

    def close(self) -> None:
        self._archive.close()

    def _unfinished(self, told: list[events.Event]) -> Resumed | None:
        if transcript := Transcript.of(told):
            header, game = transcript.header, transcript.record()
            feed = _feed(header.source, header.lag_plies)
            game = replace(game, pool=Pool.OTHER if feed.whole else Pool.LICHESS)
            calls = _calls(transcript.plies)
            return Resumed(game, feed, len(game.moves), told[0].at, header.partial, calls)
        assert isinstance(told[0], events.GameEvent)
        archived = self._finished(told[0].game)
        return archived and _reopened(archived, told)

    def _finished(self, game_id: str) -> Resumed | None:
        for summary in self._archive.accounts(game_id):
            if summary.origin == self._origin and not summary.replayed:
                game = summary.record.game()
                where = game, _feed(summary.source, summary.lag_plies), len(game.moves)
                return Resumed(*where, summary.seen, summary.partial, summary.calls)
        return None


def _feed(source: str, lag_plies: int) -> Feed:
    return Feed(source, lag_plies, whole=source.startswith(OFFLINE))


def _reopened(archived: Resumed, told: list[events.Event]) -> Resumed:
    """A game whose ending was withdrawn goes on from its record in the archive."""
    game, kept = archived.game, archived.plies
    ended = [index for index, event in enumerate(told) if isinstance(event, events.GameEnded)]
    for event in told[max(ended, default=0) :]:
        if isinstance(event, events.Correction):
            game, kept = game.cut(event.keep_plies), min(kept, event.keep_plies)
        elif isinstance(event, events.Move):
            game = game.with_move(event.uci, event.clock_s)
    calls = []
    for some in archived.calls:
        model, stage, *columns = astuple(some)
        count = bisect_right(some.ply, kept)
        calls.append(events.Calls(model, stage, *(column[:count] for column in columns)))
    return replace(archived, game=game, plies=len(game.moves), calls=calls)


def _calls(plies: Sequence[events.Event]) -> list[events.Calls]:
    moves = [event for event in plies if isinstance(event, events.Move)]
    said = {(e.stage, e.ply): e for e in plies if isinstance(e, events.Prediction)}
    deeper = {("refined", e.ply): e for e in plies if isinstance(e, events.Analysis)}
    rows = defaultdict(list)
    for (stage, ply), prediction in said.items():
        if ply <= len(moves):
            odds: Sequence[events.Candidate] = deeper.get((stage, ply), prediction).moves
            move, best = moves[ply - 1], odds[0]
            listed = {one.uci: (one.p, rank) for rank, one in enumerate(odds, 1)}
            # The journal has a refined chance for the likeliest moves only.
            unlisted = (
                (move.predicted_p, move.predicted_rank) if stage == "intuition" else (None, None)
            )
            row = ply, best.uci, best.p, *listed.get(move.uci, unlisted), prediction.timely
            rows[prediction.model, stage].append(row)
    return [events.Calls(*key, *map(list, zip(*some, strict=True))) for key, some in rows.items()]
