"""What the runner's event loop needs of the operating system."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def on_stop_signals(stop: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    for name in STOP_SIGNALS:
        number = getattr(signal, name, None)
        if not number or (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
            continue  # it is under nohup
        if sys.platform == "win32":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
        else:
            loop.add_signal_handler(number, stop)


def wait_for_children_without_threads() -> None:
    """Later Pythons do this by themselves, where the kernel can."""
    if sys.platform == "linux" and sys.version_info < (3, 12):
        with suppress(OSError, AttributeError):
            os.close(os.pidfd_open(os.getpid()))
            watcher = asyncio.PidfdChildWatcher()
            watcher.attach_loop(asyncio.get_running_loop())
            asyncio.set_child_watcher(watcher)
