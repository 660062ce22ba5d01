"""`mcp-cron demo`."""

import os
import sys
from functools import partial
from tempfile import TemporaryDirectory
from textwrap import fill

import anyio
import click

from mcp_cron.cli.output import styled
from mcp_cron.errors import CronError

PROMPT = "Check whether the build has finished, and tell me how it went."
ANSWER = "The build has finished, and it is green."
DELAY = "3s"
TIMEOUT_SECONDS = 60
WIDTH = 78


@click.command("demo")
def demo_command() -> None:
    """Show a job from scheduling to result, offline. Your own jobs are not touched."""
    click.echo("A real server and a real MCP client, in a temporary store. The model is pretend.")
    with TemporaryDirectory(prefix="mcp-cron-demo-", ignore_cleanup_errors=True) as store:
        anyio.run(_tell_the_story, store)
    click.echo("\nTo give your own agent an alarm clock: mcp-cron setup")


async def _tell_the_story(store: str) -> None:
    from mcp import Client, StdioServerParameters

    from mcp_cron.client import Consumer, Event, Report
    from mcp_cron.worker.tasks import alongside

    server = StdioServerParameters(
        command=sys.executable,
        args=["-P", "-m", "mcp_cron", "serve", "--store", store],
        env={name: value for name, value in os.environ.items() if not name.startswith("MCP_CRON_")},
    )
    connect = partial(Client, server)
    turn_ended = anyio.Event()

    async def turn(event: Event) -> Report:
        _step("3. The time comes. The host claims the event, and it is the agent's next turn:")
        _quote(event["message"] or "")
        turn_ended.set()
        return Report("done", ANSWER)

    _step("1. The agent leaves itself a prompt for later:")
    async with Consumer(connect) as cron:
        await cron.call("schedule_timer", prompt=PROMPT, after=DELAY, durable=True)
        _quote(f'schedule_timer(after="{DELAY}", durable=true,\nprompt="{PROMPT}")')

    _step("2. The server stops, and a new one starts. The job is on disk, so it waits on.")
    async with Consumer(connect) as cron, alongside(partial(cron.run, turn)):
        with anyio.move_on_after(TIMEOUT_SECONDS):
            await turn_ended.wait()
            while not (runs := (await cron.call("list_runs", status="done"))["runs"]):
                await anyio.sleep(0.05)
            _step("4. The agent does the work, and the host reports. The run is on record:")
            _quote(f"{runs[0]['status']} at {runs[0]['ended_at_utc']}: {runs[0]['result']}")
            return
    raise CronError("store_unavailable", f"The turn did not come within {TIMEOUT_SECONDS} s.")


def _step(words: str) -> None:
    click.echo(styled(f"\n{words}", bold=True))


def _quote(text: str) -> None:
    indent = " " * 3
    for line in text.splitlines():
        wrapped = fill(
            line, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
        )
        click.echo(styled(wrapped, colour="cyan"))
