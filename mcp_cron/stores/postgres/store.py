"""The PostgreSQL store, with its key-value store and its run log.

A write is one statement that takes effect only if the agenda still has the revision that was
read, and safety rests on that alone. So a server holds no lock while it thinks, and one that
freezes is in nobody's way. Only a writer that has lost a race locks the identity's row, so that
it cannot lose again.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from time import monotonic
from typing import Any

from psycopg import ClientCursor

from mcp_cron.agenda.agenda import EPOCH, Agenda, Answer, Rule
from mcp_cron.agenda.limits import CLOCK_SLIP
from mcp_cron.agenda.next_wake import Summary, is_ahead
from mcp_cron.clock import Clock, system_clock
from mcp_cron.stores.base import PollResult
from mcp_cron.stores.postgres import agendas
from mcp_cron.stores.postgres.agendas import Agendas, Reading
from mcp_cron.stores.postgres.database import (
    Connection,
    Database,
    DatabaseClock,
    is_storable,
    parse_address,
)
from mcp_cron.stores.postgres.feed import HEARTBEAT_SECONDS, Feed
from mcp_cron.stores.postgres.rows import Versioned
from mcp_cron.stores.postgres.schema import VERSION, check_version
from mcp_cron.stores.run_log import LAST_CHARACTER, RunLog

READ = "SELECT document::text FROM mcp_cron.shelf WHERE kind = %s AND key = %s"
READ_ALL = """
    SELECT key, document::text FROM mcp_cron.shelf WHERE kind = %s AND key BETWEEN %s AND %s
"""
WRITE = """
    INSERT INTO mcp_cron.shelf VALUES (%s, %s, %s::jsonb)
    ON CONFLICT (kind, key) DO UPDATE SET document = excluded.document
"""
WRITE_UNSYNCED = WRITE + "RETURNING set_config('synchronous_commit', 'off', true)"
DELETE = "DELETE FROM mcp_cron.shelf WHERE kind = %s AND key = %s"
log = logging.getLogger(__name__)
# One sweep is about a tenth of a second of work, so the scheduler soon gets back to its waiters.
BATCH = {"agendas": 200, "records": 1000}
RECORDS_IN_A_WRITE = 200
TAKEN_FOR = timedelta(seconds=2)  # after which another server may sweep the same agenda
FAULT_PUT_OFF = timedelta(minutes=1)


class PostgresKeyValues:
    """A `KeyValueStore` in a table."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, kind: str, key: str) -> bytes | None:
        rows = self._database.query(READ, [kind, key]) if is_storable(key) else []
        return rows[0][0].encode() if rows else None

    def read_all(self, kind: str, prefix: str = "") -> dict[str, bytes]:
        rows = self._database.query(READ_ALL, [kind, prefix, prefix + LAST_CHARACTER])
        return {key: text.encode() for key, text in rows}

    def write(self, kind: str, key: str, content: bytes, *, synced: bool) -> None:
        self._database.query(WRITE if synced else WRITE_UNSYNCED, [kind, key, content.decode()])

    def delete(self, kind: str, key: str) -> None:
        if is_storable(key):
            self._database.query(DELETE, [kind, key])


class PostgresLog(RunLog):
    """A `RunLog` in a table."""

    _like = "ILIKE"

    def __init__(self, database: Database) -> None:
        self._database = database
        self.location = f"in {database.location}"

    def _execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        if not all(is_storable(value) for value in values if isinstance(value, str)):
            return []
        # The values are bound here, so that each query is planned for them and for the table's
        # present size. A prepared plan chose a wrong index once the log had grown.
        with self._database.connection() as connection:
            cursor = ClientCursor(connection).execute(statement.replace("?", "%s"), values)
            return cursor.fetchall()

    def delete(self, identity: str, event_ids: Collection[str]) -> None:
        self._execute(agendas.DELETE_RUNS, [identity, [*event_ids]])


class PostgresStore:
    """A `Store` in PostgreSQL, which writes by compare-and-swap."""

    poll_interval = 1.0

    def __init__(self, url: str, clock: Clock | None = None) -> None:
        self._database = Database(parse_address(url))
        self.location = self._database.location
        self.key_values = PostgresKeyValues(self._database)
        self._log = PostgresLog(self._database)
        self.on_change: Callable[[], None] = lambda: None
        self._clock = DatabaseClock(clock)
        self._feed = Feed(self._database, lambda: self.on_change())
        self._agendas = Agendas(self.location, self._clock, self._feed)
        self._wake_at: datetime | None = None
        self._dated: datetime | None = None
        self._look_again_at = 0.0

    def run_logs(self) -> list[PostgresLog]:
        return [self._log]

    def now(self) -> datetime:
        return self._clock()

    def read(self, identity: str) -> Agenda:
        with self._database.connection() as connection:
            return self._agendas.read(connection, [identity]).of(identity).agenda

    def read_many(self, identities: Iterable[str]) -> dict[str, Agenda]:
        with self._database.connection() as connection:
            versions = self._agendas.read(connection, identities).versions
        return {identity: versioned.agenda for identity, versioned in versions.items()}

    def update(self, identity: str, rule: Rule[Answer]) -> Answer:
        with self._database.connection() as connection:
            outcome = self._attempt(connection, identity, rule)
            while outcome is None:
                with connection.transaction():
                    connection.execute(agendas.LOCK, [identity])
                    outcome = self._attempt(connection, identity, rule)
        answer, written = outcome
        self._agendas.committed(written)
        return answer

    def _attempt(
        self, connection: Connection, identity: str, rule: Rule[Answer]
    ) -> tuple[Answer, dict[str, Versioned]] | None:
        """The answer and what was written, or None if another writer came first."""
        reading = self._agendas.read(connection, [identity])
        before = reading.of(identity).agenda
        draft = before.copy()
        answer = rule(draft, reading.now)
        if draft == before:
            return answer, {}
        written = self._agendas.write(connection, reading, {identity: draft})
        return (answer, written) if written else None

    def sweep(self, rule: Rule[None]) -> None:
        self._look_again_at = 0.0
        now = self.now()
        times = {"now": now, "far_ahead": now + CLOCK_SLIP, "until": now + TAKEN_FOR}
        rows = self._database.query(agendas.TAKE_DUE, {**times, **BATCH, "version": VERSION})
        if not rows:
            return
        taken, records = [row[0] for row in rows], sum(row[1] for row in rows)
        parts = min(len(taken), 1 + records // RECORDS_IN_A_WRITE)
        # The database writes one part while this thread works out the next.
        with ThreadPoolExecutor(1) as writer:
            writes = []
            for part in range(parts):
                reading, drafts = self._drafted(taken[part::parts], rule)
                writes.append(writer.submit(self._write, reading, drafts))
                for identity, fault in reading.unreadable.items():
                    log.error("%s", fault)
                    delay = {"taken_until": times["until"], "until": now + FAULT_PUT_OFF}
                    self._database.query(agendas.PUT_OFF, {"identity": identity, **delay})
        for write in writes:
            for identity in write.result():
                self.update(identity, rule)
        self.on_change()  # even if no agenda changed, the next batch must not wait

    def _drafted(self, names: list[str], rule: Rule[None]) -> tuple[Reading, dict[str, Agenda]]:
        with self._database.connection() as connection:
            reading = self._agendas.read(connection, names)
        drafts = {name: versioned.agenda.copy() for name, versioned in reading.versions.items()}
        for draft in drafts.values():
            rule(draft, reading.now)
        return reading, drafts

    def _write(self, reading: Reading, drafts: dict[str, Agenda]) -> set[str]:
        """Write the drafts, and give the identities for which another writer came first."""
        with self._database.connection() as connection:
            written = self._agendas.write(connection, reading, drafts)
        self._agendas.committed(written)
        return drafts.keys() - written.keys()

    def leads(self) -> bool:
        return True

    def poll(self) -> PollResult:
        if not self._feed.listening:
            self._look_again_at = 0.0
            self._feed.listen()
        changed = self._feed.take()
        if changed or monotonic() >= self._look_again_at:
            try:
                self._look_ahead()
            except BaseException:
                self._feed.put_back(changed)
                raise
        return PollResult(changed, EPOCH if is_ahead(self._dated, self.now()) else self._wake_at)

    def _look_ahead(self) -> None:
        asked_at = system_clock()
        [(self._wake_at, self._dated, time, version)] = self._database.query(agendas.HORIZON)
        check_version(version, self.location)
        self._clock.heard(time, asked_at)
        self._look_again_at = monotonic() + HEARTBEAT_SECONDS

    def summaries(self) -> dict[str, Summary]:
        rows = self._database.query(agendas.SUMMARIES)
        return {row[0]: Summary._make((*row[1:-1], frozenset(row[-1]))) for row in rows}

    def watching_files(self) -> set[str]:
        return {identity for (identity,) in self._database.query(agendas.WATCHING_FILES)}

    def owner_of(self, job_id: str) -> str | None:
        rows = self._database.query(agendas.OWNER, [job_id]) if is_storable(job_id) else []
        return rows[0][0] if rows else None

    def close(self) -> None:
        self._feed.close()
        self._database.close()
