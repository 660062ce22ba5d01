"""Keeping users' text within bounds, visibly."""

SHORT_CHARACTERS = 200
CUT_MARK = "… [cut: too long]"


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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
