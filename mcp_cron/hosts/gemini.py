"""Gemini CLI. It cannot be woken, but takes a prompt when a turn ends."""

import json
import re
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from mcp_cron.core.turn_records import Denied
from mcp_cron.hosts.agents import Agent, Launch, Login, Outage, TurnOptions, Verdict, approvals
from mcp_cron.hosts.agents.reader import TEMPORARY_STATUSES, Denial, Reader, number
from mcp_cron.hosts.files import folder_in, write_file
from mcp_cron.hosts.host import Hooks, Host, command_entry, http_entry
from mcp_cron.hosts.launch import TOKEN_VARIABLE
from mcp_cron.hosts.wake.hook import Hook
from mcp_cron.hosts.wake.turn_end import add_turn

TITLE = "Gemini CLI"
SHELL = "run_shell_command"
MAX_PATTERN = 2048  # it drops a rule with a longer one

NO_LOGIN, BAD_INPUT, UNTRUSTED_FOLDER = 41, 42, 55
# It exits with the HTTP status, which outside Windows arrives modulo 256. Past 511 that cannot be
# told from its own statuses.
TEMPORARY_EXITS = TEMPORARY_STATUSES | {each % 256 for each in TEMPORARY_STATUSES if each < 512}
LOGIN_EXITS = (NO_LOGIN, 401, 401 % 256)
LIMIT_EXITS = (429, 429 % 256)
NETWORK_FAULT = re.compile("fetch failed|ECONNRESET|ETIMEDOUT")
RETRY_DELAY = re.compile(r"^ +retryDelayMs: (\d{1,12})\b", re.MULTILINE)


class GeminiReader(Reader):
    host = TITLE

    def read(self, record: object) -> None:
        match record:
            case {"type": "init", "session_id": str(session), "model": str(model)}:
                self.conversation, self.usage["model"] = session, model
            case {"type": "message", "role": "assistant", "content": str(piece)}:
                self.say_piece(piece)
            case {"type": "tool_use", "tool_id": call_id, "tool_name": str(tool), **call}:
                self.call(call_id, tool, call.get("parameters"))
            case {"type": "tool_result", "tool_id": call_id, **result}:
                failed = result.get("status") == "error"
                tool, arguments = self.end_call(call_id, result.get("output"), failed=failed)
                match result:
                    case {"error": {"type": "tool_not_registered" | "policy_violation"}}:
                        self.deny(Denial(tool, _remedy(tool), arguments))
            case {"type": "error", "message": str(message)} if "an empty response" in message:
                self._finish()  # to the other hosts, that is an empty message
            case {"type": "result", "status": "success"}:
                self._finish()
            case {"type": "result", "error": {"message": str(message)}}:
                self.error = message
        match record:
            case {"type": "result", "stats": stats}:
                self.usage["input_tokens"] = number(stats, "input_tokens")
                self.usage["output_tokens"] = number(stats, "output_tokens")

    def _finish(self) -> None:
        self.finished = True
        self.end_message()
        self.set_answer("")  # what came before a call was not the answer

    def read_exit(self, exit_code: int, stderr_tail: str) -> None:
        offline = bool(NETWORK_FAULT.search(self.error))
        self.error_is_temporary = offline or exit_code in TEMPORARY_EXITS
        message = self.error or stderr_tail or f"Gemini CLI exited with status {exit_code}."
        if self.error_is_temporary:
            self.error = message
        if exit_code in LIMIT_EXITS and "TerminalQuotaError" in stderr_tail:
            self.outage = Outage("usage_limit", message, _reset_time(stderr_tail))
        elif exit_code in LOGIN_EXITS or "API key not valid" in self.error:
            self.outage = Outage("login", message)
        elif offline:
            self.outage = Outage("network", message)
        self.conversation_gone = exit_code == BAD_INPUT and "Error resuming session" in stderr_tail

    def verdict(self, exit_code: int, stderr_tail: str) -> Verdict:
        if exit_code == UNTRUSTED_FOLDER:
            return Verdict(
                "blocked",
                "Gemini CLI does not trust the job's folder. Open it there once and trust the"
                " folder, or end the runner's command with: -- --skip-trust",
            )
        return super().verdict(exit_code, stderr_tail)


def _reset_time(stderr_tail: str) -> datetime | None:
    delay = RETRY_DELAY.search(stderr_tail)
    return datetime.now(UTC) + timedelta(milliseconds=int(delay[1])) if delay else None


def _allow(options: TurnOptions) -> Launch:
    """A policy file of the lowest priority, so that the user's own rules still come first."""
    import tomlkit

    from mcp_cron.hosts.install.settings_file import SettingsFile

    allow = {"decision": "allow", "priority": 0}
    rules = [{"toolName": c["tool"], "argsPattern": _pattern(c), **allow} for c in options.allowed]
    policy = tomlkit.dumps({"rule": rules}).encode()
    name = f"{sha256(policy).hexdigest()[:32]}.toml"
    paths = [user_cache_path("mcp-cron", appauthor=False) / "policies" / name]
    write_file(paths[0], policy)
    if not any(word.partition("=")[0] == "--policy" for word in options.args):
        # The flag takes the place of the user's own policies.
        settings = SettingsFile.read(_folder() / "settings.json").settings
        paths += settings.get("policyPaths") or [_folder() / "policies"]
    return Launch([word for path in paths for word in ("--policy", str(path))], {})


def _pattern(call: Denied) -> str:
    """Matches the arguments as it spells them: sorted JSON, with a NUL around each pair."""
    arguments = approvals.known_input(TITLE, call)
    if not re.fullmatch(r"[\w.-]+", call["tool"]):
        raise approvals.cannot_allow(TITLE, call, "its name would be read as a pattern")
    if call["tool"] == SHELL and not approvals.simple_command(call):
        raise approvals.cannot_allow(TITLE, call, "its rules name only simple commands")
    pattern = ""
    for name in sorted({*arguments, "description"} if call["tool"] == SHELL else arguments):
        comma = "," if pattern else ""
        if call["tool"] == SHELL and name == "description":  # worded anew each time
            pattern += rf'({comma}\x00"description":[^\x00]*\x00|)'
        else:
            pair = {name: arguments[name]}
            text = json.dumps(pair, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
            pattern += rf"{comma}\x00{re.escape(text[1:-1])}\x00"
    pattern = rf"^\{{{pattern}\}}$"
    if len(pattern) > MAX_PATTERN:
        raise approvals.cannot_allow(TITLE, call, "it is too long for a rule")
    return pattern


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
    if hook.event_name in ("AfterAgent", "Stop") and hook.text("prompt_response") != NO_RESPONSE:
        add_turn(hook)
    return 0


def _folder() -> Path:
    return (folder_in("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


HOST = Host(
    name="gemini",
    title=TITLE,
    files=lambda _: [_folder() / "settings.json"],
    section="mcpServers",
    local=command_entry,
    remote=lambda url: {"type": "http", **http_entry(url, f"${{{TOKEN_VARIABLE}}}")},
    workspace=".",
    variable=r"\$\{.*\}|\$\w+",
    agent=Agent(
        reader=GeminiReader,
        before=["gemini", "-o", "stream-json"],
        allow=_allow,
        resume="--resume",
        interactive=["gemini", "--resume"],
        writable_flag="--include-directories",
        login=Login(
            ["gemini", "--list-extensions"], NO_LOGIN, "Open gemini, and log in with /auth."
        ),
        mention="@",
    ),
    hooks=Hooks(
        file=lambda: _folder() / "settings.json",
        events={"AfterAgent": {"timeout": 120_000}},
        answer=answer,
        advice="Gemini CLI cannot be woken while idle: it takes a due prompt when a turn ends.",
    ),
)
