"""Waiting for a condition, never for a length of time."""

import time


def until(check, seconds=60):
    """The first truthy value of a function."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value
