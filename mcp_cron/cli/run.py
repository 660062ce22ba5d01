"""`mcp-cron run`."""

import logging
import os
import signal
from contextlib import AbstractContextManager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import click

from mcp_cron.cli.imports import quick_imports
from mcp_cron.cli.options import (
    UP_TO_THE_SERVER,
    identity_option,
    json_option,
    refuse_flags,
    store_option,
    workspace_option,
)
from mcp_cron.cli.serving import Duration, flag, limit_options, open_service
from mcp_cron.errors import CronError
from mcp_cron.hosts.agents import AGENTS
from mcp_cron.hosts.launch import TOKEN_VARIABLE, endpoint
from mcp_cron.runner import apprise_sender
from mcp_cron.runner.announcer import announce
from mcp_cron.runner.console import ConsoleHandler, Progress, say
from mcp_cron.runner.local import local_source
from mcp_cron.runner.loop import Runner
from mcp_cron.runner.notices import on_record
from mcp_cron.runner.notifier import notifying
from mcp_cron.runner.programs import Program
from mcp_cron.runner.source import Source
from mcp_cron.runner.turn import Settings
from mcp_cron.runner.turn_limit import TurnLimit
from mcp_cron.runner.wakeup import Wakeup
from mcp_cron.stores.opening import folder_for
from mcp_cron.text import printable

STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
COUNT = click.IntRange(min=1)
OF_THE_SERVER = (
    *("identity", "max_jobs", "max_events", "min_interval"),
    *("max_age", "allow_nested", "watch_root"),
)


@click.command("run")
@click.argument("words", nargs=-1, metavar="[-- COMMAND...]")
@click.option(
    "--agent",
    type=click.Choice(list(AGENTS), case_sensitive=False),
    help="Start this agent headless. Its own flags go after --.",
)
@click.option("--once", is_flag=True, help="Do what is due now, and exit.")
@flag("--timeout", type=Duration(), default="1h", help="Fail a turn that takes longer.")
@flag("--max-turns-per-day", type=COUNT, default=200, metavar="N", help="In any 24 hours.")
@flag("--interrupt", is_flag=True, help="Let a high event stop a lower one's turn.")
@flag("--batch", type=COUNT, default=1, metavar="N", help="Low events that may share a turn.")
@flag("--notify", multiple=True, metavar="URL", help="An Apprise URL for notices. Repeatable.")
@flag(
    "--notify-on",
    type=click.Choice(["failures", "all"], case_sensitive=False),
    default="failures",
    help="With all, results are sent too.",
)
@flag("--url", metavar="URL", help=f"Work for a server, with the token in {TOKEN_VARIABLE}.")
@store_option
@identity_option
@workspace_option
@limit_options
@json_option
def run_command(
    once: bool,
    timeout: timedelta,
    max_turns_per_day: int,
    interrupt: bool,
    batch: int,
    notify_on: str,
    workspace: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Start an agent or a command for each due prompt, with every app closed.

    A command gets the prompt on standard input. Exit 0 is done, 75 retry, 77 blocked and anything
    else failed. With no agent and no command, it only announces that prompts are waiting.

    \b
    Examples:
      mcp-cron run --agent claude-code -- --allowedTools "Bash(gh pr *)"
      mcp-cron run --once -- ./my-agent.sh
      mcp-cron run --notify ntfys://my-topic
    """
    bell = _stopped_by_signals()
    program, senders = check_options()
    progress = Progress(as_json)
    logging.basicConfig(handlers=[ConsoleHandler()])
    with _source(options, takes_work=bool(program)) as source:
        news = partial(on_record, source, results=notify_on == "all", waiting=not program)
        with notifying(source, senders, news, bell) as tell:
            if not once:
                doing = f"Starting {program.words[0]} for" if program else "Only announcing"
                say(f"{doing} each prompt that falls due in {source.location}", err=as_json)
            if not program:
                announce(source, bell, progress, once=once)
                return
            folder = workspace or Path.cwd()
            settings = Settings(
                program=program,
                folder=folder,
                timeout=timeout,
                batch=batch,
                interrupt=interrupt,
                progress=progress,
            )
            ceiling = TurnLimit(source.key_values, source.key, max_turns_per_day)
            Runner(source, settings, ceiling, bell, once=once, tell=tell).run()


def check_options() -> tuple[Program | None, list[apprise_sender.AppriseSender]]:
    """Refuse what could never work. `service install` does so too, while the user is there."""
    options = click.get_current_context().params
    if options["url"] is not None:
        refuse_flags(*OF_THE_SERVER, because=UP_TO_THE_SERVER)
        endpoint(options["url"])
        _token()
    senders = [
        apprise_sender.AppriseSender(url)
        for url in dict.fromkeys(map(str.strip, options["notify"]))
    ]
    if senders:
        apprise_sender.check(senders)
    else:
        refuse_flags("notify_on", because="needs --notify URL")
    agent, words = options["agent"], options["words"]
    if not (agent or words):
        return None, senders
    program = Program.of_agent(AGENTS[agent], words) if agent else Program.plain(words)
    if not program.find():
        name = program.words[0]
        hint = f" For the agent, write --agent {name}." if name in AGENTS and not agent else ""
        warning = f"Warning: {name} was not found, so no turn can start.{hint}"
        click.echo(printable(warning), err=True)
    return program, senders


def _token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise CronError("invalid_argument", f"{TOKEN_VARIABLE} must hold the token alone.")
    return token


def _source(options: dict[str, Any], *, takes_work: bool) -> AbstractContextManager[Source]:
    store, url = options["store"], options["url"]
    if url is None:
        identity, *limits = OF_THE_SERVER
        service = open_service(store, **{name: options[name] for name in limits})
        return local_source(service, store, options[identity], takes_work=takes_work)
    with quick_imports():
        from mcp_cron.runner.remote import remote_source

    return remote_source(endpoint(url), _token(), folder_for(store), takes_work=takes_work)


def _stopped_by_signals() -> Wakeup:
    bell = Wakeup()
    for name in STOP_SIGNALS:
        number = getattr(signal, name, None)
        under_nohup = name == "SIGHUP" and number and signal.getsignal(number) == signal.SIG_IGN
        if number and not under_nohup:
            signal.signal(number, bell.stop)
    return bell
