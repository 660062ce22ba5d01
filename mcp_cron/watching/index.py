"""What a file job's tree held when it was last looked at: one SQLite file a job, shared by every
process on this machine.

A change is recorded together with a numbered batch of its paths, and the batch is kept until the
store has it. The job remembers the last number that it took. So a change is reported exactly once,
whichever process sees it and wherever one is stopped.
"""

import json
import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from mcp_cron.agenda.kinds.file import FileTrigger
from mcp_cron.agenda.records import Job
from mcp_cron.runs.file_changes import Batch
from mcp_cron.stores.files import make_private_folder
from mcp_cron.text import hashed_key
from mcp_cron.watching.pattern import prefix_of
from mcp_cron.watching.scan import Problems, Stamps

if TYPE_CHECKING:
    from sqlite3 import Connection

UNUSED_SECONDS = 90 * 24 * 3600
SCHEMA = (
    "CREATE TABLE state (id TEXT, revision INTEGER, problems TEXT)",
    "CREATE TABLE files (path BLOB PRIMARY KEY, stamp TEXT) WITHOUT ROWID",
    "CREATE TABLE batches (number INTEGER PRIMARY KEY, paths TEXT, file_time INTEGER)",
)
BELOW = "SELECT path, stamp FROM files WHERE path = ? OR (path >= ? AND path < ?)"


class Index:
    """The last known files of one job, and the batches of changes that the store may lack."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def exists(self) -> bool:
        if not self.file.exists():
            return False
        with self._transaction() as database:
            return _has_tables(database)

    def create(self, files: Stamps) -> None:
        """Make the index with these files, unless another process just has."""
        _touch_private(self.file)
        with self._transaction("IMMEDIATE") as database:
            if not _has_tables(database):
                for statement in SCHEMA:
                    database.execute(statement)
                database.execute("INSERT INTO state VALUES (?, 0, '{}')", [uuid4().hex[:16]])
                _write(database, files)

    def read(self, roots: Collection[str] | None) -> tuple[int, Stamps]:
        """The revision, and the files at or below the roots. With `None`, every file."""
        with self._transaction() as database:
            if roots is None:
                rows = database.execute("SELECT path, stamp FROM files").fetchall()
            else:
                rows = [row for root in roots for row in database.execute(BELOW, _range(root))]
            [revision] = database.execute("SELECT revision FROM state").fetchone()
        return revision, {os.fsdecode(path): stamp for path, stamp in rows}

    def record(
        self, revision: int, changes: Mapping[str, str | None], paths: str, file_time: int
    ) -> bool:
        """Keep new stamps and their batch, unless others were recorded since that revision."""
        # By the clock, so that numbers still rise after an older copy of this file is put back.
        number = max(revision + 1, time.time_ns() // 1000)
        with self._transaction("IMMEDIATE") as database:
            advance = "UPDATE state SET revision = ? WHERE revision = ?"
            if not database.execute(advance, [number, revision]).rowcount:
                return False
            _write(database, changes)
            database.execute("INSERT INTO batches VALUES (?, ?, ?)", [number, paths, file_time])
        return True

    def batches(self) -> list[Batch]:
        """The batches that the store may not have yet, oldest first."""
        with self._transaction() as database:
            query = "SELECT id, number, paths, file_time FROM state, batches ORDER BY number"
            return [Batch(*row) for row in database.execute(query)]

    def drop_batches(self, through: int) -> None:
        """Forget the batches up to and including that number."""
        with self._transaction("IMMEDIATE") as database:
            database.execute("DELETE FROM batches WHERE number <= ?", [through])

    def problems(self) -> Problems:
        """What last kept the tree from being watched in full."""
        with self._transaction() as database:
            [text] = database.execute("SELECT problems FROM state").fetchone()
        problems: Problems = json.loads(text)
        return problems

    def set_problems(self, problems: Problems) -> None:
        with self._transaction("IMMEDIATE") as database:
            database.execute("UPDATE state SET problems = ?", [json.dumps(problems)])

    def remove(self) -> None:
        with suppress(OSError):
            self.file.unlink()

    @contextmanager
    def _transaction(self, mode: str = "DEFERRED") -> Iterator["Connection"]:
        """Open the database for one transaction. Every fault is an `OSError`."""
        import sqlite3  # most processes have no file job

        try:
            with closing(sqlite3.connect(self.file, isolation_level=None)) as database, database:
                database.execute(f"BEGIN {mode}")
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                self.remove()  # the next scan makes a new one, and goes by the files' times
            raise OSError(f"{self.file}: {error}") from error


class Indexes:
    """The indexes of a store's file jobs, in a folder within the store's own."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self._folder = store / "watched"

    def of(self, job: Job) -> Index:
        return self._named(job.identity, job.id, path_of(job), job.progress.files.start_tick)

    def staged(self, identity: str, path: str) -> Index:
        """Where an index waits while its job is being stored."""
        return self._named(identity, path)

    def adopt_staged(self, job: Job) -> None:
        """Move the staged index to the job's own name, unless the job has one.

        Both the job's maker and its watchers call this, since either may be first.
        """
        if not (file := self.of(job).file).exists():
            with suppress(OSError):
                self.staged(job.identity, path_of(job)).file.rename(file)

    def clock_offset(self) -> int:
        """By how many nanoseconds the times of files are ahead of this process's clock."""
        _touch_private(probe := self._folder / "clock")
        offset = probe.stat().st_mtime_ns - time.time_ns()
        return offset if abs(offset) > 2e9 else 0  # some disks count in steps of two seconds

    def remove_unused(self, used: Collection[Path]) -> None:
        """Delete the old indexes of jobs that ended while nothing watched.

        A recent one is kept, since it may be of a job that this process cannot see.
        """
        with suppress(OSError):
            for file in self._folder.glob("*.sqlite"):
                if file not in used and time.time() - file.stat().st_mtime > UNUSED_SECONDS:
                    file.unlink()

    def _named(self, *parts: object) -> Index:
        return Index(self._folder / f"{hashed_key(*parts)}.sqlite")


def path_of(job: Job) -> str:
    """The path that a job watches. It is empty for a job of another kind."""
    return (isinstance(job.schedule, FileTrigger) and job.schedule.path) or ""


def _touch_private(file: Path) -> None:
    make_private_folder(file.parent)
    file.touch(mode=0o600)


def _has_tables(database: "Connection") -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master").fetchone())


def _range(root: str) -> tuple[bytes, bytes, bytes]:
    prefix = os.fsencode(prefix_of(root))
    return os.fsencode(root), prefix, prefix[:-1] + bytes([prefix[-1] + 1])


def _write(database: "Connection", stamps: Mapping[str, str | None]) -> None:
    there = ((os.fsencode(path), stamp) for path, stamp in stamps.items() if stamp)
    gone = ([os.fsencode(path)] for path, stamp in stamps.items() if not stamp)
    database.executemany("REPLACE INTO files VALUES (?, ?)", there)
    database.executemany("DELETE FROM files WHERE path = ?", gone)
