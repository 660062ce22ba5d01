"""`/metrics`, `/healthz` and the log of requests. No label holds anything that a user wrote."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from http import HTTPMethod
from itertools import chain
from math import inf, nan
from time import monotonic
from typing import Any, cast, get_args

import anyio
from anyio import to_thread
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.metrics import disable_created_metrics
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_cron.agenda.agenda import Agenda, Answer, Rule
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.kinds import JobKind
from mcp_cron.agenda.records import Ending, Event, Job, Run
from mcp_cron.errors import CronError
from mcp_cron.server.http.auth import GRANT, address_of, grant_of
from mcp_cron.server.http.logs import fields
from mcp_cron.service.scheduler import Scheduler
from mcp_cron.service.service import Service
from mcp_cron.stores.base import Store

LATENESS_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600, 86_400)
Mark = Callable[[], None]
log = logging.getLogger(__name__)
WRITE_SECONDS = 1.0  # between trial writes, since anybody can ask
POLLED = frozenset({"/healthz", "/metrics"})  # worth a line only when they fail


class Meters:
    """The counters of events and runs, and the histograms of lateness."""

    def __init__(self, registry: CollectorRegistry) -> None:
        counter = partial(Counter, registry=registry)
        histogram = partial(Histogram, registry=registry, buckets=LATENESS_BUCKETS)
        events = counter("mcp_cron_events", "Events made.", ["kind"])
        runs = counter("mcp_cron_runs", "Runs ended, by outcome.", ["status"])
        self._firing = histogram("mcp_cron_fire_lateness_seconds", "From a slot to its event.")
        self._claiming = histogram(
            "mcp_cron_claim_lateness_seconds", "From a slot to its event's first claim."
        )
        # All at the start, since a series that starts at 1 shows no increase.
        self._events = {kind: events.labels(kind) for kind in get_args(JobKind)}
        self._runs = {status: runs.labels(status) for status in get_args(Ending)}

    def marks(
        self, agenda: Agenda, tick: int, before: dict[str, Event], now: datetime
    ) -> Iterator[Mark]:
        """What to count, should a rule's change be committed."""
        for event in agenda.events:
            if (was := before.get(event.event_id)) is event:
                continue
            late = max(0, (now - event.due_at).total_seconds())
            if was is None:
                yield self._events[event.kind].inc
                if event.purpose == "slot":
                    yield partial(self._firing.observe, late)
            if event.attempt and not (was and was.attempt):
                yield partial(self._claiming.observe, late)
        for run in agenda.runs:
            if run.ended_tick > tick:
                yield self._runs[run.status].inc


class MeteredStore:
    """A `Store` that passes everything on, and counts what its writes change."""

    def __init__(self, store: Store, meters: Meters) -> None:
        self._store = store
        self._meters = meters
        self.on_change: Callable[[], None] = lambda: None
        store.on_change = lambda: self.on_change()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def update(self, identity: str, rule: Rule[Answer]) -> Answer:
        answer, marks = self._store.update(identity, partial(self._measure, rule))
        for mark in marks:
            mark()
        return answer

    def sweep(self, rule: Rule[None]) -> None:
        latest: dict[str, list[Mark]] = {}  # a store may run a rule again

        def measured(agenda: Agenda, now: datetime) -> None:
            identity = _owner_of(agenda)
            _, latest[identity] = self._measure(rule, agenda, now)

        self._store.sweep(measured)
        for marks in latest.values():
            for mark in marks:
                mark()

    def _measure(
        self, rule: Rule[Answer], agenda: Agenda, now: datetime
    ) -> tuple[Answer, list[Mark]]:
        tick, before = agenda.last_tick, agenda.events.by_id.copy()
        answer = rule(agenda, now)
        return answer, list(self._meters.marks(agenda, tick, before, now))


def _owner_of(agenda: Agenda) -> str:
    records: Iterator[Job | Event | Run] = chain(agenda.jobs.values(), agenda.events, agenda.runs)
    return next((record.identity for record in records), "")


class Metrics:
    """The server's Prometheus metrics."""

    def __init__(self, service: Service) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self._thread = anyio.CapacityLimiter(1)
        metered = cast(Store, MeteredStore(service.store, Meters(self._registry)))
        self.service = replace(service, store=metered)
        """The service to use, for its writes to be counted."""
        ProcessCollector(registry=self._registry)
        self._gauge = partial(Gauge, registry=self._registry)
        self._jobs = self._gauge("mcp_cron_jobs", "Jobs in the store.")
        self._open_events = self._gauge("mcp_cron_open_events", "Open events in the store.")
        self._overdue = self._gauge(
            "mcp_cron_overdue_seconds", "How long ago the scheduler should have acted."
        )
        self._requests = Counter(
            "mcp_cron_http_requests", "Responses.", ["route", "status"], registry=self._registry
        )

    def follow(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """Add a gauge whose value is read at each scrape."""
        self._gauge(f"mcp_cron_{name}", meaning).set_function(read)

    def count_request(self, route: str, status: int) -> None:
        self._requests.labels(route, status).inc()

    async def report(self, request: Request) -> Response:
        await to_thread.run_sync(self._read_totals, limiter=self._thread)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), media_type=media_type)

    def _read_totals(self) -> None:
        try:
            summaries, now = self.service.store.summaries().values(), self.service.now()
        except CronError:  # unknown, which is not the same as none
            for gauge in (self._jobs, self._open_events, self._overdue):
                gauge.set(nan)
            return
        self._jobs.set(sum(summary.jobs for summary in summaries))
        self._open_events.set(sum(summary.open_events for summary in summaries))
        earliest = min([now, *(summary.wake_at for summary in summaries if summary.wake_at)])
        self._overdue.set((now - earliest).total_seconds())


class Health:
    """Says whether jobs can fire.

    The scheduler meets a full disk or a read-only database only when a job is due, so the
    store is tried here too. The cause goes to the log, not to a caller who has no token.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._lock = anyio.Lock()
        self._thread = anyio.CapacityLimiter(1)
        self._tried_at = self._written_at = -inf
        self._store_works = True

    async def report(self, _request: Request) -> Response:
        if await self._is_healthy():
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "failing"}, 503)

    async def _is_healthy(self) -> bool:
        asked_at = monotonic()
        if self._scheduler.fault:
            return False
        async with self._lock:
            if self._tried_at <= asked_at:  # all who queued during one trial share the next
                self._tried_at = monotonic()
                self._store_works = await to_thread.run_sync(self._try_store, limiter=self._thread)
        return self._store_works

    def _try_store(self) -> bool:
        try:
            self._scheduler.service.agenda(Caller(""))
            if monotonic() - self._written_at >= WRITE_SECONDS:
                self._scheduler.service.try_writing()
                self._written_at = monotonic()
        except CronError as error:
            if self._store_works:
                log.error("%s", error)
            return False
        return True


def recording(app: ASGIApp, count: Callable[[str, int], None]) -> ASGIApp:
    """Wrap an app so that each response is counted and logged.

    A stream is recorded as it begins. The route stands in for the URL, which is the caller's
    own text and may hold a secret.
    """

    async def recorded(scope: Scope, receive: Receive, send: Send) -> None:
        began = monotonic()

        async def watched(message: Message) -> None:
            if message["type"] == "http.response.start":
                route, status = getattr(scope.get("route"), "path", "other"), message["status"]
                count(route, status)
                if status >= 400 or route not in POLLED:
                    _write(HTTPConnection(scope), route, status, monotonic() - began)
            await send(message)

        await app(scope, receive, watched)

    return recorded


def _write(request: HTTPConnection, route: str, status: int, seconds: float) -> None:
    method = request.scope["method"]
    grant = grant_of(request) if GRANT in request.scope else None
    line = fields(
        method=method if method in HTTPMethod.__members__ else "other",
        route=route,
        status=status,
        ms=round(seconds * 1000, 1),
        address=address_of(request),
        identity=grant and grant.identity,
        token_id=grant and grant.token_id,
    )
    log.info("request", extra=line)
