"""Codex. It takes a prompt when a turn ends, and while idle through `codex queue`."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcp_cron.core.caller import COMMAND_LINE, Caller
from mcp_cron.core.turn_records import Denied
from mcp_cron.hosts.agents import Agent, Launch, Login, Outage, TurnOptions, approvals
from mcp_cron.hosts.agents.reader import TEMPORARY_STATUSES, Denial, Reader, number
from mcp_cron.hosts.host import WEEK_SECONDS, Hooks, Host, command_entry
from mcp_cron.hosts.launch import TOKEN_VARIABLE
from mcp_cron.hosts.local_records import LocalRecords
from mcp_cron.hosts.wake.codex_threads import Transcript, codex_folder, open_threads, used_so_far
from mcp_cron.hosts.wake.hook import Hook
from mcp_cron.hosts.wake.turn_end import add_turn
from mcp_cron.hosts.wake.waiting import Conversation, Waiter
from mcp_cron.protocol import TURN_VARIABLES
from mcp_cron.service.replies import EventView
from mcp_cron.stores.opening import folder_for

if TYPE_CHECKING:
    from mcp_cron.hosts.wake.codex_process import CodexProcess

TITLE = "Codex"
SHELL = "exec_command"

# Codex reports an error only in words.
STATUS = re.compile(r"(?:^|\bstatus:? |\bHTTP )(\d{3})\b")
TEMPORARY_WORDS = re.compile(
    "high demand|at capacity|rate limit|stream disconnected|connection failed|timed out",
    re.IGNORECASE,
)
USAGE_LIMIT = re.compile(r"^You.ve hit your usage limit|^Quota exceeded")
RESET_TIME = re.compile(
    r"ry again at ((?P<day>\w+ \d+)\w\w, (?P<year>\d+) )?(?P<time>[\d:]+ [AP]M)"
)
NO_LOGIN = re.compile(r"status:? 401\b|^Missing environment variable|token could not be refreshed")
NO_NETWORK = re.compile("waiting for network|Connection failed|error sending request")

ALLOW_SERVER = (
    'To allow it, set default_tools_approval_mode = "approve" under [mcp_servers.{}] in'
    " ~/.codex/config.toml."
)
ALLOW_COMMAND = (
    'To allow it, give it a prefix_rule with decision = "allow" in ~/.codex/rules/default.rules.'
)
ALLOW_EDITS = (
    "To allow edits, add these flags to the profile's args, or end the runner's command with: "
    "-- --sandbox workspace-write"
)

# What it refuses without asking for approval leaves no item, only a line in its log.
LOGGED_REFUSAL = re.compile(r"tools::router: error=(.*reject.*)")
FORBIDDEN_COMMAND = re.compile(r"`(.*)` rejected")


class CodexReader(Reader):
    host = TITLE
    cumulative = ("input_tokens", "output_tokens")

    def read(self, record: object) -> None:
        match record:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.conversation = thread
            case {"type": "item.started"}:
                self.outage = None
            case {"type": "item.completed", "item": item}:
                self.outage = None
                self._read_item(item)
            case {"type": "turn.completed", **turn}:
                self.finished = True
                self.error, self.outage = "", None  # It got over any that came before.
                self.usage["input_tokens"] = number(turn.get("usage"), "input_tokens")
                self.usage["output_tokens"] = number(turn.get("usage"), "output_tokens")
            case {"type": "error", "message": str(message)} | {
                "type": "turn.failed",
                "error": {"message": str(message)},
            }:
                self.error = message
                self.error_is_temporary = _is_temporary(message)
                self.outage = _outage(message)

    def _read_item(self, item: object) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self.say(text)
            case {"type": "command_execution", "command": str(command), **call}:
                arguments = {"command": _unwrapped(command)}
                # A command that ran and failed has an exit code.
                failed = self._note(SHELL, arguments, call.get("aggregated_output"), call)
                if failed and call.get("exit_code") is None:
                    self.deny(Denial(SHELL, ALLOW_COMMAND, arguments))
            case {"type": "file_change", **call}:
                if self._note("apply_patch", call.get("changes"), None, call):
                    self.deny(Denial("apply_patch", ALLOW_EDITS))
            case {"type": "mcp_tool_call", **call}:
                self._read_server_call(call)
            case {"type": "web_search", "query": query, **call}:
                self._note("web_search", query, None, call)

    def _read_server_call(self, call: dict[Any, Any]) -> None:
        server = call.get("server", "SERVER")
        tool, arguments = f"{server}.{call.get('tool')}", call.get("arguments")
        match call:
            case {"error": {"message": str(why)}}:
                if self._note(tool, arguments, why, call) and "approval" in why:
                    self.deny(Denial(tool, ALLOW_SERVER.format(server), arguments))
            case {"result": {"content": content}}:
                self._note(tool, arguments, content, call)

    def _note(self, tool: str, arguments: object, output: object, call: dict[Any, Any]) -> bool:
        """Gives whether the call failed."""
        failed = call.get("status") in ("failed", "declined")
        self.call(None, tool, arguments)
        self.end_call(None, output, failed=failed)
        return failed

    def read_exit(self, exit_code: int, stderr_tail: str) -> None:
        self.conversation_gone = not self.conversation and "no rollout found" in stderr_tail
        for why in LOGGED_REFUSAL.findall(stderr_tail):
            if why.startswith("patch rejected"):
                self.deny(Denial("apply_patch", ALLOW_EDITS))
            elif command := FORBIDDEN_COMMAND.search(why):
                self.deny(Denial(SHELL, ALLOW_COMMAND, {"command": _unwrapped(command[1])}))
            elif "reject command" in why:
                self.deny(Denial(SHELL, ALLOW_COMMAND))


def _unwrapped(command: str) -> str:
    """The model's own command, without the shell that Codex runs it in."""
    with suppress(ValueError):
        match shlex.split(command):
            case [shell, "-lc" | "-c", inner] if shell.endswith("sh"):
                return inner
    return command


def _is_temporary(message: str) -> bool:
    if status := STATUS.search(message):
        return int(status[1]) in TEMPORARY_STATUSES
    return bool(TEMPORARY_WORDS.search(message))


def _outage(message: str) -> Outage | None:
    if USAGE_LIMIT.search(message):
        return Outage("usage_limit", message, _reset_time(message))
    if NO_LOGIN.search(message):
        return Outage("login", message)
    return Outage("network", message) if NO_NETWORK.search(message) else None


def _reset_time(message: str) -> datetime | None:
    """It is in this machine's zone, without seconds, and without a date if it is today."""
    if not (found := RESET_TIME.search(message)):
        return None
    today = datetime.now(UTC).astimezone()
    day = f"{found['day']} {found['year']}" if found["day"] else f"{today:%b %d %Y}"
    try:
        minute = datetime.strptime(f"{day} {found['time']}", "%b %d %Y %I:%M %p").astimezone(UTC)
    except ValueError:
        return None
    return minute + timedelta(minutes=1)


def _allow(options: TurnOptions) -> Launch:
    """Its rules match only a prefix. Our hook compares the whole command, once it is trusted."""
    for call in options.allowed:
        if call["tool"] != SHELL:
            raise approvals.cannot_allow(TITLE, call, "only a command can be compared")
        if not _has_approval_hook(options.env):
            why = "run `mcp-cron install codex --wake` first, and trust its hooks in Codex"
            raise approvals.cannot_allow(TITLE, call, why)
    as_hooks_see_them = [Denied(tool="Bash", input=call["input"]) for call in options.allowed]
    return Launch([], approvals.environment(TITLE, as_hooks_see_them))


def _has_approval_hook(env: Mapping[str, str]) -> bool:
    from mcp_cron.hosts.install.hooks import installed_commands
    from mcp_cron.hosts.install.settings_file import SettingsFile

    return bool(
        installed_commands(SettingsFile.read(codex_folder(env) / "hooks.json"), "PermissionRequest")
    )


QUEUE_SECONDS = 30


def answer(hook: Hook) -> int:
    from mcp_cron.hosts.wake.codex_process import CodexProcess  # psutil, for Codex alone

    codex = CodexProcess.above_this_one(hook.text("cwd"))
    if codex and not codex.is_attended():
        return 0
    if hook.event_name == "Stop":
        add_turn(hook)
    elif codex:
        _confirm_arrival(hook)
        _wait_and_wake(hook, codex)
    return 0


def _wait_and_wake(hook: Hook, codex: "CodexProcess") -> None:
    thread, transcript = hook.text("session_id"), Transcript(Path(hook.text("transcript_path")))
    has_a_lock = thread in open_threads()
    known = LocalRecords(folder_for(hook.store_address)).origins(HOST.name)
    # One thread a project takes any work: one that was left with /new stays loaded, out of sight.
    last_prompted = hook.note("last prompted", hook.caller.workspace)
    last_prompted.write(thread)

    def takes_any() -> bool:
        return last_prompted.read() == thread

    def is_idle() -> bool:
        return not codex.has_just_lost_a_window() and transcript.is_idle()

    def is_open() -> bool:
        may_get_work = takes_any() or not transcript.is_idle() or known.get(thread) is not None
        return may_get_work and codex.is_attended() and (not has_a_lock or thread in open_threads())

    conversation = Conversation(f"codex {thread}", is_idle, is_open, takes_any=takes_any)
    Waiter(hook, conversation).wake_with(partial(_queue, hook, codex.program))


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


def _conversation_of(caller: Caller) -> str | None:
    if caller.client == COMMAND_LINE:
        return os.environ.get("CODEX_THREAD_ID")
    return caller.conversation


HOST = Host(
    name="codex",
    title=TITLE,
    files=lambda _: [codex_folder() / "config.toml"],
    section="mcp_servers",
    # It hands a server only the variables that are listed.
    local=lambda words: {**command_entry(words), "env_vars": list(TURN_VARIABLES)},
    remote=lambda url: {"url": url, "bearer_token_env_var": TOKEN_VARIABLE},
    workspace=".",
    # Otherwise the server starts, and watches files, only once one of its tools is called.
    defaults={"required": True},
    agent=Agent(
        reader=CodexReader,
        before=["codex", "exec", "--json", "--skip-git-repo-check"],
        allow=_allow,
        resume="resume",
        interactive=["codex", "resume"],
        after=["-"],
        open_conversations=open_threads,
        used_so_far=used_so_far,
        writable_flag="--add-dir",
        login=Login(
            ["codex", "login", "status"],
            1,
            "Unless it gets a key from its environment, log in with: codex login",
        ),
    ),
    hooks=Hooks(
        file=lambda: codex_folder() / "hooks.json",
        events={
            "UserPromptSubmit": {"async": True, "timeout": WEEK_SECONDS},
            "Stop": {},
            "PermissionRequest": {},
        },
        answer=answer,
        conversation_of=_conversation_of,
        advice="Codex will ask you once to trust the new hooks. It can be woken once a "
        "conversation has had its first prompt.",
    ),
)
