"""What a command does when `MCP_CRON_URL` says that the jobs are not in this machine's store."""

import os
from typing import Any

import click

from mcp_cron.cli.options import was_typed
from mcp_cron.errors import CronError
from mcp_cron.install.launch import server_token
from mcp_cron.protocol import STORE_VARIABLE, URL_VARIABLE

WORK_WITH_A_SERVER = ("cancel", "reply", "allow", "open")


def named_server() -> str | None:
    """The address of the server that has the jobs, unless the user has named a store too."""
    has_named_a_store = was_typed("store") or os.environ.get(STORE_VARIABLE)
    return None if has_named_a_store else os.environ.get(URL_VARIABLE)


def refuse_the_wrong_store() -> None:
    """If the jobs are on a server, refuse a command that would use this machine's store."""
    if named_server() and click.get_current_context().command.name not in WORK_WITH_A_SERVER:
        raise CronError(
            "not_allowed",
            f"{URL_VARIABLE} says that the jobs are on a server, which this command cannot reach. "
            "Use the server's tools or dashboard, or give --store for a store on this machine.",
        )


def call_tool(url: str, tool: str, **arguments: Any) -> dict[str, Any]:
    """Call one of the server's tools, with the token in the environment."""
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
