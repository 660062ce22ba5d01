"""Waiting for a condition, never for a length of time."""

import os
import time

import pytest


def until(check, seconds=60):
    """The first truthy value of a function."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def until_read(path, times, meanwhile=lambda: None):
    """Wait until another process has read a file so many times, as its access time shows."""

    def forget_reads():
        os.utime(path, ns=(0, path.stat().st_mtime_ns))

    forget_reads()
    path.read_bytes()
    if not path.stat().st_atime:
        pytest.skip("needs a file system that records access times")
    for _ in range(times):
        forget_reads()
        until(lambda: meanwhile() or path.stat().st_atime)
