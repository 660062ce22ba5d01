"""The verdict on a headless turn. Each host's reader gathers the facts; the rule is here."""

import json
from abc import ABC, abstractmethod
from textwrap import shorten
from typing import Literal, NamedTuple

from click import unstyle

Outcome = Literal["done", "blocked", "retry", "failed"]

MAX_TEXT = 16_384
MAX_DENIALS = 8
MAX_LABEL = 160
TEMPORARY_STATUSES = frozenset({408, 429, *range(500, 600)})


class Verdict(NamedTuple):
    outcome: Outcome
    result: str


class Denial(NamedTuple):
    """A call that the host's permission policy refused, and the host's own way to allow it."""

    tool: str
    remedy: str
    arguments: object = None

    def __str__(self) -> str:
        match self.arguments:
            case {"command": str(command)}:
                return f"{self.tool} ({shorten(command[:MAX_TEXT], MAX_LABEL)})"
        return self.tool


class Reader(ABC):
    """Reads one turn's standard output, a JSON value on each line."""

    host: str

    def __init__(self) -> None:
        self.finished = False
        self.answer = ""
        self.error = ""
        self.error_is_temporary = False
        self._denials: dict[str, str] = {}
        self._denied_acks: dict[str, str] = {}
        self._report: Verdict | None = None

    @abstractmethod
    def read(self, record: object) -> None:
        """Note what one record says. One of an unknown shape says nothing."""

    def advice(self, remedies: list[str]) -> str:
        """How to allow all that was refused."""
        return " ".join(remedies)

    def feed(self, line: str) -> None:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            return
        self.read(record)

    def deny(self, denial: Denial) -> None:
        is_ack = denial.tool.endswith("ack_event")
        denials = self._denied_acks if is_ack else self._denials
        if len(denials) < MAX_DENIALS:
            denials[str(denial)[:MAX_TEXT]] = denial.remedy
        if is_ack:
            self._report = _report_in(denial.arguments) or self._report

    def verdict(self, exit_code: int, stderr_tail: str) -> Verdict:
        if self.error and self.error_is_temporary:
            return Verdict("retry", self.error)
        if self._denials:
            return self._blocked(self._denials)
        if self.error:
            return Verdict("failed", self.error)
        if exit_code == 0:
            # A refused `ack_event` is not refused work. What the model meant to report stands.
            if self._report:
                return Verdict(self._report.outcome, _paragraphs(self._report.result, self.answer))
            if self.finished:
                return Verdict("done", self.answer)
            if self._denied_acks:
                return self._blocked(self._denied_acks)
        ending = f"{self.host} exited with status {exit_code} and did not finish its turn."
        return Verdict("failed", _paragraphs(ending, unstyle(stderr_tail)))

    def _blocked(self, denials: dict[str, str]) -> Verdict:
        refused = f"{self.host} was not allowed to use {', '.join(denials)}."
        advice = self.advice(list(dict.fromkeys(denials.values())))
        return Verdict("blocked", _paragraphs(f"{refused} {advice}", self.error, self.answer))


def _report_in(arguments: object) -> Verdict | None:
    """The ending that these arguments of `ack_event` report."""
    match arguments:
        case {"outcome": "done" | "blocked" | "retry" | "failed" as outcome, **rest}:
            result = rest.get("result")
            return Verdict(outcome, result if isinstance(result, str) else "")
    return None


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))
