"""What a check reports."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    check: str
    # A warning may be just as the user wants it. A problem needs fixing.
    status: Literal["ok", "warning", "problem"]
    message: str
    remedy: str | None = None
