"""Reads the workers' tables from their changelogs, wherever the workers are."""

import msgspec

from kibitzd_pipelines.events import GameSummary
from kibitzd_pipelines.kafka.cluster import Cluster
from kibitzd_pipelines.storage.archive import Archive, archive_game


async def read_table(cluster: Cluster, table: str) -> dict[str, bytes]:
    latest = {key.decode(): value async for key, value in cluster.read(cluster.changelog(table))}
    return {key: value for key, value in latest.items() if value is not None}


async def import_archive(cluster: Cluster, archive: Archive) -> None:
    """Adds every daemon's games to a local archive."""
    async for _, accounts in cluster.read(cluster.changelog("archive")):
        for summary in msgspec.json.decode(accounts or b"[]", type=list[GameSummary]):
            archive_game(archive, summary)
        archive.commit()  # A daemon may be writing to it too.
