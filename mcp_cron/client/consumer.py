"""The loop that turns events into turns."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any, Literal, NamedTuple, NoReturn, Self

import anyio
from mcp import Client
from mcp_types import Tool

from mcp_cron.client.connection import Connection
from mcp_cron.client.subscriptions import Subscription
from mcp_cron.client.tasks import alongside
from mcp_cron.core.limits import RESULT_BYTES
from mcp_cron.errors import CronError
from mcp_cron.protocol import CONSUMER_META
from mcp_cron.service.replies import EventView
from mcp_cron.text import cut

log = logging.getLogger(__name__)

LOOK_SECONDS = 15  # between claims when no doorbell rings; each is also a sign of life
RENEWAL_SECONDS = 5  # at most, because a renewal is how a turn learns that it was cancelled
RETRY_SECONDS = 1
FAREWELL_SECONDS = 3


class Report(NamedTuple):
    """What came of a turn."""

    outcome: Literal["done", "failed", "blocked", "delivered", "retry", "release"]
    result: str | None = None


Turn = Callable[[EventView], Awaitable[Report]]
RELEASE = Report("release")


class Consumer(anyio.AsyncContextManagerMixin):
    """A host's link to mcp-cron. Use it in `async with`.

    `connect` makes a new `mcp.Client`, not yet entered, whenever one is needed. If the host dies
    in a turn, the event is delivered again within `lease_seconds`.
    """

    def __init__(self, connect: Callable[[], Client], *, lease_seconds: int = 120) -> None:
        self._connect = connect
        self._lease_seconds = lease_seconds
        self._trouble: str | None = None

    @asynccontextmanager
    async def __asynccontextmanager__(self) -> AsyncIterator[Self]:
        self._subscription = Subscription()
        self._connection = Connection(self._connect, {}, self._subscription)
        async with self._connection:
            await self._connection.client()  # a wrong address or token shows at once
            yield self

    async def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """Call one of the server's tools, once. A refusal is raised as `CronError`."""
        return await self._connection.call(tool, arguments)

    async def tools(self) -> list[Tool]:
        """The server's tools, for a host that offers some of them to its model."""
        return await self._connection.tools()

    async def run(
        self, turn: Turn, *, idle: AbstractAsyncContextManager[object] | None = None
    ) -> NoReturn:
        """Give each event to `turn`, one at a time, and report what it returns.

        `idle` is the lock that the host holds during its own turns. It is held here from the
        claim to the end of the turn, so nothing is claimed while the host is busy.
        """
        while True:
            try:
                if not await self._take_one(turn, idle or nullcontext()):
                    await self._subscription.wait(LOOK_SECONDS)
            except CronError as error:
                await self._wait_out(error)

    async def _take_one(self, turn: Turn, idle: AbstractAsyncContextManager[object]) -> bool:
        event, report = None, RELEASE
        try:
            async with idle:
                if event := await self._claim():
                    report = await self._work(turn, event)
            if event:
                await self._report(event, report)
        except anyio.get_cancelled_exc_class():
            if event:
                with anyio.move_on_after(FAREWELL_SECONDS, shield=True), suppress(CronError):
                    await self._acknowledge(event, *report)
            raise
        return event is not None

    async def _claim(self) -> EventView | None:
        arguments = {"lease_seconds": self._lease_seconds}
        reply = await self._connection.call("claim_events", arguments, {CONSUMER_META: True})
        self._trouble = None
        return next(iter(reply["events"]), None)

    async def _work(self, turn: Turn, event: EventView) -> Report:
        with anyio.CancelScope() as scope:
            async with alongside(partial(self._keep_lease, event, scope)):
                try:
                    return await turn(event)
                except Exception as error:
                    log.exception("The turn for event %s failed.", event["event_id"])
                    return Report("failed", f"{type(error).__name__}: {error}")
        # This closes a cancelled run now, and is refused if the event is another's.
        return RELEASE

    async def _keep_lease(self, event: EventView, turn: anyio.CancelScope) -> None:
        while not turn.cancel_called:
            await anyio.sleep(min(self._lease_seconds / 3, RENEWAL_SECONDS))
            try:
                status = await self._acknowledge(event, "working")
            except CronError as error:
                # Out of reach is no reason to stop: a lease can be taken up again.
                status = error.code
            if status in ("cancelled", "conflict"):
                log.info("Stopping the turn for event %s: %s.", event["event_id"], status)
                turn.cancel()

    async def _report(self, event: EventView, report: Report) -> None:
        """Repeating a report is harmless, so it is sent until the server has answered."""
        while True:
            try:
                await self._acknowledge(event, *report)
                return
            except CronError as error:
                if error.code in ("conflict", "not_found"):
                    return  # the event is no longer ours to report on
                await self._wait_out(error)

    async def _wait_out(self, error: CronError) -> None:
        if not error.may_pass:
            raise error
        if self._trouble != str(error):
            log.warning("%s (still trying)", error)
        self._trouble = str(error)
        await anyio.sleep(RETRY_SECONDS)

    async def _acknowledge(self, event: EventView, outcome: str, result: str | None = None) -> str:
        arguments = {
            "event_id": event["event_id"],
            "attempt": event["attempt"],
            "outcome": outcome,
            "result": result and cut(result, RESULT_BYTES),
        }
        reply = await self._connection.call("ack_event", arguments, {CONSUMER_META: True})
        return str(reply["status"])
