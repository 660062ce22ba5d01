"""`mcp-cron setup`."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from itertools import chain
from pathlib import Path
from string import Template

import click

from mcp_cron.cli.help import Sectioned
from mcp_cron.cli.options import identity_option, store_option
from mcp_cron.cli.output import say, warn
from mcp_cron.cli.serving import config_option, local_caller, open_service
from mcp_cron.config import ConfigFile
from mcp_cron.core.arguments import CancelCron, ListRuns, ScheduleTimer
from mcp_cron.core.caller import Caller
from mcp_cron.core.capabilities import DEFAULT_PROFILE, REMINDER
from mcp_cron.daemon import service_of
from mcp_cron.daemon.launch import Launch
from mcp_cron.daemon.manager import Manager
from mcp_cron.errors import CronError
from mcp_cron.hosts.files import write_file
from mcp_cron.hosts.host import Host, Settings
from mcp_cron.hosts.install import entry
from mcp_cron.hosts.install.changes import Wake, install_local, server_file
from mcp_cron.hosts.launch import (
    NAME,
    StoreAddress,
    flag_value,
    own_command,
    shell_line,
    store_flags,
)
from mcp_cron.hosts.registry import AGENTS, HOSTS
from mcp_cron.runner.profiles import ALL, read_config
from mcp_cron.service.replies import RunView
from mcp_cron.service.service import Service

TEST_REMINDER = "mcp-cron is set up. This is a test reminder."
TEST_SECONDS = 30
LOOK_SECONDS = 0.2


@click.command("setup", cls=Sectioned)
@click.option("-y", "--yes", is_flag=True, help="Go ahead without asking.")
@store_option
@identity_option
@config_option
def setup_command(yes: bool, store: str, identity: str, config: Path | None) -> None:
    """Add mcp-cron to the agents that you have, write config.toml and start the runner.

    A test reminder then shows that it works. It is safe to repeat: your configuration file, an
    agent's working entry and the service's other flags stay. It exits 1 if an agent could not be
    set up, or no runner answered.
    """
    address, manager = StoreAddress.of(store), service_of(identity)
    file = ConfigFile(config or (manager.launch.config if manager.launch else None))
    if file.path.exists():
        read_config(file)
    launch = _launch(manager, address, identity, config)
    hosts = [host for host in HOSTS.values() if _is_here(host)]
    say(f"Hosts found: {', '.join(host.title for host in hosts) or 'none'}.")
    if not yes:
        question = f"Install into them, set up {file.path} and start a {manager.name} service?"
        click.confirm(question, default=True, abort=True)

    address.save_password()
    installed = [_install(host, address, identity) for host in hosts]
    _configure(file, launch, [host.name for host in hosts if _can_run_turns(host)])
    service = open_service(store, config=file.path)
    click.get_current_context().call_on_close(service.store.close)
    works = _start(manager, launch) and _send_reminder(service, local_caller(identity), manager)
    say(f"To check it all: {shell_line([NAME, 'doctor', *store_flags(address, identity)])}")
    raise SystemExit(0 if works and all(installed) else 1)


def _can_run_turns(host: Host) -> bool:
    return bool(host.agent and shutil.which(host.agent.before[0]))


def _is_here(host: Host) -> bool:
    """A host that keeps its servers in each project is left to `install`."""
    home = Path.home()
    if host.files(home) != host.files(home / "project"):
        return _can_run_turns(host)
    own_places = (path if path.parent == home else path.parent for path in host.files(home))
    return _can_run_turns(host) or any(path.exists() for path in own_places)


def _install(host: Host, address: StoreAddress, identity: str) -> bool:
    try:
        file = server_file(host, None)
        if _works(file.table(host.section, NAME), address, identity):
            say(f"{host.title}: already set up in {file.path}")
            return True
        # The runner has the permissions meant for jobs, so a conversation takes only its own.
        wake: Wake = "foreground" if host.hooks else None
        for change in install_local(host, address.text, identity, None, wake=wake):
            change.apply()
    except CronError as error:
        warn(f"{host.title}: {error.message}")
        return False
    say(f"{host.title}: added to {file.path}. {host.caution or 'Restart it to load it.'}")
    if host.hooks and host.hooks.advice:
        say(f"  {host.hooks.advice}")
    return True


def _works(found: Settings, address: StoreAddress, identity: str) -> bool:
    """Such an entry may have a remote server or a fixed workspace, which installing would undo."""
    if not (words := entry.command_of(found)):
        return bool(found)
    is_same = (flag_value(words, "--store"), flag_value(words, "--identity")) == (
        address.text,
        identity,
    )
    return is_same and bool(shutil.which(words[0]))


def _configure(file: ConfigFile, launch: Launch, agents: list[str]) -> None:
    if file.path.exists():
        say(f"Kept {file.path}")
    else:
        lines = ["[profiles.default]", f'agent = "{next(iter(agents or AGENTS))}"', "args = []"]
        default = "\n".join(line if agents else f"# {line}" for line in lines)
        template = Template(files(__package__).joinpath("config_template.toml").read_text("utf-8"))
        write_file(file.path, template.substitute(default=default).encode())
        say(f"Wrote {file.path}" + (f", with {agents[0]} as the default agent" if agents else ""))
    has_own = flag_value(launch.arguments, "--agent") or "--" in launch.arguments
    if not has_own and DEFAULT_PROFILE not in file.read().profiles:
        warn(
            "Jobs that name no profile have no agent. Add [profiles.default] to that file, with "
            f"one of: {', '.join(agents or AGENTS)}."
        )


def _launch(manager: Manager, address: StoreAddress, identity: str, config: Path | None) -> Launch:
    """A service that is there keeps its flags, folder and variables."""
    base = ["run", "--store", address.text, "--identity", identity]
    fresh = Launch.from_here(own_command(), base, [])
    launch = replace(manager.launch, program=fresh.program) if manager.launch else fresh
    if launch.store != address.text or (config and launch.config not in (None, config)):
        raise CronError(
            "conflict",
            f"The service {manager.path} uses another store or configuration file. Give the same "
            f"one here, or remove the service first with `{manager.command('uninstall')}`.",
        )
    wanted = {"--profiles": ALL, "--config": str(config or "")}
    arguments = launch.arguments.copy()
    for name, value in wanted.items():
        if value and not flag_value(arguments, name):
            arguments[1:1] = [name, value]
    # An agent that was installed since may be in a folder that the service's PATH lacks.
    folders = (it.environment.get("PATH", "").split(os.pathsep) for it in (launch, fresh))
    path = os.pathsep.join(dict.fromkeys(filter(None, chain(*folders))))
    return replace(launch, arguments=arguments, environment=launch.environment | {"PATH": path})


def _start(manager: Manager, launch: Launch) -> bool:
    if launch == manager.launch and manager.is_running():
        say(f"The service is running already: {manager.path}")
        return True
    is_new = not manager.path.exists()
    try:
        manager.install(launch)
    except CronError as error:
        if is_new:
            manager.uninstall()
        cause = error.__cause__ if isinstance(error.__cause__, CronError) else error
        warn(f"No service was started, since {manager.name} cannot be used here: {cause.message}")
        say(f"Keep this running instead, for example in tmux:\n  {NAME} run {launch.shown_flags}")
        return False
    say(f"Started the service: {manager.path}\n{manager.advice}".rstrip())
    return True


def _send_reminder(service: Service, caller: Caller, manager: Manager) -> bool:
    """Whether a runner took it."""
    request = ScheduleTimer(prompt=TEST_REMINDER, after="1s", durable=True, profile=REMINDER.name)
    job_id = service.schedule(caller, request)["job"]["id"]
    say("Sending a test reminder...")
    try:
        run = _tried(service, caller, job_id)
    finally:
        with suppress(CronError):  # it has been sent
            service.cancel(caller, CancelCron(job_id=job_id))
    if run is None:
        warn(f"No runner sent it within {TEST_SECONDS} seconds. See its log: {manager.logs}")
    elif run["status"] == "done":
        say("The runner has sent it. You can now ask your agent to schedule something.")
    else:
        warn(
            f"The runner works, but could not send it. {run['notice_error']} For reminders and "
            "notices, set `default` under [channels] in the configuration file."
        )
    return run is not None


def _tried(service: Service, caller: Caller, job_id: str) -> RunView | None:
    deadline = time.monotonic() + TEST_SECONDS
    while time.monotonic() < deadline:
        for run in service.list_runs(caller, ListRuns(job_id=job_id))["runs"]:
            if run["status"] == "done" or run["notice_error"]:
                return run
        time.sleep(LOOK_SECONDS)
    return None
