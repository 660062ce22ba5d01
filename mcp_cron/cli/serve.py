"""`mcp-cron serve`."""

from pathlib import Path
from typing import Any

import click

from mcp_cron.cli.http_options import OPTIONS, http_options, http_settings
from mcp_cron.cli.imports import quick_imports
from mcp_cron.cli.options import identity_option, refuse_flags, store_option, workspace_option
from mcp_cron.cli.serving import config_option, flag, limit_options, local_caller, open_service
from mcp_cron.stores.opening import is_database


@click.command("serve")
@store_option
@identity_option
@workspace_option
@config_option
@limit_options
@flag("--disabled", is_flag=True, help="Neither fire jobs nor hand out events.")
@flag(
    "--transport",
    type=click.Choice(["stdio", "http", "sse"], case_sensitive=False),
    default="stdio",
    help="http and sse are the same: each serves both. The options below are for them.",
)
@http_options
def serve_command(
    store: str, identity: str, workspace: Path | None, transport: str, **settings: Any
) -> None:
    """Serve MCP: to the host that starts it, or over HTTP to many."""
    for_http = {name: settings.pop(name) for name in OPTIONS}
    if transport == "stdio":
        refuse_flags(*OPTIONS, because="needs --transport http")
        with quick_imports():
            from mcp_cron.server.stdio import serve_stdio

        serve_stdio(open_service(store, **settings), local_caller(identity, workspace))

    refuse_flags("workspace", because="has no meaning over HTTP. For file triggers: --watch-root")
    with quick_imports():
        http = http_settings(for_http)
        from mcp_cron.server.http.serve import serve_http

    service = open_service(store, **settings)
    service.one_of_many = is_database(store)
    serve_http(service, http, identity)
