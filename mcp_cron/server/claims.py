"""`claim_events`, for a client that may go away or that waits longer than a tool call may.

Each `tasks/get` tries the claim, so an event is leased only to a client that is still there. A task
is kept in a table, where any server of the store finds it.
"""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from threading import Lock
from typing import Any, Literal
from uuid import uuid4
from weakref import WeakValueDictionary

import mcp_types as types
from anyio import CancelScope
from anyio.lowlevel import checkpoint_if_cancelled
from mcp import Method
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ConfigDict

from mcp_cron.agenda.argument_values import LOOKS_LIKE_ID
from mcp_cron.agenda.arguments import ClaimEvents
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.limits import LONGEST_WAIT_SECONDS
from mcp_cron.errors import CronError
from mcp_cron.server.concurrency_limits import Streams, in_lane
from mcp_cron.server.subscriptions import Context
from mcp_cron.server.tools import TOOLS
from mcp_cron.service.replies import Claimed
from mcp_cron.service.scheduler import Scheduler
from mcp_cron.service.service import Service
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.text import hashed_key
from mcp_cron.timing.times import format_utc

EXTENSION = "io.modelcontextprotocol/tasks"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
POLL_MS = 1000
KEPT_SECONDS = 3600  # after its wait is over
MOST_TASKS = 100  # of one identity. A new one takes the place of the oldest


def identified(caller: Caller) -> Caller:
    """The caller with its conversation, whose own jobs it may claim."""
    if not caller.local:
        return caller
    from mcp_cron.agents.wake import origins  # it imports every host

    return origins.identified(caller)


async def claim(
    scheduler: Scheduler, streams: Streams, caller: Caller, request: ClaimEvents
) -> Claimed:
    """Claim events, waiting for as long as the request says.

    If cancelled, give back what was claimed, so that nobody has to wait out its lease.
    """
    caller = identified(caller)
    # The first try is in the caller's own lane: should its agenda be locked, the scheduler's
    # one thread is not the one that hangs.
    claimed = await in_lane(caller.identity, scheduler.service.claim, caller, request)
    waiting = None
    try:
        await checkpoint_if_cancelled()
        if claimed["events"] or not request.wait_seconds:
            return claimed
        with streams.holding(caller.identity):
            waiting = scheduler.claim(caller, request)
            with streams.until_closed():
                return await asyncio.wrap_future(waiting)
        return claimed if waiting.cancel() else waiting.result()
    except asyncio.CancelledError:
        if waiting and not waiting.cancel() and not waiting.exception():
            claimed = waiting.result()
        if claimed["events"]:
            with CancelScope(shield=True):
                await in_lane(caller.identity, scheduler.release, caller, claimed)
        raise


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim that waits, as it is stored. Its times are in seconds since 1970."""

    status: Literal["working", "completed", "cancelled"] = "working"
    request: ClaimEvents
    created: float
    updated: float
    deadline: float
    result: str | None = None  # the tool's, as JSON


CLAIMS = Kind(
    "tasks", Claim, synced=False, has_expired=lambda claim, now: claim.deadline + KEPT_SECONDS < now
)


class TaskRequest(types.RequestParams):
    """A request that names one task."""

    task_id: str


class Task(types.Result):
    """The answer to a request about a task."""

    model_config = ConfigDict(extra="allow")


GET, UPDATE, CANCEL = (
    Method(f"tasks/{verb}", TaskRequest, Task, name_param="taskId")
    for verb in ("get", "update", "cancel")
)


def wants_task(ctx: Context, caller: Caller, request: ClaimEvents) -> bool:
    """Whether this claim should become a task: it waits long, and its client has the extension."""
    return request.wait_seconds > LONGEST_WAIT_SECONDS and not caller.runner and _has_tasks(ctx)


def _has_tasks(ctx: Context) -> bool:
    """Claude Code declares the extension only where it is interactive, so each request says."""
    if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
        match (ctx.meta or {}).get(CAPABILITIES):
            case {"extensions": dict(extensions)}:
                return EXTENSION in extensions
    return False


class ClaimTasks:
    """Keeps waiting claims as tasks, and answers the `tasks/` methods."""

    def __init__(self, service: Service, caller_of: Callable[[Context], Caller]) -> None:
        self._service = service
        self._tasks = Table(service.store.key_values, CLAIMS, lambda: service.now().timestamp())
        self._caller_of = caller_of
        self._locks: WeakValueDictionary[str, Lock] = WeakValueDictionary()

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[EXTENSION] = {}
        server.add_method(GET, self._get)
        server.add_method(UPDATE, self._update)
        server.add_method(CANCEL, self._cancel)

    def create(self, caller: Caller, request: ClaimEvents) -> dict[str, Any]:
        """Store a new task, and give the tool call's result that names it."""
        now, task_id = self._service.now().timestamp(), str(uuid4())
        earlier = self._tasks.items(hashed_key(caller.identity))
        newest_first = sorted(earlier, key=lambda key: earlier[key].created, reverse=True)
        for key in newest_first[MOST_TASKS - 1 :]:
            self._tasks.delete(key)
        task = Claim(request=request, created=now, updated=now, deadline=now + request.wait_seconds)
        self._tasks.put(_key(caller, task_id), task)
        self._service.presence.heard_from(caller)
        return {"resultType": "task", **_shown(task_id, task)}

    async def _get(self, ctx: Context, params: TaskRequest) -> Task:
        task = await self._advance(ctx, params, self._try_claim)
        return Task.model_validate(_shown(params.task_id, task))

    async def _update(self, ctx: Context, params: TaskRequest) -> Task:
        await self._advance(ctx, params, lambda _, task: task)  # a claim asks for no input
        return Task()

    async def _cancel(self, ctx: Context, params: TaskRequest) -> Task:
        await self._advance(ctx, params, lambda _, task: replace(task, status="cancelled"))
        return Task()

    async def _advance(
        self, ctx: Context, params: TaskRequest, step: Callable[[Caller, Claim], Claim]
    ) -> Claim:
        """Give the task, after applying `step` if it is still working."""
        if not _has_tasks(ctx):
            raise MCPError(
                types.MISSING_REQUIRED_CLIENT_CAPABILITY,
                f"A request about a task must declare the extension {EXTENSION}.",
                {"requiredCapabilities": {"extensions": {EXTENSION: {}}}},
            )
        caller = self._caller_of(ctx)
        key = _key(caller, params.task_id)
        lock = self._locks.setdefault(key, Lock())

        def advance() -> Claim:
            with lock:
                task = LOOKS_LIKE_ID.fullmatch(params.task_id) and self._tasks.get(key)
                if not task:
                    raise MCPError(types.INVALID_PARAMS, "That task is unknown, or has expired.")
                if task.status == "working" and (changed := step(caller, task)) != task:
                    task = replace(changed, updated=self._service.now().timestamp())
                    self._tasks.put(key, task)
                return task

        try:
            return await in_lane(caller.identity, advance)
        except CronError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    def _try_claim(self, caller: Caller, task: Claim) -> Claim:
        caller = identified(caller)
        self._service.presence.heard_from(caller)
        try:
            claimed = self._service.claim(caller, task.request)
        except CronError as error:
            if error.may_pass:
                return task
            content = [{"type": "text", "text": str(error)}]
            result: dict[str, Any] = {"content": content, "isError": True}
        else:
            if not claimed["events"] and self._service.now().timestamp() < task.deadline:
                return task
            content = [{"type": "text", "text": TOOLS["claim_events"].as_text(claimed)}]
            result = {"content": content, "structuredContent": claimed, "isError": False}
        complete = json.dumps({"resultType": "complete", **result})
        return replace(task, status="completed", result=complete)


def _key(caller: Caller, task_id: str) -> str:
    return f"{hashed_key(caller.identity)}-{task_id}"


def _shown(task_id: str, task: Claim) -> dict[str, Any]:
    shown = {
        "taskId": task_id,
        "status": task.status,
        "createdAt": format_utc(datetime.fromtimestamp(int(task.created), UTC)),
        "lastUpdatedAt": format_utc(datetime.fromtimestamp(int(task.updated), UTC)),
        "ttlMs": round(1000 * (task.deadline - task.created + KEPT_SECONDS)),
        "pollIntervalMs": POLL_MS,
    }
    return {**shown, "result": json.loads(task.result)} if task.result else shown
