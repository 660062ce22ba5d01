"""`mcp-cron service`."""

import json
from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource

from mcp_cron.cli.options import (
    UP_TO_THE_SERVER,
    identity_option,
    ignoring_scope,
    json_option,
    print_option,
    refuse_flags,
    store_option,
)
from mcp_cron.daemon import system_manager
from mcp_cron.daemon.environment import runner_environment
from mcp_cron.daemon.manager import Launch, Manager
from mcp_cron.hosts.launch import NAME, TOKEN_VARIABLE, StoreAddress, own_command

AFTER_DASHES = "mcp_cron.after_dashes"
SECRETS = (TOKEN_VARIABLE, "MCP_CRON_NOTIFY")


class KeepsDashes(click.Command):
    """Sets `--` and what follows aside, where click would drop the `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[AFTER_DASHES] = args[split:]
        return super().parse_args(ctx, args[:split])


@click.group("service")
def service_command() -> None:
    """Keep the runner alive, so that jobs run with every app closed.

    It uses a systemd user unit on Linux, launchd on macOS and Task Scheduler on Windows.

    \b
    Examples:
      mcp-cron service install --agent claude-code
      mcp-cron service status
    """


@service_command.command(cls=KeepsDashes, context_settings={"ignore_unknown_options": True})
@click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[RUN FLAGS]")
@print_option
@store_option
@identity_option
@json_option
@click.pass_context
def install(
    ctx: click.Context,
    flags: tuple[str, ...],
    only_print: bool,
    store: str,
    identity: str,
    as_json: bool,
) -> None:
    """Start `mcp-cron run` with these flags, now and at each login.

    It runs in this folder, with this shell's PATH. Repeat the command to change the flags; see
    `mcp-cron run --help` for them.

    \b
    Examples:
      mcp-cron service install --agent codex
      mcp-cron service install --agent claude-code -- --allowedTools "Bash(gh pr *)"
      mcp-cron service install --agent gemini --print
    """
    address = StoreAddress.of(store)
    arguments = ["--store", address.text, *flags, *ctx.meta[AFTER_DASHES]]
    remote, variables = _checked(ctx, arguments)
    if remote:
        refuse_flags("identity", because=UP_TO_THE_SERVER)
    else:
        arguments[2:2] = ["--identity", identity]
    launch = Launch(own_command(), ["run", *arguments], runner_environment(variables), Path.cwd())
    manager = system_manager()
    if only_print:
        hidden = {name: f"YOUR_{name}" for name in SECRETS if name in launch.environment}
        _show(manager.render(replace(launch, environment=launch.environment | hidden)), as_json)
        return
    address.save_password()
    manager.install(launch)
    lines = [
        f"Wrote {manager.path} and started the runner.",
        f"Jobs that belong to no project run in {launch.folder}.",
        manager.advice,
        f"Check it with `{NAME} doctor`.",
    ]
    _report(manager, lines, as_json)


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


@service_command.command()
@json_option
@ignoring_scope
def status(as_json: bool) -> None:
    """Say whether the runner's service is running. Exits 1 if it is not."""
    manager = system_manager()
    running = manager.path.exists() and manager.is_running()
    if manager.path.exists():
        state = "running" if running else "installed, but not running"
        lines = [f"The runner is {state}: {manager.path}", f"Its log: {manager.logs}"]
    else:
        lines = [f"No service is installed. Add one with `{NAME} service install --agent AGENT`."]
    _report(manager, lines, as_json, running=running)
    raise SystemExit(0 if running else 1)


@service_command.command()
@print_option
@json_option
@ignoring_scope
def uninstall(only_print: bool, as_json: bool) -> None:
    """Stop the runner and remove its service. Your jobs stay."""
    manager = system_manager()
    found = manager.path.exists() if only_print else manager.uninstall()
    verb = "Would remove" if only_print else "Removed"
    _report(manager, [f"{verb} {manager.path}" if found else "No service is installed."], as_json)


def _show(files: dict[Path, str], as_json: bool) -> None:
    if as_json:
        listed = [{"path": str(path), "text": text} for path, text in files.items()]
        click.echo(json.dumps({"files": listed}))
        return
    for path, text in files.items():
        click.echo(f"In {path}:", err=True)
        click.echo(text, nl=False)


def _report(manager: Manager, lines: list[str], as_json: bool, **facts: bool) -> None:
    note = "\n".join(filter(None, lines))
    state = {"manager": manager.name, "path": str(manager.path), "installed": manager.path.exists()}
    click.echo(json.dumps({**state, **facts, "note": note}) if as_json else note)
