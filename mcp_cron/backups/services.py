"""Services' flags and variables in a backup. They wait in the store until `setup` takes them."""

import json
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel, TypeAdapter, ValidationError

from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.backups.paths import Move
from mcp_cron.errors import CronError
from mcp_cron.install.files import delete_file, read_file, write_file
from mcp_cron.install.launch import NAME, is_same_store, shell_line, without_flags
from mcp_cron.install.manager import NOTIFY_VARIABLE, OF_THE_MACHINE, ServiceLaunch
from mcp_cron.install.service import installed_services
from mcp_cron.permissions.grants import visible
from mcp_cron.protocol import SERVICE_FOLDER_VARIABLE

SERVICES = "services.json"  # in the archive and in the store, by identity


class Settings(BaseModel):
    """The part of a service that its user chose, and that suits any machine."""

    flags: list[str]
    variables: dict[str, str]

    @classmethod
    def of(cls, launch: ServiceLaunch) -> "Settings":
        words = launch.arguments[1:]
        end = words.index("--") if "--" in words else len(words)
        # The new machine has its own places for the store and the configuration.
        flags = without_flags(words[:end], ["--store", "--identity", "--config"]) + words[end:]
        names = launch.environment.keys() - {*OF_THE_MACHINE, "MCP_CRON_CONFIG"}
        return cls(flags=flags, variables={name: launch.environment[name] for name in names})

    def added_to(self, launch: ServiceLaunch) -> ServiceLaunch:
        """A new service's launch, with these settings."""
        arguments, environment = launch.arguments + self.flags, launch.environment | self.variables
        return replace(launch, arguments=arguments, environment=environment).refreshed(
            launch.program, []
        )

    def __str__(self) -> str:
        """The flags, and only the names of the variables, since any may hold a secret."""
        launch = self.added_to(ServiceLaunch([], ["run"], {}, Path()))
        names = sorted(self.variables.keys() - {SERVICE_FOLDER_VARIABLE, NOTIFY_VARIABLE})
        given = shell_line([word for name in names for word in ("--env", name)])
        return f"{given} {launch.shown_flags}".strip()


BY_IDENTITY = TypeAdapter(dict[str, Settings])


def _installed(store: Path) -> dict[str, Settings]:
    return {
        service.identity: Settings.of(launch)
        for service in installed_services()
        if (launch := service.launch) and launch.store
        if is_same_store(launch.store, str(store))
    }


def waiting_in(store: Path) -> dict[str, Settings]:
    """By identity, the settings that were restored, and that no service has yet."""
    try:
        return BY_IDENTITY.validate_json(read_file(store / SERVICES) or b"{}")
    except ValidationError:
        message = f"{store / SERVICES} is damaged. Restore the backup again, or delete the file."
        raise CronError("store_unreadable", message) from None


def stop_waiting(store: Path, identity: str) -> None:
    """Forget an identity's restored settings, now that it has a service."""
    waiting = waiting_in(store)
    if waiting.pop(identity, None):
        _write(store, waiting)


def _write(store: Path, waiting: dict[str, Settings]) -> None:
    if waiting:
        write_file(store / SERVICES, BY_IDENTITY.dump_json(waiting))
    else:
        delete_file(store / SERVICES)


def add_services(archive: ZipFile, store: Path) -> None:
    """Add the settings of the services that run this store's jobs."""
    archive.writestr(SERVICES, BY_IDENTITY.dump_json(waiting_in(store) | _installed(store)))


def restore_services(archive: ZipFile, move: Move, store: Path, *, is_set_up: bool) -> list[str]:
    """Leave the settings for `setup`, and say what they are.

    Flags can widen what a turn may do. So a machine that has a service, or `is_set_up` with another
    configuration, is only told the command that would take them.
    """
    if SERVICES not in archive.namelist():
        return []
    try:
        saved = BY_IDENTITY.validate_python(move.document(json.loads(archive.read(SERVICES))))
    except ValueError as error:
        raise BadZipFile(f"{SERVICES} is damaged") from error
    here, lines = _installed(store), []
    waiting = {} if is_set_up else {name: it for name, it in saved.items() if name not in here}
    for identity, settings in saved.items():
        whose = "" if identity == DEFAULT_IDENTITY else " " + shell_line(["--identity", identity])
        if identity in waiting:
            flags = visible(str(settings)) or "no flags"
            lines.append(f"`{NAME} setup{whose}` starts the service as it was, with {flags}")
        elif str(settings) != str(here.get(identity)):
            command = visible(f"{NAME} service install{whose} {settings}")
            stays = "service" if identity in here else "configuration"
            lines.append(f"This machine's {stays} stays. For the backup's service, run: {command}")
    _write(store, waiting)
    return lines
