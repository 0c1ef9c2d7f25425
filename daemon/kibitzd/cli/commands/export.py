import asyncio
from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing

import structlog

from kibitzd.config import Settings
from kibitzd.sources.game_filter import parse_speeds
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_pipelines.datasets.export import MARKS, Filters, export, games_in
from kibitzd_pipelines.datasets.pseudonyms import secret_of
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.checkpoints import Checkpoints

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    without = [mark for marks in arguments.without for mark in marks.split(",")]
    if unknown := set(without) - set(MARKS):
        raise InputError(f"--without takes {', '.join(MARKS)}; not {unknown.pop()!r}")
    if arguments.freeze == "future" and not arguments.cut_off:
        raise InputError("--freeze future needs --cut-off DATE")
    filters = Filters(
        since=arguments.since,
        until=arguments.until,
        speeds=sorted(parse_speeds(settings.speeds)),
        ratings=arguments.ratings,
        rated=settings.rated,
        players=list(chosen_names(arguments.player, settings.players, required=False)),
        without=without,
    )
    with closing(Archive(settings.folder)) as archive:
        if settings.kafka:
            _gather(settings, archive)
        if not len(archive):
            raise InputError(
                f"the archive in {settings.folder} is empty; run `kibitzd watch` first, "
                "or pass the --data-dir that it used"
            )
        secret = secret_of(settings.folder) if arguments.pseudonyms else None
        gaps = Checkpoints(settings.folder).gaps()
        manifest = export(
            archive.summaries(),
            arguments.out,
            cut_off=arguments.cut_off,
            filters=filters,
            secret=secret,
            gaps=gaps,
        )
        counts = {split: counted["games"] for split, counted in manifest.splits.items()}
        log.info("exported", folder=str(arguments.out), **counts, gaps=len(manifest.gaps))
        if not arguments.freeze:
            return 0
        games = games_in(arguments.freeze, archive.summaries(), arguments.cut_off, filters)
        return _freeze(games, settings)


def _gather(settings: Settings, archive: Archive) -> None:
    from kibitzd.output.kafka_connection import open_cluster
    from kibitzd_pipelines.kafka.table_reader import import_archive

    asyncio.run(import_archive(open_cluster(settings), archive))


def _freeze(games: Iterable[Game], settings: Settings) -> int:
    # These bring PyTorch, which an export alone does without.
    from kibitzd.cli.resources import model_spec
    from kibitzd_models.predictors.registry import load_model, reference_model
    from kibitzd_models.profiles.store import ProfileStore
    from kibitzd_pipelines.datasets.freeze_hold_out import freeze
    from kibitzd_pipelines.fair_play.enrolment import Enroller

    enroller = Enroller(settings.folder, ProfileStore(settings.profiles), reference_model())
    return int(not freeze(games, load_model(model_spec(settings), "cpu"), enroller))
