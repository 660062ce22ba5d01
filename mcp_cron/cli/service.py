"""`mcp-cron service`."""

import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import time

import click
from click.core import ParameterSource

from mcp_cron.agenda.caller import DEFAULT_PROFILE
from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.cli.options import (
    UP_TO_THE_SERVER,
    identity_option,
    json_option,
    print_option,
    refuse_flags,
    store_option,
)
from mcp_cron.cli.output import show
from mcp_cron.config import ConfigFile
from mcp_cron.errors import CronError
from mcp_cron.install.launch import NAME, TOKEN_VARIABLE, StoreAddress, flag_value, own_command
from mcp_cron.install.manager import NOTIFY_VARIABLE, PROXIES, Manager, ServiceLaunch
from mcp_cron.install.service import installed_services, service_of
from mcp_cron.problems.diagnoses.runner import config_mistake, problem_of
from mcp_cron.stores.opening import default_store, folder_for

AFTER_DASHES = "mcp_cron.after_dashes"
SECRETS = (TOKEN_VARIABLE, NOTIFY_VARIABLE)


class KeepsDashes(click.Command):
    """Sets `--` and what follows aside, where click would drop the `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[AFTER_DASHES] = args[split:]
        return super().parse_args(ctx, args[:split])


@click.group("service")
def service_command() -> None:
    """Keep the runner running as a service, so that jobs run with every app closed.

    It uses a systemd user unit on Linux, launchd on macOS and Task Scheduler on Windows.
    Each identity has a service of its own.

    \b
    Examples:
      mcp-cron service install --profiles all
      mcp-cron service status
    """


def _variables(_ctx: click.Context, _param: click.Parameter, names: list[str]) -> list[str]:
    for name in names:
        if "=" in name:
            raise click.BadParameter("give the name alone. Its value is taken from this shell.")
        if not os.environ.get(name):
            raise click.BadParameter(f"{name!r} is not set in this shell.")
    return names


env_option = click.option(
    "--env",
    multiple=True,
    callback=_variables,
    metavar="NAME",
    help="Give the runner this variable of your shell's too. Repeatable.",
)


@service_command.command(cls=KeepsDashes, context_settings={"ignore_unknown_options": True})
@click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[RUN FLAGS]")
@env_option
@print_option
@store_option
@identity_option
@json_option
@click.pass_context
def install(
    ctx: click.Context,
    flags: tuple[str, ...],
    env: tuple[str, ...],
    only_print: bool,
    store: str,
    identity: str,
) -> None:
    """Start `mcp-cron run` with these flags, now and at each login.

    It gets this shell's PATH, proxy and certificate settings. Repeat the command to change the
    flags; see `mcp-cron run --help` for them.

    \b
    Examples:
      mcp-cron service install --agent codex
      mcp-cron service install --agent claude-code -- --model haiku
      mcp-cron service install --agent gemini --print
    """
    address = StoreAddress.of(store)
    arguments = ["--store", address.text, *flags, *ctx.meta[AFTER_DASHES]]
    remote, variables = _checked(ctx, arguments)
    if remote:
        refuse_flags("identity", because=UP_TO_THE_SERVER)
    else:
        arguments[2:2] = ["--identity", identity]
    launch = ServiceLaunch.from_here(own_command(), ["run", *arguments], [*variables, *env])
    manager = service_of(launch.identity or DEFAULT_IDENTITY)
    if only_print:
        files = manager.render(_without_secrets(launch, env))
        listed = [{"path": str(path), "text": text} for path, text in files.items()]
        show({"files": listed}, lambda: _print_files(files), indent=None)
        return
    changes = launch.changes_from(manager.launch) if manager.launch else []
    address.save_password()
    manager.install(launch)
    lines = [
        f"Wrote {manager.path} and started the runner.",
        "It replaces the one that was installed:" if changes else "",
        *(f"  {change}" for change in changes),
        manager.make_lasting(),
        f"Check it with `{NAME} doctor`.",
    ]
    _report(manager, lines)


def _without_secrets(launch: ServiceLaunch, asked_for: tuple[str, ...]) -> ServiceLaunch:
    hidden = {
        name: f"YOUR_{name}"
        for name, value in launch.environment.items()
        if name in (*SECRETS, *asked_for) or (name.upper() in PROXIES and "@" in value)
    }
    return replace(launch, environment=launch.environment | hidden)


def _checked(ctx: click.Context, arguments: list[str]) -> tuple[bool, list[str]]:
    """Refuse what `run` would. Gives whether it works for a server, and the variables it reads."""
    from mcp_cron.cli.run import check_options, run_command

    with run_command.make_context("run", arguments.copy(), ctx.find_root()) as trial:
        refuse_flags("once", because="would end the service each time it starts")
        check_options()
    remote = trial.params["url"] is not None
    from_shell = [
        str(option.envvar)
        for option in run_command.params
        if trial.get_parameter_source(option.name or "") is ParameterSource.ENVIRONMENT
    ]
    return remote, [*from_shell, TOKEN_VARIABLE] if remote else from_shell


def one_service(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--identity`, which says whose service is meant, and `--json`."""
    return json_option(identity_option(command))


def _chosen(identity: str) -> Manager:
    """The identity's service. If none is named, or the runner has none, an only one is meant."""
    services = installed_services()
    source = click.get_current_context().get_parameter_source("identity")
    if len(services) == 1:
        launch = services[0].launch
        if source is ParameterSource.DEFAULT or (launch and not launch.identity):
            return services[0]
    return service_of(identity)


def _missing(identity: str) -> str:
    whose = "" if identity == DEFAULT_IDENTITY and not installed_services() else f" for {identity}"
    return f"No service is installed{whose}."


@service_command.command()
@one_service
def status(identity: str) -> None:
    """Say whether the runner's service is running. Exits 1 if it is not."""
    manager = _chosen(identity)
    running = manager.path.exists() and manager.is_running()
    if manager.path.exists():
        state = "running" if running else "installed, but not running"
        lines = [f"The runner is {state}: {manager.path}", f"Its log: {manager.logs}"]
    else:
        lines = [f"{_missing(identity)} Add one with `{NAME} service install --agent AGENT`."]
    _report(manager, lines, running=running)
    raise SystemExit(0 if running else 1)


@service_command.command()
@one_service
def restart(identity: str) -> None:
    """Restart the runner. A turn in progress is ended, and runs again."""
    _start(_reachable(identity), "Restarted")


@service_command.command()
@one_service
def start(identity: str) -> None:
    """Start a runner that was stopped."""
    manager = _reachable(identity)
    if manager.is_running():
        _report(manager, [f"The runner is running already: {manager.path}"])
    else:
        _start(manager, "Started")


@service_command.command()
@one_service
def stop(identity: str) -> None:
    """Stop the runner, and keep its service. A turn in progress is ended, and runs again later."""
    manager = _reachable(identity)
    manager.stop()
    _report(manager, [f"Stopped the runner. To go on: {manager.command('start')}"])


def _reachable(identity: str) -> Manager:
    """The identity's service, which must be installed, under a manager that answers."""
    manager = _chosen(identity)
    if not manager.path.exists():
        raise CronError("not_found", _missing(identity))
    manager.is_running()
    return manager


def _start(manager: Manager, verb: str) -> None:
    warning = _start_warning(manager.launch) if manager.launch else ""
    manager.start()
    _report(manager, [f"{verb} the runner: {manager.path}", warning])


def _start_warning(launch: ServiceLaunch) -> str:
    """Refuse if the runner would stop at once. Gives what it would start in spite of."""
    from mcp_cron.runner.profiles import LastGood, Profiles

    file = ConfigFile(launch.config)
    given = (flag_value(launch.arguments, "--profiles") or "").lower().split(",")
    names = {name.strip() for name in given} - {"", DEFAULT_PROFILE}
    last_good = LastGood(folder_for(launch.store or default_store()), file.path)
    try:
        if not shutil.which(launch.program[0]):
            raise CronError("not_found", f"It starts {launch.program[0]}, which is gone.")
        profiles = Profiles(file, names, None, last_good)
    except CronError as error:
        message = f"The runner could not start, so it was left as it is. {error.message}"
        raise CronError(error.code, message) from None
    try:
        profiles.refresh()
    except CronError as error:
        return str(problem_of(config_mistake(error.message, profiles.withheld, time())))
    return ""


@service_command.command()
@env_option
@one_service
def refresh(env: tuple[str, ...], identity: str) -> None:
    """Add this shell's PATH to the runner's, and restart it. Its flags and variables stay."""
    manager = _reachable(identity)
    if manager.launch is None:
        raise CronError("not_found", _missing(identity))
    launch = manager.launch.refreshed(own_command(), env)
    changes = [f"  {change}" for change in launch.changes_from(manager.launch)]
    manager.install(launch)
    _report(manager, [f"Wrote {manager.path} and restarted the runner.", *changes])


@service_command.command()
@print_option
@one_service
def uninstall(only_print: bool, identity: str) -> None:
    """Stop the runner and remove its service. Your jobs stay."""
    manager = _chosen(identity)
    found = manager.path.exists() if only_print else manager.uninstall()
    verb = "Would remove" if only_print else "Removed"
    _report(manager, [f"{verb} {manager.path}" if found else _missing(identity)])


def _print_files(files: dict[Path, str]) -> None:
    for path, text in files.items():
        click.echo(f"In {path}:", err=True)
        click.echo(text, nl=False)


def _report(manager: Manager, lines: list[str], **facts: bool) -> None:
    others = [
        f"{other.identity} has a service of its own: `{other.command('status')}`."
        for other in installed_services()
        if other.path != manager.path
    ]
    note = "\n".join(filter(None, [*lines, *others]))
    state = {"manager": manager.name, "path": str(manager.path), "installed": manager.path.exists()}
    show({**state, **facts, "note": note}, note, indent=None)
