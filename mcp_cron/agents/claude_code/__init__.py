"""Claude Code. It starts a turn when a background hook writes to standard error and exits 2."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mcp_cron.agenda.caller import COMMAND_LINE, Caller
from mcp_cron.agents.claude_code.permissions import allow, claude_folder, hook_command
from mcp_cron.agents.claude_code.prompts import write_input
from mcp_cron.agents.claude_code.reader import TITLE, ClaudeCodeReader
from mcp_cron.agents.headless import Agent, Login
from mcp_cron.agents.host import WEEK_SECONDS, Hooks, Host, http_entry, stdio_entry
from mcp_cron.agents.wake.call import json_object
from mcp_cron.agents.wake.delivered import delivered_event
from mcp_cron.agents.wake.hook import Hook
from mcp_cron.agents.wake.waiting import Conversation, Waiter, watch_process
from mcp_cron.install.files import folder_in, read_file
from mcp_cron.install.launch import TOKEN_VARIABLE
from mcp_cron.service.replies import EventView

WAKE = 2
# It stops being woken after eight wakes in a row that came within two seconds of a turn's end.
REST_SECONDS = 3.0


def answer(hook: Hook) -> int:
    """Do one call of a hook, and give its exit status."""
    entrypoint = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
    # Cursor and VS Code run the hooks in its settings too, and wait for them. They add a field.
    if "cursor_version" in hook.said or ("timestamp" in hook.said and not entrypoint):
        return 0
    # The input's `cwd` follows the model's `cd`.
    hook = replace(hook, workspace=hook.workspace or folder_in("CLAUDE_PROJECT_DIR"))
    if entrypoint or hook.said:
        return WAKE if _wait_and_wake(hook) else 0
    # No host is calling, so there is no conversation to wait for.
    event = hook.take()
    return WAKE if event and _wake_without_receipt(hook, event) else 0


def _is_headless() -> bool:
    """Whether it is a headless run. One that is started from an editor's keeps that entrypoint."""
    import psutil

    if os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-"):
        return True
    try:
        return not {"-p", "--print"}.isdisjoint(psutil.Process(int(_process_id())).cmdline())
    except (ValueError, psutil.Error):
        return False


def _wait_and_wake(hook: Hook) -> bool:
    session = hook.text("session_id")
    turn_is_starting = hook.event_name == "UserPromptSubmit"
    # A hook outlives /clear, which begins a new session in the same process.
    process = _process_record()
    name = f"claude-code {process.get('pid') or session or hook.caller.workspace}"

    in_hand = delivered_event(session)
    if turn_is_starting and in_hand.read() not in hook.text("prompt"):
        in_hand.delete()  # no hook tells of an interrupted turn
    elif hook.event_name == "Stop":
        hook.end_turn()
    # Any turn begins with all the hook output that this process holds.
    on_its_way = hook.note("on its way", name, session)
    woken = hook.note("woken", name)
    last_woken = woken.read()
    if turn_is_starting and (event_id := on_its_way.read()):
        hook.delivered(event_id)
        on_its_way.delete()
    elif last_woken and last_woken in hook.text("prompt"):
        hook.delivered(last_woken)  # the hook of a quick turn before this one took the receipt
    # A turn's hooks run side by side, so after a quick failure either may be the later one.
    error = hook.note_on_turn("its error")
    if hook.event_name == "StopFailure" and hook.text("prompt_id"):
        error.write(hook.text("last_assistant_message") or "the model gave no answer.")
    if words := error.read():
        hook.end_turn(words)

    rest = REST_SECONDS if last_woken else 0
    waiter = Waiter(hook, Conversation(name, _is_idle, watch_process(_process_id()), rest))
    if turn_is_starting and not process:
        return False  # only the next hook can tell that the turn is over

    def wake(event: EventView) -> bool:
        woken.write(event["event_id"])
        in_hand.write(event["event_id"])  # the turn does not wait for its own hook
        if not process:
            return _wake_without_receipt(hook, event)
        on_its_way.write(event["event_id"])
        return _wake(hook, event)

    return waiter.wake_with(wake)


def _wake(hook: Hook, event: EventView) -> bool:
    return hook.hand_over(event, sys.stderr.buffer, f"{event['message']}\n")


def _wake_without_receipt(hook: Hook, event: EventView) -> bool:
    """Wake a caller that is not known to call again, and count the event as delivered."""
    if arrived := _wake(hook, event):
        hook.delivered(event["event_id"])
    return arrived


def _process_id() -> str:
    return os.environ.get("CLAUDE_PID", "")


def _process_record() -> Mapping[str, object]:
    """What Claude Code publishes about its own process. No hook tells of an interrupted turn."""
    path = claude_folder() / "sessions" / f"{_process_id()}.json"
    return json_object(read_file(path) or b"")


def _sessions(env: Mapping[str, str] = {}) -> dict[int, str]:
    """The conversation of each of its processes. One that was killed leaves its record."""
    import psutil

    sessions = {}
    for path in (claude_folder(env) / "sessions").glob("*.json"):
        match json_object(read_file(path) or b""):
            case {"sessionId": str(session), "pid": int(pid)} if psutil.pid_exists(pid):
                sessions[pid] = session
    return sessions


def _conversation_of(caller: Caller) -> str | None:
    """The id of the Claude Code conversation that is calling, if one is.

    A server keeps its variable when /clear begins a new conversation. A shell gets a new one.
    """
    import psutil

    said = os.environ.get("CLAUDE_CODE_SESSION_ID")
    if caller.client != HOST.name:
        return said if caller.client == COMMAND_LINE else None
    sessions = _sessions()
    return next((sessions[it.pid] for it in psutil.Process().parents() if it.pid in sessions), said)


def _is_idle() -> bool:
    return _process_record().get("status") not in ("busy", "waiting")


HOOK_OPTIONS = {
    "asyncRewake": True,
    "timeout": WEEK_SECONDS,
    # What the user and the model are shown in place of "Stop hook blocking error".
    "rewakeSummary": "Scheduled prompt",
    "rewakeMessage": "A prompt that the user scheduled with mcp-cron is due:",
}


HOST = Host(
    name="claude-code",
    title=TITLE,
    files=lambda _: [(folder_in("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"],
    section="mcpServers",
    local=stdio_entry,
    remote=lambda url: {"type": "http", **http_entry(url, f"${{{TOKEN_VARIABLE}}}")},
    workspace=".",
    # Otherwise a first turn waits only about 2 s for the server, and goes on without its tools.
    defaults={"alwaysLoad": True},
    agent=Agent(
        reader=ClaudeCodeReader,
        before=[
            *("claude", "-p", "--input-format", "stream-json"),
            *("--output-format", "stream-json", "--verbose"),
        ],
        own_flags=["--input-format", "--output-format"],
        allow=allow,
        # Or after about 2 s it goes on, in silence, without the servers that are still starting.
        env={"CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000"},
        resume="--resume",
        interactive=["claude", "--resume"],
        open_conversations=lambda env: set(_sessions(env).values()),
        writable_flag="--add-dir",
        login=Login(["claude", "auth", "status"], 1, "Log in with: claude auth login"),
        reports_cost=True,
        write_input=write_input,
    ),
    hooks=Hooks(
        file=lambda: claude_folder() / "settings.json",
        # A turn may end with Stop, with StopFailure or, when interrupted, with no hook at all.
        events=dict.fromkeys(
            ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure"), HOOK_OPTIONS
        ),
        answer=answer,
        is_headless=_is_headless,
        command=hook_command,
        conversation_of=_conversation_of,
    ),
)
