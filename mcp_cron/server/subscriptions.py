"""Resource notifications, for clients of both protocol eras.

The scheduler only ever leaves a mark. Each subscriber's own task does the sending, so a client
that stops reading delays nobody else, and however much happens meanwhile it costs no memory.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn

import mcp_types as types
from anyio import CancelScope
from anyio.abc import TaskGroup, TaskStatus
from mcp.server.context import ServerRequestContext
from mcp.server.subscriptions import SUBSCRIPTION_ID_META_KEY

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.limits import Caller
from mcp_cron.core.rules.outbox import inbox
from mcp_cron.errors import CronError
from mcp_cron.protocol import INBOX
from mcp_cron.scheduler import Scheduler
from mcp_cron.server.concurrency_limits import Streams, in_lane
from mcp_cron.server.resources import touched

Context = ServerRequestContext[Any, Any]
Send = Callable[[str], Awaitable[None]]


class Changes:
    """An identity's agenda as it changes, for one reader on the event loop."""

    def __init__(self, agenda: Agenda) -> None:
        self.first = self._latest = agenda
        self._offered = False
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()

    def offer(self, agenda: Agenda) -> None:
        if self._offered and agenda is self._latest:  # for a newcomer of the same identity
            return
        self._latest, self._offered = agenda, True
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._news.set)

    async def next(self) -> Agenda:
        await self._news.wait()
        self._news.clear()
        return self._latest


@asynccontextmanager
async def following(scheduler: Scheduler, identity: str) -> AsyncIterator[Changes]:
    try:
        changes = Changes(await in_lane(identity, scheduler.service.store.read, identity))
    except CronError:  # when the store is mended, all that it holds is news
        changes = Changes(Agenda())
    stop_listening = scheduler.listen(identity, changes.offer)
    try:
        yield changes
    finally:
        stop_listening()


class _Bell:
    """Tells one client which of the resources that it cares for have changed."""

    def __init__(self, changes: Changes, caller: Caller, uris: Iterable[str], send: Send) -> None:
        self._changes = changes
        self._caller = caller
        self._wanted = set(uris)
        self._send = send
        self._seen = changes.first

    async def remind(self) -> None:
        """No notification is ever replayed, so a newcomer has to be told of what waits."""
        if INBOX in self._wanted and inbox(self._seen, self._caller):
            await self._send(INBOX)

    async def ring(self) -> NoReturn:
        await self.remind()
        while True:
            before, self._seen = self._seen, await self._changes.next()
            for uri in touched(before, self._seen, self._caller):
                if uri in self._wanted:
                    await self._send(uri)


async def listen(scheduler: Scheduler, ctx: Context, caller: Caller, uris: list[str]) -> NoReturn:
    """Serve a `subscriptions/listen` stream until it is cancelled."""
    meta: dict[str, Any] = {SUBSCRIPTION_ID_META_KEY: ctx.request_id}

    async def send(uri: str) -> None:
        params = types.ResourceUpdatedNotificationParams(uri=uri, _meta=meta)
        notification = types.ResourceUpdatedNotification(params=params)
        await ctx.session.send_notification(notification, ctx.request_id)

    async with following(scheduler, caller.identity) as changes:
        honoured = types.SubscriptionFilter(resource_subscriptions=uris or None)
        acknowledgement = types.SubscriptionsAcknowledgedNotification(
            params=types.SubscriptionsAcknowledgedNotificationParams(
                notifications=honoured, _meta=meta
            )
        )
        await ctx.session.send_notification(acknowledgement, ctx.request_id)
        await _Bell(changes, caller, uris, send).ring()


class Subscriptions:
    """What one older client has asked for with `resources/subscribe`. They outlive their
    requests, and end with the connection."""

    def __init__(self, scheduler: Scheduler, streams: Streams, tasks: TaskGroup) -> None:
        self._scheduler = scheduler
        self._streams = streams
        self._tasks = tasks
        self._bells: dict[str, tuple[_Bell, CancelScope]] = {}

    async def add(self, caller: Caller, uri: str, send: Send) -> None:
        self.remove(uri)
        await self._tasks.start(self._serve, caller, uri, send)

    async def _serve(
        self, caller: Caller, uri: str, send: Send, *, task_status: TaskStatus[None]
    ) -> None:
        with self._streams.holding(caller.identity), CancelScope() as scope:
            async with following(self._scheduler, caller.identity) as changes:
                bell = _Bell(changes, caller, [uri], send)
                self.remove(uri)  # a second request may have overtaken this one
                self._bells[uri] = bell, scope
                task_status.started()
                await bell.ring()

    def remove(self, uri: str) -> None:
        if uri in self._bells:
            _, scope = self._bells.pop(uri)
            scope.cancel()

    def remind(self) -> None:
        """Say again that events wait, to a client whose stream was not open to hear it."""
        for bell, _ in self._bells.values():
            self._tasks.start_soon(bell.remind)
