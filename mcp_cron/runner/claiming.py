"""Which events the next turn is for."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from mcp_cron.errors import CronError
from mcp_cron.runner.lease import Lease, claim_of
from mcp_cron.runner.source import Source
from mcp_cron.runner.wakeup import Wakeup
from mcp_cron.service.replies import EventView, RunView


class Claimer:
    """Takes events as they come, for ever."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def next(self, wakeup: Wakeup) -> Lease | None:
        """The next event, or none if the runner is stopped or there will be no more."""
        while not wakeup.stopping:
            claim = self._source.claim_when_due(claim_of())
            claim.add_done_callback(wakeup.ring)
            while not (claim.done() or wakeup.stopping):
                wakeup.wait()
            if not claim.cancel() and (events := claim.result()["events"]):
                return Lease(self._source, events[0])
        return None

    def urgent(self) -> Lease | None:
        return next(self._claim_from_inbox(lambda event: event["priority"] == "high"), None)

    def companions(self, first: EventView, most: int) -> Iterator[Lease]:
        """The waiting events that may share a turn with this one."""

        def fits(event: EventView) -> bool:
            return event["priority"] == "low" and event["workspace"] == first["workspace"]

        return islice(self._claim_from_inbox(fits), most if fits(first) else 0)

    def _claim_from_inbox(self, fits: Callable[[EventView], bool]) -> Iterator[Lease]:
        yield from self._claim_each(event for event in self._source.inbox() if fits(event))

    def _claim_each(self, candidates: Iterable[EventView | RunView]) -> Iterator[Lease]:
        for candidate in candidates:
            if lease := self._claim(candidate):
                yield lease

    def _claim(self, candidate: EventView | RunView) -> Lease | None:
        try:
            events = self._source.claim(claim_of(candidate["event_id"]))["events"]
        except CronError as error:
            if error.code != "not_found":  # it gave way to a later slot
                raise
            return None
        return Lease(self._source, events[0]) if events else None


class OnceClaimer(Claimer):
    """Takes only what was due when it was made.

    It counts events by job, not by id: under `misfire=latest` or `overlap=replace` a waiting
    event may give way to a later one before its turn comes.
    """

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        source.fire_due()
        claimable = {event["event_id"] for event in source.inbox()}
        self._owed = Counter(
            run["job_id"]
            for run in source.runs("waiting")
            if run["event_id"] in claimable or not run["attempts"]  # not one that backs off
        )

    def next(self, wakeup: Wakeup) -> Lease | None:
        if wakeup.stopping:
            return None
        lease = next(self._claim_each(self._source.inbox()), None)
        # A server's inbox may be too long to show all that is owed.
        return lease or next(self._claim_each(reversed(self._source.runs("waiting"))), None)

    def urgent(self) -> Lease | None:
        return None  # those that were due have gone first

    def _claim(self, candidate: EventView | RunView) -> Lease | None:
        lease = super()._claim(candidate) if self._owed[candidate["job_id"]] else None
        if lease:
            self._owed[candidate["job_id"]] -= 1
        return lease
