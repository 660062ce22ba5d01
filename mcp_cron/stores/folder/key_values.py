"""The folder store's key-value store: a folder for each kind, a file for each document."""

from pathlib import Path
from urllib.parse import quote, unquote

from mcp_cron.stores.base import reporting_os_errors
from mcp_cron.stores.files import make_private_folder, read_if_there, sync_folder, write_whole


class FolderKeyValues:
    """A `KeyValueStore` in files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, kind: str, key: str) -> Path:
        return self._folder / kind / f"{quote(key, safe='')}.json"

    def read(self, kind: str, key: str) -> bytes | None:
        with reporting_os_errors(self._folder):
            return read_if_there(self._path(kind, key))

    def read_all(self, kind: str, prefix: str = "") -> dict[str, bytes]:
        with reporting_os_errors(self._folder):
            keys = [unquote(path.stem) for path in (self._folder / kind).glob("*.json")]
        found = {key: self.read(kind, key) for key in keys if key.startswith(prefix)}
        return {key: content for key, content in found.items() if content is not None}

    def write(self, kind: str, key: str, content: bytes, *, synced: bool) -> None:
        with reporting_os_errors(self._folder):
            make_private_folder(self._folder / kind)
            write_whole(self._path(kind, key), content, synced=synced)

    def delete(self, kind: str, key: str) -> None:
        with reporting_os_errors(self._folder):
            try:
                self._path(kind, key).unlink()
            except FileNotFoundError:
                return
            sync_folder(self._folder / kind)  # a revoked token must stay revoked
