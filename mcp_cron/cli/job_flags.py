"""The flags that describe a job, for `add` and `edit`."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from mcp_cron.agenda.arguments import Options
from mcp_cron.agenda.kinds import JobKind
from mcp_cron.agenda.limits import PROMPT_BYTES
from mcp_cron.agenda.records import Misfire, Overlap
from mcp_cron.agenda.turn_options import MEANINGS, Turn
from mcp_cron.cli.context import Context
from mcp_cron.cli.options import SKIP, TIMEZONE, Command, Option, with_options
from mcp_cron.cli.output import flag_for
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.text import NotTextError, decode
from mcp_cron.timing.wall_schedule import RepeatedTime

MOST_INPUT_BYTES = 8 * PROMPT_BYTES  # leaves room for UTF-16 and Windows line ends
# The flags that make each kind of job.
KINDS: dict[JobKind, tuple[str, ...]] = {
    "cron": ("cron", "once", "starts_at"),
    "timer": ("at", "after", "every", "rrule"),
    "file": ("watch",),
    "webhook": ("webhook",),
    "job": ("follows",),
}


def _choice(values: Any) -> click.Choice[str]:
    return click.Choice(get_args(values), case_sensitive=False)


def _turn_flag(name: str) -> Callable[[Command], Command]:
    """The flag for an option of the turn, from its field."""
    meaning, annotation = MEANINGS[name], Turn.model_fields[name].annotation
    words = [it for it in (annotation, *get_args(annotation)) if get_origin(it) is Literal]
    value: dict[str, Any] = {"metavar": meaning.metavar}
    if annotation is bool:
        value = {"is_flag": True}
    elif words:
        value = {"type": _choice(words[0])}
    flag = f"--{name.replace('_', '-')}"
    return click.option(flag, cls=Option, section="How to run", help=meaning.help, **value)


def job_flags(command: Command) -> Command:
    """Add the flags that `add` and `edit` share."""
    when = partial(click.option, cls=Option, section="When to run")
    late = partial(click.option, cls=Option, section="When runs are late or overlap")
    flags: list[Callable[[Command], Command]] = [
        click.option("--name", metavar="NAME", help="A unique name to call the job by."),
        when("--cron", metavar="EXPRESSION", help="Five fields, in quotes: '0 9 * * 1-5'."),
        when("--once", is_flag=True, help="With --cron: only at the next match."),
        when("--starts-at", metavar="TIME|DATE", help="With --cron: no run before then."),
        when("--at", metavar="TIME", help="At a time: 'tomorrow 9am', '2030-03-01 09:00'."),
        when("--after", metavar="DURATION", help="After a while: 90s, 20m, 1h30m, 2d."),
        when(
            "--every",
            metavar="DURATION",
            help="Repeat at this interval. --at or --after sets the first run.",
        ),
        when(
            "--rrule",
            metavar="RULE",
            help="Repeat by a calendar rule, from --at: 'FREQ=WEEKLY;INTERVAL=2'.",
        ),
        when(
            "--watch",
            metavar="PATH",
            help="When a file, folder or glob changes, inside --workspace or --watch-root FOLDER.",
        ),
        when("--webhook", is_flag=True, help="When its URL on an HTTP server is called."),
        when("--follows", metavar="JOB", help="When a run of that job is done."),
        when("--timezone", **TIMEZONE),
        when("--skip", **SKIP),
        when("--max-runs", type=int, metavar="N", help="End the job after this many runs."),
        when("--expires-at", metavar="TIME|DURATION", help="End the job then."),
        when(
            "--jitter", metavar="DURATION", help="Delay every run by one fixed amount, up to this."
        ),
        when(
            "--repeated-time",
            type=_choice(RepeatedTime),
            help="When clocks go back, run twice or only once.  [default: both]",
        ),
        *(_turn_flag(name) for name in Options.model_fields if name in MEANINGS),
        late("--max-delay", metavar="DURATION", help="Skip a run that is later than this."),
        late(
            "--misfire",
            type=_choice(Misfire),
            help="Which of several missed runs to make up.  [default: earliest]",
        ),
        late(
            "--overlap",
            type=_choice(Overlap),
            help="What to do if the last run has not ended.  [default: merge]",
        ),
    ]
    return with_options(command, flags)


def flags_given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that the user set."""
    return {
        name: value for name, value in flags.items() if value is not None and value is not False
    }


def as_arguments(context: Context, given: dict[str, Any]) -> dict[str, Any]:
    """The tools' arguments for these flags. A prompt of - is read from standard input."""
    arguments = given.copy()
    arguments.pop("webhook", None)  # it only names the kind
    if arguments.pop("once", False):
        arguments["recurring"] = False
    if path := arguments.pop("watch", None):
        # A glob is quoted, so the shell has left its `~`. Unlike pathlib's, this never raises.
        arguments["path"] = str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111
    if "follows" in given:
        arguments["follows"] = context.job(given["follows"])
    if given.get("prompt") == "-":
        arguments["prompt"] = _read_prompt()
    return arguments


def kind_named(given: dict[str, Any]) -> JobKind | None:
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


def _read_prompt() -> str:
    content = sys.stdin.buffer.read(MOST_INPUT_BYTES + 1)
    refuse_if(len(content) > MOST_INPUT_BYTES, "The prompt on standard input is over 16 KiB.")
    try:
        return decode(content).replace("\r\n", "\n").strip()
    except NotTextError:
        raise CronError("invalid_argument", "The prompt on standard input is not UTF-8.") from None
