"""What the runner prints: a line for each thing that happens."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import click

from mcp_cron.errors import CronError
from mcp_cron.service.replies import EventView, JobView, RunView
from mcp_cron.text import one_line, printable, shorten
from mcp_cron.timing.times import floor_second, format_utc


def say(text: str, *, err: bool = False) -> None:
    _print(f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S}  {printable(text)}", err=err)


def _print(line: str, *, err: bool = False) -> None:
    with suppress(OSError):  # work goes on when nobody is reading
        click.echo(line, err=err)


@dataclass(frozen=True)
class Progress:
    """What becomes of each event, on standard output: for a person, or as JSON."""

    as_json: bool

    def show(
        self, status: str, event: EventView, detail: str = "", seconds: float | None = None
    ) -> None:
        if self.as_json:
            now = format_utc(floor_second(datetime.now(UTC)))
            which = {
                "event_id": event["event_id"],
                "job_id": event["job_id"],
                "name": event["name"],
            }
            _print(json.dumps({"now_utc": now, **which, "status": status, "detail": detail}))
            return
        line = f"{status:<9} {title(event)}" + ("" if seconds is None else f" ({seconds:.1f} s)")
        say(f"{line}: {gist(detail, 200)}" if detail else line)


def title(work: EventView | JobView | RunView) -> str:
    return gist(work["name"] or work["prompt"], 60)


def gist(text: str, characters: int) -> str:
    return shorten(one_line(text), characters)


class ConsoleHandler(logging.Handler):
    """Leaves out what `Outage` says better: the SDK's troubles, and the store's."""

    def emit(self, record: logging.LogRecord) -> None:
        about_the_store = record.name == "mcp_cron.scheduler" and not record.exc_info
        if record.name.startswith("mcp_cron") and not about_the_store:
            say(self.format(record), err=True)


class Outage:
    """Says once that the store or the server cannot be reached, and once that it is back."""

    def __init__(self) -> None:
        self._fault: str | None = None

    def __bool__(self) -> bool:
        return self._fault is not None

    def note(self, error: CronError) -> None:
        if self._fault != str(error):
            say(f"{error} The runner keeps trying.", err=True)
        self._fault = str(error)

    def over(self) -> None:
        if self._fault:
            say("The runner is in touch again.", err=True)
        self._fault = None
