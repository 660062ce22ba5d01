"""A turn in progress, its leases, and the part of a consumer that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from time import time
from typing import Any, Literal, NamedTuple

import anyio

from mcp_cron.agenda.limits import WHOLE_RESULT_BYTES
from mcp_cron.agenda.records import Outcome, Status
from mcp_cron.agenda.turn_records import NO_DETAILS, OwnReport
from mcp_cron.errors import CronError
from mcp_cron.service.replies import Acknowledged, EventView
from mcp_cron.text import cut
from mcp_cron.worker.source import EventSource

RENEWAL_SECONDS = 5  # at most, because a renewal is also how a turn learns that it was cancelled
Standing = Literal[
    "held",
    "reported",  # the run has ended otherwise: by its check, or by a host's own `ack_event`
    "cancelled",
    "lost",  # it was handed back, or claimed again
    "forgotten",  # it is no longer on record, so nobody else can have it
]
EventFilter = Callable[[EventView], bool]


class Report(NamedTuple):
    """What came of a turn."""

    outcome: Literal["done", "failed", "blocked", "delivered", "retry", "release"]
    result: str | None = None
    quiet: bool = False
    cautions: tuple[str, ...] = ()


RELEASE = Report("release")


class Lease:
    """A claimed event, and what the source last said of it."""

    def __init__(self, source: EventSource, event: EventView) -> None:
        self.event = event
        self.details = NO_DETAILS
        self.standing: Standing = "held"
        self.status: Status = "running"
        self.closed = False
        self._own_reports: list[OwnReport] = []
        self._taken_reports: list[OwnReport] = []
        self._source = source
        self._sent_details = self.details
        self._renewed_at = time()
        self._acking = anyio.Lock()  # a renewal must not overtake the report

    @property
    def has_new_details(self) -> bool:
        return replace(self.details, steps=()) != self._sent_details

    async def renew(self) -> None:
        """Renew the lease, and learn where it stands."""
        async with self._acking:
            if self.closed or self.standing != "held" or not (reply := await self._ack("working")):
                return
        if self.status == "running":
            self._renewed_at = time()
        elif self.status == "cancelled":
            if reply.get("reason_code") != "cancelled_by_its_turn":
                self.standing = "cancelled"
        # An ending still counts for an event that died while the worker was out of touch.
        elif self.status != "dead" or time() - self._renewed_at < self._source.lease_seconds:
            self.standing = "reported"

    def take_own_reports(self) -> list[OwnReport]:
        """What renewals have learnt of a turn's own `ack_event` calls since this was last asked."""
        new = [own for own in self._own_reports if own not in self._taken_reports]
        self._taken_reports += new
        return new

    async def close(self, report: Report) -> None:
        """Send the report, if the event is still ours to report on. Repeating it is harmless."""
        async with self._acking:
            is_over = self.standing == "reported" and report is RELEASE  # as after a check's no
            if not (self.closed or is_over or self.standing in ("lost", "forgotten")):
                cautions = tuple(dict.fromkeys((*report.cautions, *self.details.cautions)))
                self.details = replace(self.details, quiet=report.quiet, cautions=cautions)
                await self._ack(report.outcome, report.result)
            self.closed = True

    async def _ack(self, outcome: Outcome, result: str | None = None) -> Acknowledged | None:
        brief = replace(self.details, steps=())  # an open event keeps no steps
        details = brief if outcome == "working" else self.details
        result = cut(result, WHOLE_RESULT_BYTES) if result else None
        try:
            reply = await self._source.ack(self.event, outcome, result, details)
        except CronError as error:
            if error.code not in ("conflict", "not_found"):
                raise
            self.standing = "lost" if error.code == "conflict" else "forgotten"
            return None
        self.status, self._sent_details = reply["status"], brief
        self._own_reports = reply.get("own_reports", [])
        return reply


def any_event(_event: EventView) -> bool:
    return True


class RunningTurn:
    """One run of the handler: for one event, or for a batch."""

    def __init__(self, lease: Lease, interrupts: "RunningTurn | None" = None) -> None:
        self.event = lease.event
        self.leases = [lease]
        self.interrupts = interrupts  # the turn that has to end before this one starts
        self.report = RELEASE
        self.batch_reports: dict[Lease, Report] = {}  # for the events after the first
        self.released_because = ""
        self.may_wait = True  # this worker will take other events, and no person waits for it
        self.has_started = False  # a program has been started for it
        self.is_put_off = False  # its events were released, to be claimed again soon
        self.scope = anyio.CancelScope()
        self.began_at = anyio.current_time()
        self.ended = anyio.Event()

    def add_details(self, **details: Any) -> None:
        """Add parts of `TurnDetails` to the report. Only one run of a batch has the usage."""
        for lease in self.leases:
            if not lease.closed:
                lease.details = replace(lease.details, **details)
                details.pop("usage", None)

    def add_cautions(self, *cautions: str) -> None:
        """Add sentences about what went wrong beside the outcome."""
        for lease in self.leases:
            lease.details = replace(lease.details, cautions=(*lease.details.cautions, *cautions))

    def report_on(self, lease: Lease) -> Report:
        """What came of one of its events."""
        return RELEASE if self.report is RELEASE else self.batch_reports.get(lease, self.report)

    def stop(self, because: str, *, after: float = 0) -> None:
        """Cancel the handler. Unless it has returned by then, the events are released."""
        self.released_because = self.released_because or because
        self.scope.deadline = min(self.scope.deadline, anyio.current_time() + after)


class Handler(ABC):
    """What one kind of consumer adds to the worker."""

    # Held from the claim to the end of the turn.
    lock: AbstractAsyncContextManager[object] = nullcontext()

    def parallel(self) -> int:
        """How many turns may run at once."""
        return 1

    def may_batch(self, event: EventView) -> bool:
        """Whether this event may share a turn with others."""
        return True

    async def may_start(self, running: Sequence[RunningTurn]) -> EventFilter | None:
        """Which events may start now beside these turns, or `None` if none may.

        Others are not claimed. Returning `any_event` itself allows a quicker way to claim.
        """
        return any_event

    @abstractmethod
    async def run(self, turn: RunningTurn) -> Report:
        """Prepare and run the turn. Once this has ended, nothing of the turn may be left."""

    @abstractmethod
    def ended(self, turn: RunningTurn, lease: Lease) -> None:
        """Take note that an event's turn is over.

        If `lease.closed` is false, the report was not sent.
        """
