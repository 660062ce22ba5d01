"""What a turn starts, and how its output and exit status become a verdict."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from mcp_cron.core.limits import WHOLE_RESULT_BYTES
from mcp_cron.hosts.agents import Agent, Reader, Verdict
from mcp_cron.hosts.agents.reader import Outcome

EX_TEMPFAIL, EX_NOPERM = 75, 77
LINE_BYTES = 8 * 1024 * 1024  # holds the longest result, however JSON escapes it
TAIL_BYTES = 4096 - 256  # with a sentence before it, it is whole in a list of runs


class CannotStartError(Exception):
    """The program is at fault, whatever the event."""


class OutputParser(Protocol):
    def feed(self, chunk: bytes) -> None:
        """Take the next piece of standard output."""

    def verdict(self, exit_code: int, stderr_tail: str) -> Verdict: ...


@dataclass(frozen=True)
class Program:
    words: Sequence[str]
    parser: Callable[[], OutputParser]
    prompt: Callable[[str], str] = str  # what it is given for an event's message

    @classmethod
    def plain(cls, words: Sequence[str]) -> "Program":
        return cls(words, PlainParser)

    @classmethod
    def of_agent(cls, agent: Agent, extra_args: Sequence[str]) -> "Program":
        return cls(agent.command(extra_args), lambda: AgentParser(agent.reader()), agent.prompt)

    def find(self) -> str | None:
        """Looked up from the runner's folder, so that no workspace can stand in for it."""
        found = shutil.which(self.words[0])
        return found and os.path.abspath(found)  # noqa: PTH100

    def command(self) -> list[str]:
        if (path := self.find()) is None:
            raise CannotStartError(f"{self.words[0]} was not found, or is not executable")
        return [path, *self.words[1:]]


class PlainParser:
    def __init__(self) -> None:
        self._head = bytearray()

    def feed(self, chunk: bytes) -> None:
        # More than a result holds, so that the cut shows.
        self._head += chunk[: WHOLE_RESULT_BYTES + TAIL_BYTES - len(self._head)]

    def verdict(self, exit_code: int, stderr_tail: str) -> Verdict:
        output = self._head.decode(errors="replace").rstrip()
        if exit_code == 0:
            return Verdict("done", output)
        how = f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
        ending = f"The command {how}."
        if exit_code in (EX_TEMPFAIL, EX_NOPERM):
            outcome: Outcome = "retry" if exit_code == EX_TEMPFAIL else "blocked"
            return Verdict(outcome, stderr_tail or output or ending)
        return Verdict("failed", f"{ending}\n{stderr_tail or output}".rstrip())


class AgentParser:
    """Hands a host's reader whole lines. One that is too long is cut, and so says nothing."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._line = bytearray()

    def feed(self, chunk: bytes) -> None:
        for index, piece in enumerate(chunk.split(b"\n")):
            if index:
                self._end_line()
            self._line += piece[: LINE_BYTES - len(self._line)]

    def _end_line(self) -> None:
        if self._line:
            self._reader.feed(self._line.decode(errors="replace"))
            self._line.clear()

    def verdict(self, exit_code: int, stderr_tail: str) -> Verdict:
        self._end_line()
        return self._reader.verdict(exit_code, stderr_tail)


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
        self._parser = parser
        self._log = log

    def on_stdout(self, chunk: bytes) -> None:
        self._log(chunk)
        self._parser.feed(chunk)

    def on_stderr(self, chunk: bytes) -> None:
        self._log(chunk)
        self.stderr.feed(chunk)

    def verdict(self, exit_code: int) -> Verdict:
        return self._parser.verdict(exit_code, str(self.stderr))
