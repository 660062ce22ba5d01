"""What the three service managers have in common."""

import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from mcp_cron.errors import CronError
from mcp_cron.hosts.files import delete_file, write_file
from mcp_cron.hosts.launch import shell_line

DESCRIPTION = "mcp-cron runner: starts an agent for each due prompt"
RESTART_SECONDS = 10
ANSWER_SECONDS = 120


@dataclass(frozen=True)
class Launch:
    """How the runner is to be started."""

    program: list[str]
    arguments: list[str]
    environment: dict[str, str]
    folder: Path


class Manager(ABC):
    name: ClassVar[str]
    advice: ClassVar[str] = ""

    @property
    @abstractmethod
    def path(self) -> Path:
        """The file that defines the service."""

    @property
    @abstractmethod
    def logs(self) -> str:
        """Where to read what the runner has said."""

    @abstractmethod
    def render(self, launch: Launch) -> dict[Path, str]: ...

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def _start(self) -> None:
        """Start it as the files now say, whether or not it is running, and at each login."""

    @abstractmethod
    def _stop(self) -> None: ...

    def _encode(self, path: Path, text: str) -> bytes:
        return text.encode(errors="surrogateescape")

    def install(self, launch: Launch) -> None:
        for path, text in self.render(launch).items():
            write_file(path, self._encode(path, text))
        try:
            self._start()
        except CronError as error:
            raise CronError(
                error.code,
                f"Wrote {self.path}, but {self.name} did not start it. {error.message} "
                f"Without {self.name}, keep `mcp-cron run` going by other means.",
            ) from error

    def uninstall(self) -> bool:
        """Whether there was a service to remove."""
        if not self.path.exists():
            return False
        try:
            self._stop()
        except CronError:
            # A service that the manager never took can still be removed.
            if self.is_running():
                raise
        delete_file(self.path)
        return True


def call(*command: str) -> str:
    """The output of one of a manager's own commands, which must succeed."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        fault = str(error)
    else:
        if done.returncode == 0:
            return done.stdout
        fault = done.stderr.strip() or f"exit status {done.returncode}"
    raise CronError("not_allowed", f"`{shell_line(list(command))}` failed: {fault.rstrip('.')}.")


def ask(*command: str) -> str | None:
    """The same, for a command whose failure is an answer too."""
    try:
        return call(*command)
    except CronError:
        return None
