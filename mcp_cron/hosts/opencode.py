"""opencode. It runs turns headless, and has no hooks."""

import re

from mcp_cron.hosts.agents import Agent
from mcp_cron.hosts.agents.reader import TEMPORARY_STATUSES, Denial, Reader
from mcp_cron.hosts.files import xdg_config_home
from mcp_cron.hosts.host import Host, http_entry
from mcp_cron.hosts.launch import TOKEN_VARIABLE

# What it tells the model under "ask", and under "deny".
REFUSAL = re.compile("rejected permission|a rule which prevents you")
REMEDY = 'To allow it, set it to "allow" under "permission" in opencode.json.'


class OpencodeReader(Reader):
    host = "opencode"

    def read(self, record: object) -> None:
        match record:
            case {"type": "text", "part": {"text": str(text)}}:
                self.answer = text
            case {"type": "step_finish", "part": {"reason": reason}}:
                self.finished = reason == "stop"
            case {"part": {"tool": str(tool), "state": state}}:
                self._read_call(tool, state)
            case {"type": "error", "error": error}:
                self._read_error(error)

    def _read_call(self, tool: str, state: object) -> None:
        match state:
            case {"status": "error", "error": str(why), **call} if REFUSAL.search(why):
                self.deny(Denial(tool, REMEDY, call.get("input")))
            # A tool that is denied outright is hidden, and a call of it goes to this stand-in.
            case {"input": {"tool": str(hidden), "error": str(why)}} if tool == "invalid":
                if "unavailable tool" in why:
                    self.deny(Denial(hidden, REMEDY))

    def _read_error(self, error: object) -> None:
        match error:
            case {"data": {"message": str(message)}} | {"name": str(message)}:
                self.error = message
        match error:
            case {"data": {"statusCode": int(status)}}:
                self.error_is_temporary = status in TEMPORARY_STATUSES
            case {"data": {"isRetryable": True}}:
                self.error_is_temporary = True


HOST = Host(
    name="opencode",
    title="opencode",
    files=lambda _: [
        xdg_config_home() / "opencode" / name for name in ("opencode.jsonc", "opencode.json")
    ],
    section="mcp",
    local=lambda words: {"type": "local", "command": words},
    remote=lambda url: {"type": "remote", **http_entry(url, f"{{env:{TOKEN_VARIABLE}}}")},
    workspace=".",
    variable=r"\{(env|file):.*\}",
    agent=Agent(OpencodeReader, ["opencode", "run", "--format", "json"]),
)
