"""`mcp-cron hook`."""

import json
import os
import select
import sys
from pathlib import Path
from typing import Any

import click

from mcp_cron.agents.wake.call import FOREGROUND_ONLY, TURN_ENDS, UNREAD_FLAG, Call, json_object
from mcp_cron.cli.imports import quick_imports
from mcp_cron.cli.options import (
    Sectioned,
    config_option,
    flag,
    identity_option,
    limit_options,
    store_option,
    workspace_option,
)
from mcp_cron.errors import CronError
from mcp_cron.protocol import EVENT_ID_VARIABLE

MOST_INPUT_BYTES = 16 * 2**20
INPUT_SECONDS = 3
ALLOW = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}


@click.command("hook", cls=Sectioned, epilog=f"AGENT is one of: {', '.join(TURN_ENDS)}")
@click.argument("agent", type=click.Choice(list(TURN_ENDS), case_sensitive=False), metavar="AGENT")
@store_option
@identity_option
@workspace_option
@config_option
@limit_options
@click.option(
    UNREAD_FLAG, is_flag=True, help="Only mention unread results, as at the start of a chat."
)
@click.option(FOREGROUND_ONLY, is_flag=True, help="Leave jobs with deliver=any to a runner.")
@flag("--disabled", is_flag=True, help="Hand out no prompt.")
def hook_command(
    agent: str,
    store: str,
    identity: str,
    workspace: Path | None,
    unread: bool,
    foreground_only: bool,
    disabled: bool,
    **limits: Any,
) -> None:
    """Give an open conversation a due prompt as its next turn. You need not run this.

    The hooks that `setup` and `install AGENT --wake` add call this, with the host's JSON on
    standard input. The workspace is the host's, unless --workspace fixes one.
    """
    call = Call(agent, store, identity, json_object(_standard_input()))
    if call.event_name == "PermissionRequest":
        _answer_request(call)
        return
    if disabled or os.environ.get(EVENT_ID_VARIABLE):
        return
    try:
        if call.glance().is_nothing_unseen if unread else call.has_nothing_to_do():
            return
        with quick_imports():  # the engine, which most calls do not need
            from mcp_cron.cli.hook_answer import answer

        sys.exit(answer(call, workspace, limits, unread=unread, foreground_only=foreground_only))
    except (CronError, OSError) as error:
        # A host takes a failing hook for a reason to hold up the user's own turn.
        click.echo(f"mcp-cron: {error}", err=True)


def _answer_request(call: Call) -> None:
    """Allow the tool call that a scheduled turn asks about, if its rules or a person do."""
    from mcp_cron.agents.headless import approvals  # it loads pydantic

    tool, arguments = str(call.said.get("tool_name")), call.said.get("tool_input")
    cwd = Path(str(call.said["cwd"])) if call.said.get("cwd") else None
    if approvals.is_approved(tool, arguments) or approvals.is_admitted(tool, arguments, cwd):
        click.echo(json.dumps({"hookSpecificOutput": ALLOW}))


def _standard_input() -> bytes:
    """Read what the host wrote, or nothing if it does not come soon.

    A host writes at once. A script may pass on a pipe that nobody will write to or close.
    """
    if sys.stdin is None or sys.stdin.isatty():
        return b""
    if sys.platform != "win32" and not select.select([sys.stdin], [], [], INPUT_SECONDS)[0]:
        return b""
    return sys.stdin.buffer.read(MOST_INPUT_BYTES)
