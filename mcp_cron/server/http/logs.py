"""Logs: one JSON object a line, on standard error, with no prompt, token or secret."""

import json
import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from queue import Full, Queue
from threading import Event, Thread
from typing import Any

BACKLOG_LINES = 10_000
FLUSH_SECONDS = 0.5


def fields(**values: object) -> dict[str, Any]:
    """For the `extra` of a logging call."""
    return {"fields": values}


class JsonLines(logging.Formatter):
    """A library's arguments and an exception's message may quote a request, so of those only
    the template, the type and the place are shown."""

    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.startswith("mcp_cron.") and not record.exc_info
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage() if ours else str(record.msg).partition("\n")[0],
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            frames = traceback.walk_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["stack"] = [f"{frame.f_code.co_filename}:{number}" for frame, number in frames]
        return json.dumps(line)


class UnblockingHandler(logging.Handler):
    """Writes from its own thread, and drops lines sooner than let a full pipe stop the server."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: Queue[str | Event] = Queue(BACKLOG_LINES)
        Thread(target=self._write, name="logs", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(Full):
            self._lines.put_nowait(self.format(record))

    def flush(self) -> None:
        written = Event()
        with suppress(Full):
            self._lines.put_nowait(written)
            written.wait(FLUSH_SECONDS)

    def _write(self) -> None:
        while True:
            if isinstance(line := self._lines.get(), Event):
                line.set()
            else:
                with suppress(OSError):
                    sys.stderr.write(f"{line}\n")


def log_as_json() -> None:
    handler = UnblockingHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("mcp_cron").setLevel(logging.INFO)
    logging.captureWarnings(True)
