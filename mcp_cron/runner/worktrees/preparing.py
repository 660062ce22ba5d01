"""Running a profile's `prepare` in a new worktree."""

from collections.abc import Sequence
from pathlib import Path

from mcp_cron.runner.credentials import for_a_check
from mcp_cron.runner.turns.launcher import Plan
from mcp_cron.runner.turns.process import Watchdog, started
from mcp_cron.runner.turns.programs import CannotStartError, Tail, command_in, describe_exit
from mcp_cron.runner.worktrees.git import GitError
from mcp_cron.timing.durations import describe_duration
from mcp_cron.worker.tasks import task_group


async def run_prepare(command: Sequence[str], plan: Plan, folder: Path) -> None:
    """Run the command with the turn's variables and time limit. Raises `GitError` if it fails."""
    env = {**for_a_check(plan.options.env), "PWD": str(folder)}
    output, failure = Tail(), None
    async with task_group() as tasks:
        try:
            words = command_in(folder, command, env.get("PATH"))
            async with started(words, folder, env, Watchdog(tasks)) as process:
                process.communicate("", output.feed, output.feed)
                if not await process.wait(plan.timeout.length.total_seconds()):
                    failure = f"timed out after {describe_duration(plan.timeout.length)}"
        except CannotStartError as error:
            failure = f"did not run: {error}"
    if failure or process.exit_code:
        raise GitError(f"prepare {failure or describe_exit(process.exit_code)}.\n{output}".rstrip())
