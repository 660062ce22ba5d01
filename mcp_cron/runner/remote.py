"""Work from a server, over MCP. This is the only part of the runner that imports the SDK."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, cast

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from mcp_cron.client.connection import ANSWER_SECONDS, Connection
from mcp_cron.client.subscriptions import Subscription
from mcp_cron.client.tasks import alongside
from mcp_cron.core.arguments import AckEvent, Arguments, ClaimEvents, ListCron, ListRuns
from mcp_cron.core.limits import LONGEST_WAIT_SECONDS
from mcp_cron.core.records import Status
from mcp_cron.errors import CronError
from mcp_cron.hosts.launch import TOKEN_VARIABLE
from mcp_cron.protocol import INBOX, JOBS, LOG_META, RUNNER_META, RUNS
from mcp_cron.service.replies import Claimed, EventView, JobView, RunView
from mcp_cron.stores.base import hashed_key
from mcp_cron.stores.folder.key_values import FolderKeyValues

TIMEOUT_SECONDS = 10  # a silent server holds up a stop or a timeout for this long
LOOK_SECONDS = 30  # in case a ring was lost
PAGE = 500

Reply = dict[str, Any]


@contextmanager
def remote_source(
    url: str, token: str, folder: Path, *, takes_work: bool
) -> Iterator["RemoteSource"]:
    with start_blocking_portal() as portal:
        source = RemoteSource(portal, url, token, folder, takes_work)
        with portal.wrap_async_context_manager(source.connected()):
            yield source


class RemoteSource:
    def __init__(
        self, portal: BlockingPortal, url: str, token: str, folder: Path, takes_work: bool
    ) -> None:
        self.location = url
        self.folder = folder
        self.key_values = FolderKeyValues(folder)
        self.key = hashed_key(url, token)
        self.environment: dict[str, str] = {}
        self._portal = portal
        self._token = token
        self._meta = {RUNNER_META: True} if takes_work else {}
        self._watchers: list[Callable[[], None]] = []
        self._status = 200

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {self._token}"} if self._token else {},
            timeout=httpx2.Timeout(TIMEOUT_SECONDS, read=ANSWER_SECONDS),
            event_hooks={"response": [self._note_status]},
        )
        doorbell = Subscription([INBOX, JOBS, RUNS])
        self._connection = Connection(
            lambda: Client(streamable_http_client(self.location, http_client=http)),
            self._meta,
            doorbell,
        )
        async with http, self._connection, alongside(partial(self._pass_on_rings, doorbell)):
            yield

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK does not tell a refused token from a server in trouble."""
        if response.request.method == "POST":
            self._status = response.status_code

    async def _pass_on_rings(self, doorbell: Subscription) -> NoReturn:
        while True:
            await doorbell.wait(LOOK_SECONDS)
            for watcher in self._watchers:
                watcher()

    def watch(self, on_change: Callable[[], None]) -> None:
        self._watchers.append(on_change)

    def fire_due(self) -> None:
        """The server does."""

    def claim(self, request: ClaimEvents) -> Claimed:
        return cast(Claimed, self._start("claim_events", request).result())

    def claim_when_due(self, request: ClaimEvents) -> Future[Claimed]:
        waiting = request.model_copy(update={"wait_seconds": LONGEST_WAIT_SECONDS})
        return cast(Future[Claimed], self._start("claim_events", waiting, seconds=ANSWER_SECONDS))

    def ack(self, report: AckEvent, log: str | None) -> Status:
        reply = self._start("ack_event", report, {LOG_META: log} if log else None).result()
        return cast(Status, reply["status"])

    def inbox(self) -> list[EventView]:
        read = partial(self._connection.read, INBOX)
        return cast(list[EventView], self._portal.call(self._ask, read, TIMEOUT_SECONDS)["events"])

    def runs(self, status: Status) -> list[RunView]:
        return list(self._pages("list_runs", ListRuns(status=status, limit=PAGE), "runs"))

    def jobs(self) -> list[JobView]:
        return list(self._pages("list_cron", ListCron(limit=PAGE), "jobs"))

    def _pages(self, tool: str, request: ListRuns | ListCron, items: str) -> Iterator[Any]:
        while True:
            page = self._start(tool, request).result()
            yield from page[items]
            if not page["next_cursor"]:
                return
            request = request.model_copy(update={"cursor": page["next_cursor"]})

    def _start(
        self,
        tool: str,
        request: Arguments,
        meta: dict[str, str] | None = None,
        seconds: float = TIMEOUT_SECONDS,
    ) -> Future[Reply]:
        call = partial(self._connection.call, tool, request.model_dump(exclude_none=True), meta)
        return self._portal.start_task_soon(self._ask, call, seconds)

    async def _ask(self, call: Callable[[], Awaitable[Reply]], seconds: float) -> Reply:
        try:
            with anyio.fail_after(seconds):
                return await call()
        except TimeoutError:
            raise CronError("store_unavailable", f"{self.location} does not answer.") from None
        except CronError as error:
            raise self._explained(error) from error

    def _explained(self, error: CronError) -> CronError:
        if error.code == "limit_reached":  # too many of this identity's clients are waiting
            return CronError("store_unavailable", error.message)
        if not error.may_pass:
            return error
        if self._status == httpx2.codes.UNAUTHORIZED:
            fault = "refused the token" if self._token else "needs a token"
            return CronError(
                "not_allowed",
                f"{self.location} {fault}. Make one on the server with `mcp-cron token add "
                f"IDENTITY`, and put it in {TOKEN_VARIABLE}.",
            )
        if self._status in (httpx2.codes.FORBIDDEN, httpx2.codes.MISDIRECTED_REQUEST):
            return CronError(
                "not_allowed",
                f"{self.location} refused the runner (HTTP {self._status}). Check that the "
                "server's --allow-host has this name.",
            )
        status = f" Its last answer was HTTP {self._status}." if self._status >= 300 else ""
        return CronError(error.code, f"{self.location}: {error.message.rstrip('.')}.{status}")
