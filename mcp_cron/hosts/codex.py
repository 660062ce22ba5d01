"""Codex. It takes a prompt when a turn ends, and while idle through `codex queue`."""

import os
import re
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcp_cron.hosts.agents import Agent
from mcp_cron.hosts.agents.reader import TEMPORARY_STATUSES, Denial, Reader, Verdict
from mcp_cron.hosts.files import folder_in
from mcp_cron.hosts.host import WEEK_SECONDS, Hooks, Host, command_entry
from mcp_cron.hosts.launch import TOKEN_VARIABLE
from mcp_cron.hosts.wake.hook import Hook
from mcp_cron.hosts.wake.turn_end import add_turn
from mcp_cron.hosts.wake.waiting import Conversation, Waiter
from mcp_cron.protocol import TURN_VARIABLES
from mcp_cron.service.replies import EventView

# Codex reports an error only in words.
STATUS = re.compile(r"(?:^|\bstatus:? |\bHTTP )(\d{3})\b")
TEMPORARY_WORDS = re.compile(
    "high demand|at capacity|rate limit|stream disconnected|connection failed|timed out",
    re.IGNORECASE,
)

ALLOW_COMMAND = (
    'To allow it, give it a prefix_rule with decision = "allow" in ~/.codex/rules/default.rules.'
)
ALLOW_EDITS = "To allow edits, end the runner's command with: -- --sandbox workspace-write"

# What it refuses without asking for approval leaves no item, only a line in its log.
LOGGED_REFUSAL = re.compile(r"tools::router: error=(.*reject.*)")
FORBIDDEN_COMMAND = re.compile(r"`(.*)` rejected")


class CodexReader(Reader):
    host = "Codex"

    def read(self, record: object) -> None:
        match record:
            case {"type": "item.completed", "item": item}:
                self._read_item(item)
            case {"type": "turn.completed"}:
                self.finished = True
                self.error = ""  # It got over any that came before.
            case {"type": "error", "message": str(message)} | {
                "type": "turn.failed",
                "error": {"message": str(message)},
            }:
                self.error = message
                self.error_is_temporary = _is_temporary(message)

    def _read_item(self, item: object) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self.answer = text
            case {"status": "failed", "error": {"message": str(why)}, **call} if "approval" in why:
                server = call.get("server", "SERVER")
                remedy = (
                    'To allow it, set default_tools_approval_mode = "approve" under'
                    f" [mcp_servers.{server}] in ~/.codex/config.toml."
                )
                self.deny(Denial(f"{server}.{call.get('tool')}", remedy, call.get("arguments")))
            # A command that ran and failed has an exit code.
            case {"type": "command_execution", "status": "failed" | "declined", "exit_code": None}:
                self.deny(Denial("exec_command", ALLOW_COMMAND, item))
            case {"type": "file_change", "status": "failed" | "declined"}:
                self.deny(Denial("apply_patch", ALLOW_EDITS))

    def verdict(self, exit_code: int, stderr_tail: str) -> Verdict:
        for why in LOGGED_REFUSAL.findall(stderr_tail):
            if why.startswith("patch rejected"):
                self.deny(Denial("apply_patch", ALLOW_EDITS))
            elif command := FORBIDDEN_COMMAND.search(why):
                self.deny(Denial("exec_command", ALLOW_COMMAND, {"command": command[1]}))
            elif "reject command" in why:
                self.deny(Denial("exec_command", ALLOW_COMMAND))
        return super().verdict(exit_code, stderr_tail)


def _is_temporary(message: str) -> bool:
    if status := STATUS.search(message):
        return int(status[1]) in TEMPORARY_STATUSES
    return bool(TEMPORARY_WORDS.search(message))


QUEUE_SECONDS = 30
TAIL_BYTES = 256 * 1024
TURN_MARK = re.compile(rb'"payload":\{"type":"(task_started|task_complete|turn_aborted)"')


def answer(hook: Hook) -> int:
    from mcp_cron.hosts.wake.codex_process import CodexProcess  # psutil, for Codex alone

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


def _folder() -> Path:
    return folder_in("CODEX_HOME") or Path.home() / ".codex"


HOST = Host(
    name="codex",
    title="Codex",
    files=lambda _: [_folder() / "config.toml"],
    section="mcp_servers",
    # It hands a server only the variables that are listed.
    local=lambda words: {**command_entry(words), "env_vars": list(TURN_VARIABLES)},
    remote=lambda url: {"url": url, "bearer_token_env_var": TOKEN_VARIABLE},
    workspace=".",
    # Otherwise the server starts, and watches files, only once one of its tools is called.
    defaults={"required": True},
    agent=Agent(CodexReader, ["codex", "exec", "--json", "--skip-git-repo-check"], ["-"]),
    hooks=Hooks(
        file=lambda: _folder() / "hooks.json",
        events={"UserPromptSubmit": {"async": True, "timeout": WEEK_SECONDS}, "Stop": {}},
        answer=answer,
        advice="Codex will ask you once to trust the new hooks. It can be woken once a "
        "conversation has had its first prompt.",
    ),
)
