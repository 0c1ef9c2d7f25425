import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from kibitzd_pipelines.storage import database
from kibitzd_pipelines.storage.journal import Journal, JournalCursor
from support.evidence import evidence


@pytest.mark.parametrize("copied", [(), ("-wal",), ("-wal", "-shm")])
def test_a_backup_that_cannot_be_written_to_is_read_whole(tmp_path, monkeypatch, copied):
    (backup := tmp_path / "backup").mkdir()
    with closing(Journal(tmp_path)) as journal:
        journal.append([evidence(0, 0), evidence(1, 0)])
        if not copied:
            journal.close()
        for suffix in ("", *copied):
            shutil.copy(f"{journal.path}{suffix}", backup)
    before = sorted(backup.iterdir())
    monkeypatch.setattr(os, "access", lambda *_: False)  # No permission stops root.
    with closing(JournalCursor(backup)) as cursor:
        assert [event.seq for event in cursor] == [1, 2]
        assert sorted(backup.iterdir()) == before


def test_rows_that_a_reader_keeps_on_disk_are_not_called_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_S", 0.01)
    with closing(Journal(tmp_path)) as journal, closing(sqlite3.connect(journal.path)) as reader:
        journal.append([evidence(0, 0)])
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
        with pytest.raises(database.StorageError, match="another program is reading"):
            journal.erase([], "ann", [])
