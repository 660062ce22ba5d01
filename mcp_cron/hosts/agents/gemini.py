"""Reads `gemini -o stream-json`."""

import re
from collections import deque

from mcp_cron.hosts.agents.reader import MAX_TEXT, PASSING_STATUSES, Denial, Reader, Verdict

UNTRUSTED_FOLDER = 55
# It exits with the HTTP status modulo 256. Past 511 that cannot be told from its own statuses.
PASSING_EXITS = frozenset(status % 256 for status in PASSING_STATUSES if status < 512)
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
        self.error_will_pass = exit_code in PASSING_EXITS or bool(NETWORK_FAULT.search(self.error))
        if self.error_will_pass and not self.error:
            self.error = stderr_tail or f"Gemini CLI exited with status {exit_code}."
        return super().verdict(exit_code, stderr_tail)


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
