"""Printing for people and for programs, and asking a person a question."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple
from unicodedata import category, east_asian_width

import click

from mcp_cron.cli.options import was_typed
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.text import one_line, printable
from mcp_cron.timing.times import format_date
from mcp_cron.timing.zones import machine_zone, zone_named

# The flag of any other argument has the same name.
NAMES = {
    "prompt": "the prompt",
    "job_id": "the job",
    "event_id": "the run",
    "path": "--watch",
    "unskip": "--remove",
    "schedule_cron": "--cron",
}
COMMANDS = {"list_cron": "list", "list_runs": "runs", "cancel_cron": "cancel", "fire_cron": "fire"}
# What the user typed is quoted, and stays as it is.
_MARKUP = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`([a-z_]+)`""")
GAP = "  "
COLOURS = {
    **dict.fromkeys(["done", "delivered"], "green"),
    **dict.fromkeys(["waiting", "running"], "cyan"),
    **dict.fromkeys(["paused", "skipped", "expired"], "yellow"),
    **dict.fromkeys(["broken", "failed", "blocked", "dead"], "red"),
}
# Each unit serves up to the given number of itself.
UNITS = (("s", 1, 60), ("min", 60, 90), ("h", 3600, 48), ("d", 86_400, 730))
LONGEST_ANSWER = 100_000
YEAR = 365.25 * 86_400


def flag_for(argument: str) -> str:
    """What the command line calls a tool's argument."""
    return NAMES.get(argument) or "--" + argument.replace("_", "-")


def for_terminal(message: str) -> str:
    """The message with flags and commands in place of the names of arguments and tools."""
    from mcp_cron.agenda.arguments import ARGUMENT_NAMES

    def as_flag(found: re.Match[str]) -> str:
        if found[1] in COMMANDS:
            return f"`mcp-cron {COMMANDS[found[1]]}`"
        return flag_for(found[1]) if found[1] in NAMES or found[1] in ARGUMENT_NAMES else found[0]

    return _MARKUP.sub(as_flag, message)


def on_terminal() -> bool:
    return sys.stdout.isatty()


def styled(text: str, *, colour: str | None = None, bold: bool | None = None) -> str:
    """The text in colour or bold, if it goes to a terminal that wants that."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not on_terminal()
    return text if plain or not (colour or bold) else click.style(text, fg=colour, bold=bold)


def say(text: str = "") -> None:
    """Print text on standard output, with control characters spelled out."""
    click.echo(printable(text))


def hint(text: str) -> None:
    """Say something beside the result, so that it stays out of a pipe."""
    click.echo(printable(text), err=True)


def warn(text: str) -> None:
    """Print a warning on one line of standard output."""
    click.echo(f"{styled('Warning:', colour='yellow')} {one_line(text)}")


def wants_json() -> bool:
    """Whether the running command was given `--json`."""
    return was_typed("json")


def show(
    value: Mapping[str, object], text: str | Callable[[], None], *, indent: int | None = 2
) -> None:
    """Print a command's result: its value with `--json`, and otherwise its text.

    `text` is the text itself, or a function that prints it.
    """
    if wants_json():
        click.echo(json.dumps(value, indent=indent))
    elif isinstance(text, str):
        say(text)
    else:
        text()


def print_details(details: Mapping[str, object]) -> None:
    """Print labels with their values in full, leaving out those that have none."""
    shown = {label: value for label, value in details.items() if value}
    width = max(map(len, shown))
    for label, value in shown.items():
        text = printable(str(value).rstrip()).replace("\n", f"\n{'':{width}}{GAP}")
        click.echo(f"{styled(label.ljust(width), bold=True)}{GAP}{text}")


def _width(text: str) -> int:
    """The text's width in a terminal's cells.

    An accent or a joiner takes none, and a CJK character or emoji two.
    """
    if text.isascii():
        return len(text)
    spacing = (char for char in text if category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(char) in ("W", "F") else 1 for char in spacing)


def _cut(text: str, width: int) -> str:
    ends = accumulate(map(_width, text))
    return text[: next(index for index, end in enumerate(ends) if end >= width)] + "…"


class Column(NamedTuple):
    """A table's column, and how it gives way on a narrow terminal."""

    title: str
    least: int | None = None  # how narrow it may be cut on a terminal; None: never
    coloured: bool = False
    optional: bool = False  # left out on a terminal that is too narrow for it


class Table:
    """A table whose rows are one line each: cut to fit a terminal, and whole in a pipe."""

    def __init__(
        self, columns: Sequence[Column], rows: Iterable[Sequence[str]], widths: Sequence[int] = ()
    ) -> None:
        self._columns = columns
        self._hidden: set[int] = set()
        self._titles = [column.title for column in columns]
        self._rows = [list(map(one_line, row)) for row in rows]
        self._widths = list(widths) or [
            max(map(_width, cells)) for cells in zip(self._titles, *self._rows, strict=True)
        ]
        self._fitted = on_terminal()
        if self._fitted:
            self._fit(shutil.get_terminal_size().columns)

    def _fit(self, room: int) -> None:
        widths = self._widths
        spare = {
            index: max(0, widths[index] - (column.least or widths[index]))
            for index, column in enumerate(self._columns)
        }
        excess = sum(widths) + len(GAP) * (len(widths) - 1) - room
        for index, column in enumerate(self._columns):
            if column.optional and excess > sum(spare.values()):
                self._hidden.add(index)
                excess -= widths[index] + len(GAP)
                del spare[index]
        for _ in range(min(excess, sum(spare.values()))):
            widest = max(spare, key=spare.__getitem__)
            spare[widest] -= 1
            widths[widest] -= 1

    def print(self) -> None:
        heading = styled(self._line(self._titles), bold=True)
        click.echo("\n".join([heading, *map(self._line, self._rows)]))

    def print_row(self, row: Sequence[str]) -> None:
        click.echo(self._line(list(map(one_line, row))))

    def _line(self, row: Sequence[str]) -> str:
        cells = []
        for text, width, column in zip(row, self._widths, self._columns, strict=True):
            if self._fitted and column.least and _width(text) > width:
                text = _cut(text, width)
            colour = COLOURS.get(text) if column.coloured else None
            cells.append(styled(text, colour=colour) + " " * (width - _width(text)))
        shown = (cell for index, cell in enumerate(cells) if index not in self._hidden)
        return GAP.join(shown).rstrip()


def machine_zone_name() -> str | None:
    """The name of this machine's zone, if it has one."""
    zone = machine_zone()
    return zone.key if zone else None


def zone_or_machine(timezone: str | None) -> str:
    """The proper name of the given zone, or else of this machine's."""
    if timezone:
        return zone_named(timezone).key
    if name := machine_zone_name():
        return name
    raise CronError(
        "invalid_timezone",
        "This machine's time zone has no IANA name. Give one, as in --timezone Europe/Berlin.",
    )


def distance(moment: datetime, now: datetime) -> str:
    """How far a time is from now, such as `in 3 h` or `20 min ago`."""
    if not (seconds := abs((moment - now).total_seconds())):
        return "now"
    amounts = (
        f"{round(seconds / size)} {unit}" for unit, size, most in UNITS if seconds < size * most
    )
    amount = next(amounts, f"{round(seconds / YEAR)} y")
    return f"in {amount}" if moment > now else f"{amount} ago"


def when(time_utc: str | None, now_utc: str, *, in_full: bool = False) -> str:
    """A reply's time on this machine's clock, and how far off it is."""
    if time_utc is None:
        return ""
    moment = datetime.fromisoformat(time_utc)
    local = moment.astimezone(machine_zone())
    shown = f"{format_date(local)} {local:%H:%M:%S %Z}" if in_full else f"{local:%Y-%m-%d %H:%M}"
    return f"{shown} ({distance(moment, datetime.fromisoformat(now_utc))})"


class Questions:
    """Asks on standard input. With `--yes`, or once the input has ended, it takes the defaults."""

    def __init__(self, *, are_asked: bool) -> None:
        self.are_asked = are_asked

    def text(self, question: str) -> str:
        """The answer, which is empty if there is none."""
        if not self.are_asked:
            return ""
        click.echo(f"{question}: ", nl=False)
        line = sys.stdin.readline(LONGEST_ANSWER)
        refuse_if(len(line) == LONGEST_ANSWER, "That answer is too long.")
        if not line.endswith("\n") or not sys.stdin.isatty():
            click.echo()
        self.are_asked = bool(line)
        return line.strip()

    def confirm(self, question: str, *, unasked: bool) -> bool:
        """An empty line is a yes. `unasked` is the answer when nobody is there."""
        while True:
            answer = self.text(f"{question} [Y/n]").lower()
            if not self.are_asked:
                return unasked
            if answer in ("", "y", "yes", "n", "no"):
                return not answer.startswith("n")

    def choose(self, question: str, choices: Mapping[str, str], default: str) -> str:
        """The name of a choice, which may be given by its number. The values describe them."""
        by_number = {str(number): name for number, name in enumerate(choices, start=1)}
        if self.are_asked:
            say(question)
            width = max(map(len, choices))
            for number, name in by_number.items():
                say(f"  {number}  {name:{width}}  {choices[name]}")
        while True:
            answer = self.text(f"Number or name [{default}]").lower() or default
            name = by_number.get(answer, answer)
            if name in choices:
                return name
            say(f"Give one of: {', '.join(choices)}.")
