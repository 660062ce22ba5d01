"""The hosts that can run a turn headless: how to start each, and how to read what it did."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mcp_cron.hosts.agents.reader import Reader, Verdict
from mcp_cron.service.message import split_at_data

__all__ = ["Agent", "Reader", "Verdict"]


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


def __getattr__(name: str) -> Any:
    """`AGENTS` has moved to `registry`, which imports this package."""
    if name != "AGENTS":
        raise AttributeError(name)
    from mcp_cron.hosts.registry import AGENTS

    return AGENTS
