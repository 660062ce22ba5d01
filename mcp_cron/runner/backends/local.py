"""Work from a store that this process opens, and schedules for, itself."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeVar

import anyio.to_thread

from mcp_cron.agenda.arguments import AckEvent, ClaimEvents, FireCron, ListCron, ListRuns
from mcp_cron.agenda.caller import Caller, Capabilities
from mcp_cron.agenda.limits import EVERYTHING
from mcp_cron.agenda.records import Outcome, Status
from mcp_cron.agenda.turn_records import TurnDetails
from mcp_cron.install.launch import flags_for_notices, shell_line
from mcp_cron.notices.requests import ProblemNews, Request
from mcp_cron.problems.situation import RemedyReader
from mcp_cron.protocol import STORE_VARIABLE
from mcp_cron.runner.backends.base import LEASE_SECONDS, Backend
from mcp_cron.runner.credentials import store_for_turns
from mcp_cron.service.engine import running
from mcp_cron.service.replies import Acknowledged, EventView, JobView, RunView
from mcp_cron.service.scheduler import Scheduler
from mcp_cron.service.service import Service
from mcp_cron.service.situations import LookForProblems
from mcp_cron.service.turn_details import read_details
from mcp_cron.service.views import job_for_grants
from mcp_cron.stores.opening import folder_for
from mcp_cron.text import hashed_key
from mcp_cron.watching.watcher import catch_up
from mcp_cron.worker.source import LATEST_RUNS
from mcp_cron.worker.tasks import Changes

WAIT_SECONDS = 3600
POLL_SECONDS = 0.75  # it idles all day, and a slot is known ahead, so only `fire` waits for this
THREADS = 2  # more would only queue at the store's lock
INBOX_START = 50

Reply = TypeVar("Reply")


@asynccontextmanager
async def local_backend(
    service: Service, store: str, identity: str, capabilities: Capabilities, *, takes_work: bool
) -> AsyncIterator[Backend]:
    """Open a backend on a store, with a scheduler running in this process.

    A runner that takes no work is shown all that waits, and is there for reminders.
    """
    caller = Caller(identity, runner=True, capabilities=capabilities)
    loop = asyncio.get_running_loop()
    with ExitStack() as stack:
        presence = stack.enter_context(ExitStack())
        presence.enter_context(service.presence.attending(caller))
        scheduler = stack.enter_context(running(service, POLL_SECONDS))
        source = LocalSource(scheduler, replace(caller, runner=takes_work))

        def declare(capabilities: Capabilities) -> None:
            declared = replace(caller, capabilities=capabilities)
            source.caller = replace(declared, runner=takes_work)
            with presence.pop_all():
                presence.enter_context(service.presence.attending(declared))

        def on_change(_change: object = None) -> None:
            loop.call_soon_threadsafe(source.changes.notify)

        scheduler.on_fault = on_change
        stack.callback(scheduler.listen(identity, on_change))
        location = service.store.location
        yield Backend(
            source=source,
            outbox=source.ask_outbox,
            look=partial(
                source.look, RemedyReader(flags=shell_line(flags_for_notices(store, identity)))
            ),
            declare=declare,
            location=location,
            flags=flags_for_notices(store, identity),
            environment={STORE_VARIABLE: stack.enter_context(store_for_turns(store))},
            folder=folder_for(store),
            key_values=service.store.key_values,
            key=hashed_key(identity),
            store_error=lambda: scheduler.store_error,
        )


class LocalSource:
    """A worker's source of events in a store that this process has opened."""

    lease_seconds = LEASE_SECONDS

    def __init__(self, scheduler: Scheduler, caller: Caller) -> None:
        self.changes = Changes()
        self._scheduler = scheduler
        self._service = scheduler.service
        self.caller = caller
        self._threads = anyio.CapacityLimiter(THREADS)

    async def _call(self, method: Callable[..., Reply], *arguments: object) -> Reply:
        call = partial(method, self.caller, *arguments)
        return await anyio.to_thread.run_sync(call, limiter=self._threads)

    async def fire_due(self) -> None:
        await anyio.to_thread.run_sync(catch_up, self._service.files, self.caller.identity)
        await self._call(self._scheduler.fire_due)

    async def claim_next(self) -> EventView | None:
        request = ClaimEvents(lease_seconds=self.lease_seconds)
        claim = self._scheduler.claim(self.caller, request, WAIT_SECONDS)
        try:
            return next(iter((await asyncio.wrap_future(claim))["events"]), None)
        except asyncio.CancelledError:
            if not claim.cancel() and not claim.exception():
                self._scheduler.release(self.caller, claim.result())
            raise

    async def claim(self, event_id: str) -> EventView | None:
        request = ClaimEvents(event_id=event_id, lease_seconds=self.lease_seconds)
        claimed = await self._call(self._service.claim, request)
        return next(iter(claimed["events"]), None)

    async def ack(
        self, event: EventView, outcome: Outcome, result: str | None, details: TurnDetails
    ) -> Acknowledged:
        report = AckEvent(
            event_id=event["event_id"], attempt=event["attempt"], outcome=outcome, result=result
        )
        return await self._call(self._service.ack, report, read_details(asdict(details)))

    async def reply(self, event_id: str, text: str) -> EventView:
        request = FireCron(event_id=event_id, reply=text)
        return (await self._call(self._service.fire, request))["event"]

    async def inbox(self, *, whole: bool = True) -> list[EventView]:
        return await self._call(self._scheduler.inbox, None if whole else INBOX_START)

    async def runs(self, status: Status) -> list[RunView]:
        limit = EVERYTHING if status in ("waiting", "running") else LATEST_RUNS
        page = await self._call(self._service.list_runs, ListRuns(status=status, limit=limit))
        return page["runs"]

    async def look(self, reader: RemedyReader, request: LookForProblems) -> list[ProblemNews]:
        return await self._call(self._service.diagnoser.look_for_problems, request, reader)

    async def ask_outbox(self, request: Request) -> dict[str, Any]:
        call = partial(self._service.notices.answer, self.caller.identity, request)
        return await anyio.to_thread.run_sync(call, limiter=self._threads)

    async def job(self, job_id: str) -> JobView | None:
        job = (await self._call(self._service.agenda)).jobs.get(job_id)
        return job_for_grants(job) if job else None

    async def jobs(self) -> list[JobView]:
        return (await self._call(self._service.list_jobs, ListCron(limit=EVERYTHING)))["jobs"]
