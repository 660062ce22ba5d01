"""Each turn's output, in a private file. The files are bounded, each and together."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from mcp_cron.runner.console import say
from mcp_cron.service.replies import EventView
from mcp_cron.stores.files import make_private_folder

HEAD_BYTES = 15 * 1024 * 1024
TAIL_BYTES = 1024 * 1024
TOTAL_BYTES = 100 * 1024 * 1024
MOST_FILES = 1000


class Log:
    """Keeps the start and the end of the output. A failure to write does not fail the turn."""

    def __init__(self, home: Path, event: EventView) -> None:
        self._size = 0
        self._tail = bytearray()
        self._file: BinaryIO | None = None
        self._folder = home / "logs"
        self.path: str | None = None
        event_id = "".join(filter(str.isalnum, event["event_id"]))[:8]
        path = self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{event_id}.log"
        try:
            make_private_folder(self._folder)
            self._file = open(path, "xb", 0, opener=partial(os.open, mode=0o600))  # noqa: SIM115
            self.path = str(path)
        except OSError as error:
            say(f"This turn has no log: {error}", err=True)

    def write(self, chunk: bytes) -> None:
        room = max(0, HEAD_BYTES - self._size)
        self._size += len(chunk)
        self._put(chunk[:room])
        self._tail += chunk[room:]
        del self._tail[:-TAIL_BYTES]

    def close(self) -> None:
        if (left_out := self._size - HEAD_BYTES - TAIL_BYTES) > 0:
            self._put(f"\n[{left_out:,} bytes left out]\n".encode())
        self._put(bytes(self._tail))
        if self._file:
            self._file.close()
            self._file = None
        with suppress(OSError):  # another runner may be pruning too
            prune(self._folder)

    def _put(self, content: bytes) -> None:
        if self._file and content:
            with suppress(OSError):
                self._file.write(content)


def prune(folder: Path) -> None:
    """Remove the oldest logs past the bounds."""
    with os.scandir(folder) as entries:
        logs = [entry for entry in entries if entry.name.endswith(".log")]
    total = 0
    for count, log in enumerate(sorted(logs, key=lambda log: log.name, reverse=True), 1):
        total += log.stat().st_size
        if total > TOTAL_BYTES or count > MOST_FILES:
            Path(log).unlink(missing_ok=True)
