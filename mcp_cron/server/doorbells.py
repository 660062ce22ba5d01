"""Resource notifications, for clients of both protocol eras.

The scheduler only ever leaves a mark. Each subscriber's own task does the sending, so a client
that stops reading delays nobody else, and however much happens meanwhile it costs no memory.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn

import mcp_types as types
from anyio import to_thread
from mcp.server.context import ServerRequestContext
from mcp.server.subscriptions import SUBSCRIPTION_ID_META_KEY

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.outbox import inbox
from mcp_cron.core.policy import Caller
from mcp_cron.errors import CronError
from mcp_cron.protocol import INBOX
from mcp_cron.scheduler import Scheduler
from mcp_cron.server.resources import touched

Context = ServerRequestContext[Any, Any]


class Changes:
    """An identity's agenda as it changes, for one reader on the event loop."""

    def __init__(self, agenda: Agenda) -> None:
        self.first = self._latest = agenda
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()

    def offer(self, agenda: Agenda) -> None:
        self._latest = agenda
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._news.set)

    async def next(self) -> Agenda:
        await self._news.wait()
        self._news.clear()
        return self._latest


@asynccontextmanager
async def following(scheduler: Scheduler, identity: str) -> AsyncIterator[Changes]:
    try:
        changes = Changes(await to_thread.run_sync(scheduler.service.store.read, identity))
    except CronError:  # when the store is mended, all that it holds is news
        changes = Changes(Agenda())
    stop_listening = scheduler.listen(identity, changes.offer)
    try:
        yield changes
    finally:
        stop_listening()


async def _ring(
    changes: Changes, caller: Caller, uris: Iterable[str], send: Callable[[str], Awaitable[None]]
) -> NoReturn:
    wanted, before = set(uris), changes.first
    if INBOX in wanted and inbox(before, caller):  # no notification is ever replayed
        await send(INBOX)
    while True:
        after = await changes.next()
        for uri in touched(before, after, caller):
            if uri in wanted:
                await send(uri)
        before = after


class Doorbells:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._subscriptions: dict[tuple[Hashable, str], asyncio.Task[None]] = {}

    async def listen(self, ctx: Context, caller: Caller, uris: list[str]) -> NoReturn:
        """Serve a `subscriptions/listen` stream until it is cancelled."""
        meta: dict[str, Any] = {SUBSCRIPTION_ID_META_KEY: ctx.request_id}

        async def send(uri: str) -> None:
            params = types.ResourceUpdatedNotificationParams(uri=uri, _meta=meta)
            notification = types.ResourceUpdatedNotification(params=params)
            await ctx.session.send_notification(notification, ctx.request_id)

        async with following(self._scheduler, caller.identity) as changes:
            honoured = types.SubscriptionFilter(resource_subscriptions=uris or None)
            acknowledgement = types.SubscriptionsAcknowledgedNotification(
                params=types.SubscriptionsAcknowledgedNotificationParams(
                    notifications=honoured, _meta=meta
                )
            )
            await ctx.session.send_notification(acknowledgement, ctx.request_id)
            await _ring(changes, caller, uris, send)

    async def subscribe(self, ctx: Context, connection: Hashable, caller: Caller, uri: str) -> None:
        """Serve an older client's `resources/subscribe`, which outlives its request."""
        listening = asyncio.Event()

        async def serve() -> None:
            async with following(self._scheduler, caller.identity) as changes:
                listening.set()
                await _ring(changes, caller, [uri], ctx.session.send_resource_updated)

        self.unsubscribe(connection, uri)
        self._subscriptions[connection, uri] = asyncio.create_task(serve())
        await listening.wait()

    def unsubscribe(self, connection: Hashable, uri: str) -> None:
        if task := self._subscriptions.pop((connection, uri), None):
            task.cancel()
