"""Claude Code. It starts a turn when a background hook writes to standard error and exits 2."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mcp_cron.core.caller import COMMAND_LINE, Caller
from mcp_cron.hosts.agents import Agent, Launch, Login, Outage, TurnOptions, approvals
from mcp_cron.hosts.agents.reader import TEMPORARY_STATUSES, Denial, Reader, number, total
from mcp_cron.hosts.files import folder_in, read_file
from mcp_cron.hosts.host import (
    WEEK_SECONDS,
    Hooks,
    Host,
    Settings,
    http_entry,
    shell_hook,
    stdio_entry,
)
from mcp_cron.hosts.launch import TOKEN_VARIABLE
from mcp_cron.hosts.wake.hook import Hook, json_object
from mcp_cron.hosts.wake.waiting import Conversation, Waiter, watch_process
from mcp_cron.service.replies import EventView

TITLE = "Claude Code"
INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
MODEL_INPUT_TOKENS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
NO_EXACT_RULE = (
    "For this command, a rule may allow too much or too little. `mcp-cron allow RUN --always` "
    "allows exactly it."
)


class ClaudeCodeReader(Reader):
    host = TITLE
    _resets_at: datetime | None = None

    def read(self, record: object) -> None:
        match record:
            case list(records):  # under the user's own --output-format json
                for each in records:
                    self.read(each)
            case {"subtype": "init", "model": str(model)}:
                self.usage["model"] = model
            case {"rate_limit_info": {"status": "rejected", "resetsAt": int(at)}} if 0 < at < 2**34:
                self._resets_at = datetime.fromtimestamp(at, UTC)
            case {"message": {"model": "<synthetic>"}}:
                pass  # its own error, which the result repeats
            case {"type": role, "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._read_block(role, block)
            case {"is_error": bool(failed), **result}:
                self._read_result(result, failed=failed)
                self._read_usage(result)
        match record:
            case {"session_id": str(session)}:
                self.conversation = session

    def _read_block(self, role: object, block: object) -> None:
        match block:
            case {"type": "text", "text": str(text)} if role == "assistant":
                self.say(text)
            case {"type": "tool_use", "name": str(tool), **call}:
                self.call(call.get("id"), tool, call.get("input"))
            case {"type": "tool_result", "tool_use_id": call_id, **result}:
                self.end_call(call_id, result.get("content"), failed=bool(result.get("is_error")))

    def _read_result(self, result: dict[Any, Any], *, failed: bool) -> None:
        if failed:
            self.error = _text(result) or "Claude Code reported an error."
            self.error_is_temporary = _is_temporary(result)
        else:
            self.finished = result.get("stop_reason") != "tool_deferred"
            self.set_answer(_text(result))
        match result:
            case {"api_error": "usage_limit_reached"}:
                self.outage = Outage("usage_limit", self.error, self._resets_at)
            case {"api_error": "no_credential"} | {"api_error_status": 401}:
                self.outage = Outage("login", self.error)
            case {"api_error": "connection_failed"}:
                self.outage = Outage("network", self.error)
            case {"startup_failure_reason": "resume_target_not_found"}:
                self.conversation_gone = True
            case {"deferred_tool_use": {"name": str(tool), **call}}:
                self.deny(Denial(tool, _rule(tool, call.get("input")), call.get("input")))
        denials = result.get("permission_denials")
        for denial in denials if isinstance(denials, list) else []:
            match denial:
                case {"tool_name": str(tool), **call}:
                    arguments = call.get("tool_input")
                    self.deny(Denial(tool, _rule(tool, arguments), arguments))

    def _read_usage(self, result: dict[Any, Any]) -> None:
        usage = self.usage
        if isinstance(models := result.get("model_usage_since_last_result"), dict) and models:
            # This call's own, with its subagents. Older versions do not give it.
            usage["input_tokens"] = _sum(models.values(), *MODEL_INPUT_TOKENS)
            usage["output_tokens"] = _sum(models.values(), "outputTokens")
            usage["cost_usd"] = _sum(models.values(), "costUSD")
        else:
            usage["input_tokens"] = _sum([result.get("usage")], *INPUT_TOKENS)
            usage["output_tokens"] = number(result.get("usage"), "output_tokens")
            usage["cost_usd"] = number(result, "total_cost_usd")
            self.cumulative = ("cost_usd",)

    def read_exit(self, exit_code: int, stderr_tail: str) -> None:
        if exit_code and stderr_tail.startswith("No conversation found"):
            self.conversation_gone = True

    def advice(self, remedies: list[str]) -> str:
        is_inexact = any(re.match(r"(?s)Bash(\(.*[*|&;<>]|$)", rule) for rule in remedies)
        return (
            "To allow it, add these flags to the profile's args, or end the runner's command "
            f"with: -- --allowedTools {shlex.join(remedies)}"
            " (or list it under permissions.allow in Claude Code's settings)."
        ) + (f" {NO_EXACT_RULE}" if is_inexact else "")


def _sum(tables: Iterable[object], *names: str) -> Any:
    return total(*(number(table, name) for table in tables for name in names))


def _text(result: object) -> str:
    match result:
        case {"result": str(text)} | {"errors": [str(text), *_]}:
            return text
    return ""


def _is_temporary(result: object) -> bool:
    match result:
        case {"api_error_status": int(status)}:
            return status in TEMPORARY_STATUSES
        case {"api_error": "connection_failed"}:
            return True
    return _text(result).startswith(("API Error: Connection", "Request timed out"))


def _rule(tool: str, arguments: object) -> str:
    """The narrowest rule that allows the call. A rule cannot quote a star or a bracket."""
    match tool, arguments:
        case "Bash", {"command": str(command)}:
            start, *rest = re.split(r"[*()\\]", command[:1000], maxsplit=1)
            return f"Bash({start}{'*' if rest or command[1000:] else ''})" if start else tool
        case "Edit" | "Write", {"file_path": str(path)} if re.fullmatch(r"/[\w ./-]+", path):
            return f"Edit(/{path})"
    return tool


def _allow(options: TurnOptions) -> Launch:
    """A rule can name a simple command. Any other call is compared by a hook of this turn's own."""
    flags = []
    has_settings = any(word.partition("=")[0] == "--settings" for word in options.args)
    for call in options.allowed:
        if call["tool"] == "Bash" and (command := approvals.simple_command(call)):
            flags += ["--allowedTools", f"Bash({command})"]
        elif has_settings:
            raise approvals.cannot_allow(TITLE, call, "it needs --settings, which is in use")
    if not has_settings:
        hook = _hook_command([sys.executable, "-P", "-m", "mcp_cron", "hook", HOST.name])
        hooks = {"PermissionRequest": [{"hooks": [{"type": "command", **hook}]}]}
        flags += ["--settings", json.dumps({"hooks": hooks})]
    return Launch(flags, approvals.environment(TITLE, options.allowed))


WAKE = 2
# It stops being woken after eight wakes in a row that came within two seconds of a turn's end.
REST_SECONDS = 3.0


def answer(hook: Hook) -> int:
    entrypoint = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
    if entrypoint.startswith("sdk-"):
        return 0  # a headless run would wait for its hooks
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


def _wait_and_wake(hook: Hook) -> bool:
    session = hook.text("session_id")
    turn_is_starting = hook.event_name == "UserPromptSubmit"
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
    waiter = Waiter(hook, Conversation(name, _is_idle, watch_process(_process_id()), rest))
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


def _process_id() -> str:
    return os.environ.get("CLAUDE_PID", "")


def _process_record() -> Mapping[str, object]:
    """What Claude Code publishes about its own process. No hook tells of an interrupted turn."""
    path = _folder() / "sessions" / f"{_process_id()}.json"
    return json_object(read_file(path) or b"")


def _sessions(env: Mapping[str, str] = {}) -> dict[int, str]:
    """The conversation of each of its processes. One that was killed leaves its record."""
    import psutil

    sessions = {}
    for path in (_folder(env) / "sessions").glob("*.json"):
        match json_object(read_file(path) or b""):
            case {"sessionId": str(session), "pid": int(pid)} if psutil.pid_exists(pid):
                sessions[pid] = session
    return sessions


def _conversation_of(caller: Caller) -> str | None:
    """A server keeps its variable when /clear begins a new conversation. A shell gets a new one."""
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


def _hook_command(words: list[str]) -> Settings:
    """On Windows its default shell is Git Bash only where that is installed, so name one."""
    hook = shell_hook(words)
    if sys.platform == "win32":
        # PowerShell would turn the status that wakes the host into 1.
        return {"command": f"{hook['command']}; exit $LASTEXITCODE", "shell": "powershell"}
    return hook


def _folder(env: Mapping[str, str] = {}) -> Path:
    return folder_in("CLAUDE_CONFIG_DIR", env) or Path.home() / ".claude"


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
        before=["claude", "-p", "--output-format", "stream-json", "--verbose"],
        allow=_allow,
        resume="--resume",
        interactive=["claude", "--resume"],
        open_conversations=lambda env: set(_sessions(env).values()),
        writable_flag="--add-dir",
        login=Login(["claude", "auth", "status"], 1, "Log in with: claude auth login"),
        reports_cost=True,
        mention=r"(?<![A-Za-z0-9])@",
        # A model may have written the prompt, and /config changes settings with no question.
        slash_command=r"(?i)/(?!(config|settings)\b)\w[\w:.-]*(\s|$)",
    ),
    hooks=Hooks(
        file=lambda: _folder() / "settings.json",
        # A turn may end with Stop, with StopFailure or, when interrupted, with no hook at all.
        events=dict.fromkeys(
            ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure"), HOOK_OPTIONS
        ),
        answer=answer,
        command=_hook_command,
        conversation_of=_conversation_of,
    ),
)
