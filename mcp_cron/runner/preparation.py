"""The steps between a claim and its turn."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from mcp_cron.runner.git import GitError, outside_any_repository
from mcp_cron.runner.launcher import Plan
from mcp_cron.runner.worktrees import Origin, worktree
from mcp_cron.worker.lease import Report
from mcp_cron.worker.turn import Turn

Launch = Callable[[Turn, Plan], Awaitable[Report]]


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
