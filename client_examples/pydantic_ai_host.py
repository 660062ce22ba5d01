"""A pydantic-ai agent that answers one request, and then runs each job as it falls due.

pip install "pydantic-ai-slim[mcp,openai]"
python client_examples/pydantic_ai_host.py openai-chat:MODEL "Remind me to stretch in a minute"
"""

import os
import sys
from contextlib import suppress

import anyio
from fastmcp.client.transports import StdioTransport  # type: ignore[import-not-found]
from mcp import Client, StdioServerParameters
from pydantic_ai import Agent  # type: ignore[import-not-found]
from pydantic_ai.mcp import MCPToolset  # type: ignore[import-not-found]

from mcp_cron.client import Consumer, Event, Report

# With an identity of its own, so that the user's runner does not take this agent's jobs.
SERVER = StdioServerParameters(
    command="mcp-cron", args=["--identity", "pydantic-ai"], env=dict(os.environ)
)


async def main(model: str, request: str) -> None:
    transport = StdioTransport(SERVER.command, SERVER.args, SERVER.env)
    agent = Agent(model, toolsets=[MCPToolset(transport, include_instructions=True)])

    async def turn(event: Event) -> Report:
        result = await agent.run(event["message"])
        print(result.output, flush=True)
        return Report("done", result.output)

    async with agent, Consumer(lambda: Client(SERVER)) as cron:
        print((await agent.run(request)).output, flush=True)
        await cron.run(turn)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        anyio.run(main, sys.argv[1], sys.argv[2])
