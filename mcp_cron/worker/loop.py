"""The worker's loop: claim, run a turn, keep its leases, report."""

from contextlib import suppress
from dataclasses import dataclass
from math import inf
from time import time
from typing import NoReturn

import anyio
from anyio.abc import TaskStatus

from mcp_cron.errors import CronError
from mcp_cron.service.replies import EventView
from mcp_cron.worker.claiming import Claimer, interruptible
from mcp_cron.worker.source import RETRY_SECONDS, EventSource, FaultLog
from mcp_cron.worker.tasks import alongside, task_group, wait_for
from mcp_cron.worker.turn import RELEASE, RENEWAL_SECONDS, Handler, Lease, RunningTurn

# A turn that is told of a cancel may be on its last line, having made that cancel itself.
CANCEL_GRACE_SECONDS = 1.0
LAST_REPORT_SECONDS = 5  # for the reports of a worker that is being stopped


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """How a worker takes its events."""

    batch: int = 1
    interrupt: bool = False
    once: bool = False
    poll_seconds: float = 5  # between claims that find nothing, if no change is notified


class Worker:
    """Runs the handler for each event, in a task of its own, as many at once as it allows.

    Cancelling `run` ends the turns and releases their events.
    """

    def __init__(
        self, source: EventSource, handler: Handler, faults: FaultLog, options: WorkerOptions
    ) -> None:
        self._source = source
        self._handler = handler
        self._faults = faults
        self._options = options
        self._claimer = Claimer(source)
        self._turns: list[RunningTurn] = []
        self._finishing = False

    async def run(self) -> None:
        """Claim events and run their turns.

        It returns only with `once`, when what was due at the start is done.
        """
        once = self._options.once
        if once:
            await self._claimer.only_what_is_due()
        async with task_group() as tasks:
            tasks.start_soon(self._keep_leases)
            while True:
                changed, began = self._source.changes.next(), anyio.current_time()
                was_idle = not self._turns
                try:
                    if await tasks.start(self._take_turn):
                        continue
                except CronError as error:
                    if once and was_idle:
                        raise
                    self._faults.note(error)
                    await anyio.sleep(RETRY_SECONDS)
                    continue
                if once and was_idle:
                    return
                await wait_for(changed, began + self._options.poll_seconds - anyio.current_time())

    async def run_one(self, event: EventView) -> None:
        """Run the turn of an event that the source has claimed already, in place of `run`."""
        self._turns.append(turn := RunningTurn(Lease(self._source, event)))
        turn.may_wait = False
        try:
            async with alongside(self._keep_leases):
                await self._run(turn)
                await self._report(turn)
        finally:
            await self._finish(turn)

    async def finish_turns(self) -> None:
        """Start no more turns, and wait for those in progress. Then cancel `run`."""
        self._finishing = True
        while self._turns:
            await self._turns[0].ended.wait()

    def reconsider(self) -> None:
        """Look at the inbox again, because what the handler may start has changed."""
        self._claimer.stop_waiting()
        self._source.changes.notify()

    async def _take_turn(self, task_status: TaskStatus[RunningTurn | None]) -> None:
        """Claim and run in one task, since a lock belongs to the task that took it."""
        turn = None
        try:
            async with self._handler.lock:
                if not (turn := await self._claim()):
                    task_status.started(None)
                    return
                self._turns.append(turn)
                self._faults.over()
                with suppress(CronError):  # the turn goes ahead with the events that it has
                    await self._claimer.fill_batch(
                        turn, self._options.batch, self._handler.may_batch
                    )
                task_status.started(turn)
                self._source.changes.notify()
                await self._run(turn)
            await self._report(turn)
        finally:
            if turn:
                await self._finish(turn)

    async def _claim(self) -> RunningTurn | None:
        if self._finishing:
            return None
        if self._faults and not self._turns:
            await self._source.inbox(whole=False)  # the claim may not answer for a long time
            self._faults.over()
        running = self._turns.copy()
        if len(running) < self._handler.parallel():
            fits = await self._handler.may_start(running)
            if fits and (lease := await self._claimer.next(fits, running)):
                return RunningTurn(lease)
        if self._options.interrupt and not self._options.once:
            return await self._claim_urgent(running)
        return None

    async def _claim_urgent(self, running: list[RunningTurn]) -> RunningTurn | None:
        """A high event that could start if one of these turns gave way."""
        candidates = interruptible(running)
        inbox = await self._source.inbox(whole=False) if candidates else []
        if inbox and inbox[-1]["priority"] == "high":
            inbox = await self._source.inbox()
        urgent = [event for event in inbox if event["priority"] == "high"]
        for victim in candidates if urgent else ():
            fits = await self._handler.may_start([turn for turn in running if turn is not victim])
            if fits and (lease := await self._claimer.first(filter(fits, urgent), running)):
                victim.stop("a high event came first")
                return RunningTurn(lease, interrupts=victim)
        return None

    async def _run(self, turn: RunningTurn) -> None:
        if turn.interrupts:
            await turn.interrupts.ended.wait()
        with turn.scope:
            turn.report = await self._handler.run(turn)

    async def _report(self, turn: RunningTurn) -> None:
        """Keep trying until the report is taken. With `once`, only while the lease may last."""
        with anyio.move_on_after(self._source.lease_seconds if self._options.once else inf):
            while True:
                try:
                    await self._close_leases(turn)
                except CronError as error:
                    if self._finishing and error.code == "store_too_new":
                        return  # it will never be taken
                    self._faults.note(error)
                    await anyio.sleep(RETRY_SECONDS)
                else:
                    self._faults.over()
                    return

    async def _close_leases(self, turn: RunningTurn) -> None:
        for lease in turn.leases:
            await lease.close(turn.report_on(lease))

    async def _finish(self, turn: RunningTurn) -> None:
        with anyio.move_on_after(LAST_REPORT_SECONDS, shield=True), suppress(CronError):
            if not all(lease.closed for lease in turn.leases):
                await self._close_leases(turn)
        self._turns.remove(turn)
        if turn.is_put_off:
            self._claimer.count_as_due(turn)
        turn.ended.set()
        self._source.changes.notify()
        for lease in turn.leases:
            self._handler.ended(turn, lease)

    async def _keep_leases(self) -> NoReturn:
        """Renew every lease in one round, and stop the turns that are no longer wanted."""
        interval = min(self._source.lease_seconds / 3, RENEWAL_SECONDS)
        changed = self._source.changes.next()
        # By the wall clock, as leases are: after the machine has slept, a round is due at once.
        renewed_at = time()
        while True:
            if self._turns:
                await wait_for(changed, min(interval / 2, RETRY_SECONDS))
            else:
                await changed.wait()
                renewed_at = time()
            news, changed, now = changed.is_set(), self._source.changes.next(), time()
            due = abs(now - renewed_at) >= interval
            try:
                if self._turns and (news or due):
                    await self._renew(everything=due)
                renewed_at = now if due else renewed_at
            except CronError as error:
                self._faults.note(error)
                await anyio.sleep(RETRY_SECONDS)

    async def _renew(self, *, everything: bool) -> None:
        # A renewal is a write. Between rounds, only a lease that looks different gets one.
        turns = self._turns.copy()
        running = () if everything else await self._source.runs("running")
        unchanged = {(run["event_id"], run["attempts"]) for run in running}
        for turn in turns:
            for lease in turn.leases:
                key = lease.event["event_id"], lease.event["attempt"]
                if key not in unchanged or lease.has_new_details:
                    await lease.renew()
            await _drop_unwanted(turn)
        if everything:
            self._faults.over()


async def _drop_unwanted(turn: RunningTurn) -> None:
    standings = {lease.standing for lease in turn.leases}
    if standings == {"lost"}:
        turn.stop("it was lost")
    elif standings <= {"cancelled", "lost"}:
        turn.stop("it was cancelled", after=CANCEL_GRACE_SECONDS)
    else:
        for lease in turn.leases:
            if lease.standing == "cancelled":
                await lease.close(RELEASE)  # the batch goes on, and its report is for the others
