"""Gemini CLI. It cannot be woken, but takes a prompt when a turn ends."""

import re
from collections import deque
from pathlib import Path

from mcp_cron.hosts.agents import Agent
from mcp_cron.hosts.agents.reader import MAX_TEXT, TEMPORARY_STATUSES, Denial, Reader, Verdict
from mcp_cron.hosts.files import folder_in
from mcp_cron.hosts.host import Hooks, Host, command_entry, http_entry
from mcp_cron.hosts.launch import TOKEN_VARIABLE
from mcp_cron.hosts.wake.hook import Hook
from mcp_cron.hosts.wake.turn_end import add_turn

UNTRUSTED_FOLDER = 55
# It exits with the HTTP status modulo 256. Past 511 that cannot be told from its own statuses.
TEMPORARY_EXITS = frozenset(status % 256 for status in TEMPORARY_STATUSES if status < 512)
NETWORK_FAULT = re.compile("fetch failed|ECONNRESET|ETIMEDOUT")
MAX_OPEN_CALLS = 32


class GeminiReader(Reader):
    host = "Gemini CLI"

    def __init__(self) -> None:
        super().__init__()
        # A result names its call only by id.
        self._calls: deque[tuple[str, str, object]] = deque(maxlen=MAX_OPEN_CALLS)

    def read(self, record: object) -> None:
        match record:
            case {"type": "message", "role": "assistant", "content": str(piece)}:
                self.answer = (self.answer + piece)[:MAX_TEXT]
            case {"type": "tool_use", "tool_id": str(call_id), "tool_name": str(tool), **call}:
                self.answer = ""  # What came before a call was not the answer.
                self._calls.append((call_id, tool, call.get("parameters")))
            case {"type": "tool_result", **result}:
                self._read_result(result)
            case {"type": "result", "status": "success"}:
                self.finished = True
            case {"type": "result", "error": {"message": str(message)}}:
                self.error = message

    def _read_result(self, result: dict[object, object]) -> None:
        call_id = result.get("tool_id")
        call = next((call for call in self._calls if call[0] == call_id), None)
        if call:
            self._calls.remove(call)
        match result:
            case {"error": {"type": "tool_not_registered" | "policy_violation"}}:
                _, tool, arguments = call or (None, str(call_id), None)
                self.deny(Denial(tool, _remedy(tool), arguments))

    def verdict(self, exit_code: int, stderr_tail: str) -> Verdict:
        if exit_code == UNTRUSTED_FOLDER:
            return Verdict(
                "blocked",
                "Gemini CLI does not trust the job's folder. Open it there once and trust the"
                " folder, or end the runner's command with: -- --skip-trust",
            )
        self.error_is_temporary = exit_code in TEMPORARY_EXITS or bool(
            NETWORK_FAULT.search(self.error)
        )
        if self.error_is_temporary and not self.error:
            self.error = stderr_tail or f"Gemini CLI exited with status {exit_code}."
        return super().verdict(exit_code, stderr_tail)


def _is_network(error: str) -> bool:
    return bool(NETWORK_FAULT.search(error))


def _remedy(tool: str) -> str:
    if tool.startswith("mcp_"):
        return (
            'To allow it, trust its server: "trust": true in its entry in ~/.gemini/settings.json,'
            " as gemini mcp add --trust writes."
        )
    return (
        'To allow it, add a rule with decision = "allow" to a file in ~/.gemini/policies'
        " (for a server's tool: gemini mcp add --trust)."
    )


# Its hook also runs after a model error, when the next turn would only fail too.
NO_RESPONSE = "[no response text]"


def answer(hook: Hook) -> int:
    if hook.occasion in ("AfterAgent", "Stop") and hook.text("prompt_response") != NO_RESPONSE:
        add_turn(hook)
    return 0


def _folder() -> Path:
    return (folder_in("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


HOST = Host(
    name="gemini",
    title="Gemini CLI",
    files=lambda _: [_folder() / "settings.json"],
    section="mcpServers",
    local=command_entry,
    remote=lambda url: {"type": "http", **http_entry(url, f"${{{TOKEN_VARIABLE}}}")},
    workspace=".",
    variable=r"\$\{.*\}|\$\w+",
    agent=Agent(GeminiReader, ["gemini", "-o", "stream-json"], mention="@"),
    hooks=Hooks(
        file=lambda: _folder() / "settings.json",
        events={"AfterAgent": {}},
        answer=answer,
        advice="Gemini CLI cannot be woken while idle: it takes a due prompt when a turn ends.",
    ),
)
