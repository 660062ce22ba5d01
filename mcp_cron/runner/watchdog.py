"""Ends a turn's processes. Run as a script, it does so when the runner no longer can.

The runner writes the turn's process id to the script's standard input, then a line as a
heartbeat, and `done` at the end. The script imports nothing of ours, so that it starts quickly.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

DONE = b"done\n"
STEPPED_IN = 3  # the script's exit status when it has ended the turn
GRACE_SECONDS = 2.0


def end_processes(leader: int) -> None:
    """Ask the leader's process group and its descendants to end, and then make them.

    Hosts start their tools in groups of their own, so the group alone is not enough.
    """
    import psutil

    family = set()
    with suppress(psutil.Error):
        family.add(psutil.Process(leader))

    def living() -> list[psutil.Process]:
        return [process for process in family if _lives(process)]

    def signal_all(*, forcibly: bool) -> None:
        family.update(p for p in psutil.process_iter() if _group_of(p.pid) == leader)
        for process in living():
            with suppress(psutil.Error):
                family.update(process.children(recursive=True))
        _signal_group(leader, forcibly=forcibly)
        for process in family:
            if _group_of(process.pid) != leader:
                with suppress(psutil.Error):
                    process.kill() if forcibly else process.terminate()

    for forcibly in (False, True):
        signal_all(forcibly=forcibly)
        deadline = time.monotonic() + GRACE_SECONDS
        while living() and time.monotonic() < deadline:
            time.sleep(0.02)


def _lives(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def group_lives(leader: int) -> bool:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(leader, 0)
            return True
    return False


def _group_of(pid: int) -> int | None:
    if sys.platform != "win32":
        with suppress(OSError):
            return os.getpgid(pid)
    return None


def _signal_group(leader: int, *, forcibly: bool) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL if forcibly else signal.SIGTERM)


def _stand_watchdog(silence_seconds: float) -> int:
    leader = sys.stdin.buffer.readline()
    if leader in (b"", DONE):
        return 0
    lines: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            lines.put(line)
        lines.put(b"")

    Thread(target=listen, daemon=True).start()
    with suppress(Empty):  # the runner is frozen, and its lease is about to run out
        while line := lines.get(timeout=silence_seconds):
            if line == DONE:
                return 0
    end_processes(int(leader))
    return STEPPED_IN


if __name__ == "__main__":
    os._exit(_stand_watchdog(float(sys.argv[1])))  # a normal exit would wait for standard input
