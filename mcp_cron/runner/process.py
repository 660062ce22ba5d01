"""A turn's process: fed, drained and guarded, with no call that can hang on it."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Event, Thread
from time import monotonic
from typing import IO, Any

from mcp_cron.runner import watchdog
from mcp_cron.runner.lease import LEASE_SECONDS, RENEWAL_SECONDS

HEARTBEAT_SECONDS = 1.0
# Early enough that the turn is gone before the last lease that was renewed runs out.
SILENCE_SECONDS = LEASE_SECONDS - RENEWAL_SECONDS - 2 * watchdog.GRACE_SECONDS
STRAGGLER_SECONDS = 0.5  # for children that outlive the turn to finish their output
LAST_OUTPUT_SECONDS = 3.0  # one that has left the group may hold the pipes for ever
CHUNK_BYTES = 64 * 1024

# In a group of its own, which Ctrl-C in the runner's terminal does not reach.
if sys.platform == "win32":
    APART: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    }
else:
    APART: dict[str, Any] = {"start_new_session": True}

Sink = Callable[[bytes], None]


class Process:
    def __init__(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        """Raises `OSError` if it cannot start."""
        self._watchdog = Popen(
            [sys.executable, "-P", watchdog.__file__, str(SILENCE_SECONDS)],
            bufsize=0,
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            **APART,
        )
        try:
            self._child = Popen(
                command, 0, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=folder, env=env, **APART
            )
        except OSError:
            self._watchdog.communicate(watchdog.DONE)
            raise
        self._tell_watchdog(b"%d\n" % self._child.pid)
        self._closed = Event()
        self._readers: list[Thread] = []

    def attend(self, text: str, stdout: Sink, stderr: Sink, on_exit: Callable[[], None]) -> None:
        def wait() -> None:
            self._child.wait()
            on_exit()

        _in_background(_feed, self._child.stdin, text.encode(errors="replace"))
        self._readers = [
            _in_background(self._drain, self._child.stdout, stdout),
            _in_background(self._drain, self._child.stderr, stderr),
        ]
        _in_background(wait)
        _in_background(self._beat)

    @property
    def exit_code(self) -> int | None:
        return self._child.returncode

    @property
    def ended_by_watchdog(self) -> bool:
        """Known once it is closed."""
        return self._watchdog.returncode == watchdog.STEPPED_IN

    def close(self) -> None:
        """End whatever is left of the turn, and take the last of its output."""
        if self.exit_code is not None:
            self._await_output(STRAGGLER_SECONDS)
        if self.exit_code is None or watchdog.group_lives(self._child.pid):
            watchdog.end_processes(self._child.pid)
        self._await_output(LAST_OUTPUT_SECONDS)
        self._closed.set()
        self._watchdog.communicate(watchdog.DONE)

    def _await_output(self, seconds: float) -> None:
        deadline = monotonic() + seconds
        for reader in self._readers:
            reader.join(max(0, deadline - monotonic()))

    def _drain(self, pipe: IO[bytes], sink: Sink) -> None:
        with pipe:
            while chunk := pipe.read(CHUNK_BYTES):
                if not self._closed.is_set():
                    sink(chunk)

    def _beat(self) -> None:
        while not self._closed.wait(HEARTBEAT_SECONDS):
            self._tell_watchdog(b"\n")

    def _tell_watchdog(self, line: bytes) -> None:
        assert self._watchdog.stdin
        with suppress(OSError, ValueError):  # it has gone, or the pipe was just closed
            self._watchdog.stdin.write(line)


def _feed(pipe: IO[bytes], content: bytes) -> None:
    with suppress(OSError), pipe:  # a turn need not read it
        while content:
            content = content[pipe.write(content) :]


def _in_background(function: Callable[..., None], *arguments: object) -> Thread:
    thread = Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
