"""The two stores, and what it takes to wrong each of them.

Both are opened with a work folder, and optionally a tiny disk to lie on and a clock to go by.
"""

import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support.postgres import PostgresServer, sql
from torture.isolation import mounted


class Folder:
    def __init__(self, folder, scratch):
        self.folder = folder
        self.location = str(folder)
        self._scratch = scratch

    def size(self):
        """The bytes that it takes, without the run log, which is meant to grow."""
        total = 0
        for path in self.folder.rglob("*"):
            with suppress(FileNotFoundError):
                total += 0 if path.name.startswith("runs.") else path.stat().st_size
        return total

    def writers(self, pids):
        """Those of the processes that may be in the middle of a write: here, at most one."""
        with suppress(FileNotFoundError):
            inode = f":{(self.folder / 'state.lock').stat().st_ino}"
            locks = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
            holders = {int(lock[4]) for lock in locks if lock[5].endswith(inode)}
            return holders & set(pids)
        return set()

    @contextmanager
    def looking_for_writers(self):
        yield self.writers

    def break_locks(self):
        for name in ("state.lock", "leader.lock"):
            (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def read_only(self):
        """Root ignores permissions, and a mount with open files cannot be made read-only. So a
        read-only view of the folder is laid over it."""
        self._scratch.mkdir(exist_ok=True)
        with (
            mounted(self._scratch, "--bind", "-o", "ro", self.folder) as view,
            mounted(self.folder, "--bind", view),
        ):
            yield


class Database:
    SESSIONS = "FROM pg_stat_activity WHERE application_name = 'mcp-cron'"

    def __init__(self, server):
        self.server = server
        self.location = server.new_database()

    def size(self):
        """The bytes that it takes without the run log, once autovacuum's work is done."""
        sql(self.location, "VACUUM")
        size = "pg_database_size(current_database()) - pg_total_relation_size('mcp_cron.run_log')"
        return sql(self.location, f"SELECT {size}")[0][0]

    @contextmanager
    def looking_for_writers(self):
        """Only a writer that has lost a race takes a lock, so each look starts a race. The
        database does not know which process has the lock: the answer is all, or none."""
        race = """
            UPDATE mcp_cron.identities SET revision = gen_random_uuid()
            WHERE identity IN (SELECT identity FROM mcp_cron.identities FOR UPDATE SKIP LOCKED)
        """
        locking = "state = 'idle in transaction' AND backend_xid IS NOT NULL"

        def writers(pids):
            connection.execute(race)
            found = connection.execute(f"SELECT {self.SESSIONS} AND {locking}").rowcount
            return set(pids) if found else set()

        with psycopg.connect(self.location, autocommit=True) as connection:
            yield writers

    def break_locks(self):
        sql(self.server.url(), f"SELECT pg_terminate_backend(pid) {self.SESSIONS}")

    @contextmanager
    def read_only(self):
        self._set("default_transaction_read_only", "on")
        try:
            yield
        finally:
            self._set("default_transaction_read_only", "off")

    def move_to(self, disk):
        """Its tables go on the tiny disk. Its write-ahead log would not fit."""
        tables = disk.folder / "tables"
        tables.mkdir()
        shutil.chown(tables, self.server.folder.owner())
        sql(self.location, f"CREATE TABLESPACE tiny LOCATION '{tables}'")
        self._set("default_tablespace", "tiny")

    def _set(self, name, value):
        sql(self.server.url(), f"ALTER SYSTEM SET {name} = '{value}'")
        sql(self.server.url(), "SELECT pg_reload_conf()")
        while sql(self.server.url(), f"SHOW {name}") != [(value,)]:
            time.sleep(0.01)


@contextmanager
def folder_store(work, disk=None, _clock=None):
    folder = (disk.folder if disk else work) / "store"
    folder.mkdir(mode=0o700)
    yield Folder(folder, work / "view")


@contextmanager
def postgres_store(_work, disk=None, clock=None):
    with PostgresServer(env=clock and clock.environment) as server:
        database = Database(server)
        if disk:
            database.move_to(disk)
        yield database


STORES = {"folder": folder_store, "postgres": postgres_store}
