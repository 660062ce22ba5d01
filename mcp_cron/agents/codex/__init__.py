"""Codex. It takes a prompt when a turn ends, and while idle through `codex queue`."""

import os
import subprocess
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_cron.agenda.caller import COMMAND_LINE, Caller
from mcp_cron.agents.codex.conversations import Transcript, codex_folder, open_threads, used_so_far
from mcp_cron.agents.codex.permissions import INSTRUCTIONS, allow
from mcp_cron.agents.codex.reader import TITLE, CodexReader
from mcp_cron.agents.headless import Agent, Login
from mcp_cron.agents.host import WEEK_SECONDS, Hooks, Host, command_entry
from mcp_cron.agents.wake.hook import Hook, add_turn
from mcp_cron.agents.wake.waiting import Conversation, Waiter
from mcp_cron.install.launch import TOKEN_VARIABLE
from mcp_cron.permissions.records import LocalRecords
from mcp_cron.protocol import TURN_VARIABLES
from mcp_cron.service.replies import EventView
from mcp_cron.stores.opening import folder_for

if TYPE_CHECKING:
    from mcp_cron.agents.codex.process import CodexProcess

QUEUE_SECONDS = 30
USUAL_LOG = "error,opentelemetry_sdk=off,opentelemetry_otlp=off"


def answer(hook: Hook) -> int:
    """Do one call of a hook, and give its exit status."""
    from mcp_cron.agents.codex.process import CodexProcess  # psutil, for Codex alone

    if hook.ends_a_turn:
        add_turn(hook)
    elif codex := CodexProcess.above_this_one(hook.text("cwd")):
        hook.end_turn()  # one that was interrupted
        _confirm_arrival(hook)
        _wait_and_wake(hook, codex)
    return 0


def _is_headless() -> bool:
    from mcp_cron.agents.codex.process import CodexProcess

    codex = CodexProcess.above_this_one("")
    return codex is not None and not codex.is_attended()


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
        if not transcript.is_idle():
            return False
        hook.end_turn(transcript.error)  # no hook runs after an error
        return not codex.has_just_lost_a_window()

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
    """Report a queued event as delivered, if this turn is for it.

    `codex queue` succeeds whether or not a turn starts. The turn's own hook is the receipt.
    """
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
    # Otherwise its first turn does not wait for the tools. It would wait for a `required` server
    # too, but refuse to start once that is gone. The odd number shows `uninstall` that it is ours.
    shared_defaults={"mcp_optional_startup_grace_ms": 10_001},
    agent=Agent(
        reader=CodexReader,
        before=["codex", "exec", "--json", "--skip-git-repo-check"],
        allow=allow,
        instructions=INSTRUCTIONS,
        # Its usual log, with the only word that it gives of an MCP server that did not start.
        env={"RUST_LOG": f"{USUAL_LOG},codex_mcp::rmcp_client=warn"},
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
        },
        answer=answer,
        is_headless=_is_headless,
        conversation_of=_conversation_of,
        advice="Codex will ask you once to trust the new hooks. It can be woken once a "
        "conversation has had its first prompt.",
    ),
)
