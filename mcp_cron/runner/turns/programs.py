"""Which program a profile starts, and how its output and exit status become a report."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from mcp_cron.agenda.limits import WHOLE_RESULT_BYTES
from mcp_cron.agenda.turn_records import Step
from mcp_cron.agents import acp
from mcp_cron.agents.headless import Agent, AgentReport, Reader, TurnOptions
from mcp_cron.agents.registry import AGENTS
from mcp_cron.config import Profile
from mcp_cron.runs.verdict import Failure, Message, Seen, paragraphs

EX_TEMPFAIL, EX_NOPERM = 75, 77
LINE_BYTES = 8 * 1024 * 1024  # holds the longest result, however JSON escapes it
TAIL_BYTES = 4096 - 256  # with a sentence before it, it is whole in a list of runs
ACP = "acp"
MODEL_VARIABLE = "MCP_CRON_MODEL"


class Output(ABC):
    """Takes one turn's two streams as they come, in bounded memory."""

    def __init__(self) -> None:
        self.stderr = Tail()

    @abstractmethod
    def on_stdout(self, chunk: bytes) -> None: ...

    def on_stderr(self, chunk: bytes) -> None:
        self.stderr.feed(chunk)

    def watch(self, listener: Callable[[Step], None]) -> None:  # noqa: B027
        """Have each step passed on as it happens, if the program tells of its steps."""

    def has_outage(self) -> bool:
        """Whether the program is waiting for an outage to end."""
        return False

    @abstractmethod
    def report(self, exit_code: int) -> AgentReport:
        """What the output and the exit status say of the turn."""


class CommandOutput(Output):
    """A plain command's output, whose exit status is the outcome."""

    def __init__(self) -> None:
        super().__init__()
        self._head = bytearray()
        self._end = Tail()

    def on_stdout(self, chunk: bytes) -> None:
        self._end.feed(chunk)
        # More than a result holds, so that the cut shows.
        self._head += chunk[: WHOLE_RESULT_BYTES + TAIL_BYTES - len(self._head)]

    def report(self, exit_code: int) -> AgentReport:
        output = self._head.decode(errors="replace").rstrip()
        if exit_code == 0:
            return AgentReport(Seen(messages=[Message(output)], is_command=True))
        # Scripts print their errors to either stream. The end of each is where the cause is.
        errors = self.stderr.last(TAIL_BYTES - len(self._end.last(TAIL_BYTES // 2).encode()))
        said = paragraphs(self._end.last(TAIL_BYTES - len(errors.encode())), errors)
        ending = f"The command {describe_exit(exit_code)}."
        failure = {
            EX_TEMPFAIL: Failure(said or ending, "retry"),
            EX_NOPERM: Failure(said or ending, "blocked"),
        }.get(exit_code, Failure(f"{ending}\n{said}".rstrip()))
        return AgentReport(Seen(failure=failure, is_command=True))


class AgentOutput(Output):
    """An agent's output, which goes to its reader line by line."""

    def __init__(self, reader: Reader, env: Mapping[str, str]) -> None:
        super().__init__()
        self._env = env
        self._reader = reader
        self._output, self._errors = Lines(reader.feed), Lines(reader.feed_log)

    def on_stdout(self, chunk: bytes) -> None:
        self._output.feed(chunk)

    def on_stderr(self, chunk: bytes) -> None:
        super().on_stderr(chunk)
        self._errors.feed(chunk)

    def watch(self, listener: Callable[[Step], None]) -> None:
        self._reader.watch(listener)

    def has_outage(self) -> bool:
        return self._reader.outage is not None

    def report(self, exit_code: int) -> AgentReport:
        self._output.end_line()
        self._errors.end_line()
        self._reader.read_files(self._env)
        return self._reader.report(exit_code, str(self.stderr))


def describe_exit(exit_code: int) -> str:
    """How a program ended, in words that follow its name."""
    return f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"


class Lines:
    """Passes on a stream's whole lines. One that is too long is cut, and then is not JSON."""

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


class Tail:
    """The end of a stream, as text that fits in a result."""

    def __init__(self) -> None:
        self._end = b""

    def feed(self, chunk: bytes) -> None:
        self._end = (self._end + chunk)[-TAIL_BYTES:]

    def __str__(self) -> str:
        return self.last(TAIL_BYTES)

    def last(self, size: int) -> str:
        """The text's end, in at most this many bytes."""
        # A replacement character is longer than the bad byte, so the text is cut again.
        text = self._end.decode(errors="replace").replace("\0", "\ufffd")
        return text.encode()[-size:].decode(errors="ignore").strip() if size > 0 else ""


class CannotStartError(Exception):
    """A program cannot be started, whatever the event."""


@dataclass(frozen=True)
class Program:
    """The program of one turn."""

    words: Sequence[str]
    env: Mapping[str, str]  # its whole environment
    output: Output
    # Makes its standard input from a turn's message and the job's own prompt within that.
    input_for: Callable[[str, str], str] = lambda message, _: message
    clean_up: Callable[[], list[str]] = list  # is called once it has ended, and gives cautions

    @classmethod
    def of(cls, profile: Profile, options: TurnOptions) -> "Program":
        """The program that runs a turn of this profile.

        Raises `CannotStartError`, or `CronError` for options that the agent cannot take.
        """
        path = find_program(profile)
        if (agent := agent_of(profile, path)) is None:
            model = {MODEL_VARIABLE: options.model} if options.model else {}
            words = [path, *(profile.command or ())[1:], *options.args]
            return cls(words, {**options.env, **model}, CommandOutput())
        words, env, clean_up = agent.launch(options)
        if profile.agent != ACP:
            words = [path, *words[1:]]
        input_for = partial(agent.input_for, options=options)
        output = AgentOutput(agent.reader(), options.env)
        return cls(words, {**options.env, **env}, output, input_for, clean_up)


def agent_of(profile: Profile, path: str | None = None) -> Agent | None:
    """The profile's agent, or None for a plain command. `path` is where its program is."""
    if profile.agent == ACP and profile.command:
        return acp.agent_for([path or profile.command[0], *profile.command[1:]])
    return AGENTS[profile.agent] if profile.agent else None


def program_name(profile: Profile) -> str:
    """The profile's program, as it is looked up on PATH."""
    return profile.command[0] if profile.command else AGENTS[profile.agent or ""].before[0]


def command_in(folder: Path, command: Sequence[str], path: str | None) -> list[str]:
    """A check's or `prepare`'s command with its program's absolute path, or a `CannotStartError`.

    A path is relative to the folder. A bare name is looked up on `path`, or else on our own PATH.
    """
    name, *arguments = command
    wanted = str(folder / name) if os.path.dirname(name) else name  # noqa: PTH120
    if (found := shutil.which(wanted, path=path)) is None:
        raise CannotStartError(f"{name} was not found, or is not executable")
    return [str(Path(found).absolute()), *arguments]


def find_program(profile: Profile) -> str:
    """The absolute path of the profile's program, or else a `CannotStartError`.

    Looked up from the runner's folder, so that no workspace can stand in for it.
    """
    name = program_name(profile)
    if (found := shutil.which(name, path=profile.env.get("PATH"))) is None:
        raise CannotStartError(f"{name} was not found, or is not executable")
    if profile.agent == ACP and find_spec("acp") is None:
        raise CannotStartError(f"{name} needs the extra acp: install mcp-cron[acp]")
    return os.path.abspath(found)  # noqa: PTH100
