"""What a check reports."""

from typing import Literal, NamedTuple

from mcp_cron.hosts.launch import NAME, shell_line


class Finding(NamedTuple):
    check: str
    # A warning may be just as the user wants it. A problem needs fixing.
    status: Literal["ok", "warning", "problem"]
    message: str
    remedy: str | None = None


def command(flags: list[str], *words: str) -> str:
    """For a remedy. `flags` lead it to the store and identity that were checked."""
    return shell_line([NAME, *words, *flags])
