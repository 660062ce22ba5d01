"""`mcp-cron hook`."""

import json
import os
import select
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click

from mcp_cron.agenda.turn_records import CheckResult
from mcp_cron.agents.headless import approvals
from mcp_cron.agents.registry import HOOKS
from mcp_cron.agents.wake.hook import (
    FOREGROUND_ONLY,
    UNREAD_FLAG,
    Hook,
    json_object,
    mention_unread,
)
from mcp_cron.cli.options import (
    Sectioned,
    config_option,
    flag,
    identity_option,
    limit_options,
    store_option,
    workspace_option,
)
from mcp_cron.cli.serving import open_service
from mcp_cron.config import Check
from mcp_cron.errors import CronError
from mcp_cron.protocol import EVENT_ID_VARIABLE, STORE_VARIABLE
from mcp_cron.service.replies import EventView
from mcp_cron.stores.opening import is_database

MOST_INPUT_BYTES = 16 * 2**20
INPUT_SECONDS = 3
ALLOW = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}


@click.command("hook", cls=Sectioned, epilog=f"AGENT is one of: {', '.join(HOOKS)}")
@click.argument("agent", type=click.Choice(list(HOOKS), case_sensitive=False), metavar="AGENT")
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
    said = json_object(_standard_input())
    if said.get("hook_event_name") == "PermissionRequest":
        tool, arguments = str(said.get("tool_name")), said.get("tool_input")
        cwd = Path(str(said["cwd"])) if said.get("cwd") else None
        if approvals.is_approved(tool, arguments) or approvals.is_admitted(tool, arguments, cwd):
            click.echo(json.dumps({"hookSpecificOutput": ALLOW}))
        return
    if disabled or os.environ.get(EVENT_ID_VARIABLE) or HOOKS[agent].is_headless():
        return
    try:
        service = open_service(store, **limits)
        with closing(service.store):
            check = partial(_run_check, store if is_database(store) else service.store.location)
            hook = Hook(service, store, identity, workspace, said, check, foreground_only)
            if unread:
                mention_unread(hook)
            else:
                sys.exit(HOOKS[agent].answer(hook))
    except (CronError, OSError) as error:
        # A host takes a failing hook for a reason to hold up the user's own turn.
        click.echo(f"mcp-cron: {error}", err=True)


def _run_check(store: str, check: Check, event: EventView, folder: Path) -> CheckResult:
    import anyio  # a hook with no check to run starts without these

    from mcp_cron.runner.turns.check_output import EarlierOutputs
    from mcp_cron.runner.turns.checks import run_check

    result = anyio.run(run_check, check, event, folder, {STORE_VARIABLE: store})
    EarlierOutputs(event["job_id"]).mark_seen()  # a conversation's run ends as it is handed over
    return result


def _standard_input() -> bytes:
    """Read what the host wrote, or nothing if it does not come soon.

    A host writes at once. A script may pass on a pipe that nobody will write to or close.
    """
    if sys.stdin is None or sys.stdin.isatty():
        return b""
    if sys.platform != "win32" and not select.select([sys.stdin], [], [], INPUT_SECONDS)[0]:
        return b""
    return sys.stdin.buffer.read(MOST_INPUT_BYTES)
