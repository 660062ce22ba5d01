"""The Tasks extension, for a claim that waits longer than a tool call may.

Each `tasks/get` tries the claim, so an event is leased only to a client that is still there. A task
is kept in the key-value store, where any server of the store finds it.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from threading import Lock
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import mcp_types as types
from mcp import Method
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ConfigDict

from mcp_cron.core.argument_types import LOOKS_LIKE_ID
from mcp_cron.core.arguments import ClaimEvents
from mcp_cron.core.caller import Caller
from mcp_cron.core.limits import LONGEST_WAIT_SECONDS
from mcp_cron.errors import CronError
from mcp_cron.scheduler import Scheduler
from mcp_cron.server.claims import identified
from mcp_cron.server.concurrency_limits import in_lane
from mcp_cron.server.subscriptions import Context
from mcp_cron.server.tools import TOOLS
from mcp_cron.stores.base import Document, hashed_key
from mcp_cron.timing.times import format_utc

EXTENSION = "io.modelcontextprotocol/tasks"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
KIND = "tasks"
POLL_MS = 1000
KEPT_SECONDS = 3600  # after its wait is over
MOST_TASKS = 100  # of one identity. A new one takes the place of the oldest


class TaskRequest(types.RequestParams):
    task_id: str


class Task(types.Result):
    model_config = ConfigDict(extra="allow")


GET, UPDATE, CANCEL = (
    Method(f"tasks/{verb}", TaskRequest, Task, name_param="taskId")
    for verb in ("get", "update", "cancel")
)


def wants_task(ctx: Context, caller: Caller, request: ClaimEvents) -> bool:
    """Claude Code declares the extension only where it is interactive, so each request says."""
    if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS and not caller.runner:
        match (ctx.meta or {}).get(CAPABILITIES):
            case {"extensions": dict(extensions)} if EXTENSION in extensions:
                return request.wait_seconds > LONGEST_WAIT_SECONDS
    return False


class ClaimTasks:
    def __init__(self, scheduler: Scheduler, caller_of: Callable[[Context], Caller]) -> None:
        self._scheduler = scheduler
        self._service = scheduler.service
        self._tasks = scheduler.service.store.key_values
        self._caller_of = caller_of
        self._locks: WeakValueDictionary[str, Lock] = WeakValueDictionary()

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[EXTENSION] = {}
        server.add_method(GET, self._get)
        server.add_method(UPDATE, self._update)
        server.add_method(CANCEL, self._cancel)

    def create(self, caller: Caller, request: ClaimEvents) -> dict[str, Any]:
        now, task_id = self._service.now().timestamp(), str(uuid4())
        earlier = self._tasks.items(KIND, hashed_key(caller.identity))
        newest_first = sorted(earlier, key=lambda key: earlier[key]["created"], reverse=True)
        for count, key in enumerate(newest_first, 1):
            if count >= MOST_TASKS or earlier[key]["deadline"] + KEPT_SECONDS < now:
                self._tasks.delete(KIND, key)
        task = {
            "status": "working",
            "request": request.model_dump(),
            "created": now,
            "updated": now,
            "deadline": now + request.wait_seconds,
        }
        self._tasks.put(KIND, _key(caller, task_id), task, synced=False)
        self._service.presence.heard_from(caller)
        return {"resultType": "task", **_shown(task_id, task)}

    async def _get(self, ctx: Context, params: TaskRequest) -> Task:
        task = await self._advance(ctx, params, self._try_claim)
        return Task.model_validate(_shown(params.task_id, task))

    async def _update(self, ctx: Context, params: TaskRequest) -> Task:
        await self._advance(ctx, params, lambda *_: {})  # a claim asks for no input
        return Task()

    async def _cancel(self, ctx: Context, params: TaskRequest) -> Task:
        await self._advance(ctx, params, lambda *_: {"status": "cancelled"})
        return Task()

    async def _advance(
        self, ctx: Context, params: TaskRequest, step: Callable[[Caller, Document], Document]
    ) -> Document:
        """The task, after the changes that `step` gives for one that is still working."""
        caller = self._caller_of(ctx)
        key = _key(caller, params.task_id)
        lock = self._locks.setdefault(key, Lock())

        def advance() -> Document:
            with lock:
                task = LOOKS_LIKE_ID.fullmatch(params.task_id) and self._tasks.get(KIND, key)
                if not task:
                    raise MCPError(types.INVALID_PARAMS, "That task is unknown, or has expired.")
                if task["status"] == "working" and (changes := step(caller, task)):
                    task = {**task, **changes, "updated": self._service.now().timestamp()}
                    self._tasks.put(KIND, key, task, synced=False)
                return task

        try:
            return await in_lane(caller.identity, advance)
        except CronError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    def _try_claim(self, caller: Caller, task: Document) -> Document:
        caller = identified(caller)
        self._service.presence.heard_from(caller)
        try:
            claimed = self._scheduler.service.claim(caller, ClaimEvents(**task["request"]))
        except CronError as error:
            if error.may_pass:
                return {}
            content = [{"type": "text", "text": str(error)}]
            result: dict[str, Any] = {"content": content, "isError": True}
        else:
            if not claimed["events"] and self._service.now().timestamp() < task["deadline"]:
                return {}
            content = [{"type": "text", "text": TOOLS["claim_events"].as_text(claimed)}]
            result = {"content": content, "structuredContent": claimed, "isError": False}
        return {"status": "completed", "result": json.dumps({"resultType": "complete", **result})}


def _key(caller: Caller, task_id: str) -> str:
    return f"{hashed_key(caller.identity)}-{task_id}"


def _shown(task_id: str, task: Document) -> dict[str, Any]:
    shown = {
        "taskId": task_id,
        "status": task["status"],
        "createdAt": format_utc(datetime.fromtimestamp(int(task["created"]), UTC)),
        "lastUpdatedAt": format_utc(datetime.fromtimestamp(int(task["updated"]), UTC)),
        "ttlMs": round(1000 * (task["deadline"] - task["created"] + KEPT_SECONDS)),
        "pollIntervalMs": POLL_MS,
    }
    return {**shown, "result": json.loads(task["result"])} if "result" in task else shown
