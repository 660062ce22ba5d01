"""A launchd agent, for macOS."""

import os
import plistlib
import sys
import time
from pathlib import Path

from mcp_cron.daemon.manager import (
    ANSWER_SECONDS,
    RESTART_SECONDS,
    Launch,
    Manager,
    ask,
    call,
)
from mcp_cron.errors import CronError
from mcp_cron.hosts.launch import NAME

LABEL = f"local.{NAME}"
if sys.platform == "win32":
    DOMAIN = ""
else:
    DOMAIN = f"gui/{os.getuid()}"
TARGET = f"{DOMAIN}/{LABEL}"


class Launchd(Manager):
    name = "launchd"

    @property
    def path(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{LABEL}.plist"

    @property
    def logs(self) -> str:
        return str(Path.home() / "Library/Logs" / f"{NAME}.log")

    def render(self, launch: Launch) -> dict[Path, str]:
        agent = {
            "Label": LABEL,
            "ProgramArguments": [*launch.program, *launch.arguments],
            "WorkingDirectory": str(launch.folder),
            "EnvironmentVariables": launch.environment,
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": RESTART_SECONDS,
            "StandardOutPath": self.logs,
            "StandardErrorPath": self.logs,
        }
        try:
            return {self.path: plistlib.dumps(agent, sort_keys=False).decode()}
        except ValueError as error:
            raise CronError(
                "invalid_argument", "launchd cannot take an argument with a control character."
            ) from error

    def is_running(self) -> bool:
        return "state = running" in (ask("launchctl", "print", TARGET) or "")

    def _start(self) -> None:
        self._stop()
        call("launchctl", "enable", TARGET)
        call("launchctl", "bootstrap", DOMAIN, str(self.path))

    def _stop(self) -> None:
        # `bootout` can return before the job is gone, and `bootstrap` fails until it is.
        ask("launchctl", "bootout", TARGET)
        deadline = time.monotonic() + ANSWER_SECONDS
        while ask("launchctl", "print", TARGET) is not None:
            if time.monotonic() > deadline:
                raise CronError("not_allowed", f"`launchctl bootout {TARGET}` did not stop it.")
            time.sleep(0.1)
