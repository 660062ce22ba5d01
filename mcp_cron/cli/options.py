"""The options that commands share. Each is also an environment variable."""

from pathlib import Path

import click

JSON_WANTED = "mcp_cron.json"


def default_store() -> str:
    from platformdirs import user_data_dir

    return user_data_dir("mcp-cron", appauthor=False)


def _remember_json(ctx: click.Context, _param: click.Parameter, wanted: bool) -> bool:
    ctx.meta[JSON_WANTED] = wanted
    return wanted


store_option = click.option(
    "--store",
    envvar="MCP_CRON_STORE",
    default=default_store,
    metavar="FOLDER|URL",
    help="A folder or a postgresql:// URL.  [default: your data folder]",
)
identity_option = click.option(
    "--identity",
    envvar="MCP_CRON_IDENTITY",
    default="default",
    show_default=True,
    metavar="NAME",
    help="Whose jobs these are.",
)
workspace_option = click.option(
    "--workspace",
    envvar="MCP_CRON_WORKSPACE",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="The project folder that jobs belong to.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, is_eager=True, callback=_remember_json, help="Print JSON."
)
