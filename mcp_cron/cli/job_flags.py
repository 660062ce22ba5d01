"""The flags that describe a job, for `add` and `edit`."""

import sys
from collections.abc import Callable
from functools import reduce
from typing import Any, get_args

import click

from mcp_cron.cli.options import skip_option, timezone_option
from mcp_cron.cli.serving import Command
from mcp_cron.cli.wording import flag_for
from mcp_cron.core.kinds import Kind
from mcp_cron.core.records import Deliver, Misfire, NotifyOn, Overlap, Priority
from mcp_cron.errors import CronError
from mcp_cron.timing.cron.schedule import RepeatedTime

# The flags that make each kind of job.
KINDS: dict[Kind, tuple[str, ...]] = {
    "cron": ("cron", "once", "starts_at"),
    "timer": ("at", "after", "every", "rrule"),
    "file": ("watch",),
    "webhook": ("webhook",),
    "job": ("follows",),
}


def _choice(flag: str, values: Any, text: str) -> Callable[[Command], Command]:
    return click.option(flag, type=click.Choice(get_args(values), case_sensitive=False), help=text)


def job_flags(command: Command) -> Command:
    flags: list[Callable[[Command], Command]] = [
        click.option("--cron", metavar="EXPRESSION", help="Five fields, in quotes: '0 9 * * 1-5'."),
        click.option("--once", is_flag=True, help="With --cron: only at the next match."),
        click.option("--starts-at", metavar="TIME|DATE", help="With --cron: no run before then."),
        click.option("--at", metavar="TIME", help="At a time: 'tomorrow 9am', '2030-03-01 09:00'."),
        click.option("--after", metavar="DURATION", help="After a while: 90s, 20m, 1h30m, 2d."),
        click.option(
            "--every", metavar="DURATION", help="Repeat, from --at, --after or one period on."
        ),
        click.option("--rrule", metavar="RULE", help="Repeat from --at: 'FREQ=WEEKLY;INTERVAL=2'."),
        click.option("--watch", metavar="PATH", help="When a file, folder or glob changes."),
        click.option("--webhook", is_flag=True, help="When its URL on an HTTP server is called."),
        click.option("--follows", metavar="JOB", help="When a run of that job is done."),
        timezone_option,
        click.option("--name", metavar="NAME", help="A unique name to call the job by."),
        click.option("--max-runs", type=int, metavar="N", help="End after this many runs."),
        click.option("--expires-at", metavar="TIME|DURATION", help="End then."),
        _choice("--misfire", Misfire, "Which overdue slots run.  [default: earliest]"),
        click.option("--max-delay", metavar="DURATION", help="Skip a run that is later than this."),
        _choice("--overlap", Overlap, "If the last run is still open.  [default: merge]"),
        click.option("--jitter", metavar="DURATION", help="A fixed delay of up to this long."),
        skip_option,
        _choice("--priority", Priority, "Who goes first.  [default: normal]"),
        _choice("--deliver", Deliver, "To any open chat, to the runner, or back to this chat."),
        click.option("--remember", is_flag=True, help="Hand each run the last result."),
        click.option(
            "--profile", metavar="NAME", help="Who runs it. With `reminder`, you are only told."
        ),
        click.option("--model", metavar="NAME", help="In place of the profile's model."),
        click.option(
            "--timeout", metavar="DURATION", help="End the turn sooner than its profile would."
        ),
        click.option("--check", metavar="NAME", help="Start a turn only if this check says so."),
        _choice("--notify-on", NotifyOn, "Which runs send a notice.  [default: the runner's]"),
        click.option("--channel", metavar="NAME", help="Where its notices go, such as desktop."),
        _choice(
            "--repeated-time",
            RepeatedTime,
            "When clocks go back, which passes run.  [default: both]",
        ),
    ]
    return reduce(lambda decorated, flag: flag(decorated), reversed(flags), command)


def flags_given(flags: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in flags.items() if value is not None and value is not False
    }


def kind_named(given: dict[str, Any]) -> Kind | None:
    """The kind of job that these flags ask for, if they say when."""
    first_flags = {
        kind: flag_for(name)
        for kind, names in KINDS.items()
        for name in reversed(names)
        if name in given
    }
    if len(first_flags) > 1:
        raise click.UsageError(f"{' and '.join(first_flags.values())} cannot go together.")
    if "at" in given and "after" in given:
        raise click.UsageError("--at and --after cannot go together.")
    if "every" in given and "rrule" in given:
        raise click.UsageError("--every and --rrule cannot go together.")
    return next(iter(first_flags), None)


def read_prompt() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        raise CronError("invalid_argument", "The prompt on standard input is not UTF-8.") from None
