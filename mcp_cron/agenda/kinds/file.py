"""Due when a file, a folder or the files of a glob change."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, Literal, Self

from mcp_cron.agenda.kinds.base import Schedule
from mcp_cron.errors import refuse_if

if TYPE_CHECKING:
    from mcp_cron.agenda.records import Job

MOST_SPELLINGS = 64
_CHOICE = re.compile(r"\{([^{}/]*,[^{}/]*)\}")
_ANY_CHOICE = re.compile(r"\{[^{}]*,")


def has_wildcard(piece: str) -> bool:
    return bool(set("*?[") & set(piece) or _CHOICE.search(piece))


def has_plain_braces(glob: str) -> bool:
    """Whether its choices are few, and none holds a slash or another choice."""
    count = prod(choice.count(",") + 1 for choice in _CHOICE.findall(glob))
    return count <= MOST_SPELLINGS and not _ANY_CHOICE.search(_CHOICE.sub("", glob))


@lru_cache(maxsize=1024)
def spellings(piece: str) -> tuple[str, ...]:
    """What one part of a glob stands for, without braces."""
    if not has_plain_braces(piece):
        return (piece,)
    # Splitting leaves what was inside braces at the odd places.
    choices = [
        re.split(", ?", part) if place % 2 else [part]
        for place, part in enumerate(_CHOICE.split(piece))
    ]
    return tuple(map("".join, product(*choices)))


@dataclass(frozen=True, slots=True, kw_only=True)
class FileTrigger(Schedule):
    """A trigger that fires when files change."""

    ARGUMENTS = frozenset({"path", "timezone"})
    PAYLOAD_TITLE = "The paths that changed"

    kind: Literal["file"]
    path: str | None = None

    def check(self, job: "Job") -> None:
        refuse_if(not self.path, "A file trigger needs `path`: a file, folder or glob.")

    def describe(self, next_slot: datetime | None) -> str:
        return f"When {self.path} changes"

    def view(self) -> dict[str, Any]:
        return {"path": self.path}

    def has_timing_of(self, other: Self) -> bool:
        return self.path == other.path
