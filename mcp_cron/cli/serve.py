"""`mcp-cron serve`."""

from pathlib import Path
from typing import Any

import click

from mcp_cron.cli.imports import quick_imports
from mcp_cron.cli.options import identity_option, store_option, workspace_option
from mcp_cron.cli.serving import flag, limit_options, local_caller, open_service


@click.command("serve")
@store_option
@identity_option
@workspace_option
@limit_options
@flag("--disabled", is_flag=True, help="Neither fire jobs nor hand out events.")
def serve_command(store: str, identity: str, workspace: Path | None, **settings: Any) -> None:
    """Serve MCP on standard input and output. This is what a host starts."""
    with quick_imports():
        from mcp_cron.server.stdio import serve_stdio

    serve_stdio(open_service(store, **settings), local_caller(identity, workspace))
