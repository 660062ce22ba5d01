"""`mcp-cron ui`."""

import os
import webbrowser
from threading import Thread
from typing import Any

import click

from mcp_cron.cli.options import (
    Option,
    Sectioned,
    config_option,
    flag,
    identity_option,
    json_option,
    limit_options,
    store_option,
)
from mcp_cron.cli.output import show
from mcp_cron.cli.serving import local_caller, open_service
from mcp_cron.cli.through_server import refuse_the_wrong_store
from mcp_cron.config import ConfigFile
from mcp_cron.stores.opening import folder_for

EXAMPLES = """\b
Examples:
  mcp-cron ui
  mcp-cron ui --store postgresql://cron@db.example.com/cron --identity ada
  mcp-cron ui --no-browser --port 8700    (then: ssh -L 8700:localhost:8700 HOST)"""


@click.command("ui", cls=Sectioned, epilog=EXAMPLES)
@store_option
@identity_option
@config_option
# Not MCP_CRON_PORT, which the HTTP server may be listening on.
@click.option(
    "--port",
    cls=Option,
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port to listen on.  [default: that of dashboard_url, or a free one]",
)
@flag("--no-browser", is_flag=True, help="Only print the address.")
@limit_options
@flag("--disabled", is_flag=True, help="Start no runs from this process.")
@json_option
def ui_command(
    store: str, identity: str, port: int | None, no_browser: bool, **settings: Any
) -> None:
    """Open the dashboard in a browser: what needs you, what is new and what is coming.

    It listens on this machine only, until Ctrl+C. The address that it prints holds its token.
    """
    refuse_the_wrong_store()

    from mcp_cron.dashboard.access import forwarding_page, port_of_links, token_for
    from mcp_cron.dashboard.local import serve_dashboard
    from mcp_cron.dashboard.viewer import Viewer

    def announce(address: str) -> None:
        show({"url": address}, address, indent=None)
        click.echo("The dashboard is at this address until you press Ctrl+C.", err=True)
        if not no_browser:
            os.environ.pop("TERM", None)  # or a text browser might take over the terminal
            page = forwarding_page(folder_for(store), address)
            Thread(target=webbrowser.open, args=[page], daemon=True).start()  # it may block

    service = open_service(store, own_identity=identity, **settings)
    owner = Viewer(service, local_caller(identity), own_store=store)
    if port is None:
        port = port_of_links(ConfigFile(settings["config"]))
    serve_dashboard(owner, port, token_for(folder_for(store), identity, port), announce)
