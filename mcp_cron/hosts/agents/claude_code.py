"""Reads `claude -p --output-format json`."""

import shlex

from mcp_cron.hosts.agents.reader import PASSING_STATUSES, Denial, Reader


class ClaudeCodeReader(Reader):
    host = "Claude Code"

    def read(self, record: object) -> None:
        match record:
            case [*_, dict(last)]:  # With --verbose the result ends a list of all messages.
                self.read(last)
            case {"is_error": False}:
                self.finished = True
                self.answer = _text(record)
            case {"is_error": True}:
                self.error = _text(record) or "Claude Code reported an error."
                self.error_will_pass = _will_pass(record)
        match record:
            case {"permission_denials": list(denials)}:
                for denial in denials:
                    self._read_denial(denial)

    def _read_denial(self, denial: object) -> None:
        match denial:
            case {"tool_name": str(tool), **rest}:
                rule = shlex.quote("Bash(COMMAND *)" if tool == "Bash" else tool)
                self.deny(Denial(tool, rule, rest.get("tool_input")))

    def advice(self, remedies: list[str]) -> str:
        return (
            f"To allow it, end the runner's command with: -- --allowedTools {' '.join(remedies)}"
            " (or list it under permissions.allow in Claude Code's settings)."
        )


def _text(result: object) -> str:
    match result:
        case {"result": str(text)} | {"errors": [str(text), *_]}:
            return text
    return ""


def _will_pass(result: object) -> bool:
    match result:
        case {"api_error_status": int(status)}:
            return status in PASSING_STATUSES
        case {"api_error": "connection_failed"}:
            return True
    return _text(result).startswith(("API Error: Connection", "Request timed out"))
