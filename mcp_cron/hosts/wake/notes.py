"""What one call of a hook leaves for the next. Losing a note loses no event."""

import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from mcp_cron.hosts.files import delete_file, read_file, write_file

STALE_SECONDS = 8 * 24 * 3600  # a host ends a waiting hook after a week


class Note:
    def __init__(self, *about: object) -> None:
        self._path = _folder() / sha256(repr(about).encode()).hexdigest()[:32]

    def read(self) -> str:
        return (read_file(self._path) or b"").decode(errors="replace")

    def write(self, text: str) -> None:
        if not self._path.exists():
            _clear_stale()
        write_file(self._path, text.encode())

    def delete(self) -> None:
        delete_file(self._path)


def _folder() -> Path:
    return user_cache_path("mcp-cron", appauthor=False) / "hooks"


def _clear_stale() -> None:
    with suppress(OSError):
        for path in _folder().iterdir():
            if path.stat().st_mtime < time.time() - STALE_SECONDS:
                path.unlink()
