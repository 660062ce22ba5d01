"""Reads users' text, and keeps it within bounds when it is stored or shown."""

import json
import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any, Protocol

SHORT_CHARACTERS = 200
CUT_MARK = "… [cut: too long]"
# What a terminal obeys (controls, the marks that reorder a line) or cannot encode.
UNPRINTABLE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
)


class NotTextError(ValueError):
    """Some bytes are not text, from the given line on."""

    def __init__(self, line: int) -> None:
        super().__init__(f"not UTF-8 at line {line}")
        self.line = line


def decode(content: bytes) -> str:
    """Read what a user saved or piped in: UTF-8, or the UTF-16 that PowerShell writes."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise NotTextError(content.count(b"\n", 0, error.start) + 1) from None


def shorten(text: str, characters: int = SHORT_CHARACTERS) -> str:
    """The text in at most so many characters, with an ellipsis if it was cut."""
    return text if len(text) <= characters else text[: characters - 1] + "…"


def cut(text: str, size: int) -> str:
    """The text as every store can hold it, in at most `size` bytes."""
    encoded = text[: size + 1].replace("\0", "\ufffd").encode(errors="replace")
    if len(encoded) <= size:
        return encoded.decode()
    return encoded[: size - len(CUT_MARK.encode())].decode(errors="ignore") + CUT_MARK


def quoted(value: object) -> str:
    """A user's value as a message shows it: short, with control characters escaped."""
    return repr(shorten(value, 60)) if isinstance(value, str) else shorten(repr(value), 60)


def printable(text: str) -> str:
    """The text with its lines and tabs, and whatever else a terminal would obey spelled out."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Printable text on a single line, for a table or a log."""
    return printable(" ".join(text.split()))


class Titled(Protocol):
    """A job, event or run."""

    @property
    def name(self) -> str | None: ...

    @property
    def prompt(self) -> str: ...


def title(work: Titled | Mapping[str, Any], characters: int = 60) -> str:
    """What to call a job, event or run, or a view of one: its name, or how its prompt begins."""
    if isinstance(work, Mapping):
        return shorten(one_line(work["name"] or work["prompt"]), characters)
    return shorten(one_line(work.name or work.prompt), characters)


def first_few(names: Sequence[str], most: int = 20) -> str:
    """List the first names, and count the others."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as `1 job` or `2,000 jobs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def hashed_key(*parts: object) -> str:
    """A key, or a piece of one, that gives away none of its parts."""
    return sha256(repr(parts).encode()).hexdigest()[:16]
