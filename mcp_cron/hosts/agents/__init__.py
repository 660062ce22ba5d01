"""The hosts that can run a turn headless: how to start each, and how to read what it did."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mcp_cron.hosts.agents.claude_code import ClaudeCodeReader
from mcp_cron.hosts.agents.codex import CodexReader
from mcp_cron.hosts.agents.gemini import GeminiReader
from mcp_cron.hosts.agents.opencode import OpencodeReader
from mcp_cron.hosts.agents.reader import Reader, Verdict

__all__ = ["AGENTS", "Agent", "Reader", "Verdict"]


@dataclass(frozen=True)
class Agent:
    reader: Callable[[], Reader]
    before: Sequence[str]
    after: Sequence[str] = ()

    def command(self, extra_args: Sequence[str]) -> list[str]:
        """One turn, with its prompt on standard input and only the user's own permissions."""
        return [*self.before, *extra_args, *self.after]


AGENTS: Mapping[str, Agent] = {
    "claude-code": Agent(ClaudeCodeReader, ["claude", "-p", "--output-format", "json"]),
    "codex": Agent(CodexReader, ["codex", "exec", "--json", "--skip-git-repo-check"], ["-"]),
    "gemini": Agent(GeminiReader, ["gemini", "-o", "stream-json"]),
    "opencode": Agent(OpencodeReader, ["opencode", "run", "--format", "json"]),
}
