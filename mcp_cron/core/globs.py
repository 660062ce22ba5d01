"""Braces in a glob, as in `*.{ts,tsx}`."""

import re
from functools import lru_cache
from itertools import product
from math import prod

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
