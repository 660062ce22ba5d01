"""Keeping users' text within bounds, visibly."""

import re

SHORT_CHARACTERS = 200
CUT_MARK = "… [cut: too long]"
# What a terminal obeys (controls, the marks that reorder a line) or cannot encode.
UNPRINTABLE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
)


def shorten(text: str, characters: int = SHORT_CHARACTERS) -> str:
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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
