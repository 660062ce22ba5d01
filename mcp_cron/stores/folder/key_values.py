"""The folder store's key-value store: a folder for each kind, a file for each document."""

import json
from pathlib import Path
from urllib.parse import quote, unquote

from mcp_cron.stores.base import Document
from mcp_cron.stores.errors import reporting_os_errors
from mcp_cron.stores.files import make_private_folder, read_if_there, sync_folder, write_whole


class FolderKeyValues:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, kind: str, key: str) -> Path:
        return self._folder / kind / f"{quote(key, safe='')}.json"

    def get(self, kind: str, key: str) -> Document | None:
        with reporting_os_errors(self._folder):
            try:
                document = json.loads(read_if_there(self._path(kind, key)) or b"null")
            except ValueError:  # a power cut can empty an unsynced one
                return None
        return document if isinstance(document, dict) else None

    def items(self, kind: str, prefix: str = "") -> dict[str, Document]:
        with reporting_os_errors(self._folder):
            keys = [unquote(path.stem) for path in (self._folder / kind).glob("*.json")]
        found = {key: self.get(kind, key) for key in keys if key.startswith(prefix)}
        return {key: document for key, document in found.items() if document is not None}

    def put(self, kind: str, key: str, document: Document, *, synced: bool = True) -> None:
        with reporting_os_errors(self._folder):
            make_private_folder(self._folder)
            make_private_folder(self._folder / kind)
            write_whole(self._path(kind, key), json.dumps(document).encode(), synced=synced)

    def delete(self, kind: str, key: str) -> None:
        with reporting_os_errors(self._folder):
            try:
                self._path(kind, key).unlink()
            except FileNotFoundError:
                return
            sync_folder(self._folder / kind)  # a revoked token must stay revoked
