"""Whether the jobs can be computed, and whether anything is there to run them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.capabilities import is_particular, is_reminder, needed_for
from mcp_cron.core.limits import FAILURES_THAT_PAUSE
from mcp_cron.core.records import FAILURES, Event, Job, Turn
from mcp_cron.core.schedules import fault_of, state_reason
from mcp_cron.doctor.finding import Finding, command
from mcp_cron.service.presence import Consumer, untaken
from mcp_cron.service.troubles import Trouble, TroubleCode
from mcp_cron.text import counted, quoted
from mcp_cron.timing.zones import ZONE_DATA, zone_named

NEWS = timedelta(days=7)  # how long a job that has ended in failure is mentioned
START = ("service", "install", "--agent", "AGENT")
TROUBLE_REMEDIES: dict[TroubleCode, str] = {
    "turn_limit": "Pause a job that runs too often, or give the runner more --max-turns-per-day.",
    "cost_limit": "See what each job costs with `mcp-cron costs`, or raise max_cost_per_day.",
    "outage": "Wait, or remove the cause. A profile that you change is tried at once.",
    "config": "Correct the file. The runner then takes it up by itself.",
    "heartbeat": "Check heartbeat_url in the configuration file.",
}


def check_zone_data(now: datetime) -> Finding:
    remedy = "Install the latest `tzdata` package: `uv tool upgrade mcp-cron` or the like."
    try:
        zone_named("Europe/Berlin")
    except (OSError, ValueError) as error:
        return Finding("zones", "problem", f"The time zone data cannot be read: {error}.", remedy)
    if int(ZONE_DATA[:4]) < now.year - 1:
        message = f"The time zone data, {ZONE_DATA}, is over a year old, and clock rules change."
        return Finding("zones", "warning", message, remedy)
    return Finding("zones", "ok", f"Time zone data {ZONE_DATA}.")


def check_jobs(agenda: Agenda, flags: list[str], *, local: bool) -> Iterator[Finding]:
    """`flags` lead a command to this store. Only a `local` store's folders are this machine's."""
    for job in agenda.jobs.values():
        name, reason = job.name or job.id, job.progress.state_reason
        cancel, resume, runs = (command(flags, it, job.id) for it in ("cancel", "resume", "runs"))
        if fault := fault_of(job):
            remedy = f"Have your agent update it, or: {cancel}"
            yield Finding("jobs", "problem", f"{name} is broken: {fault}", remedy)
        elif local and job.turn.workspace and not Path(job.turn.workspace).is_dir():
            message = f"{name} runs in {job.turn.workspace}, which is gone."
            move = command(flags, "edit", job.id, "--workspace", "FOLDER")
            yield Finding("jobs", "problem", message, f"Put the folder back, or: {move}")
        elif job.progress.stalled:
            yield Finding("jobs", "problem", f"{name} is held up: {state_reason(job)}")
        elif job.paused and reason and job.progress.failures >= FAILURES_THAT_PAUSE:
            remedy = f"See why with `{runs}`, then: {resume}"
            yield Finding("jobs", "problem", f"{name} is paused: {reason}", remedy)
        elif job.paused and reason and reason.code == "file_loop":
            remedy = f"Have it watch other files than its turn writes, then: {resume}"
            yield Finding("jobs", "problem", f"{name} is paused: {reason}", remedy)
        elif not job.paused and (status := job.progress.last_status) in FAILURES:
            yield Finding("jobs", "warning", f"The last run of {name}: {status}.", runs)


def check_ended_jobs(agenda: Agenda, now: datetime, flags: list[str]) -> Iterator[Finding]:
    """A one-shot is gone once it has fired, so only its run can say that it failed."""
    latest = {run.job_id: run for run in sorted(agenda.runs, key=lambda run: run.ended_tick)}
    going_on = {*agenda.jobs, *(event.job_id for event in agenda.events)}
    for run in latest.values():
        if run.status in FAILURES and run.job_id not in going_on and now - run.ended_at_utc < NEWS:
            see, replay = (command(flags, verb, run.event_id) for verb in ("runs", "fire"))
            name = run.name or quoted(run.prompt)
            message = f"The last run of {name}: {run.status}. The job will not run again."
            answer = "and `reply` to it, or" if run.status == "blocked" else "then"
            remedy = f"See why with `{see}`, {answer}: {replay}"
            yield Finding("jobs", "warning", message, remedy)


def check_consumers(
    agenda: Agenda, consumers: list[Consumer], now: datetime, flags: list[str]
) -> Iterator[Finding]:
    """A host may only be closed for now, so it is a problem only once something is due."""
    active = [job for job in agenda.jobs.values() if not job.paused and not fault_of(job)]
    work: list[Job | Event] = [*active, *(event for event in agenda.events if event.in_inbox)]
    left = untaken(work, consumers)
    runners = sum(consumer.caller.runner for consumer in consumers)
    there = f"{counted(runners, 'runner')} and {counted(len(consumers) - runners, 'waiting host')}."
    if consumers:
        yield Finding("consumers", "ok", there)
    elif not left:
        yield Finding("consumers", "warning", "No runner or waiting host.", command(flags, *START))
    groups: dict[tuple[str, str], list[Job | Event]] = {}
    for item in left:
        groups.setdefault(_missing(item.turn, bool(runners), flags), []).append(item)
    for (who, remedy), items in groups.items():
        due = {_job_id(item) for item in items if _is_due(item, now)}
        jobs = counted(len({_job_id(item) for item in items}), "job")
        message = f"No {who} would run {jobs}"
        if due:
            yield Finding("consumers", "problem", f"{message}, {len(due)} due already.", remedy)
        else:
            yield Finding("consumers", "warning", f"{message}.", remedy)


def _missing(turn: Turn, has_runner: bool, flags: list[str]) -> tuple[str, str]:
    """Who would take it, and how to have them there."""
    who, setup = "runner or host", command(flags, "setup")
    if is_particular(turn):
        who = needed_for(turn).split(" ", 1)[1].replace("or a host", "or host")
    elif turn.deliver == "foreground":
        who = "open conversation"
    if turn.deliver == "foreground":
        return who, f"{command(flags, 'install', 'AGENT', '--wake')}, and keep it open"
    if is_reminder(turn):
        return who, setup
    if is_particular(turn):
        return who, f"Define it in the configuration file, and offer it with: {setup}"
    if has_runner:
        return who, f"Add [profiles.default] to the configuration file, and offer it with: {setup}"
    return who, command(flags, *START)


def check_troubles(troubles: list[Trouble]) -> Iterator[Finding]:
    """Those of notices are left to `check_notices`."""
    for trouble in troubles:
        if trouble.code != "notices":
            yield Finding("runner", "warning", trouble.message, TROUBLE_REMEDIES[trouble.code])


def _job_id(item: Job | Event) -> str:
    return item.id if isinstance(item, Job) else item.job_id


def _is_due(item: Job | Event, now: datetime) -> bool:
    return isinstance(item, Event) or bool((run := item.progress.next_run_at_utc) and run <= now)
