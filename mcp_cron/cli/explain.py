"""`mcp-cron explain`."""

from datetime import datetime

import click

from mcp_cron.agenda.arguments import ScheduleCron, ScheduleTimer
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.schedules import describe, due_at_slot, slot_after, upcoming
from mcp_cron.cli.options import Option, Sectioned, json_option, skip_option, timezone_option
from mcp_cron.cli.output import distance, for_terminal, say, show, warn, zone_or_machine
from mcp_cron.clock import system_clock
from mcp_cron.errors import CronError
from mcp_cron.jobs.creating import new_job
from mcp_cron.jobs.skipping import check_slot_is_left, with_runs_skipped
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.times import (
    floor_second,
    format_local,
    format_utc,
    looks_like_time,
    parse_time,
)


@click.command("explain", cls=Sectioned)
@click.argument("cron", nargs=-1, metavar="[CRON]")
@click.option("--rrule", metavar="RULE", help="A recurrence rule, in place of CRON.")
@click.option("--at", metavar="TIME", help="When the rule or CRON starts, or a time by itself.")
@skip_option
@timezone_option
@click.option("--after", metavar="TIME|DURATION", help="Start from then.  [default: now]")
@click.option(
    "--count",
    cls=Option,
    type=click.IntRange(1, 100_000),
    default=5,
    metavar="N",
    help="How many times to show.  [default: 5]",
)
@json_option
def explain_command(
    cron: tuple[str, ...],
    rrule: str | None,
    at: str | None,
    skip: str | None,
    timezone: str | None,
    after: str | None,
    count: int,
) -> None:
    """Say in English what a cron expression or a rule means, and when it is next due.

    \b
    Examples:
      mcp-cron explain "0 9 * * 1-5" --skip holidays:US
      mcp-cron explain "30 2 * * *" --timezone America/New_York --after "2027-03-12 12:00"
      mcp-cron explain --rrule "FREQ=WEEKLY;INTERVAL=2" --at "friday 17:00"
    """
    if len(cron) > 1:
        raise click.UsageError(
            'Put the expression in quotes, or the shell expands each *: "0 9 * * *"'
        )
    if (cron and rrule) or not (cron or rrule or at):
        raise click.UsageError("Give one of a cron expression and --rrule, or only --at.")
    zone, now = zone_or_machine(timezone), floor_second(system_clock())
    start = _start(after, zone, now) if after else now
    spec = _spec(cron, rrule, at, now if at else start, timezone=zone, skip=skip)
    job = new_job(spec, Caller(), now)
    job = with_runs_skipped(due_at_slot(job, slot_after(job, start)), spec.runs_to_skip, start)
    check_slot_is_left(job)
    times = upcoming(job, count)
    warnings = job.schedule.warnings(start)
    given = job.schedule.view()
    explained: dict[str, object] = {
        **{name: given[name] for name in ("cron", "rrule", "at_utc") if name in given},
        "timezone": zone,
        "description": describe(job),
        "next_runs_utc": list(map(format_utc, times)),
        "warnings": warnings,
        "now_utc": format_utc(now),
    }

    def print_text() -> None:
        say(describe(job))
        for time in times:
            say(f"  {format_local(time, zone)}  ({distance(time, now)})")
        if not times:
            warn("It has no time left.")
        for warning in warnings:
            warn(for_terminal(warning))

    show(explained, print_text)


def _spec(
    cron: tuple[str, ...], rrule: str | None, at: str | None, now: datetime, **options: object
) -> JobSpec:
    """The spec that `add` would make, so that both read a schedule alike."""
    options |= {"prompt": "-", "durable": True}
    if not cron:
        return JobSpec.requested(
            ScheduleTimer.parse(options | {"rrule": rrule, "at": at}), None, now
        )
    options |= {"cron": cron[0], "starts_at": at, "recurring": True}
    try:
        spec = JobSpec.requested(ScheduleCron.parse(options), None, now)
        spec.schedule.check_computable()
    except CronError as error:
        # Left in, these names would be shown as flags that this command lacks.
        message = error.message.removeprefix("`cron` ").replace("`starts_at`", "`at`")
        raise CronError(error.code, message) from None
    return spec


def _start(after: str, zone: str, now: datetime) -> datetime:
    if not looks_like_time(after):
        return now + parse_duration(after, "after")
    return parse_time(after, zone, "after", now, bare_date="start")
