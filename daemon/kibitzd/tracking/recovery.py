"""What earlier runs announced, so that after a restart each game goes on where it stopped."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import structlog
from msgspec.structs import astuple

from kibitzd.tracking.messages import OFFLINE, Feed, Resumed
from kibitzd_models.game import Game, Pool
from kibitzd_pipelines import events
from kibitzd_pipelines.events.calls import Call, CallLog
from kibitzd_pipelines.events.findings import Finding, Findings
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
            where, findings = (game, feed, len(game.moves)), Findings()
            for event in transcript.plies:
                if isinstance(event, Finding):
                    findings.apply(event)
            # What shadows said of a running game is not journalled.
            return Resumed(
                *where, told[0].at, header.partial, _calls(transcript.plies), [], findings
            )
        assert isinstance(told[0], events.GameEvent)
        archived = self._finished(told[0].game)
        return archived and _reopened(archived, told)

    def _finished(self, game_id: str) -> Resumed | None:
        for summary in self._archive.accounts(game_id):
            if summary.origin == self._origin and not summary.replayed:
                game = summary.record.game()
                where = game, _feed(summary.source, summary.lag_plies), len(game.moves)
                said = summary.calls, summary.shadows, Findings(summary.judgements, summary.flags)
                return Resumed(*where, summary.seen, summary.partial, *said)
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
            archived.findings.withdraw_after(event.keep_plies)
        elif isinstance(event, events.Move):
            game = game.with_move(event.uci, event.clock_s)
        elif isinstance(event, Finding):
            archived.findings.apply(event)
    calls, shadows = (
        [cut.as_columns() for one in some if (cut := CallLog.restore(one).through(kept)).by_ply]
        for some in (archived.calls, archived.shadows)
    )
    return replace(archived, game=game, plies=len(game.moves), calls=calls, shadows=shadows)


def _calls(plies: Sequence[events.Event]) -> list[events.Calls]:
    moves = [event for event in plies if isinstance(event, events.Move)]
    said = {(e.stage, e.ply): e for e in plies if isinstance(e, events.Prediction)}
    deeper = {("refined", e.ply): e for e in plies if isinstance(e, events.Analysis)}
    logs: dict[tuple[str, str], CallLog] = {}
    for (stage, ply), prediction in said.items():
        if ply <= len(moves):
            model, latest = prediction.model, deeper.get((stage, ply), prediction)
            calls = logs.setdefault((model, stage), CallLog(model, stage, None))
            calls.by_ply[ply] = _call(prediction, latest, moves[ply - 1])
    return [calls.as_columns() for calls in logs.values()]


def _call(
    prediction: events.Prediction, latest: events.Prediction | events.Analysis, move: events.Move
) -> Call:
    odds: Sequence[events.Candidate] = latest.moves
    listed = {one.uci: (one.p, rank) for rank, one in enumerate(odds, 1)}
    # The journal has a refined chance for the likeliest moves only.
    intuition = prediction.stage == "intuition"
    unlisted = (move.predicted_p, move.predicted_rank) if intuition else (None, None)
    played_p, played_rank = listed.get(move.uci, unlisted)
    top = odds[: events.SUMMARY_TOP_MOVES]
    return Call(
        move.ply,
        top[0].uci,
        top[0].p,
        played_p,
        played_rank,
        prediction.timely,
        top_uci=" ".join(one.uci for one in top),
        top_p=tuple(one.p for one in top),
        think_s=prediction.think_s,
        think_range_s=prediction.think_range_s,
        outcome=astuple(latest.outcome),
    )
