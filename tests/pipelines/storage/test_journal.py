import json
import sqlite3
from contextlib import closing

import pytest

from kibitzd_models.errors import InputError
from kibitzd_pipelines import events
from kibitzd_pipelines.storage.database import StorageError
from kibitzd_pipelines.storage.journal import Journal, JournalCursor


def append(folder, *keep_plies, game="g"):
    with closing(Journal(folder)) as journal:
        journal.append([events.Correction(id="x", game=game, keep_plies=n) for n in keep_plies])


def read(folder, after=0):
    with closing(JournalCursor(folder, after)) as cursor:
        return list(map(json.loads, cursor.read()))


def test_origin_and_sequence_carry_on_after_reopening(tmp_path):
    append(tmp_path, 1, 2)
    append(tmp_path, 3)
    stored = read(tmp_path)
    assert [(event["seq"], event["keep_plies"]) for event in stored] == [(1, 1), (2, 2), (3, 3)]
    assert len({event["origin"] for event in stored}) == 1
    assert read(tmp_path, after=2) == stored[2:]


def test_odd_names_and_folders_stay_text(tmp_path):
    folder, game = tmp_path / "a?b #c%20", "'); DROP TABLE events; --\n"
    append(folder, 1, game=game)
    assert read(folder)[0]["game"] == game


def test_a_second_writer_is_refused(tmp_path):
    with closing(Journal(tmp_path)), pytest.raises(StorageError, match="another kibitzd"):
        Journal(tmp_path)


def test_a_newer_or_foreign_file_is_left_alone(tmp_path):
    append(tmp_path, 1)
    path = tmp_path / "journal.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(StorageError, match="newer kibitzd"):
        Journal(tmp_path)
    path.write_bytes(b"notes" * 100)
    with pytest.raises(StorageError, match="not a database"):
        Journal(tmp_path)
    assert path.read_bytes() == b"notes" * 100


def test_reading_where_there_is_no_journal_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match="--data-dir"):
        JournalCursor(tmp_path)
