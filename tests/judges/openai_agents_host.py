"""The pydantic-ai example, for the OpenAI Agents SDK in strict mode."""

import os
import sys

import anyio
from agents import Agent, Runner, set_default_openai_api, set_tracing_disabled
from agents.mcp import MCPServerStdio
from mcp import Client, StdioServerParameters

from mcp_cron.client import Consumer, Report

SERVER = {"command": "mcp-cron", "args": ["--identity", "openai-agents"], "env": dict(os.environ)}


async def main(model, request):
    set_tracing_disabled(True)
    set_default_openai_api("chat_completions")
    async with (
        MCPServerStdio(SERVER, client_session_timeout_seconds=120) as server,
        Consumer(lambda: Client(StdioServerParameters(**SERVER))) as cron,
    ):
        strict = {"convert_schemas_to_strict": True}
        agent = Agent(name="host", model=model, mcp_servers=[server], mcp_config=strict)

        async def turn(event):
            return Report("done", (await Runner.run(agent, event["message"])).final_output)

        print((await Runner.run(agent, request)).final_output, flush=True)
        await cron.run(turn)


anyio.run(main, *sys.argv[1:])
