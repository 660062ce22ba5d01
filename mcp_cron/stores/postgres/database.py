"""A database's address, its clock, and connections that are made when needed and never hang.

`psycopg_pool` does not fit: it connects in the background, so a caller learns that it timed out
but not why, and it backs off for longer and longer while the database is away.
"""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from threading import BoundedSemaphore
from time import monotonic
from typing import Any

import psycopg
from psycopg import errors
from psycopg.abc import RV, Params, PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import TupleRow

from mcp_cron.clock import Clock, system_clock
from mcp_cron.errors import CronError
from mcp_cron.stores.base import BUSY, CLOSING, TIMEOUT_SECONDS, unavailable
from mcp_cron.stores.opening import database_url, unreadable_url
from mcp_cron.stores.postgres.schema import migrate

# With an @ anywhere but at the end of the user's part or in the parameters, libpq could take a
# piece of the password for a host or a database, and name it in an error.
UNAMBIGUOUS = re.compile(r"([^@/?]*@)?[^@/]*(/[^@?]*(\?.*)?)?")
POOL_SIZE = 8
REST_SECONDS = 1.0
SILENT = "the database does not answer"
# Of several hosts in a URL, the one to use is the primary, whichever that is just now.
USUAL_PARAMETERS = {"connect_timeout": 3, "target_session_attrs": "read-write"}
FIXED_PARAMETERS = {"application_name": "mcp-cron", "client_encoding": "UTF8"}
# A frozen server loses its lock before the others tire of waiting for it, and the database gives
# up on a statement before we do. Every statement is written for an index, and a plan made while
# the tables were small must still be good when they are not.
SETTINGS = """
    SET idle_in_transaction_session_timeout = '2s';
    SET lock_timeout = '3s';
    SET statement_timeout = '3500ms';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
    SET plan_cache_mode = force_generic_plan;
    SELECT set_config('search_path', 'mcp_cron,' || current_setting('search_path'), false);
    SET timezone = 'UTC';
    SET datestyle = 'ISO';
    SET mcp_cron.server = 'on'
"""


@dataclass(frozen=True)
class Address:
    """A database's connection parameters, and a `location` that is fit to print."""

    location: str
    parameters: dict[str, Any] = field(repr=False)


def parse_address(url: str) -> Address:
    """Have libpq read the URL, once it is sure that no error could show the password."""
    parts, rest = database_url(url), url.partition("://")[2]
    if parts is None or not UNAMBIGUOUS.fullmatch(rest):
        raise unreadable_url()
    parts.check()
    # Their messages quote the URL, so the refusal must not even have one as its context.
    with suppress(psycopg.Error, UnicodeError):
        parameters: dict[str, Any] = conninfo_to_dict(f"postgresql://{rest}")
        return Address(_location(parameters), parameters)
    raise unreadable_url()


def _location(parameters: dict[str, Any]) -> str:
    user, host, port, database = (
        parameters.get(name, "") for name in ("user", "host", "port", "dbname")
    )
    user = user and f"{user}@"
    if re.fullmatch(r"[\w.-]+", host):
        return f"postgresql://{user}{host}{port and f':{port}'}/{database}"
    query = "&".join(
        f"{name}={parameters[name]}" for name in ("host", "port") if name in parameters
    )
    return f"postgresql://{user}/{database}{query and f'?{query}'}"


class DatabaseClock:
    """Tells the database's time without asking. A `substitute` replaces it altogether."""

    def __init__(self, substitute: Clock | None = None) -> None:
        self._substitute = substitute
        self._offset = timedelta(0)

    def __call__(self) -> datetime:
        return self._substitute() if self._substitute else system_clock() + self._offset

    def heard(self, answer: datetime, asked_at: datetime) -> datetime:
        """Take in a `clock_timestamp()` that has just come back, and give the time for a rule."""
        # It was read at some moment of the round trip. Moving no further than that proves
        # necessary keeps a slow answer from putting the clock back.
        self._offset = min(max(self._offset, answer - system_clock()), answer - asked_at)
        return self._substitute() if self._substitute else answer


def is_storable(text: str) -> bool:
    """Whether the database can take this text.

    PostgreSQL refuses NUL and half a surrogate pair, even in a key that is only looked up.
    """
    return not re.search("[\0\ud800-\udfff]", text)


class Connection(psycopg.Connection[TupleRow]):
    """A connection whose waits have a time limit."""

    def wait(self, gen: PQGen[RV], interval: float = 1.0, timeout: float | None = None) -> RV:
        """Wait for the database, and close the connection if it does not answer.

        A frozen database enforces none of its own timeouts, so we keep one too.
        """
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, TIMEOUT_SECONDS)
        except errors._WaitTimeout:  # private, but a test with a frozen database relies on it
            self.close()
            raise errors.ConnectionTimeout(SILENT) from None

    def was_dropped(self) -> bool:
        """Whether the database has hung up, which takes no round trip to see."""
        try:
            self.pgconn.consume_input()  # its last words
            self.pgconn.consume_input()
        except psycopg.OperationalError:
            return True
        return False


class Database:
    """A small pool of connections to one database."""

    def __init__(self, address: Address) -> None:
        self.location = address.location
        self._address = address
        self._idle: deque[Connection] = deque()
        self._places = BoundedSemaphore(POOL_SIZE)
        self._resting_until = 0.0
        self._closed = False

    def query(self, statement: str, parameters: Params | None = None) -> list[TupleRow]:
        """Run one statement, and give its rows."""
        with self.connection() as connection:
            cursor = connection.execute(statement, parameters)
            return [] if cursor.rownumber is None else cursor.fetchall()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Borrow a connection. Each statement commits by itself."""
        if not self._places.acquire(timeout=TIMEOUT_SECONDS):
            raise unavailable(self.location, SILENT)
        try:
            with self.reporting():
                connection = self._reuse() or self.connect()
                try:
                    yield connection
                except psycopg.Error:
                    connection.close()  # its successor looks at the schema again
                    raise
                finally:
                    self._give_back(connection)
        finally:
            self._places.release()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn the driver's errors into `store_unavailable`.

        Just after a timeout, it refuses at once.
        """
        if self._closed:
            raise unavailable(self.location, CLOSING)
        if monotonic() < self._resting_until:
            raise unavailable(self.location, SILENT)
        try:
            yield
        except psycopg.Error as error:
            if isinstance(error, errors.ConnectionTimeout):
                # Those who queued behind this call must not each wait as long again.
                self._resting_until = monotonic() + REST_SECONDS
                self._close_idle()
            raise self._fault(error) from None

    def _fault(self, error: psycopg.Error) -> CronError:
        if isinstance(error, errors.LockNotAvailable):
            return unavailable(self.location, BUSY)
        # The lines after the first may quote a record.
        return unavailable(self.location, str(error).partition("\n")[0].rstrip(". "))

    def connect(self) -> Connection:
        """A connection of the caller's own, to a schema that is up to date."""
        parameters = {**USUAL_PARAMETERS, **self._address.parameters, **FIXED_PARAMETERS}
        connection = Connection.connect(autocommit=True, **parameters)
        try:
            if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
                raise unavailable(self.location, "the database's encoding must be UTF8")
            connection.execute(SETTINGS)
            migrate(connection, self.location)
        except BaseException:
            connection.close()
            raise
        return connection

    def _reuse(self) -> Connection | None:
        with suppress(IndexError):
            while (connection := self._idle.pop()).was_dropped():
                connection.close()
            return connection
        return None

    def _give_back(self, connection: Connection) -> None:
        if connection.pgconn.transaction_status == TransactionStatus.IDLE and not self._closed:
            self._idle.append(connection)
        else:
            connection.close()

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        """Let the statements in progress finish, but do not wait for a database that is gone."""
        self._closed = True
        deadline = monotonic() + REST_SECONDS
        taken = sum(
            self._places.acquire(timeout=max(0, deadline - monotonic())) for _ in range(POOL_SIZE)
        )
        self._close_idle()
        for _ in range(taken):
            self._places.release()
