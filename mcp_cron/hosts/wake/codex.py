"""Codex takes a prompt when a turn ends, and while idle through `codex queue`."""

import os
import re
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcp_cron.hosts.wake.codex_process import CodexProcess
from mcp_cron.hosts.wake.hook import Hook
from mcp_cron.hosts.wake.turn_end import add_turn
from mcp_cron.hosts.wake.waiting import Conversation, Waiter
from mcp_cron.service.replies import EventView

QUEUE_SECONDS = 30
TAIL_BYTES = 256 * 1024
TURN_MARK = re.compile(rb'"payload":\{"type":"(task_started|task_complete|turn_aborted)"')


def answer(hook: Hook) -> int:
    codex = CodexProcess.above_this_one(hook.text("cwd"))
    if codex and not codex.is_attended():
        return 0
    if hook.occasion == "Stop":
        add_turn(hook)
    elif codex:
        _confirm_arrival(hook)
        # One a project: a thread that was left with /new stays loaded, where nobody sees it.
        name = f"codex {hook.caller.workspace}"
        transcript = Transcript(Path(hook.text("transcript_path")))
        waiter = Waiter(hook, Conversation(name, transcript.is_idle, codex.is_attended))
        waiter.wake_with(partial(_queue, hook, codex.program))
    return 0


def _queue(hook: Hook, program: str, event: EventView) -> bool:
    thread = hook.text("session_id")
    hook.note("on its way", thread).write(event["event_id"])
    command = [program, "queue", f"--thread={thread}", f"--message={event['message']}", "--resume"]
    try:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=QUEUE_SECONDS)
    except (OSError, subprocess.SubprocessError):
        hook.release(event)
        return False
    return True


def _confirm_arrival(hook: Hook) -> None:
    """`codex queue` succeeds whether or not a turn starts. The turn's own hook is the receipt."""
    on_its_way = hook.note("on its way", hook.text("session_id"))
    if (event_id := on_its_way.read()) and event_id in hook.text("prompt"):
        hook.delivered(event_id)
        on_its_way.delete()


class Transcript:
    """Tells when a turn is over, as no hook does after a model error."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._size = 0
        self._marks: list[bytes] = []

    def is_idle(self) -> bool:
        with suppress(OSError), self._path.open("rb") as file:
            if (size := file.seek(0, os.SEEK_END)) != self._size:
                file.seek(max(0, size - TAIL_BYTES))
                self._size, self._marks = size, TURN_MARK.findall(file.read())
        # After an interrupted turn, Codex holds its queue until the user sends a prompt.
        return self._marks[-1:] == [b"task_complete"]
