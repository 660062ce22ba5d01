"""`mcp-cron run`."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

import anyio.to_thread
import click

from mcp_cron.agenda.caller import DEFAULT_PROFILE
from mcp_cron.agents.job_folders import remove_empty_job_folders
from mcp_cron.agents.registry import AGENTS
from mcp_cron.cli.imports import quick_imports
from mcp_cron.cli.options import (
    UP_TO_THE_SERVER,
    Duration,
    Sectioned,
    config_option,
    flag,
    identity_option,
    json_option,
    refuse_flags,
    shown_limit_options,
    store_option,
    workspace_option,
)
from mcp_cron.cli.output import hint, wants_json
from mcp_cron.cli.serving import open_service
from mcp_cron.config import ConfigFile, Profile
from mcp_cron.errors import CronError
from mcp_cron.install.launch import TOKEN_VARIABLE, endpoint, server_token
from mcp_cron.install.service import started_as_service
from mcp_cron.installation import start_anew
from mcp_cron.notices.channels.apprise import problems_with
from mcp_cron.runner.backends.base import Backend, sender_for
from mcp_cron.runner.backends.local import local_backend
from mcp_cron.runner.console import (
    ConsoleHandler,
    EventPrinter,
    announce,
    on_stop_signals,
    printer,
    say,
    wait_for_children_without_threads,
)
from mcp_cron.runner.conversations import Conversations
from mcp_cron.runner.handler import Runner, Settings
from mcp_cron.runner.heartbeat import sending_heartbeats
from mcp_cron.runner.lookout import Lookout
from mcp_cron.runner.profiles import LastGood, Profiles
from mcp_cron.runner.trial import Person, Trial
from mcp_cron.runner.turns.launcher import Launcher
from mcp_cron.runner.turns.process import Watchdog
from mcp_cron.runner.turns.programs import CannotStartError, find_program, program_name
from mcp_cron.runner.watches import ClosedConversations, ConfigWatch, UpgradeWatch
from mcp_cron.runner.worktrees.lifecycle import tidy
from mcp_cron.service.replies import EventView
from mcp_cron.stores.opening import folder_for
from mcp_cron.telegram.listening import listen, listen_once
from mcp_cron.worker.loop import Worker, WorkerOptions
from mcp_cron.worker.source import FaultLog
from mcp_cron.worker.tasks import task_group

log = logging.getLogger(__name__)

LAST_PRINT_SECONDS = 3
COUNT = click.IntRange(min=1)
OF_THE_WORKER = ("batch", "interrupt", "once")
OF_THE_SERVER = (
    *("identity", "max_jobs", "max_events", "min_interval"),
    *("max_age", "keep_runs", "allow_nested", "watch_root"),
)


@dataclass(frozen=True, kw_only=True)
class Errand:
    """The one turn that a person's command has a runner take, in place of those that are due."""

    claim: Callable[[Backend, Profiles], Awaitable[EventView]]
    progress: EventPrinter
    person: Person | None = None  # who is asked at each denial


@click.command("run", cls=Sectioned)
@click.argument("words", nargs=-1, metavar="[-- COMMAND...]")
@click.option(
    "--agent",
    type=click.Choice(list(AGENTS), case_sensitive=False),
    help="Start this agent headless. Its own flags go after --.",
)
@flag(
    "--profiles", metavar="NAMES", help="The profiles of config.toml to run, with commas, or all."
)
@config_option
@click.option("--once", is_flag=True, help="Do what is due now, and exit.")
@flag(
    "--timeout",
    type=Duration(),
    default="1h",
    help="End a turn that takes longer, unless its profile has a timeout.",
)
@flag(
    "--max-turns-per-day", type=COUNT, default=200, metavar="N", help="Most turns in any 24 hours."
)
@flag(
    "--parallel",
    type=COUNT,
    metavar="N",
    help="Most turns at once.  [default: as in config.toml, or 1]",
)
@flag("--interrupt", is_flag=True, help="Let a high-priority run stop a lower one's turn.")
@flag(
    "--batch",
    type=COUNT,
    default=1,
    metavar="N",
    help="Most low-priority runs that share one turn.",
)
@flag(
    "--notify", multiple=True, metavar="URL", help="Send notices to this Apprise URL. Repeatable."
)
@flag(
    "--notify-on",
    type=click.Choice(["failures", "all"], case_sensitive=False),
    help="Send notices of failures only, or results too.  "
    "[default: as in config.toml, or failures]",
)
@flag(
    "--url",
    metavar="URL",
    help=f"Run the jobs of this HTTP server, with the token in {TOKEN_VARIABLE}.",
)
@store_option
@identity_option
@workspace_option
@shown_limit_options
@json_option
def run_command(**options: Any) -> None:
    """Start an agent or a command for each due prompt, with every app closed.

    A command gets the prompt on standard input, and its exit status is the outcome: 0 is done,
    75 retry, 77 blocked and anything else failed. With no agent, command or profile, the runner
    only sends reminders and prints the prompts that are waiting.

    \b
    Examples:
      mcp-cron run --agent claude-code -- --model haiku
      mcp-cron run --profiles all
      mcp-cron run --once -- ./my-agent.sh
      mcp-cron run --notify ntfys://my-topic
    """
    logging.basicConfig(handlers=[ConsoleHandler()], format="%(message)s")
    upgrade = UpgradeWatch()
    try:
        anyio.run(_run, options, upgrade)
    finally:
        printer().flush(LAST_PRINT_SECONDS)
    if upgrade.restart:
        start_anew()
    if upgrade.error:
        raise upgrade.error


def run_errand(flags: list[str], overrides: Mapping[str, Any], errand: Errand) -> None:
    """Do an errand as `mcp-cron run` with these flags would. `overrides` go by parameter."""
    logging.basicConfig(handlers=[ConsoleHandler()], format="%(message)s")
    with run_command.make_context("run", flags) as context:
        context.params.update(overrides, once=True)
        try:
            anyio.run(_run, context.params, UpgradeWatch(), errand)
        finally:
            printer().flush(LAST_PRINT_SECONDS)


async def _run(
    options: dict[str, Any], upgrade: UpgradeWatch, errand: Errand | None = None
) -> None:
    stop = anyio.CancelScope()
    on_stop_signals(stop.cancel)
    wait_for_children_without_threads()
    is_service = started_as_service()
    profiles, urls = check_options(is_unattended=not errand)
    once, progress = options["once"], errand.progress if errand else EventPrinter(wants_json())
    faults = FaultLog(log, "runner")
    async with _backend(options, profiles) as backend, task_group() as tasks:
        with stop:  # the source and the watchdog outlast a stop, for the turns that it ends
            sender = sender_for(backend, profiles, urls, is_one_off=bool(errand))
            lookout = Lookout(backend, None if errand else sender)
            async with (
                sender.sending(once=once),
                lookout.looking(),
                sending_heartbeats(profiles, backend, lookout),
            ):
                config_watch = ConfigWatch(profiles, backend, lookout)
                await config_watch.look()
                if not once:
                    doing, where = _doing(profiles), backend.location
                    say(f"{doing} each prompt that falls due in {where}", err=progress.as_json)
                    tasks.start_soon(config_watch.run)
                    tasks.start_soon(listen, backend, lookout)
                elif not errand:
                    await listen_once(backend, lookout)
                if not (profiles.takes_work or errand):
                    tasks.start_soon(upgrade.run, backend, None, stop)
                    await announce(backend.source, faults, progress, once=once)
                    return
                settings = Settings(
                    profiles=profiles,
                    folder=options["workspace"],
                    own_folders=is_service or bool(errand),
                    parallel=options["parallel"],
                    turns_per_day=options["max_turns_per_day"],
                )
                launcher = Launcher(
                    backend, Watchdog(tasks), options["timeout"], progress.show_step
                )
                if errand and errand.person:
                    conversations: Conversations = Trial(backend, profiles, errand.person)
                else:
                    conversations = Conversations(backend, profiles)
                runner = Runner(
                    backend, settings, launcher, config_watch, conversations, progress, lookout
                )
                how = WorkerOptions(**{name: options[name] for name in OF_THE_WORKER})
                worker = Worker(backend.source, runner, faults, how)
                config_watch.on_change = worker.reconsider
                closed = ClosedConversations(backend, profiles, worker.reconsider)
                closed.look()
                if not once:
                    tasks.start_soon(closed.run)
                    tasks.start_soon(upgrade.run, backend, worker, stop)
                await anyio.to_thread.run_sync(tidy)
                await anyio.to_thread.run_sync(remove_empty_job_folders)
                if errand:
                    await worker.run_one(await errand.claim(backend, profiles))
                else:
                    await worker.run()


def _doing(profiles: Profiles) -> str:
    if profiles.names:
        return f"Offering the profiles ({', '.join(profiles.offered) or 'none yet'}) for"
    programs = map(program_name, profiles.offered.values())
    return next((f"Starting {program} for" for program in programs), "Only announcing")


def check_options(*, is_unattended: bool = False) -> tuple[Profiles, list[str]]:
    """Refuse what could never work. `service install` does so too, while the user is there.

    A runner that `is_unattended` goes on from the last good file, if the present one has a mistake.
    """
    options = click.get_current_context().params
    if options["url"] is not None:
        refuse_flags(*OF_THE_SERVER, because=UP_TO_THE_SERVER)
        endpoint(options["url"])
        server_token()
    urls = [url.strip() for url in options["notify"]]
    if problems := problems_with(dict.fromkeys(urls, "--notify")):
        raise CronError("invalid_argument", problems[0])
    names = [name.strip().lower() for name in (options["profiles"] or "").split(",")]
    default = _default_profile(options["agent"], list(options["words"]))
    file = ConfigFile(options["config"])
    last_good = LastGood(folder_for(options["store"]), file.path) if is_unattended else None
    profiles = Profiles(file, [*filter(None, names)], default, last_good)
    if options["agent"] and not options["words"] and DEFAULT_PROFILE in profiles.config.profiles:
        hint(
            f"Warning: --agent takes the place of the default profile in {profiles.file.path}. To "
            "use that profile, give --profiles all and no --agent."
        )
    profiles.notify_on = options["notify_on"]
    return profiles, urls


def _default_profile(agent: str | None, words: list[str]) -> Profile | None:
    if not (agent or words):
        return None
    # Not validated as the file is: the shell has had its say.
    if agent:
        profile = Profile.model_construct(agent=agent, args=words)
    else:
        profile = Profile.model_construct(command=words)
    try:
        find_program(profile)
    except CannotStartError:
        name = program_name(profile)
        advice = f" For the agent, write --agent {name}." if name in AGENTS and not agent else ""
        hint(f"Warning: {name} was not found, so no turn can start.{advice}")
    return profile


def _backend(options: dict[str, Any], profiles: Profiles) -> AbstractAsyncContextManager[Backend]:
    capabilities, works = profiles.capabilities(), profiles.takes_work
    store, url = options["store"], options["url"]
    if url is None:
        identity, *limits = OF_THE_SERVER
        service = open_service(
            store,
            config=options["config"],
            own_identity=options[identity],
            **{name: options[name] for name in limits},
        )
        return local_backend(service, store, options[identity], capabilities, takes_work=works)
    with quick_imports():
        from mcp_cron.runner.backends.remote import remote_backend

    return remote_backend(
        endpoint(url), server_token(), folder_for(store), capabilities, takes_work=works
    )
