"""A run that a person makes and attends with `mcp-cron try`."""

from datetime import datetime

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import Caller, is_particular, needed_for
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.lookup import find_job
from mcp_cron.agenda.records import Event, Turn
from mcp_cron.errors import CronError
from mcp_cron.runs.answers import OWN_LEASE_SECONDS
from mcp_cron.runs.leases import lease
from mcp_cron.runs.outbox import new_event
from mcp_cron.runs.triggers import queue
from mcp_cron.timing.times import floor_second


def begin_try(
    agenda: Agenda, runner: Caller, reference: str, now: datetime, limits: Limits
) -> Event:
    """Make an event of a job and lease it in the same step, so that no other runner takes it."""
    job = find_job(agenda, reference)
    if not (runner.takes(job) or runner.sends(job.turn)):
        raise CronError("not_allowed", _why_not_here(job.turn))
    if any(event.leased for event in agenda.events.of(job.id)):
        raise CronError("conflict", "That job is running now. Try it once that run has ended.")
    event = new_event(agenda, job, "try", floor_second(now), now)
    queue(agenda, event, now, limits)
    return lease(agenda, agenda.events.by_id[event.event_id], runner, OWN_LEASE_SECONDS, now)


def _why_not_here(turn: Turn) -> str:
    if is_particular(turn) or turn.deliver == "foreground":
        return (
            f"The runner here would not run that job. It needs {needed_for(turn)}. "
            "`mcp-cron setup` starts a runner with every profile of config.toml."
        )
    return (
        "There is no agent to run that job, since the runner here has no default profile. Run "
        "`mcp-cron setup` once an agent is installed, or name one with --agent."
    )
