"""Reads `codex exec --json`."""

import re

from mcp_cron.hosts.agents.reader import PASSING_STATUSES, Denial, Reader, Verdict

# Codex reports an error only in words.
STATUS = re.compile(r"(?:^|\bstatus:? |\bHTTP )(\d{3})\b")
PASSING_WORDS = re.compile(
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
                self.error_will_pass = _will_pass(message)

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


def _will_pass(message: str) -> bool:
    if status := STATUS.search(message):
        return int(status[1]) in PASSING_STATUSES
    return bool(PASSING_WORDS.search(message))
