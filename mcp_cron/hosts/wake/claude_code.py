"""Claude Code starts a turn when a background hook writes to standard error and exits 2."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace

from mcp_cron.hosts.files import claude_folder, folder_in, read_file
from mcp_cron.hosts.wake.hook import Hook, json_object
from mcp_cron.hosts.wake.waiting import Conversation, Waiter
from mcp_cron.service.replies import EventView

WAKE = 2
# It stops being woken after eight wakes in a row that came within two seconds of a turn's end.
REST_SECONDS = 3.0


def answer(hook: Hook) -> int:
    if os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-"):
        return 0  # a headless run would wait for its hooks
    # The input's `cwd` follows the model's `cd`.
    hook = replace(hook, workspace=hook.workspace or folder_in("CLAUDE_PROJECT_DIR"))
    session = hook.text("session_id")
    turn_is_starting = hook.occasion == "UserPromptSubmit"

    # Any turn begins with all the hook output that Claude Code holds.
    on_its_way = hook.note("on its way", session)
    if turn_is_starting and (event_id := on_its_way.read()):
        hook.delivered(event_id)
        on_its_way.delete()

    # A hook outlives /clear, which begins a new session in the same process.
    process = _process_record()
    name = f"claude-code {process.get('pid') or session or hook.caller.workspace}"
    woken = hook.note("woken", name)
    rest = REST_SECONDS if woken.read() else 0
    waiter = Waiter(hook, Conversation(name, _is_idle, rest_seconds=rest))
    if turn_is_starting and not process:
        return 0  # only the next hook can tell that the turn is over

    def wake(event: EventView) -> bool:
        woken.write(event["event_id"])
        if process:
            on_its_way.write(event["event_id"])
        arrived = hook.hand_over(event, sys.stderr.buffer, f"{event['message']}\n")
        if arrived and not process:  # a caller that is not known to send a receipt
            hook.delivered(event["event_id"])
        return arrived

    return WAKE if waiter.wake_with(wake) else 0


def _process_record() -> Mapping[str, object]:
    """What Claude Code publishes about its own process. No hook tells of an interrupted turn."""
    path = claude_folder() / "sessions" / f"{os.environ.get('CLAUDE_PID')}.json"
    return json_object(read_file(path) or b"")


def _is_idle() -> bool:
    return _process_record().get("status") not in ("busy", "waiting")
