"""Where a runner's work comes from: a store that it opens itself, or a server."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Protocol

from mcp_cron.core.arguments import AckEvent, ClaimEvents
from mcp_cron.core.records import Status
from mcp_cron.service.replies import Claimed, EventView, JobView, RunView
from mcp_cron.stores.base import KeyValueStore

RETRY_SECONDS = 1.0  # after a fault that may pass


class Source(Protocol):
    """One identity's work. Any thread may call any method, and a fault is a `CronError`."""

    @property
    def location(self) -> str:
        """Where it is, fit to print."""

    @property
    def environment(self) -> Mapping[str, str]:
        """What tells a turn where its job is kept."""

    @property
    def folder(self) -> Path:
        """A private folder on this machine, for logs and locks."""

    @property
    def key_values(self) -> KeyValueStore:
        """For what the runner must remember after a restart."""

    @property
    def key(self) -> str:
        """Sets this identity's documents on the shelf apart."""

    def watch(self, on_change: Callable[[], None]) -> None:
        """Call `on_change`, which must not block, whenever anything may have changed."""

    def fire_due(self) -> None:
        """See to it that every slot that has come is an event."""

    def claim(self, request: ClaimEvents) -> Claimed: ...

    def claim_when_due(self, request: ClaimEvents) -> Future[Claimed]:
        """Wait for an event. It may come back empty after a while. Cancel it to give up."""

    def ack(self, report: AckEvent, log: str | None) -> Status: ...

    def inbox(self) -> list[EventView]:
        """In the order of claiming. A server shows only the first of many."""

    def runs(self, status: Status) -> list[RunView]: ...

    def jobs(self) -> list[JobView]: ...
