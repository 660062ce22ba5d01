"""The part of `mcp-cron hook` that needs the engine."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from mcp_cron.agenda.turn_records import CheckResult
from mcp_cron.agents.registry import HOOKS
from mcp_cron.agents.wake.call import Call
from mcp_cron.agents.wake.hook import Hook, mention_unread
from mcp_cron.cli.serving import open_service
from mcp_cron.config import Check
from mcp_cron.protocol import STORE_VARIABLE
from mcp_cron.service.replies import EventView
from mcp_cron.stores.opening import is_database


def answer(
    call: Call,
    workspace: Path | None,
    limits: Mapping[str, Any],
    *,
    unread: bool,
    foreground_only: bool,
) -> int:
    """Answer a call as its agent wants, and give the exit status."""
    hooks, store = HOOKS[call.agent], call.store_address
    if hooks.is_headless():
        return 0
    service = open_service(store, **limits)
    with closing(service.store):
        check = partial(_run_check, store if is_database(store) else service.store.location)
        hook = Hook(
            **vars(call),
            service=service,
            workspace=workspace,
            run_check=check,
            foreground_only=foreground_only,
        )
        if not unread:
            return hooks.answer(hook)
        mention_unread(hook)
        return 0


def _run_check(store: str, check: Check, event: EventView, folder: Path) -> CheckResult:
    import anyio  # a hook with no check to run starts without these

    from mcp_cron.runner.turns.check_output import EarlierOutputs
    from mcp_cron.runner.turns.checks import run_check

    result = anyio.run(run_check, check, event, folder, {STORE_VARIABLE: store})
    EarlierOutputs(event["job_id"]).mark_seen()  # a conversation's run ends as it is handed over
    return result
