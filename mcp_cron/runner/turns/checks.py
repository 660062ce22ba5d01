"""Running a job's check, which says whether a slot is worth a turn."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import anyio.lowlevel
import anyio.to_thread

from mcp_cron.agenda.limits import CHECK_SECONDS
from mcp_cron.agenda.turn_records import CheckResult
from mcp_cron.config import Check, Config
from mcp_cron.errors import CronError
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.credentials import for_a_check
from mcp_cron.runner.turns.check_output import CheckOutput, EarlierOutputs, fitted
from mcp_cron.runner.turns.launcher import Plan, environment_for
from mcp_cron.runner.turns.process import DormantWatchdog, Watchdog, started
from mcp_cron.runner.turns.programs import (
    EX_TEMPFAIL,
    CannotStartError,
    Tail,
    command_in,
    describe_exit,
)
from mcp_cron.service.message import with_check_output
from mcp_cron.service.replies import EventView
from mcp_cron.service.views import check_of
from mcp_cron.worker.source import RETRY_SECONDS
from mcp_cron.worker.tasks import task_group
from mcp_cron.worker.turn import Lease, RunningTurn


async def check_first(
    turn: RunningTurn, plan: Plan, config: Config, backend: Backend
) -> Plan | None:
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


async def _is_still_running(lease: Lease, seconds: float) -> bool:
    with anyio.move_on_after(seconds):
        while True:
            try:
                await lease.renew()
            except CronError:
                await anyio.sleep(RETRY_SECONDS)
            else:
                return lease.standing == "held" and lease.status == "running"
    return False


async def run_check(
    check: Check, event: EventView, folder: Path, store: Mapping[str, str]
) -> CheckResult:
    """Run a check's command. Exit status 0 is yes, 1 no, 75 unknown, and any other an error.

    `store` has the variables that tell a program where its job is kept.
    """
    env = {**for_a_check(environment_for(event, store)), "PWD": str(folder)}
    title = f"The check {event.get('check')!r}"
    output, errors = CheckOutput(), Tail()
    try:
        command = command_in(folder, check.command, None)
        async with task_group() as tasks:
            guard = Watchdog(tasks) if sys.platform == "win32" else DormantWatchdog()
            async with started(command, folder, env, guard) as process:
                process.communicate("", output.feed, errors.feed)
                in_time = await process.wait(CHECK_SECONDS)
    except CannotStartError as error:
        return CheckResult("error", f"{title} did not run: {error}.")
    await anyio.lowlevel.checkpoint()  # at a shutdown, it may get the signal before this process
    code = process.exit_code
    if not in_time:
        ending = f"timed out after {CHECK_SECONDS} seconds"
    elif code == 0 and check.when == "changed":
        shown = await anyio.to_thread.run_sync(EarlierOutputs(event["job_id"]).shown, str(output))
        return CheckResult("yes", shown, output.hash.hexdigest())
    elif code == 0:
        return CheckResult("yes", fitted(str(output)))
    elif code in (1, EX_TEMPFAIL):
        return CheckResult("no" if code == 1 else "unknown", str(errors))
    else:
        ending = describe_exit(code)
    return CheckResult("error", f"{title} {ending}.\n{errors}".rstrip())
