"""Asking the person at the terminal about a denied call."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import click

from mcp_cron.agenda.turn_records import Denied
from mcp_cron.permissions.calls import FileEdit, ServerTool, ShellLine, read_call
from mcp_cron.permissions.grants import Allowance, show_call, visible
from mcp_cron.permissions.proposals import typed_rule
from mcp_cron.permissions.records import TurnRecord
from mcp_cron.runner.approving import proposal_for_call, why_not
from mcp_cron.runner.trial import Decision
from mcp_cron.text import printable

CHOICES = {"y": "grant that to this job", "o": "this call, once", "e": "edit the rule", "n": "no"}
SPELLED_OUT = {"yes": "y", "once": "o", "edit": "e", "no": "n"}
HOW_TO_TYPE: dict[type, str] = {
    ShellLine: 'The first words of the command, such as "npm test"',
    ServerTool: "SERVER/TOOL or SERVER/*",
    FileEdit: '"edits" for every file in the job\'s folder',
}
LONGEST_ANSWER = 4096


@dataclass(frozen=True)
class PersonAtTerminal:
    """Asks about each denied call on the terminal.

    Answers come from standard input, whose end means no. `err` leaves the output to JSON.
    """

    err: bool

    def tell(self, text: str) -> None:
        """Show a sentence."""
        click.echo(printable(text), err=self.err)

    async def decide(self, turn: TurnRecord, call: Denied, so_far: Allowance) -> Decision:
        """Show a denied call with a proposed rule, and read the answer."""
        proposed, exactly = proposal_for_call(turn, call), Allowance(calls=(call,))
        self.tell(f"\nIn {visible(turn.folder)}\nDenied: {show_call(call)}")
        if proposed:
            self.tell(f"Proposed rule: {'; '.join(proposed.in_words())}")
            self._warn(so_far, proposed)
        else:
            self.tell("No rule is proposed for it.")
        if not_once := why_not(turn, exactly):
            self.tell(not_once)
        is_offered = {
            "y": bool(proposed),
            "o": not not_once,
            "e": type(read_call(call, turn.agent)) in HOW_TO_TYPE,
            "n": True,
        }
        while True:
            choice = await self._choose([key for key in CHOICES if is_offered[key]])
            if choice == "y":
                return Decision(for_good=proposed)
            if choice == "o":
                return Decision(once=exactly)
            if choice == "n":
                return Decision()
            if typed := await self._read_rule(turn, call):
                self.tell(f"Your rule: {'; '.join(typed.in_words())}")
                self._warn(so_far, typed)
                return Decision(for_good=typed)
            if not sys.stdin.isatty():
                return Decision()

    def _warn(self, so_far: Allowance, added: Allowance) -> None:
        warning = (so_far | added).warning()
        if warning and not so_far.warning():
            self.tell(f"Warning: {warning}")

    async def _choose(self, offered: list[str]) -> str:
        while True:
            line = await self._ask(", ".join(f"[{key}] {CHOICES[key]}" for key in offered) + "?")
            word = "n" if line is None else line.lower()
            choice = SPELLED_OUT.get(word, word)
            if choice in offered:
                return choice
            # The next line of a pipe is meant for the next question.
            if not sys.stdin.isatty():
                self.tell("That is none of those, so it counts as no.")
                return "n"

    async def _read_rule(self, turn: TurnRecord, call: Denied) -> Allowance | None:
        text = await self._ask(f"{HOW_TO_TYPE[type(read_call(call, turn.agent))]}:")
        try:
            typed = Allowance(typed_rule(text or "", call, turn.agent))
        except ValueError as mistake:
            self.tell(f"That rule {mistake}.")
            return None
        if not typed.covers(call, Path(turn.folder), turn.agent):
            self.tell('That rule would not allow this call. Between several commands, put ", ".')
            return None
        if reason := why_not(turn, typed):
            self.tell(reason)
            return None
        return typed

    async def _ask(self, question: str) -> str | None:
        click.echo(f"{question} ", nl=False, err=self.err)
        line = await _in_background(_read_line)
        if not (line and sys.stdin.isatty()):
            self.tell(line.strip())
        return line.strip() if line else None


def _read_line() -> str:
    # Not through `sys.stdin`: Python cannot exit while a thread holds that buffer's lock.
    try:
        with open(0, "rb", buffering=0, closefd=False) as standard_input:
            return standard_input.readline(LONGEST_ANSWER).decode("utf-8-sig", "replace")
    except OSError:
        return ""


async def _in_background(read: Callable[[], str]) -> str:
    """Wait for a read that cannot be interrupted. On Ctrl-C its thread is left behind."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()
    Thread(target=lambda: line.set_result(read()), name="answer", daemon=True).start()
    return await asyncio.wrap_future(line)
