"""`mcp-cron doctor` and `backup`."""

from contextlib import closing
from pathlib import Path

import click

from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.cli.options import (
    Sectioned,
    config_option,
    identity_option,
    json_option,
    store_option,
    workspace_option,
)
from mcp_cron.cli.output import say, show, styled, warn
from mcp_cron.config import ConfigFile, default_path
from mcp_cron.doctor.examination import Target, examine, finding
from mcp_cron.errors import CronError
from mcp_cron.install.launch import NAME, StoreAddress, is_same_store, shell_line, store_flags
from mcp_cron.install.manager import Manager
from mcp_cron.install.service import installed_services
from mcp_cron.permissions.records import LocalRecords
from mcp_cron.problems.problem import Problem
from mcp_cron.runner.approving import refuse_inside_a_turn
from mcp_cron.service.service import Service
from mcp_cron.stores.base import Store
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.stores.opening import folder_for, is_database, open_store
from mcp_cron.text import counted, printable

COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
HOLDS_SECRETS = "It holds secrets, such as those of channels and webhooks, so keep it private."


@click.command("doctor", cls=Sectioned)
@click.option(
    "--restore",
    "restoring",
    is_flag=True,
    help="Put the previous snapshot in place of a damaged one, or put back FILE, from `backup`. "
    "What is replaced is kept.",
)
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@config_option
@store_option
@identity_option
@workspace_option
@json_option
def doctor_command(
    restoring: bool,
    file: Path | None,
    config: Path | None,
    store: str,
    identity: str,
    workspace: Path | None,
) -> None:
    """Check that jobs will run, and say how to fix what is wrong.

    It looks at the store, the time zone data, the configuration file and its profiles, each host,
    the service, what needs a restart, and whether anything is there to run jobs. It exits 1 if it
    finds a problem.

    \b
    Examples:
      mcp-cron doctor
      mcp-cron doctor --restore
      mcp-cron doctor --restore cron.zip
    """
    if file and not restoring:
        raise click.UsageError("A FILE goes with --restore.")
    if restoring:
        refuse_inside_a_turn("doctor --restore")
    address = StoreAddress.of(store)
    opened = open_store(store)
    with closing(opened):
        if restoring:
            findings = [finding("store", "ok", line) for line in restore(opened, file, config)]
        else:
            services = installed_services()
            config_file = ConfigFile(config or _config_of(services, identity))
            grants = LocalRecords(folder_for(store)).grants
            target = Target(
                service=Service(opened, config=config_file, grants=grants),
                store=opened,
                address=address.text,
                identity=identity,
                flags=store_flags(address, identity),
                config_file=config_file,
                services=services,
                project=workspace,
            )
            findings = examine(target)
    problems = sum(found.severity == "problem" for found in findings)
    checks = [
        {"check": it.topic, "status": it.severity, "message": it.text, "remedy": it.remedy}
        for it in findings
    ]
    show(
        {"ok": not problems, "checks": checks},
        lambda: _print_findings(findings, problems),
        indent=None,
    )
    raise SystemExit(1 if problems else 0)


def _config_of(services: list[Manager], identity: str) -> Path | None:
    """The file that this identity's service was told to use."""
    launches = filter(None, (service.launch for service in services))
    return next((launch.config for launch in launches if launch.identity == identity), None)


def _config_for(store: FolderStore) -> Path:
    """The file that a service on this store was told to use, or else the default one."""
    for service in installed_services():
        launch = service.launch
        if launch and launch.config and is_same_store(launch.store or "", store.location):
            return launch.config
    return default_path()


def restore(store: Store, backup: Path | None = None, config: Path | None = None) -> list[str]:
    """Put back a backup or the previous snapshot, and say what was done.

    With no backup, only a damaged or missing snapshot is replaced: any other is newer.
    """
    if not isinstance(store, FolderStore):
        raise CronError(
            "invalid_argument", "--restore is for a folder. Restore a database from its own backup."
        )
    if backup:
        from mcp_cron.backups.machine import restore_machine

        return restore_machine(store, config or _config_for(store), backup)
    try:
        store.summaries()
    except CronError as error:
        if error.code != "store_unreadable":
            raise
    else:
        if store.state_file.exists():
            return [f"{store.state_file} is not damaged, so it was left as it is."]
    kept = store.restore()
    note = (
        "Put back the previous snapshot. It lacks the last change: a new job may be gone, an edit "
        "or a cancellation undone, or a run repeated. Check with `mcp-cron list`."
    )
    return [f"{note} The damaged file is kept as {kept}" if kept else note]


def _print_findings(findings: list[Problem], problems: int) -> None:
    width = max(len(found.topic) for found in findings)
    for found in findings:
        label = styled(f"{found.severity:7}", colour=COLOURS[found.severity])
        click.echo(f"{label}  {found.topic:{width}}  {printable(found.text)}")
        if found.remedy:
            click.echo(f"{'':7}  {'':{width}}  What to do: {printable(found.remedy)}")
    if problems:
        click.echo(f"\n{counted(problems, 'problem')} to fix.")


@click.command("backup", cls=Sectioned)
@click.argument("file", type=click.Path(dir_okay=False, resolve_path=True, path_type=Path))
@config_option
@store_option
@json_option
def backup_command(file: Path, config: Path | None, store: str) -> None:
    """Write jobs, runs, tokens, grants, settings and jobs' unmerged work to one zip archive.

    Servers and runners may go on meanwhile. The archive holds secrets, so only you can read it.
    It can be restored on another machine.

    \b
    Examples:
      mcp-cron backup cron.zip
      mcp-cron doctor --restore cron.zip
    """
    from mcp_cron.backups.machine import back_up_machine

    if is_database(store):
        message = "`backup` is for a folder. For a database, use `pg_dump --schema=mcp_cron`."
        raise CronError("invalid_argument", message)
    with closing(FolderStore(folder_for(store))) as opened:
        warnings = back_up_machine(opened, config or _config_for(opened), file)

    def print_text() -> None:
        flags = store_flags(StoreAddress.of(store), DEFAULT_IDENTITY)
        restore = shell_line([NAME, "doctor", "--restore", str(file), *flags])
        say(f"Backed up {opened.location} to {file}. To put it back: {restore}")
        say(HOLDS_SECRETS)
        for warning in warnings:
            warn(warning)

    written = {"file": str(file), "bytes": file.stat().st_size}
    show({**written, "warnings": warnings, "note": HOLDS_SECRETS}, print_text)
