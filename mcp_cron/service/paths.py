"""Which paths a file trigger may watch."""

import os
from collections.abc import Sequence
from pathlib import Path

from mcp_cron.core.globs import MOST_SPELLINGS, has_plain_braces
from mcp_cron.errors import CronError
from mcp_cron.text import quoted

PATH_CHARACTERS = 1024


def watched_path(path: str, workspace: str | None, roots: Sequence[Path], store: Path) -> str:
    """The path or glob, absolute and with its links resolved."""
    if len(path) > PATH_CHARACTERS:
        message = f"`path` is over {PATH_CHARACTERS} characters."
        raise CronError("invalid_argument", message)
    if not has_plain_braces(path):
        raise CronError(
            "invalid_argument",
            f"Braces in `path` hold plain choices, as in *.{{ts,tsx}}: no slash, no braces within "
            f"braces, and at most {MOST_SPELLINGS} combinations. For more, make several triggers.",
        )
    allowed = [*([Path(workspace)] if workspace else []), *roots]
    if not allowed:
        raise CronError(
            "not_allowed",
            "No folder may be watched, because mcp-cron has neither --workspace nor --watch-root. "
            "It must be started with one, such as --workspace PROJECT.",
        )
    # Unlike those of pathlib, these two raise nothing for an unknown user or a loop of links.
    resolved = Path(os.path.realpath(allowed[0] / os.path.expanduser(path)))  # noqa: PTH111
    if resolved.is_relative_to(store):
        message = f"{quoted(path)} is in the store, which cannot be watched."
        raise CronError("not_allowed", message)
    if not any(map(resolved.is_relative_to, allowed)):
        raise CronError(
            "not_allowed",
            f"{quoted(path)} is, or links to, a place outside the folders that may be watched: "
            f"{', '.join(map(str, allowed))}. --watch-root adds another.",
        )
    return str(resolved)
