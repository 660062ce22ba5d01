"""Whether anybody is looking at the Codex that runs a hook."""

from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Self

import psutil

HEADLESS_COMMANDS = {"exec", "e", "review"}
UNLOADING_SECONDS = 75
GENERATIONS = 4  # a shell, and on Windows two launchers, may stand between


class CodexProcess:
    """A Codex process, and the terminals in which someone may be watching it."""

    def __init__(self, process: psutil.Process, folder: str) -> None:
        self.program = process.exe()
        words = set(process.cmdline())
        if words & HEADLESS_COMMANDS:
            self._windows = []
        elif "--managed-daemon" in words:
            self._windows = _terminals(folder)
        else:
            self._windows = [process]
        self._unsure_until = 0.0

    @classmethod
    def above_this_one(cls, folder: str) -> Self | None:
        """The Codex that started this hook, if it can be found."""
        with suppress(psutil.Error):
            for parent in psutil.Process().parents()[:GENERATIONS]:
                if _is_codex(parent):
                    return cls(parent, folder)
        return None

    def is_attended(self) -> bool:
        """Whether one of its terminals is still open.

        The daemon goes on running a thread's turns after its terminal has closed.
        """
        return any(window.is_running() for window in self._windows)

    def has_just_lost_a_window(self) -> bool:
        """Whether one of its terminals has closed in the last `UNLOADING_SECONDS`.

        Which thread that window showed is known only once the daemon has unloaded it.
        """
        if (left := [window for window in self._windows if window.is_running()]) != self._windows:
            self._windows, self._unsure_until = left, monotonic() + UNLOADING_SECONDS
        return monotonic() < self._unsure_until


def _is_codex(process: psutil.Process) -> bool:
    return Path(process.name()).stem == "codex"


def _terminals(folder: str) -> list[psutil.Process]:
    """Codex's terminals in this folder or, if there are none, all: a flag can name another."""
    folders = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if _is_codex(process) and not {"app-server", *HEADLESS_COMMANDS} & {*process.cmdline()}:
                folders[process] = process.cwd()
    return [process for process in folders if folders[process] == folder] or list(folders)
