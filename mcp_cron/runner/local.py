"""Work from a store that this process opens, and schedules for, itself."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from functools import partial

from mcp_cron.core.arguments import AckEvent, ClaimEvents
from mcp_cron.core.limits import Caller
from mcp_cron.core.records import Event, Run, Status
from mcp_cron.core.rules.advance import advance
from mcp_cron.core.rules.history import place_in_history
from mcp_cron.core.rules.outbox import claim_order
from mcp_cron.engine import running
from mcp_cron.protocol import STORE_VARIABLE
from mcp_cron.scheduler import Scheduler
from mcp_cron.service.replies import Claimed, EventView, JobView, RunView
from mcp_cron.service.service import Service
from mcp_cron.service.views import event_view, job_view, run_view, status_of
from mcp_cron.stores.base import hashed_key
from mcp_cron.stores.opening import folder_for, is_database

WAIT_SECONDS = 3600
LOOK_SECONDS = 0.5  # it idles all day, and a slot is known ahead, so only `fire` waits for this


@contextmanager
def local_source(
    service: Service, store: str, identity: str, *, takes_work: bool
) -> Iterator["LocalSource"]:
    caller = Caller(identity, runner=takes_work)
    attending = service.presence.attending(caller) if takes_work else nullcontext()
    with attending, running(service, LOOK_SECONDS) as scheduler:
        yield LocalSource(scheduler, store, caller)


class LocalSource:
    def __init__(self, scheduler: Scheduler, store: str, caller: Caller) -> None:
        self._scheduler = scheduler
        self._service = scheduler.service
        self._store = scheduler.service.store
        self._caller = caller
        self.location = self._store.location
        self.key_values = self._store.key_values
        self.key = hashed_key(caller.identity)
        self.folder = folder_for(store)
        # A turn starts in another folder, and a database's `location` lacks its password.
        self.environment = {STORE_VARIABLE: store if is_database(store) else self.location}

    def watch(self, on_change: Callable[[], None]) -> None:
        self._scheduler.listen(self._caller.identity, lambda _: on_change())

    def fire_due(self) -> None:
        self._store.update(self._caller.identity, partial(advance, limits=self._service.limits))

    def claim(self, request: ClaimEvents) -> Claimed:
        return self._service.claim(self._caller, request)

    def claim_when_due(self, request: ClaimEvents) -> Future[Claimed]:
        return self._scheduler.claim(self._caller, request, WAIT_SECONDS)

    def ack(self, report: AckEvent, log: str | None) -> Status:
        return self._service.ack(self._caller, report, log)["status"]

    def inbox(self) -> list[EventView]:
        """One that only announces is shown what waits for anybody."""
        caller, now = self._caller, self._store.now()
        events = [
            event
            for event in self._store.read(caller.identity).events
            if event.in_inbox and (caller.takes(event) or not caller.runner)
        ]
        return [event_view(event, now, brief=True) for event in sorted(events, key=claim_order)]

    def runs(self, status: Status) -> list[RunView]:
        agenda = self._store.read(self._caller.identity)
        entries: list[Event | Run] = [*agenda.events, *agenda.runs]
        found = (entry for entry in entries if status_of(entry) == status)
        return [run_view(entry) for entry in sorted(found, key=place_in_history, reverse=True)]

    def jobs(self) -> list[JobView]:
        jobs = self._store.read(self._caller.identity).jobs.values()
        return [job_view(job, brief=True) for job in jobs]
