"""Which events the next turn is for."""

from collections import Counter
from collections.abc import Iterable, Sequence

import anyio

from mcp_cron.agenda.turn_options import NEVER_IN_A_BATCH, SAME_IN_A_BATCH
from mcp_cron.errors import CronError
from mcp_cron.service.replies import EventView
from mcp_cron.worker.source import EventSource
from mcp_cron.worker.turn import EventFilter, Lease, RunningTurn, any_event

INTERRUPTIBLE_ATTEMPTS = 2  # or a frequent high job would keep an event from ever finishing


def can_share_a_turn(first: EventView, other: EventView) -> bool:
    """Whether two events may be in one batch: both low, with like options, and neither a reply."""
    both_low = first["priority"] == other["priority"] == "low"
    alike = all(first.get(option) == other.get(option) for option in SAME_IN_A_BATCH)
    parts = ("reply_to", *NEVER_IN_A_BATCH)
    alone = any(event.get(part) for event in (first, other) for part in parts)
    return both_low and alike and not alone


def interruptible(running: Sequence[RunningTurn]) -> list[RunningTurn]:
    """The turns that may give way to a high event, those with the least to lose first."""
    turns = [
        turn
        for turn in running
        if turn.event["priority"] != "high"
        and not turn.released_because
        and any(lease.standing == "held" for lease in turn.leases)
        and all(lease.event["attempt"] <= INTERRUPTIBLE_ATTEMPTS for lease in turn.leases)
    ]
    return sorted(turns, key=lambda turn: (turn.event["priority"] != "low", -turn.began_at))


class Claimer:
    """Claims events as they come or, after `only_what_is_due`, those that were due then."""

    def __init__(self, source: EventSource) -> None:
        self._source = source
        self._due: Counter[str] | None = None
        self._waiting = anyio.CancelScope()

    def stop_waiting(self) -> None:
        """Cancel a claim that is waiting for an event."""
        self._waiting.cancel()

    async def only_what_is_due(self) -> None:
        """From now on, claim only as many events of each job as are due at this moment."""
        # By job, not by event: under `misfire=latest` or `overlap=replace` a waiting event may
        # give way to a later one before its turn comes.
        await self._source.fire_due()
        claimable = {event["event_id"] for event in await self._source.inbox()}
        self._due = Counter(
            run["job_id"]
            for run in await self._source.runs("waiting")
            if run["event_id"] in claimable or not run["attempts"]  # not one that backs off
        )

    def count_as_due(self, turn: RunningTurn) -> None:
        """Let a turn's events be claimed again, also after `only_what_is_due`."""
        if self._due is not None:
            self._due.update(lease.event["job_id"] for lease in turn.leases)

    async def next(self, fits: EventFilter, running: Sequence[RunningTurn]) -> Lease | None:
        """Claim the first event that fits, if there is one."""
        if fits is any_event and self._due is None and not running:
            # This claim may wait, and then fires a slot and leases it in one write.
            with anyio.CancelScope() as self._waiting:
                event = await self._source.claim_next()
                return event and Lease(self._source, event)
            return None
        if not (start := await self._source.inbox(whole=False)):
            return None
        lease = await self.first(filter(fits, start), running)
        return lease or await self.first(filter(fits, await self._source.inbox()), running)

    async def fill_batch(self, turn: RunningTurn, size: int, may_batch: EventFilter) -> None:
        """Add the waiting events that may share this turn."""
        if size > 1 and may_batch(turn.event) and can_share_a_turn(turn.event, turn.event):
            inbox = await self._source.inbox()
            others = (it for it in inbox if can_share_a_turn(turn.event, it) and may_batch(it))
            while len(turn.leases) < size and (lease := await self.first(others, ())):
                turn.leases.append(lease)

    async def first(
        self, events: Iterable[EventView], running: Sequence[RunningTurn]
    ) -> Lease | None:
        """Claim the first of these events that can still be claimed."""
        # After an outage, an event whose turn still runs here may be back in the inbox.
        ours = {lease.event["event_id"] for turn in running for lease in turn.leases}
        for event in events:
            if event["event_id"] not in ours and (lease := await self._claim(event)):
                return lease
        return None

    async def _claim(self, wanted: EventView) -> Lease | None:
        if self._due is not None and not self._due[wanted["job_id"]]:
            return None
        try:
            event = await self._source.claim(wanted["event_id"])
        except CronError as error:
            if error.code != "not_found":  # it gave way to a later slot
                raise
            return None
        if event and self._due:
            self._due[event["job_id"]] -= 1
        return event and Lease(self._source, event)
