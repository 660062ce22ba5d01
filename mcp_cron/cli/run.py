"""`mcp-cron run`."""

import signal
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from mcp_cron.cli.options import identity_option, store_option, workspace_option
from mcp_cron.cli.serving import Duration, flag, limit_options, open_service
from mcp_cron.hosts.agents import AGENTS
from mcp_cron.runner.bell import Bell
from mcp_cron.runner.ceiling import Ceiling
from mcp_cron.runner.local import local_source
from mcp_cron.runner.loop import Runner
from mcp_cron.runner.programs import Program
from mcp_cron.runner.turn import Settings


@click.command("run")
@click.argument("words", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--agent", type=click.Choice(list(AGENTS), case_sensitive=False))
@click.option("--once", is_flag=True)
@flag("--timeout", type=Duration(), default="1h")
@flag("--max-turns-per-day", type=click.IntRange(min=1), default=200)
@flag("--interrupt", is_flag=True)
@flag("--batch", type=click.IntRange(min=1), default=1)
@store_option
@identity_option
@workspace_option
@limit_options
def run_command(
    words: tuple[str, ...],
    agent: str | None,
    once: bool,
    timeout: timedelta,
    max_turns_per_day: int,
    interrupt: bool,
    batch: int,
    store: str,
    identity: str,
    workspace: Path | None,
    **limits: Any,
) -> None:
    """Run a turn for each event, with every app closed."""
    if not (agent or words):
        raise click.UsageError("Give --agent NAME, or a command after --.")
    program = Program.of_agent(AGENTS[agent], words) if agent else Program.plain(words)
    folder = workspace or Path.cwd()
    settings = Settings(
        program=program, folder=folder, timeout=timeout, batch=batch, interrupt=interrupt
    )
    bell = Bell()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, bell.stop)
    with local_source(open_service(store, **limits), store, identity, takes_work=True) as source:
        ceiling = Ceiling(source.shelf, source.key, max_turns_per_day)
        Runner(source, settings, ceiling, bell, once=once, on_ceiling=lambda _: None).run()
