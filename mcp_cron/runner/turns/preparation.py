"""The steps between a claim and its turn."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

import anyio

from mcp_cron.config import Config
from mcp_cron.errors import CronError
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.turns.checks import run_check
from mcp_cron.runner.turns.launcher import Plan
from mcp_cron.runner.worktrees.git import GitError, outside_any_repository
from mcp_cron.runner.worktrees.lifecycle import Origin, worktree
from mcp_cron.service.message import with_check_output
from mcp_cron.service.views import check_of
from mcp_cron.worker.lease import Lease, Report
from mcp_cron.worker.source import RETRY_SECONDS
from mcp_cron.worker.turn import Turn

Launch = Callable[[Turn, Plan], Awaitable[Report]]


async def checked(turn: Turn, plan: Plan, config: Config, backend: Backend) -> Plan | None:
    """The plan with the check's output in its message, or None if there is to be no turn."""
    if not (name := check_of(turn.event)):
        return plan
    if name not in config.checks:
        turn.released_because = "its check is no longer defined"
        return None
    result = await run_check(config.checks[name], turn.event, plan.folder, backend.environment)
    [lease] = turn.leases
    # The store decides, since it knows the last run's output.
    lease.details = replace(lease.details, check=result)
    if not await _is_still_running(lease, backend.source.lease_seconds):
        turn.released_because = "the check's answer could not be recorded"
        return None
    lease.details = replace(lease.details, check=None)
    return replace(plan, messages=[with_check_output(plan.messages[0], result.text)])


async def _is_still_running(lease: Lease, patience: float) -> bool:
    with anyio.move_on_after(patience):
        while True:
            try:
                await lease.renew()
            except CronError:
                await anyio.sleep(RETRY_SECONDS)
            else:
                return lease.standing == "held" and lease.status == "running"
    return False


async def in_worktree(
    turn: Turn, plan: Plan, launch: Launch, origin: Origin | None = None
) -> Report:
    """Run the turn in a worktree of the plan's folder: its own, or that of an earlier run."""

    def on_kept(branch: str, folder: str) -> None:
        turn.add_details(branch=branch, worktree=folder)

    event = turn.event
    origin = origin or Origin(event["event_id"], event["job_id"], event["name"])
    try:
        async with worktree(plan.folder, origin, on_kept) as (folder, writable):
            env = outside_any_repository(plan.options.env)
            options = replace(plan.options, writable=writable, env=env)
            return await launch(turn, replace(plan, folder=folder, options=options))
    except GitError as error:
        return Report("failed", f"No worktree could be made: {error}")
