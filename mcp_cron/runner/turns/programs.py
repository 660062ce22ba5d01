"""What a turn starts, and how its output and exit status become a verdict."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Protocol

from mcp_cron.config import Profile
from mcp_cron.core.limits import WHOLE_RESULT_BYTES
from mcp_cron.hosts import acp
from mcp_cron.hosts.agents import Agent, Reader, Report, TurnOptions, Verdict
from mcp_cron.hosts.agents.reader import Outcome
from mcp_cron.hosts.registry import AGENTS

ACP = "acp"
MODEL_VARIABLE = "MCP_CRON_MODEL"
EX_TEMPFAIL, EX_NOPERM = 75, 77
LINE_BYTES = 8 * 1024 * 1024  # holds the longest result, however JSON escapes it
TAIL_BYTES = 4096 - 256  # with a sentence before it, it is whole in a list of runs


class CannotStartError(Exception):
    """The program is at fault, whatever the event."""


class OutputParser(Protocol):
    def has_outage(self) -> bool:
        """Whether the program is waiting for one to end."""

    def feed(self, chunk: bytes) -> None:
        """Take the next piece of standard output."""

    def feed_errors(self, chunk: bytes) -> None:
        """Take the next piece of standard error."""

    def report(self, exit_code: int, stderr_tail: str) -> Report: ...


@dataclass(frozen=True)
class Program:
    words: Sequence[str]
    env: Mapping[str, str]  # its whole environment
    parser: Callable[[], OutputParser]
    prompt: Callable[[str], str] = str  # what it is given for an event's message

    @classmethod
    def of(cls, profile: Profile, options: TurnOptions) -> "Program":
        """Raises `CannotStartError`, or `CronError` for options that the agent cannot take."""
        path = find_program(profile)
        if (agent := agent_of(profile, path)) is None:
            model = {MODEL_VARIABLE: options.model} if options.model else {}
            words = [path, *(profile.command or ())[1:], *options.args]
            return cls(words, {**options.env, **model}, PlainParser)
        words, env = agent.launch(options)
        if profile.agent != ACP:
            words = [path, *words[1:]]
        return cls(words, {**options.env, **env}, lambda: AgentParser(agent.reader()), agent.prompt)


def agent_of(profile: Profile, path: str | None = None) -> Agent | None:
    """`path` is where its program was found."""
    if profile.agent == ACP and profile.command:
        return acp.agent_for([path or profile.command[0], *profile.command[1:]])
    return AGENTS[profile.agent] if profile.agent else None


def program_name(profile: Profile) -> str:
    return profile.command[0] if profile.command else AGENTS[profile.agent or ""].before[0]


def find_program(profile: Profile) -> str:
    """Looked up from the runner's folder, so that no workspace can stand in for it."""
    name = program_name(profile)
    if (found := shutil.which(name, path=profile.env.get("PATH"))) is None:
        raise CannotStartError(f"{name} was not found, or is not executable")
    if profile.agent == ACP and find_spec("acp") is None:
        raise CannotStartError(f"{name} needs the extra acp: install mcp-cron[acp]")
    return os.path.abspath(found)  # noqa: PTH100


class PlainParser:
    def __init__(self) -> None:
        self._head = bytearray()

    def feed(self, chunk: bytes) -> None:
        # More than a result holds, so that the cut shows.
        self._head += chunk[: WHOLE_RESULT_BYTES + TAIL_BYTES - len(self._head)]

    def feed_errors(self, chunk: bytes) -> None:
        pass

    def has_outage(self) -> bool:
        return False

    def report(self, exit_code: int, stderr_tail: str) -> Report:
        return Report(self._verdict(exit_code, stderr_tail))

    def _verdict(self, exit_code: int, stderr_tail: str) -> Verdict:
        output = self._head.decode(errors="replace").rstrip()
        if exit_code == 0:
            return Verdict("done", output)
        how = f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
        ending = f"The command {how}."
        if exit_code in (EX_TEMPFAIL, EX_NOPERM):
            outcome: Outcome = "retry" if exit_code == EX_TEMPFAIL else "blocked"
            return Verdict(outcome, stderr_tail or output or ending)
        return Verdict("failed", f"{ending}\n{stderr_tail or output}".rstrip())


class Lines:
    """Hands on a stream's whole lines. One that is too long is cut, and so says nothing."""

    def __init__(self, take: Callable[[str], None]) -> None:
        self._take = take
        self._line = bytearray()

    def feed(self, chunk: bytes) -> None:
        for index, piece in enumerate(chunk.split(b"\n")):
            if index:
                self.end_line()
            self._line += piece[: LINE_BYTES - len(self._line)]

    def end_line(self) -> None:
        if self._line:
            self._take(self._line.decode(errors="replace"))
            self._line.clear()


class AgentParser:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._output, self._errors = Lines(reader.feed), Lines(reader.feed_log)

    def feed(self, chunk: bytes) -> None:
        self._output.feed(chunk)

    def feed_errors(self, chunk: bytes) -> None:
        self._errors.feed(chunk)

    def has_outage(self) -> bool:
        return self._reader.outage is not None

    def report(self, exit_code: int, stderr_tail: str) -> Report:
        self._output.end_line()
        self._errors.end_line()
        return self._reader.report(exit_code, stderr_tail)


class Tail:
    """The end of a stream, as text that fits in a result."""

    def __init__(self) -> None:
        self._end = b""

    def feed(self, chunk: bytes) -> None:
        self._end = (self._end + chunk)[-TAIL_BYTES:]

    def __str__(self) -> str:
        # What stands in for a bad byte is longer than the byte.
        text = self._end.decode(errors="replace").replace("\0", "\ufffd")
        return text.encode()[-TAIL_BYTES:].decode(errors="ignore").strip()


class Output:
    """Hands a turn's two streams to its log and its parser."""

    def __init__(self, parser: OutputParser, log: Callable[[bytes], None]) -> None:
        self.stderr = Tail()
        self.parser = parser
        self._log = log

    def on_stdout(self, chunk: bytes) -> None:
        self._log(chunk)
        self.parser.feed(chunk)

    def on_stderr(self, chunk: bytes) -> None:
        self._log(chunk)
        self.stderr.feed(chunk)
        self.parser.feed_errors(chunk)

    def report(self, exit_code: int) -> Report:
        return self.parser.report(exit_code, str(self.stderr))
