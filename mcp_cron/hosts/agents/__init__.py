"""The hosts that can run a turn headless: how to start each, and how to read what it did."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mcp_cron.hosts.agents.claude_code import ClaudeCodeReader
from mcp_cron.hosts.agents.codex import CodexReader
from mcp_cron.hosts.agents.gemini import GeminiReader
from mcp_cron.hosts.agents.opencode import OpencodeReader
from mcp_cron.hosts.agents.reader import Reader, Verdict
from mcp_cron.service.message import split_at_data

__all__ = ["AGENTS", "Agent", "Reader", "Verdict"]


@dataclass(frozen=True)
class Agent:
    reader: Callable[[], Reader]
    before: Sequence[str]
    after: Sequence[str] = ()
    # Where it takes "@PATH" in a prompt for an order to attach that file, with no permission.
    mention: str | None = None

    def command(self, extra_args: Sequence[str]) -> list[str]:
        """One turn, with its prompt on standard input and only the user's own permissions."""
        return [*self.before, *extra_args, *self.after]

    def prompt(self, message: str) -> str:
        """The user's own prompt may attach files. A payload or an earlier result may not."""
        words, data = split_at_data(message)
        return words + (re.sub(self.mention, r"\\@", data) if self.mention else data)


AGENTS: Mapping[str, Agent] = {
    "claude-code": Agent(
        ClaudeCodeReader, ["claude", "-p", "--output-format", "json"], mention=r"(?<![A-Za-z0-9])@"
    ),
    "codex": Agent(CodexReader, ["codex", "exec", "--json", "--skip-git-repo-check"], ["-"]),
    "gemini": Agent(GeminiReader, ["gemini", "-o", "stream-json"], mention="@"),
    "opencode": Agent(OpencodeReader, ["opencode", "run", "--format", "json"]),
}
