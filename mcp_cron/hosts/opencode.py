"""opencode. It runs turns headless, and has no hooks."""

import json
import re
from typing import Any

from mcp_cron.hosts.agents import Agent, Launch, Outage, TurnOptions, approvals
from mcp_cron.hosts.agents.reader import TEMPORARY_STATUSES, Denial, Reader, number, total
from mcp_cron.hosts.files import xdg_config_home
from mcp_cron.hosts.host import Host, http_entry
from mcp_cron.hosts.launch import TOKEN_VARIABLE
from mcp_cron.hosts.wake.hook import json_object

# What it tells the model under "ask", and under "deny".
REFUSAL = re.compile("rejected permission|a rule which prevents you")
REMEDY = 'To allow it, set it to "allow" under "permission" in opencode.json.'


TITLE = "opencode"
# It waits out an outage, and says so only in its log. `small` is the model that writes titles.
LOGGED_ERROR = re.compile(r'message="stream error" .*\bsmall=false .*\berror\.error="(.*)"')
USAGE_LIMIT = re.compile("Too Many Requests|rate.limit|usage limit|quota", re.IGNORECASE)
NO_NETWORK = re.compile("Cannot connect|Unable to connect", re.IGNORECASE)


class OpencodeReader(Reader):
    host = TITLE

    def read(self, record: object) -> None:
        match record:
            case {"type": "text", "part": {"text": str(text)}}:
                self.say(text)
            case {"type": "step_finish", "part": dict(step)}:
                self.finished = step.get("reason") == "stop"
                self._add_usage(step)
            case {"part": {"tool": str(tool), "state": dict(state)}}:
                self._read_call(tool, state)
            case {"type": "error", "error": error}:
                self._read_error(error)
        match record:
            case {"sessionID": str(session), **rest}:
                self.conversation = self.conversation or session
                if "part" in rest:
                    self.outage = None

    def feed_log(self, line: str) -> None:
        if self.error or not (logged := LOGGED_ERROR.search(line)):
            return
        if USAGE_LIMIT.search(logged[1]):
            self.outage = Outage("usage_limit", logged[1])
        elif NO_NETWORK.search(logged[1]):
            self.outage = Outage("network", logged[1])

    def read_exit(self, exit_code: int, stderr_tail: str) -> None:
        self.conversation_gone = not self.conversation and "Session not found" in stderr_tail
        if self.finished and exit_code == 0:
            self.outage = None  # its log may have been read after its output

    def _add_usage(self, step: dict[Any, Any]) -> None:
        usage, tokens = self.usage, step.get("tokens")
        cache = tokens.get("cache") if isinstance(tokens, dict) else None
        sent = number(tokens, "input"), number(cache, "read"), number(cache, "write")
        received = number(tokens, "output"), number(tokens, "reasoning")
        usage["input_tokens"] = total(usage.get("input_tokens"), *sent)
        usage["output_tokens"] = total(usage.get("output_tokens"), *received)
        usage["cost_usd"] = total(usage.get("cost_usd"), number(step, "cost"))

    def _read_call(self, tool: str, state: dict[Any, Any]) -> None:
        self.call(None, tool, state.get("input"))
        self.end_call(None, state.get("output") or state.get("error"), failed="error" in state)
        match state:
            case {"status": "error", "error": str(why)} if REFUSAL.search(why):
                self.deny(Denial(tool, REMEDY, state.get("input")))
            # A tool that is denied outright is hidden, and a call of it goes to this stand-in.
            case {"input": {"tool": str(hidden), "error": str(why)}} if tool == "invalid":
                if "unavailable tool" in why:
                    self.deny(Denial(hidden, REMEDY))

    def _read_error(self, error: object) -> None:
        match error:
            case {"data": {"message": str(message)}} | {"name": str(message)}:
                self.error = message
        match error:
            case {"name": "ProviderAuthError"} | {"data": {"statusCode": 401}}:
                self.outage = Outage("login", self.error)
            case {"data": {"statusCode": int(status)}}:
                self.error_is_temporary = status in TEMPORARY_STATUSES
                self.outage = None
            case {"data": {"isRetryable": True}}:
                self.error_is_temporary = True
                if NO_NETWORK.search(self.error):
                    self.outage = Outage("network", self.error)


def _allow(options: TurnOptions) -> Launch:
    commands = {}
    for call in options.allowed:
        if call["tool"] != "bash" or not (command := approvals.simple_command(call)):
            raise approvals.cannot_allow(TITLE, call, "its rules name only simple commands")
        commands[command] = "allow"
    # Under the key "bash" this would replace the user's `"bash": "ask"`, and so allow everything.
    rules = {**json_object(options.env.get("OPENCODE_PERMISSION", "").encode()), "bash*": commands}
    return Launch([], {"OPENCODE_PERMISSION": json.dumps(rules)})


HOST = Host(
    name="opencode",
    title=TITLE,
    files=lambda _: [
        xdg_config_home() / "opencode" / name for name in ("opencode.jsonc", "opencode.json")
    ],
    section="mcp",
    local=lambda words: {"type": "local", "command": words},
    remote=lambda url: {"type": "remote", **http_entry(url, f"{{env:{TOKEN_VARIABLE}}}")},
    workspace=".",
    variable=r"\{(env|file):.*\}",
    agent=Agent(
        reader=OpencodeReader,
        before=["opencode", "run", "--format", "json"],
        allow=_allow,
        resume="--session",
        interactive=["opencode", "--session"],
        env={"OPENCODE_PRINT_LOGS": "1", "OPENCODE_LOG_LEVEL": "ERROR"},
        reports_cost=True,
    ),
)
