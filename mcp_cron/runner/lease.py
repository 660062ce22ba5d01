"""The runner's hold on one event."""

from time import time
from typing import Literal

from mcp_cron.core.arguments import AckEvent, ClaimEvents
from mcp_cron.core.limits import RESULT_BYTES
from mcp_cron.core.records import Outcome, Status
from mcp_cron.errors import CronError
from mcp_cron.runner.source import Source
from mcp_cron.service.replies import EventView
from mcp_cron.text import cut

LEASE_SECONDS = 30  # how long the event of a killed runner waits
RENEWAL_SECONDS = 5

# held: the runner is to report. reported: the turn did. lost: it was handed back or claimed again.
Standing = Literal["held", "reported", "cancelled", "lost"]


def claim_of(event_id: str | None = None) -> ClaimEvents:
    return ClaimEvents(event_id=event_id, lease_seconds=LEASE_SECONDS)


class Lease:
    def __init__(self, source: Source, event: EventView) -> None:
        self._source = source
        self._renewed_at = time()
        self._closed = False
        self.event = event
        self.log: str | None = None
        self.standing: Standing = "held"
        self.status: Status = "running"

    def renew(self) -> None:
        """Renew it, and learn where it stands."""
        if self.standing != "held" or not self._ack("working"):
            return
        if self.status == "running":
            self._renewed_at = time()
        elif self.status == "cancelled":
            self.standing = "held" if self._cancelled_its_own_job() else "cancelled"
        # An ending still counts for an event that died while the runner was out of touch.
        elif not (self.status == "dead" and time() - self._renewed_at >= LEASE_SECONDS):
            self.standing = "reported"

    def _cancelled_its_own_job(self) -> bool:
        return any(
            (run["event_id"], run["reason_code"])
            == (self.event["event_id"], "cancelled_by_its_turn")
            for run in self._source.runs("cancelled")
        )

    def report(self, outcome: Outcome, result: str | None = None) -> None:
        """Give the last word on the event, if that is still the runner's to give."""
        if self.standing in ("held", "cancelled") and not self._closed:
            self._ack(outcome, result)
            self._closed = True

    def _ack(self, outcome: Outcome, result: str | None = None) -> bool:
        report = AckEvent(
            event_id=self.event["event_id"],
            attempt=self.event["attempt"],
            outcome=outcome,
            result=cut(result, RESULT_BYTES) if result else None,
        )
        try:
            self.status = self._source.ack(report, self.log)
        except CronError as error:
            if error.code not in ("conflict", "not_found"):
                raise
            self.standing = "lost"
        return self.standing != "lost"
