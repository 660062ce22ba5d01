"""The command group. It imports only the command that was asked for."""

import json
import sys
from importlib import import_module
from typing import Any

import click

from mcp_cron.cli.imports import quick_imports
from mcp_cron.cli.options import JSON_WANTED
from mcp_cron.errors import CronError

# Each command is the function `NAME_command` in its module.
MODULES = {
    "serve": "serve",
    "demo": "demo",
    "run": "run",
    "hook": "hook",
    "install": "install",
    "uninstall": "install",
    "service": "service",
    "token": "token",
    "add": "add",
    "list": "jobs",
    "runs": "runs",
    "cancel": "jobs",
    "pause": "jobs",
    "resume": "jobs",
    "fire": "jobs",
    "explain": "explain",
    "import": "transfer",
    "export": "transfer",
    "doctor": "doctor",
    "ui": "ui",
}
OWN_FLAGS = ("-h", "--help", "--version")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        with quick_imports():
            module = import_module(f"mcp_cron.cli.{MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        no_command = not args or (args[0].startswith("-") and args[0] not in OWN_FLAGS)
        if no_command and not ctx.resilient_parsing:
            args = ["serve", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CronError as error:
            if ctx.meta.get(JSON_WANTED):
                click.echo(json.dumps({"error": {"code": error.code, "message": error.message}}))
            else:
                click.echo(str(error), err=True)
            sys.exit(1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mcp-cron")
def cli() -> None:
    """A durable alarm clock for agents. With no command, it serves MCP on stdio."""
