from argparse import Namespace

import structlog

from kibitzd.cli.run_daemon import serve
from kibitzd.config import Settings
from kibitzd.output.annotated_pgn import write_annotated
from kibitzd.sources.ingest import Intake
from kibitzd.sources.replay import replay
from kibitzd_models.io.atomic_write import replacing
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_pipelines.storage.journal import Cursor

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    files = find_files(arguments.files)

    async def source(intake: Intake) -> None:
        games = read_games(files, settings.conventions, unreadable=intake.fail)
        if not await replay(games, intake, arguments.speed, arguments.boards):
            intake.fail(", ".join(map(str, arguments.files)), "there is no game to play")

    if not arguments.annotate:
        return serve(settings, source, exhaustive=arguments.speed is None)
    with replacing(arguments.annotate, sources=files) as out:

        def annotate(events: Cursor) -> None:
            log.info("annotated", games=write_annotated(events, out), file=str(arguments.annotate))

        return serve(settings, source, exhaustive=arguments.speed is None, afterwards=annotate)
