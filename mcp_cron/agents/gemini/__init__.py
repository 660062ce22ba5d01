"""Gemini CLI. It cannot be woken, but takes a prompt when a turn ends."""

import sys
from hashlib import sha256

from mcp_cron.agents.gemini.permissions import allow, cannot_enforce, user_folder
from mcp_cron.agents.gemini.reader import NO_LOGIN, TITLE, GeminiReader
from mcp_cron.agents.headless import Agent, Login, TurnOptions, mentions
from mcp_cron.agents.host import Hooks, Host, command_entry, http_entry
from mcp_cron.agents.wake.hook import Hook, add_turn
from mcp_cron.install.files import read_file
from mcp_cron.install.launch import TOKEN_VARIABLE

# Its hook also runs after a model error, when the next turn would only fail too.
NO_RESPONSE = "[no response text]"
INCLUDE_FLAG = "--include-directories"


def answer(hook: Hook) -> int:
    """Do one call of a hook, and give its exit status."""
    if not hook.ends_a_turn:
        return 0
    # The response grows over the turns that this hook adds, so one that has not is no answer.
    response, earlier = hook.text("prompt_response"), hook.note_on_turn("response")
    digest = sha256(response.encode(errors="replace")).hexdigest()
    is_same = bool(response and hook.said.get("stop_hook_active")) and earlier.read() == digest
    earlier.write(digest)
    if response == NO_RESPONSE or is_same:
        hook.end_turn("the model gave no answer.")
    else:
        add_turn(hook)
    return 0


def _is_headless() -> bool:
    from mcp_cron.agents.gemini.process import is_headless  # psutil, for its hooks alone

    return is_headless()


def write_input(message: str, prompt: str, options: TurnOptions) -> str:
    """Escape the mentions for which it would attach a file, even one that is only a near match."""
    settings = [
        user_folder(options.env) / "settings.json",
        options.folder / ".gemini" / "settings.json",
    ]
    searches_elsewhere = any(word.startswith(INCLUDE_FLAG) for word in options.args) or any(
        b"includeDirectories" in (read_file(file) or b"") for file in settings
    )
    searched = [] if searches_elsewhere else [options.folder, *options.writable]
    return mentions.escaped(message, mentions.wanted_in(prompt, options.folder), searched)


HOST = Host(
    name="gemini",
    title=TITLE,
    files=lambda _: [user_folder() / "settings.json"],
    section="mcpServers",
    local=command_entry,
    remote=lambda url: {"type": "http", **http_entry(url, f"${{{TOKEN_VARIABLE}}}")},
    workspace=".",
    variable=r"\$\{.*\}|\$\w+",
    agent=Agent(
        reader=GeminiReader,
        before=["gemini", "-o", "stream-json"],
        allow=allow,
        cannot_enforce=cannot_enforce,
        resume="--resume",
        interactive=["gemini", "--resume"],
        writable_flag=INCLUDE_FLAG,
        login=Login(
            ["gemini", "--list-extensions"], NO_LOGIN, "Open gemini, and log in with /auth."
        ),
        write_input=write_input,
    ),
    hooks=Hooks(
        file=lambda: user_folder() / "settings.json",
        events={"AfterAgent": {"timeout": 120_000}},
        # It takes a status above 1 for an order to go on, so it would call the model without end
        # once mcp-cron is gone. PowerShell gives 1 for a missing program.
        ending="" if sys.platform == "win32" else " || exit 1",
        answer=answer,
        is_headless=_is_headless,
        advice="Gemini CLI cannot be woken while idle: it takes a due prompt when a turn ends.",
    ),
)
