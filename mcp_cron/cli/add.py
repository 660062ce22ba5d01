"""`mcp-cron add`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from mcp_cron.cli.context import Context, at_context
from mcp_cron.cli.job_text import print_scheduled
from mcp_cron.cli.local_time import zone_or_machine
from mcp_cron.cli.options import skip_option, timezone_option
from mcp_cron.cli.output import print_json
from mcp_cron.cli.serving import Command, limit_options
from mcp_cron.cli.wording import flag_for
from mcp_cron.core.arguments import Options, ScheduleCron, ScheduleTimer, ScheduleTrigger, Word
from mcp_cron.core.records import Deliver, Misfire, NotifyOn, Overlap, Priority
from mcp_cron.core.rules.job_builder import ScheduleRequest
from mcp_cron.errors import CronError
from mcp_cron.timing.cron.schedule import RepeatedTime
from mcp_cron.timing.machine_zone import machine_zone

# The flags that make each kind of job.
KINDS = {
    "cron": ("cron", "once", "starts_at"),
    "timer": ("at", "after", "every", "rrule"),
    "file": ("watch",),
    "webhook": ("webhook",),
    "job": ("follows",),
}


class TriggerWithOptions(ScheduleTrigger, Options):
    """The tool leaves the options to `update_cron`, to keep its schema short."""

    timezone: Word | None = None


def _choice(flag: str, values: Any, text: str) -> Callable[[Command], Command]:
    return click.option(flag, type=click.Choice(get_args(values), case_sensitive=False), help=text)


@click.command("add")
@click.argument("prompt")
@click.option("--cron", metavar="EXPRESSION", help="Five fields, in quotes: '0 9 * * 1-5'.")
@click.option("--once", is_flag=True, help="With --cron: only at the next match.")
@click.option("--starts-at", metavar="TIME|DATE", help="With --cron: no run before then.")
@click.option("--at", metavar="TIME", help="At a time: 'tomorrow 9am', '2030-03-01 09:00'.")
@click.option("--after", metavar="DURATION", help="After a while: 90s, 20m, 1h30m, 2d.")
@click.option("--every", metavar="DURATION", help="Repeat, from --at, --after or one period on.")
@click.option("--rrule", metavar="RULE", help="Repeat from --at: 'FREQ=WEEKLY;INTERVAL=2'.")
@click.option("--watch", metavar="PATH", help="When a file, folder or glob changes.")
@click.option("--webhook", is_flag=True, help="When its URL on an HTTP server is called.")
@click.option("--follows", metavar="JOB", help="When a run of that job is done.")
@timezone_option
@click.option("--name", metavar="NAME", help="A unique name to call the job by.")
@click.option("--max-runs", type=int, metavar="N", help="End after this many runs.")
@click.option("--expires-at", metavar="TIME|DURATION", help="End then.")
@_choice("--misfire", Misfire, "Which overdue slots run.  [default: earliest]")
@click.option("--max-delay", metavar="DURATION", help="Skip a run that is later than this.")
@_choice("--overlap", Overlap, "If the last run is still open.  [default: merge]")
@click.option("--jitter", metavar="DURATION", help="A fixed delay of up to this long.")
@skip_option
@_choice("--priority", Priority, "Who goes first.  [default: normal]")
@_choice("--deliver", Deliver, "foreground: open chats only. background: the runner only.")
@click.option("--remember", is_flag=True, help="Hand each run the last result.")
@click.option("--profile", metavar="NAME", help="Who runs it. With `reminder`, you are only told.")
@click.option("--model", metavar="NAME", help="In place of the profile's model.")
@click.option("--timeout", metavar="DURATION", help="End the turn sooner than its profile would.")
@click.option("--check", metavar="NAME", help="Start a turn only if this check says so.")
@_choice("--notify-on", NotifyOn, "Which runs send a notice.  [default: the runner's]")
@click.option("--channel", metavar="NAME", help="Where its notices go, such as desktop.")
@_choice("--repeated-time", RepeatedTime, "When clocks go back, which passes run.  [default: both]")
@at_context
@limit_options
def add_command(context: Context, prompt: str, **flags: Any) -> None:
    """Schedule a prompt. With - as PROMPT, it is read from standard input.

    The job is stored, and a runner or a waiting host takes it when it is due.

    \b
    Examples:
      mcp-cron add "Review my open pull requests" --cron "0 9 * * 1-5" --workspace .
      mcp-cron add "Check the deploy" --after 20m
      mcp-cron add "Renew the domain" --at "2030-03-01 09:00" --timezone Europe/Berlin
      mcp-cron add "Plan the sprint" --rrule "FREQ=WEEKLY;INTERVAL=2" --at "monday 9am"
      mcp-cron add "Is the import done?" --every 10m --max-runs 12 --remember
      mcp-cron add "Sum up the new file" --watch inbox --workspace .
    """
    given = {
        name: value for name, value in flags.items() if value is not None and value is not False
    }
    kind = _kind(given)
    if "follows" in given:
        given["follows"] = context.job(given["follows"])
    given |= {"prompt": _read_prompt() if prompt == "-" else prompt, "durable": True}
    reply = context.service.schedule(context.caller, _request(kind, given))
    if context.as_json:
        print_json(reply)
    else:
        print_scheduled("Scheduled" if reply["created"] else "Already scheduled:", reply)


def _kind(given: dict[str, Any]) -> str:
    first_flags = {
        kind: flag_for(name)
        for kind, names in KINDS.items()
        for name in reversed(names)
        if name in given
    }
    if len(first_flags) > 1:
        raise click.UsageError(f"{' and '.join(first_flags.values())} cannot go together.")
    if not first_flags or ("cron" in first_flags and "cron" not in given):
        raise click.UsageError(
            "Say when: --cron, --at, --after, --every, --rrule, --watch, --webhook or --follows."
        )
    if "repeated_time" in given and not given.keys() & {"cron", "rrule"}:
        raise click.UsageError("--repeated-time goes with --cron or --rrule.")
    if "at" in given and "after" in given:
        raise click.UsageError("--at and --after cannot go together.")
    if "every" in given and "rrule" in given:
        raise click.UsageError("--every and --rrule cannot go together.")
    return next(iter(first_flags))


def _read_prompt() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        raise CronError("invalid_argument", "The prompt on standard input is not UTF-8.") from None


def _request(kind: str, given: dict[str, Any]) -> ScheduleRequest:
    if kind == "cron":
        given["timezone"] = zone_or_machine(given.get("timezone"))
        recurring = not given.pop("once", False)
        return ScheduleCron.parse(given | {"recurring": recurring})
    if zone := machine_zone():  # the other kinds can do without one
        given["timezone"] = given.get("timezone") or zone.key
    if kind == "timer":
        return ScheduleTimer.parse(given)
    given.pop("webhook", None)
    if path := given.pop("watch", None):
        given["path"] = str(Path(path).absolute())
    return TriggerWithOptions.parse(given | {"source": kind})
