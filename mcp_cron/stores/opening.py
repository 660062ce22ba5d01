"""From what `--store` says to a store."""

from pathlib import Path

from mcp_cron.stores.base import Store
from mcp_cron.stores.folder import FolderStore


def open_store(location: str) -> Store:
    """It touches nothing yet, so a server starts even when its store is in trouble."""
    return FolderStore(Path(location).expanduser().absolute())
