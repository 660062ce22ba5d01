"""Keeping the runner alive under the system's service manager."""

import sys

from mcp_cron.daemon.launchd import Launchd
from mcp_cron.daemon.manager import Manager
from mcp_cron.daemon.systemd import Systemd
from mcp_cron.daemon.task_scheduler import TaskScheduler


def system_manager() -> Manager:
    managers: dict[str, type[Manager]] = {"darwin": Launchd, "win32": TaskScheduler}
    return managers.get(sys.platform, Systemd)()
