"""Waking a thread that waits."""

import sys
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic

LONGEST_NAP_SECONDS = 1.0 if sys.platform == "win32" else 10.0  # there, Ctrl-C ends no wait


class Wakeup:
    """Unlike `threading.Event`, it may be rung from a signal handler."""

    def __init__(self) -> None:
        self.stopping = False
        self._rings: SimpleQueue[None] = SimpleQueue()

    def ring(self, *_why: object) -> None:
        if self._rings.empty():
            self._rings.put(None)

    def stop(self, *_why: object) -> None:
        self.stopping = True
        self.ring()

    def wait(self, seconds: float = LONGEST_NAP_SECONDS) -> bool:
        """Whether it has rung since the last wait. It may return early."""
        with suppress(Empty):
            self._rings.get(timeout=max(0, min(seconds, LONGEST_NAP_SECONDS)))
            return True
        return False

    def wait_until(self, moment: float) -> None:
        """Return at a ring, a stop, or this monotonic time, and no sooner."""
        while not self.stopping and monotonic() < moment:
            if self.wait(moment - monotonic()):
                return

    def sleep(self, seconds: float) -> None:
        """Only a stop cuts this short."""
        end = monotonic() + seconds
        while not self.stopping and monotonic() < end:
            self.wait_until(end)
