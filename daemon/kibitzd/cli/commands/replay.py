import asyncio
from argparse import Namespace

import structlog

from kibitzd.cli.run_daemon import run_daemon
from kibitzd.config import Settings
from kibitzd.output.annotated_pgn import write_annotated
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.replay import replay
from kibitzd_models.errors import InputError
from kibitzd_models.io.atomic_write import atomic_text_file
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_pipelines.storage.journal import JournalCursor

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    if arguments.stay and not settings.web:
        raise InputError("--stay keeps the pages up, but they are off; drop --stay or --no-web")
    files = find_files(arguments.files)

    async def source(ingest: Ingest) -> None:
        games = read_games(files, settings.conventions, unreadable=ingest.fail)
        if not await replay(games, ingest, arguments.speed, arguments.boards):
            ingest.fail(", ".join(map(str, arguments.files)), "there is no game to play")
        elif arguments.stay:
            log.info("every game has been played; the pages stay up until Ctrl-C")
            if arguments.annotate:
                log.info("the annotated games are written after that", file=str(arguments.annotate))
            await asyncio.Event().wait()

    if not arguments.annotate:
        return run_daemon(settings, source, exhaustive=arguments.speed is None)
    with atomic_text_file(arguments.annotate, sources=files) as out:

        def annotate(events: JournalCursor) -> None:
            log.info("annotated", games=write_annotated(events, out), file=str(arguments.annotate))

        return run_daemon(settings, source, exhaustive=arguments.speed is None, afterwards=annotate)
