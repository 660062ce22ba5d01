"""Takes notices from an outbox to this machine's channels. Any process may have a sender."""

import logging
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from math import inf
from typing import Any, NoReturn, cast

import anyio.lowlevel
import anyio.to_thread
from anyio.abc import TaskGroup, TaskStatus

from mcp_cron.agenda.caller import DEFAULT_CHANNEL
from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.agenda.limits import Limits
from mcp_cron.errors import CronError
from mcp_cron.notices.calls import NoticeCalls
from mcp_cron.notices.channels.base import Message
from mcp_cron.notices.lines import Attempt, Line
from mcp_cron.notices.outbox import FIRST_RETRY_SECONDS
from mcp_cron.notices.requests import (
    AdoptEarlier,
    ClaimAnswer,
    ClaimNotice,
    Offer,
    Outbox,
    ProblemNews,
    ReportProblems,
    Request,
)
from mcp_cron.notices.routing import Address, Routing
from mcp_cron.notices.upgrade import EarlierTables
from mcp_cron.notices.wording import message_for
from mcp_cron.stores.memory import MemoryStore
from mcp_cron.worker.tasks import Changes, alongside, task_group, wait_for

log = logging.getLogger(__name__)

PAUSE_SECONDS = 0.1  # after a change, which gathers a burst of them
LAST_ROUND_SECONDS = 5 * 60  # for one notice, before a sender that is finishing gives up
STOP_SECONDS = 5


class SpareOutbox:
    """An outbox in memory, for telling that the store itself cannot be used."""

    def __init__(self) -> None:
        self._calls = NoticeCalls(MemoryStore(), Limits())

    async def __call__(self, request: Request) -> dict[str, Any]:
        return self._calls.answer(DEFAULT_IDENTITY, request)


class Sender:
    """Claims each notice that is due, sends it and records what came of that.

    `changes` tells when the outbox may have changed, and `routing` gives the present settings.
    `reporter` tells this process's problems from another's, and is the same after a restart.
    """

    def __init__(
        self,
        outbox: Outbox,
        changes: Changes,
        routing: Callable[[], Routing],
        reporter: str,
        earlier: EarlierTables | None = None,
    ) -> None:
        self._outbox = outbox
        self._spare: SpareOutbox | None = None
        self._changes = changes
        self._routing = routing
        self._reporter = reporter
        self._earlier = earlier
        self._lines: dict[Address, Line] = {}
        self._wake = Changes()
        self._last_fault: str | None = None
        self._deliveries = anyio.CancelScope(shield=True)  # a stop lets those on their way arrive

    async def report_problems(self, problems: Sequence[ProblemNews]) -> None:
        """Have the user told of each problem that has begun or ended since the last report.

        `problems` are all that there are. If the outbox is out of reach this raises a `CronError`,
        but those that are `about_store` have been taken.
        """
        report = partial(ReportProblems, reporter=self._reporter)
        of_store = [problem for problem in problems if problem.about_store]
        if of_store or self._spare:
            self._spare = self._spare or SpareOutbox()
            await self._spare(report(problems=of_store))
            self._wake.notify()
        await self._outbox(report(problems=[it for it in problems if not it.about_store]))
        self._wake.notify()

    @asynccontextmanager
    async def sending(self, *, once: bool = False) -> AsyncIterator[None]:
        """Send notices throughout the block and, unless it is cancelled, all that are due after
        it. With `once`, the block is short, so no channel is made ready without cause."""
        async with task_group() as tasks:
            deliveries = await tasks.start(self._hold_deliveries)
            try:
                await self._look(deliveries)  # so that the outbox knows the settings at once
                for line in () if once else self._lines.values():
                    line.want()
                try:
                    async with alongside(partial(self._run, deliveries)):
                        yield
                finally:
                    await self._last_round(deliveries)
            finally:
                with anyio.move_on_after(STOP_SECONDS, shield=True):
                    while any(line.is_busy for line in self._lines.values()):
                        await self._wake.next().wait()
                self._deliveries.cancel()

    async def _hold_deliveries(self, *, task_status: TaskStatus[TaskGroup]) -> None:
        """Gives a group for deliveries that outlasts a stop by a few seconds."""
        try:
            with self._deliveries:
                async with task_group() as deliveries:
                    task_status.started(deliveries)
                    await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                for line in self._lines.values():
                    await line.channel.close()

    async def _run(self, deliveries: TaskGroup) -> NoReturn:
        async with alongside(self._pass_on_changes):
            while True:
                woken = self._wake.next()
                waits = [await self._look(deliveries)]
                waits += [await line.keep_warm() for line in self._lines.values()]
                await wait_for(woken, min(waits))

    async def _pass_on_changes(self) -> NoReturn:
        changed = self._changes.next()
        while True:
            await changed.wait()
            await anyio.sleep(PAUSE_SECONDS)
            changed = self._changes.next()
            self._wake.notify()

    async def _last_round(self, deliveries: TaskGroup) -> None:
        await anyio.lowlevel.checkpoint()
        while True:
            woken = self._wake.next()
            await self._look(deliveries, is_last_round=True)
            if not (woken.is_set() or any(line.is_busy for line in self._lines.values())):
                return
            await wait_for(woken, LAST_ROUND_SECONDS)
            if not woken.is_set():
                return

    async def _look(self, deliveries: TaskGroup, *, is_last_round: bool = False) -> float:
        """Start a delivery on each free line that has one due. Gives the seconds until the next."""
        routing = self._routing()
        await self._update_lines(routing)
        waits = [inf]
        for outbox in filter(None, (self._spare, self._outbox)):
            try:
                if outbox is self._outbox:
                    await self._adopt_earlier()
                waits.append(await self._claim_all(outbox, routing, deliveries, is_last_round))
            except CronError as error:
                # The process that opened a store reports its faults. A server may refuse only this.
                if routing.server and str(error) != self._last_fault:
                    log.warning("Notices wait for the server. %s", error)
                self._last_fault = str(error)
                waits.append(FIRST_RETRY_SECONDS)
        return min(waits)

    async def _update_lines(self, routing: Routing) -> None:
        addresses = routing.addresses()
        for address, line in list(self._lines.items()):
            if address not in addresses and not line.is_busy:
                await self._lines.pop(address).channel.close()
        for address in addresses:
            if address not in self._lines:
                self._lines[address] = Line(address)
            await self._lines[address].look_for_desktop()

    async def _adopt_earlier(self) -> None:
        if self._earlier:
            defaults = [it.key for it in self._lines if it.channel == DEFAULT_CHANNEL]
            found = await anyio.to_thread.run_sync(self._earlier.read, defaults)
            if found:
                await self._outbox(AdoptEarlier(addresses=found))
                await anyio.to_thread.run_sync(self._earlier.remove, found)
            self._earlier = None

    async def _claim_all(
        self, outbox: Outbox, routing: Routing, deliveries: TaskGroup, is_last_round: bool
    ) -> float:
        lines = {address.key: self._lines[address] for address in routing.addresses()}
        sends_results = routing.sends_results and not any(it.is_absent for it in lines.values())
        while True:
            offers = [line.offer() for line in lines.values()]
            request = ClaimNotice(
                offers=_all_as_default(lines.values()) if outbox is self._spare else offers,
                sends_results=sends_results,
                is_one_off=routing.is_one_off,
                is_last_round=is_last_round,
            )
            await anyio.lowlevel.checkpoint()
            # A claim that nobody acted on would hold its notice back until the lease ends.
            with anyio.CancelScope(shield=True):
                answer = cast(ClaimAnswer, await outbox(request))
            claim = answer["claim"]
            if claim is None:
                break
            line, to = lines[claim["address"]], routing.pointers(answer["identity"])
            secrets = routing.secrets().union(*(it.channel.secrets() for it in lines.values()))
            message = message_for(claim, to, secrets, datetime.now(UTC))
            message = replace(message, origin=routing.origin)
            line.is_busy = True
            deliveries.start_soon(self._deliver, line, Attempt(outbox, claim), message)
        if outbox is self._outbox:
            for line in lines.values():
                line.expect(line.address.channel in answer["expected"])
        return inf if answer["wait_seconds"] is None else answer["wait_seconds"]

    async def _deliver(self, line: Line, attempt: Attempt, message: Message) -> None:
        try:
            await line.send(attempt, message)
        finally:
            line.is_busy = False
            self._wake.notify()


def _all_as_default(lines: Iterable[Line]) -> list[Offer]:
    """Offer each URL once, as an address of the default channel.

    A store that cannot be used holds up every job, so every channel is told.
    """
    by_url = {line.address.url: line for line in reversed([*lines]) if not line.address.is_implied}
    return [it.offer().model_copy(update={"channel": DEFAULT_CHANNEL}) for it in by_url.values()]
