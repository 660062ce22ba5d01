"""What the runner prints: a line for each thing that happens."""

from contextlib import suppress
from datetime import datetime

import click

from mcp_cron.core.text import printable, shorten
from mcp_cron.errors import CronError
from mcp_cron.service.replies import EventView, JobView, RunView


def say(text: str, *, err: bool = False) -> None:
    with suppress(OSError):  # work goes on when nobody is reading
        click.echo(f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S}  {printable(text)}", err=err)


def title(work: EventView | JobView | RunView) -> str:
    return one_line(work["name"] or work["prompt"], 60)


def one_line(text: str, characters: int) -> str:
    return shorten(" ".join(text.split()), characters)


class Outage:
    """Says once that the store or the server cannot be reached, and once that it is back."""

    def __init__(self) -> None:
        self._fault: str | None = None

    def note(self, error: CronError) -> None:
        if self._fault != str(error):
            say(f"{error} The runner keeps trying.", err=True)
        self._fault = str(error)

    def over(self) -> None:
        if self._fault:
            say("The runner is in touch again.", err=True)
        self._fault = None
