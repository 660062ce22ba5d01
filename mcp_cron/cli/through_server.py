"""What a command does in a turn of `run --url`, whose jobs are not in this machine's store."""

import os
from typing import Any

from mcp_cron.cli.options import was_typed
from mcp_cron.install.launch import server_token
from mcp_cron.protocol import EVENT_ID_VARIABLE, URL_VARIABLE


def server_of_this_turn() -> str | None:
    """The address of the server that this turn works for, unless the command names a store."""
    if not os.environ.get(EVENT_ID_VARIABLE) or was_typed("store"):
        return None
    return os.environ.get(URL_VARIABLE)


def call_tool(url: str, tool: str, **arguments: Any) -> dict[str, Any]:
    """Call one of the server's tools, as this turn."""
    import anyio  # the MCP SDK is slow to import

    from mcp_cron.client.consumer import Consumer
    from mcp_cron.runner.backends.remote import client_for, http_client

    async def call() -> dict[str, Any]:
        async with (
            http_client(server_token()) as http,
            Consumer(lambda: client_for(url, http)) as consumer,
        ):
            return await consumer.call(tool, **arguments)

    return anyio.run(call)
