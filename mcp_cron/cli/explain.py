"""`mcp-cron explain`."""

from datetime import datetime

import click

from mcp_cron.cli.local_time import distance, zone_or_machine
from mcp_cron.cli.options import ignoring_scope, json_option, timezone_option
from mcp_cron.cli.output import print_json, say, warn
from mcp_cron.cli.wording import for_terminal
from mcp_cron.clock import system_clock
from mcp_cron.errors import CronError
from mcp_cron.timing.cron.schedule import cron_schedule, next_runs
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.times import (
    floor_second,
    format_local,
    format_utc,
    looks_like_time,
    parse_time,
    with_midnight,
)


@click.command("explain")
@click.argument("cron", nargs=-1, required=True, metavar="CRON")
@timezone_option
@click.option("--after", metavar="TIME|DURATION", help="Start from then.  [default: now]")
@click.option(
    "--count",
    type=click.IntRange(1, 100_000),
    default=5,
    metavar="N",
    help="How many times to show.  [default: 5]",
)
@json_option
@ignoring_scope
def explain_command(
    cron: tuple[str, ...], timezone: str | None, after: str | None, count: int, as_json: bool
) -> None:
    """Say in English what a cron expression means, and when it is next due.

    \b
    Examples:
      mcp-cron explain "0 9 * * 1-5"
      mcp-cron explain "30 2 * * *" --timezone America/New_York --after "2027-03-12 12:00"
    """
    if len(cron) > 1:
        raise click.UsageError(
            'Put the expression in quotes, or the shell expands each *: "0 9 * * *"'
        )
    zone, now = zone_or_machine(timezone), floor_second(system_clock())
    try:
        schedule = cron_schedule(cron[0], zone)
    except CronError as error:
        # Left in, the argument's name would be shown as a flag that this command lacks.
        raise CronError(error.code, error.message.removeprefix("`cron` ")) from None
    start = _start(after, zone, now) if after else now
    times, warnings = next_runs(cron[0], zone, start, count), schedule.warnings(start)
    if as_json:
        print_json(
            {
                "cron": schedule.expression,
                "timezone": zone,
                "description": schedule.describe(),
                "next_runs_utc": list(map(format_utc, times)),
                "warnings": warnings,
                "now_utc": format_utc(now),
            }
        )
        return
    say(schedule.describe())
    for time in times:
        say(f"  {format_local(time, zone)}  ({distance(time, now)})")
    for warning in warnings:
        warn(for_terminal(warning))


def _start(after: str, zone: str, now: datetime) -> datetime:
    if not looks_like_time(after):
        return now + parse_duration(after, "after")
    return parse_time(with_midnight(after), zone, "after")
