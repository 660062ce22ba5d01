"""A chat agent on an OpenAI-compatible endpoint, whose scheduled prompts come back as turns.

    export OPENAI_BASE_URL=http://127.0.0.1:11434/v1 OPENAI_MODEL=NAME    # and OPENAI_API_KEY
    echo schedule_timer list_cron save_report > allowed_tools.txt
    python client_examples/agent.py [FLAGS OF mcp-cron serve]

Type "In a minute, save a report with a haiku", and wait. Ctrl-D ends it.
"""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple
from uuid import uuid4

import anyio
import httpx2
from mcp import Client, StdioServerParameters

from mcp_cron import CronError
from mcp_cron.client import Consumer, Event, Report

SERVER = StdioServerParameters(
    command=sys.executable, args=["-m", "mcp_cron", *sys.argv[1:]], env=dict(os.environ)
)
# Claiming and acknowledging are the host's work, so the model is not offered those tools.
CRON_TOOLS = {"schedule_cron", "schedule_timer", "list_cron", "cancel_cron", "list_runs"}
POLICY = Path("allowed_tools.txt")
REPORTS = Path("reports")
MOST_STEPS = 20

Json = dict[str, Any]


class Tool(NamedTuple):
    description: str
    parameters: Json
    handler: Callable[[Json, str], Awaitable[str]]  # takes the arguments and an idempotency key


async def save_report(arguments: Json, idempotency_key: str) -> str:
    # An event that is delivered again has the same key, so it leaves one report, not two.
    path = REPORTS / f"{idempotency_key}.md"
    REPORTS.mkdir(exist_ok=True)
    path.write_text(arguments["text"], encoding="utf-8")
    return f"Saved as {path}."


SAVE_REPORT = Tool(
    "Save this turn's report for the user.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    save_report,
)


async def cron_tools(cron: Consumer) -> dict[str, Tool]:
    async def call(name: str, arguments: Json, _idempotency_key: str) -> str:
        return json.dumps(await cron.call(name, **arguments))

    return {
        tool.name: Tool(tool.description or "", tool.input_schema, partial(call, tool.name))
        for tool in await cron.tools()
        if tool.name in CRON_TOOLS
    }


def is_allowed(tool: str) -> bool:
    """Read at every call: what counts is the policy now, not when the job was scheduled."""
    return POLICY.exists() and tool in POLICY.read_text(encoding="utf-8-sig").split()


class Agent:
    def __init__(self, model: httpx2.AsyncClient, tools: dict[str, Tool]) -> None:
        self.model = model
        self.tools = tools
        self.history: list[Json] = []
        self.idle = anyio.Lock()  # held for the length of a turn, whoever began it

    async def user_turn(self, text: str) -> None:
        async with self.idle:
            await self._turn(text, idempotency_key=str(uuid4()))

    async def scheduled_turn(self, event: Event) -> Report:
        """`Consumer.run` calls this with `idle` held. Until then the event waits on the server."""
        print(event["message"], flush=True)
        return await self._turn(event["message"] or "", idempotency_key=event["event_id"])

    async def _turn(self, text: str, idempotency_key: str) -> Report:
        try:
            report = await self._converse(text, idempotency_key)
        except httpx2.HTTPStatusError as error:
            may_pass = error.response.is_server_error or error.response.status_code == 429
            cause = f"The model answered {error.response.status_code}: {error.response.text}"
            report = Report("retry" if may_pass else "failed", cause)
        except httpx2.TransportError as error:
            report = Report("retry", f"The model cannot be reached: {error!r}")
        print(report.result, flush=True)
        return report

    async def _converse(self, text: str, idempotency_key: str) -> Report:
        # A copy, so that a turn that is cut short leaves no unanswered call in the history.
        messages = [*self.history, {"role": "user", "content": text}]
        denied: list[str] = []
        for _ in range(MOST_STEPS):
            messages.append(reply := await self._ask(messages))
            if not reply.get("tool_calls"):
                self.history, answer = messages, reply.get("content") or ""
                if denied:
                    return Report("blocked", f"Denied: {', '.join(denied)}. {answer}")
                return Report("done", answer)
            for call in reply["tool_calls"]:
                name = call["function"]["name"]
                if name not in self.tools:
                    result = "There is no such tool."
                elif is_allowed(name):
                    result = await self._use(name, call["function"]["arguments"], idempotency_key)
                else:
                    denied.append(name)
                    result = "The user's policy does not allow this tool."
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return Report("blocked" if denied else "failed", f"No answer in {MOST_STEPS} steps.")

    async def _ask(self, messages: list[Json]) -> Json:
        functions = [
            {"name": name, "description": tool.description, "parameters": tool.parameters}
            for name, tool in self.tools.items()
        ]
        request = {
            "model": os.environ["OPENAI_MODEL"],
            "messages": messages,
            "tools": [{"type": "function", "function": function} for function in functions],
        }
        response = await self.model.post("chat/completions", json=request)
        return dict(response.raise_for_status().json()["choices"][0]["message"])

    async def _use(self, name: str, arguments: str, idempotency_key: str) -> str:
        try:
            return await self.tools[name].handler(json.loads(arguments or "{}"), idempotency_key)
        except (CronError, KeyError, OSError, TypeError, ValueError) as error:
            return f"{type(error).__name__}: {error}"  # for the model to mend its call


async def typed_line() -> str:
    """Read in a daemon thread, which does not keep the process alive after Ctrl-C."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()
    Thread(target=lambda: line.set_result(sys.stdin.readline()), daemon=True).start()
    return await asyncio.wrap_future(line)


async def main() -> None:
    key = os.environ.get("OPENAI_API_KEY")
    model = httpx2.AsyncClient(
        base_url=os.environ["OPENAI_BASE_URL"],
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=300,
    )
    async with model, Consumer(lambda: Client(SERVER)) as cron, anyio.create_task_group() as tasks:
        agent = Agent(model, {"save_report": SAVE_REPORT, **await cron_tools(cron)})
        tasks.start_soon(partial(cron.run, agent.scheduled_turn, idle=agent.idle))
        while line := await typed_line():
            if line.strip():
                await agent.user_turn(line.strip())
        async with agent.idle:  # let a scheduled turn finish
            tasks.cancel_scope.cancel()


if __name__ == "__main__":
    if not (os.environ.get("OPENAI_BASE_URL") and os.environ.get("OPENAI_MODEL")):
        sys.exit(__doc__)
    with suppress(KeyboardInterrupt):
        anyio.run(main)
