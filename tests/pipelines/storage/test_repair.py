"""On copies of the data folder that 0.1.0 left."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.damage import FORMATS, find_damage
from kibitzd_pipelines.storage.database import StorageError
from kibitzd_pipelines.storage.journal import Journal, JournalCursor
from kibitzd_pipelines.storage.repair import repair

SAMPLE = Path(__file__).parents[2] / "releases" / "0.1.0"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name in FORMATS:
        shutil.copy(SAMPLE / name, folder)
    return folder


def execute(path, sql):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


def test_a_sound_folder_is_left_alone(folder):
    assert not list(repair(folder)) and not (folder / "damaged").exists()


def test_one_bad_game_costs_the_archive_only_that_game(folder):
    path = folder / "archive.sqlite"
    ids = {id_ for (id_,) in execute(path, "SELECT id FROM games")}
    execute(path, f"UPDATE games SET accounts = x'00' WHERE id = '{min(ids)}'")
    damaged = path.read_bytes()
    (done,) = repair(folder)
    with closing(Archive(folder)) as archive:
        assert {summary.game for summary in archive.summaries()} == ids - {min(ids)}
    assert done.original.read_bytes() == damaged


def test_a_journal_keeps_its_longest_unbroken_run_and_never_reuses_a_number(folder):
    with closing(Journal(folder)) as journal:
        origin, last_seq = journal.origin, journal.last_seq
    execute(
        folder / "journal.sqlite", f"UPDATE events SET body = '{{' WHERE seq IN (3, {last_seq})"
    )
    assert len(list(repair(folder))) == 1
    with closing(Journal(folder)) as journal, closing(JournalCursor(folder)) as cursor:
        assert [event.seq for event in cursor] == list(range(4, last_seq))
        assert (journal.origin, journal.last_seq) == (origin, last_seq)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("harm", ["cut short", "header", "pages"])
def test_any_damage_is_found_and_repaired(folder, name, harm):
    content, rng = bytearray((path := folder / name).read_bytes()), random.Random(0)
    if harm == "cut short":
        del content[len(content) * 2 // 3 :]
    else:
        for page in [0] if harm == "header" else range(1, len(content) // 4096, 3):
            content[4096 * page : 4096 * (page + 1)] = rng.randbytes(4096)
    path.write_bytes(content)
    assert [done.path for done in repair(folder)] == [path]
    assert not list(find_damage(folder))
    FORMATS[name].create(folder).close()


def test_the_start_of_a_journal_that_was_cut_short_is_kept(folder):
    content = (path := folder / "journal.sqlite").read_bytes()
    ((count,),) = execute(path, "SELECT count(*) FROM events")
    path.write_bytes(content[: len(content) * 2 // 3])
    (done,) = repair(folder)
    assert done.records_kept > count / 2


def test_a_folder_that_a_daemon_is_using_is_not_repaired(folder):
    with closing(Journal(folder)), pytest.raises(StorageError, match="another kibitzd"):
        list(repair(folder))
