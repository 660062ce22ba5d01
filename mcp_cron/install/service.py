"""Keeping a runner for each identity alive under the system's service manager."""

import os
import re
import sys
from itertools import count

from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.install.manager import Manager
from mcp_cron.protocol import SERVICE_FOLDER_VARIABLE


def system_manager(suffix: str = "") -> Manager:
    """The service with this suffix, under this system's service manager."""
    if sys.platform == "darwin":
        from mcp_cron.install.launchd import Launchd as System
    elif sys.platform == "win32":
        from mcp_cron.install.task_scheduler import TaskScheduler as System
    else:
        from mcp_cron.install.systemd import Systemd as System
    return System(suffix)


def installed_services() -> list[Manager]:
    """The services that mcp-cron has installed.

    Those that the user wrote and named alike, such as `mcp-cron-http`, are left out.
    """
    pattern = system_manager("*").path
    start, end = pattern.name.split("*")
    names = (path.name for path in pattern.parent.glob(pattern.name))
    suffixes = sorted(name.removeprefix(start).removesuffix(end) for name in names)
    return [
        service
        for service in map(system_manager, suffixes)
        if not service.suffix
        or (service.launch and SERVICE_FOLDER_VARIABLE in service.launch.environment)
    ]


def started_as_service() -> bool:
    """Whether this process is a service's runner. Ask once, before it starts any program.

    The variable is taken away, since it would mislead a turn's own commands. So a runner that has
    restarted itself after an upgrade is known by its arguments.
    """
    if os.environ.pop(SERVICE_FOLDER_VARIABLE, None):
        return True
    launches = (service.launch for service in installed_services())
    return any(launch and launch.arguments == sys.argv[1:] for launch in launches)


def service_of(identity: str) -> Manager:
    """The identity's service, or else the one that installing would make.

    A definition says whose it is. Its name does not: the first release had one name for all.
    """
    for service in installed_services():
        if service.identity == identity:
            return service
    word = "-".join(re.findall(r"[a-z0-9]+", identity.lower()))[:40] or "identity"
    first = system_manager("" if identity == DEFAULT_IDENTITY else f"-{word}")
    if not first.path.exists():
        return first
    numbered = (system_manager(f"-{word}-{number}") for number in count(2))
    return next(service for service in numbered if not service.path.exists())
