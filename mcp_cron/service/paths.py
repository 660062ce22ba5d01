"""Which paths a file trigger may watch."""

from collections.abc import Sequence
from pathlib import Path

from mcp_cron.core.text import quoted
from mcp_cron.errors import CronError


def watched_path(path: str, workspace: str | None, roots: Sequence[Path], store: Path) -> str:
    """The path or glob, absolute and with its links resolved."""
    allowed = [*([Path(workspace)] if workspace else []), *roots]
    if not allowed:
        raise CronError("not_allowed", "This server has no --workspace or --watch-root to watch.")
    resolved = (allowed[0] / path).resolve()
    if resolved.is_relative_to(store) or not any(map(resolved.is_relative_to, allowed)):
        folders = ", ".join(map(str, allowed))
        raise CronError("not_allowed", f"{quoted(path)} must be in {folders}, outside the store.")
    return str(resolved)
