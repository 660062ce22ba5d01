"""Runs under `mcp` 1.x: hears of a timer, claims it and reports. Prints what it saw."""

import json
import sys

import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamablehttp_client


def transport_for(target):
    if "command" in target:
        return stdio_client(StdioServerParameters(**target))
    connect = sse_client if target["url"].endswith("/sse") else streamablehttp_client
    return connect(**target, timeout=60)


async def main(target):
    send, updates = anyio.create_memory_object_stream(100)

    async def handle(message):
        if isinstance(getattr(message, "root", None), types.ResourceUpdatedNotification):
            await send.send(str(message.root.params.uri))

    async with (
        transport_for(target) as (incoming, outgoing, *_),
        ClientSession(incoming, outgoing, message_handler=handle) as session,
    ):

        async def call(tool, **arguments):
            return (await session.call_tool(tool, arguments)).structuredContent

        version = (await session.initialize()).protocolVersion
        await session.list_tools()  # from here on, it holds results to their schemas
        await session.subscribe_resource("cron://inbox")
        await call("schedule_timer", prompt="Tea", after="1s", durable=True)
        heard = await updates.receive()
        [event] = (await call("claim_events"))["events"]
        status = (await call("ack_event", event_id=event["event_id"], outcome="done"))["status"]
        [run] = (await call("list_runs"))["runs"]
    print(json.dumps({"version": version, "heard": heard, "status": status, "ran": run["prompt"]}))


anyio.run(main, json.loads(sys.argv[1]))
