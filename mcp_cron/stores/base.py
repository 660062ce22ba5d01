"""What a store must do, and how it says that it cannot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from threading import Lock
from typing import NamedTuple, Protocol

from mcp_cron.agenda.agenda import Agenda, Answer, Rule
from mcp_cron.agenda.next_wake import Summary
from mcp_cron.errors import CronError
from mcp_cron.stores.run_log import RunLog
from mcp_cron.text import quoted

TIMEOUT_SECONDS = 4.0
BUSY = "it has been locked for too long, perhaps by a process that is stopped or suspended"
CLOSING = "this process is shutting down"


def unavailable(location: str, cause: object) -> CronError:
    """The error for a store that cannot be used just now."""
    text = (
        f"The store at {location} cannot be used just now: {cause}. The call may not have taken "
        "effect; repeat it when that is fixed."
    )
    return CronError(
        "store_unavailable", f"{text} `mcp-cron doctor` checks the store.", in_chat=text
    )


def too_new(location: object, version: int, known: int) -> CronError:
    """The error for data in a format that only a later release knows."""
    return CronError(
        "store_too_new",
        f"{location} has format version {quoted(version)}, and this mcp-cron knows only up to "
        f"{known}. It has been left untouched. Upgrade mcp-cron. If that is done, restart this "
        "process, or the host that started it.",
    )


@contextmanager
def reporting_os_errors(location: object) -> Iterator[None]:
    """Turn an `OSError` in the block into `store_unavailable`."""
    try:
        yield
    except OSError as error:
        raise unavailable(str(location), error.strerror or error) from error


@contextmanager
def one_at_a_time(mutex: Lock, location: str) -> Iterator[None]:
    """Hold the lock for the block, or raise `store_unavailable` if it stays taken."""
    if not mutex.acquire(timeout=TIMEOUT_SECONDS):
        raise unavailable(location, BUSY)
    try:
        yield
    finally:
        mutex.release()


class PollResult(NamedTuple):
    """What has changed in the store, and when something is next due."""

    changed: frozenset[str]  # the identities that any process has changed since the last poll
    due_at: datetime | None  # when a sweep next has work


class KeyValueStore(Protocol):
    """Small JSON objects kept beside the agendas. Features use it through `tables.Table`."""

    def read(self, kind: str, key: str) -> bytes | None: ...

    def read_all(self, kind: str, prefix: str = "") -> dict[str, bytes]: ...

    def write(self, kind: str, key: str, content: bytes, *, synced: bool) -> None:
        """Store a value. Unless it is `synced`, a power cut may lose it."""

    def delete(self, kind: str, key: str) -> None: ...


class Store(Protocol):
    """Keeps each identity's agenda, and applies rules to it atomically.

    Any thread may call any method. A fault is a `CronError` with a `store_` code.
    """

    on_change: Callable[[], None]
    """Set by the scheduler. The store calls it as soon as it knows that a poll has news."""

    @property
    def location(self) -> str:
        """Where it is, fit to print: it holds no password."""

    @property
    def poll_interval(self) -> float:
        """How many seconds may pass between polls."""

    @property
    def key_values(self) -> KeyValueStore: ...

    def run_logs(self) -> Sequence[RunLog]:
        """The logs that take the runs that rules have staged. The main one comes last."""

    def now(self) -> datetime:
        """The time by the clock that rules are given. Cheap, and it never fails."""

    def read(self, identity: str) -> Agenda:
        """The current agenda. It is shared, so leave it as it is."""

    def read_many(self, identities: Iterable[str]) -> dict[str, Agenda]:
        """Like `read`, in one step. An agenda that alone is unreadable is left out."""

    def update(self, identity: str, rule: Rule[Answer]) -> Answer:
        """Apply a rule atomically. It may be run more than once; only the last run counts."""

    def sweep(self, rule: Rule[None]) -> None:
        """Apply a rule to the agendas that are due, or to a batch of them if they are many."""

    def leads(self) -> bool:
        """Whether this process should sweep at once, or leave it to another for a moment."""

    def poll(self) -> PollResult:
        """Say what has changed since the last poll. Only the scheduler calls it."""

    def summaries(self) -> dict[str, Summary]:
        """A summary of each agenda that holds anything, by identity."""

    def watching_files(self) -> set[str]:
        """The identities that have a file job. Asked after changes, so the rest cost little."""

    def owner_of(self, job_id: str) -> str | None:
        """The identity that has this job, if any does."""

    def close(self) -> None:
        """Finish the write in progress and let go of every lock."""
