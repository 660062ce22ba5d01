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
    entrypoint = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
    if entrypoint.startswith("sdk-"):
        return 0  # a headless run would wait for its hooks
    # The input's `cwd` follows the model's `cd`.
    hook = replace(hook, workspace=hook.workspace or folder_in("CLAUDE_PROJECT_DIR"))
    if entrypoint or hook.said:
        return WAKE if _wait_and_wake(hook) else 0
    # No host is calling, so there is no conversation to wait for.
    event = hook.take()
    return WAKE if event and _wake_without_receipt(hook, event) else 0


def _wait_and_wake(hook: Hook) -> bool:
    session = hook.text("session_id")
    turn_is_starting = hook.occasion == "UserPromptSubmit"
    # A hook outlives /clear, which begins a new session in the same process.
    process = _process_record()
    name = f"claude-code {process.get('pid') or session or hook.caller.workspace}"

    # Any turn begins with all the hook output that this process holds.
    on_its_way = hook.note("on its way", name, session)
    if turn_is_starting and (event_id := on_its_way.read()):
        hook.delivered(event_id)
        on_its_way.delete()

    woken = hook.note("woken", name)
    rest = REST_SECONDS if woken.read() else 0
    waiter = Waiter(hook, Conversation(name, _is_idle, rest_seconds=rest))
    if turn_is_starting and not process:
        return False  # only the next hook can tell that the turn is over

    def wake(event: EventView) -> bool:
        woken.write(event["event_id"])
        if not process:
            return _wake_without_receipt(hook, event)
        on_its_way.write(event["event_id"])
        return _wake(hook, event)

    return waiter.wake_with(wake)


def _wake(hook: Hook, event: EventView) -> bool:
    return hook.hand_over(event, sys.stderr.buffer, f"{event['message']}\n")


def _wake_without_receipt(hook: Hook, event: EventView) -> bool:
    """For a caller that is not known to call again as the turn starts."""
    if arrived := _wake(hook, event):
        hook.delivered(event["event_id"])
    return arrived


def _process_record() -> Mapping[str, object]:
    """What Claude Code publishes about its own process. No hook tells of an interrupted turn."""
    path = claude_folder() / "sessions" / f"{os.environ.get('CLAUDE_PID')}.json"
    return json_object(read_file(path) or b"")


def _is_idle() -> bool:
    return _process_record().get("status") not in ("busy", "waiting")
