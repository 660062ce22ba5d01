"""`mcp-cron setup`."""

import os
import shutil
import time
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from string import Template

import click

from mcp_cron.agenda.caller import DEFAULT_PROFILE
from mcp_cron.agents.acp.known import KNOWN_AGENTS, installed_agents
from mcp_cron.agents.host import Host, Settings
from mcp_cron.agents.install import entries
from mcp_cron.agents.install.changes import Wake, install_local, server_file
from mcp_cron.agents.registry import AGENTS, HOSTS
from mcp_cron.backups.services import stop_waiting, waiting_in
from mcp_cron.cli.options import Sectioned, config_option, identity_option, store_option
from mcp_cron.cli.output import Questions, say, warn
from mcp_cron.cli.serving import open_service
from mcp_cron.cli.setup_notices import set_up_notices
from mcp_cron.config import ConfigFile
from mcp_cron.doctor.readiness import check_readiness, missing_login, profiles_of
from mcp_cron.errors import CronError
from mcp_cron.install.files import write_file
from mcp_cron.install.launch import (
    NAME,
    StoreAddress,
    flag_value,
    own_command,
    shell_line,
    store_flags,
)
from mcp_cron.install.manager import Manager, ServiceLaunch
from mcp_cron.install.service import service_of
from mcp_cron.runner.profiles import ALL, read_config
from mcp_cron.service.service import Service
from mcp_cron.stores.opening import folder_for

START_SECONDS = 30
LOOK_SECONDS = 0.2


@click.command("setup", cls=Sectioned)
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, and take the defaults.")
@store_option
@identity_option
@config_option
def setup_command(yes: bool, store: str, identity: str, config: Path | None) -> None:
    """Add mcp-cron to the agents that you have, write config.toml and start the runner.

    It asks which agent runs your jobs and where results go, and sends a test reminder there. It is
    safe to repeat: your configuration file, an agent's working entry and the service's other flags
    stay. It exits 1 if an agent could not be set up, no runner answered, or no turn could start.
    """
    address, manager = StoreAddress.of(store), service_of(identity)
    file = ConfigFile(config or (manager.launch.config if manager.launch else None))
    if file.path.exists():
        read_config(file)
    launch = _launch(manager, address, identity, config)
    hosts = [host for host in HOSTS.values() if _is_here(host)]
    say(f"Hosts found: {', '.join(host.title for host in hosts) or 'none'}.")
    has_manager = manager.is_usable()
    if not yes:
        question = f"Install into them, set up {file.path} and start a {manager.name} service?"
        if not has_manager:
            question = f"Install into them, and set up {file.path}?"
        click.confirm(question, default=True, abort=True)

    questions = Questions(are_asked=not yes)
    address.save_password()
    installed = [_install(host, address, identity) for host in hosts]
    agents = [host.name for host in hosts if _can_run_turns(host)] + installed_agents()
    _configure(file, launch, agents, questions)
    if has_manager:
        launch = _with_logins(launch, manager, file, questions)
    set_up_notices(file, launch.notify_urls, questions)
    service = open_service(store, config=file.path)
    click.get_current_context().call_on_close(service.store.close)
    works = (
        _start(manager, launch)
        and _runner_answers(service, identity, manager)
        and _can_start_turns(file, service_of(identity))
    )
    if manager.path.exists():
        stop_waiting(folder_for(address.text), identity)
    _say_next_steps(store_flags(address, identity))
    raise SystemExit(0 if works and all(installed) else 1)


def _can_run_turns(host: Host) -> bool:
    return bool(host.agent and shutil.which(host.agent.before[0]))


def _is_here(host: Host) -> bool:
    """Whether this host seems to be installed.

    A host that keeps its servers in each project is left to `install`.
    """
    home = Path.home()
    if host.files(home) != host.files(home / "project"):
        return _can_run_turns(host)
    own_places = (path if path.parent == home else path.parent for path in host.files(home))
    return _can_run_turns(host) or any(path.exists() for path in own_places)


def _install(host: Host, address: StoreAddress, identity: str) -> bool:
    try:
        file = server_file(host, None)
        if _works(host, file.table(host.section, NAME), address, identity):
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
    if host.hooks:
        where = f"Its hooks are in {host.hooks.file()}, and let an open chat hear of jobs."
        say(f"  {where} {host.hooks.advice}".rstrip())
    return True


def _works(host: Host, found: Settings, address: StoreAddress, identity: str) -> bool:
    """Whether a host's entry can stay as it is.

    Such an entry may have a remote server or a fixed workspace, which installing would undo.
    """
    if not (words := entries.command_of(found)):
        return bool(found)
    is_same = (flag_value(words, "--store"), flag_value(words, "--identity")) == (
        address.text,
        identity,
    )
    is_outdated = entries.fails_without_us(host, found) and flag_value(words, "--workspace") == "."
    return is_same and not is_outdated and bool(shutil.which(words[0]))


def _configure(
    file: ConfigFile, launch: ServiceLaunch, agents: list[str], questions: Questions
) -> None:
    if file.path.exists():
        say(f"Kept {file.path}")
    else:
        agent = _choose_agent(agents, questions) if agents else next(iter(AGENTS))
        lines = ["[profiles.default]", *_profile_lines(agent), "[profiles.default.allow]"]
        default = "\n".join(line if agents else f"# {line}" for line in lines)
        template = Template(files(__package__).joinpath("config_template.toml").read_text("utf-8"))
        write_file(file.path, template.substitute(default=default).encode())
        say(f"Wrote {file.path}" + (f", with {agent} as the default agent" if agents else ""))
    has_own = flag_value(launch.arguments, "--agent") or "--" in launch.arguments
    if not has_own and DEFAULT_PROFILE not in file.read().profiles:
        choices = (", ".join(_profile_lines(name)) for name in agents or AGENTS)
        warn(
            "Jobs that name no profile have no agent. Add [profiles.default] to that file, with "
            f"one of: {'; '.join(choices)}."
        )


def _profile_lines(agent: str) -> list[str]:
    return KNOWN_AGENTS[agent].profile_lines() if agent in KNOWN_AGENTS else [f'agent = "{agent}"']


def _choose_agent(agents: list[str], questions: Questions) -> str:
    if len(agents) == 1:
        return agents[0]
    logged_in = (it for it in agents if it in AGENTS and not AGENTS[it].login_problem(os.environ))
    titles = {name: (KNOWN_AGENTS.get(name) or HOSTS[name]).title for name in agents}
    return questions.choose("Which agent should run your jobs?", titles, next(logged_in, agents[0]))


def _with_logins(
    launch: ServiceLaunch, manager: Manager, file: ConfigFile, questions: Questions
) -> ServiceLaunch:
    """Offer to copy a login that only this shell has. A secret is never copied unasked."""
    if not questions.are_asked:
        return launch
    for profile in profiles_of(file.read(), launch).values():
        names = missing_login(profile, manager.inherited() | launch.environment)
        question = (
            f"{profile.agent} has no login but {', '.join(names)} in this shell. "
            "Save that in the service's private file?"
        )
        if names and questions.confirm(question, unasked=False):
            launch = launch.refreshed(launch.program, names)
    return launch


def _launch(
    manager: Manager, address: StoreAddress, identity: str, config: Path | None
) -> ServiceLaunch:
    """How the service is to start the runner.

    A service that is there keeps its flags, folder and variables, and so does one of a backup.
    """
    base = ["run", "--store", address.text, "--identity", identity]
    fresh = ServiceLaunch.from_here(own_command(), base, [])
    if restored := waiting_in(folder_for(address.text)).get(identity):
        fresh = restored.added_to(fresh)
    launch = manager.launch.refreshed(fresh.program, []) if manager.launch else fresh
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
    return replace(launch, arguments=arguments)


def _start(manager: Manager, launch: ServiceLaunch) -> bool:
    is_new = not manager.path.exists()
    try:
        if launch == manager.launch and manager.is_running():
            done = "The service is running already"
        else:
            manager.install(launch)
            done = "Started the service"
    except CronError as error:
        if is_new:
            manager.discard()
        cause = error.__cause__ if isinstance(error.__cause__, CronError) else error
        warn(f"No service was started, since {manager.name} cannot be used here: {cause.message}")
        say(f"Keep this running instead, for example in tmux:\n  {NAME} run {launch.shown_flags}")
        return False
    say(f"{done}: {manager.path}\n{manager.make_lasting()}".rstrip())
    return True


def _runner_answers(service: Service, identity: str, manager: Manager) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        if any(consumer.caller.runner for consumer in service.presence.consumers(identity)):
            say("The runner is ready.")
            return True
        time.sleep(LOOK_SECONDS)
    warn(f"No runner answered within {START_SECONDS} seconds. See its log: {manager.logs}")
    return False


def _can_start_turns(file: ConfigFile, service: Manager) -> bool:
    """Say what would keep the service's turns from starting. A warning alone is no failure."""
    findings = [
        finding
        for name, profile in profiles_of(file.read(), service.launch).items()
        for finding in check_readiness(name, profile, service)
    ]
    for finding in findings:
        warn(f"{finding.text} What to do: {finding.remedy}")
    return not any(finding.severity == "problem" for finding in findings)


def _say_next_steps(flags: list[str]) -> None:
    job = ["Review my open pull requests", "--cron", "0 9 * * 1-5", "--name", "reviews"]
    say(f"To check it all: {shell_line([NAME, 'doctor', *flags])}")
    say("Next, in a project's folder, schedule a job and try it:")
    say(f"  {shell_line([NAME, 'add', *job, *flags])}")
    say(f"  {shell_line([NAME, 'try', 'reviews', *flags])}")
