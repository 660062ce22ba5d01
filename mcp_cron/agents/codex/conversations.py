"""Codex's threads: which are open, what they have used, and when a turn is over."""

import json
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mcp_cron.agenda.turn_records import Usage
from mcp_cron.install.files import folder_in

TAIL_BYTES = 256 * 1024
TURN_MARK = re.compile(rb'"payload":\{"type":"(?:task_started|task_complete|turn_aborted)".*')
TURN_ERROR = re.compile(rb'"error":\{"message":("(?:[^"\\]|\\.)*")')
TOTALS = re.compile(rb'"total_token_usage":\{"input_tokens":(\d+),[^}]*?"output_tokens":(\d+)')
RESPONSE = re.compile(
    rb'"token_usage_record","payload":\{"thread_id":"([\w-]+)"'
    rb'.*?"usage":\{"input_tokens":(\d+),[^}]*?"output_tokens":(\d+)'
)


def codex_folder(env: Mapping[str, str] = {}) -> Path:
    return folder_in("CODEX_HOME", env) or Path.home() / ".codex"


def open_threads(env: Mapping[str, str] = {}) -> set[str]:
    """The ids of the threads that some Codex has loaded.

    Whoever has a thread loaded locks its file, until a minute after its terminal closes.
    """
    locks = (codex_folder(env) / "thread-writer-locks").glob("[!.]*.lock")
    return {lock.stem for lock in locks if _is_locked(lock)}


def _is_locked(lock: Path) -> bool:
    if sys.platform == "win32":
        return True  # the file is removed when it is released, unless Codex crashes
    import fcntl

    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def used_so_far(thread: str, env: Mapping[str, str]) -> Usage | None:
    """The tokens that a thread and its subagents have used in all, if its transcript says."""
    usage = None
    # Their names begin with the time, so a subagent's transcript comes after its thread's.
    paths = sorted((codex_folder(env) / "sessions").glob("*/*/*/rollout-*.jsonl"))
    for path in paths:
        if path.stem.endswith(thread) and (totals := TOTALS.findall(_tail(path))):
            usage = Usage(input_tokens=int(totals[-1][0]), output_tokens=int(totals[-1][1]))
        elif usage:
            usage = usage.plus(_used_as_subagent(path, thread))
    return usage


def _used_as_subagent(path: Path, thread: str) -> Usage:
    """What the thread of this transcript used itself, if it worked for that other thread."""
    usage = Usage()
    with suppress(OSError), path.open("rb") as file:
        if f'"session_id":"{thread}"'.encode() not in file.readline():
            return usage
        for line in file:
            # A forked subagent's transcript begins with a copy of its parent's.
            if (found := RESPONSE.search(line)) and path.stem.endswith(found[1].decode()):
                usage = usage.plus(Usage(input_tokens=int(found[2]), output_tokens=int(found[3])))
    return usage


def _tail(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        return file.read()
    return b""


class Transcript:
    """Tells when a turn is over, as no hook does after a model error."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._size = 0
        self._last_mark = b""

    def is_idle(self) -> bool:
        """Whether the last turn has completed."""
        with suppress(OSError):
            if (size := self._path.stat().st_size) != self._size:
                marks = TURN_MARK.findall(_tail(self._path))
                self._size, self._last_mark = size, marks[-1] if marks else b""
        # After an interrupted turn, Codex holds its queue until the user sends a prompt.
        return self._last_mark.startswith(b'"payload":{"type":"task_complete"')

    @property
    def error(self) -> str | None:
        """The error that ended the last turn, as of `is_idle`."""
        found = TURN_ERROR.search(self._last_mark)
        return str(json.loads(found[1])) if found else None
