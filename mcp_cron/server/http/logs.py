"""Logs: one JSON object a line, on standard error, with no prompt, token or secret."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from mcp_cron.printer import Printer
from mcp_cron.worker.tasks import first_cause

FLUSH_SECONDS = 0.5


def fields(**values: object) -> dict[str, Any]:
    """The `extra` of a logging call that adds these values to its line."""
    return {"fields": values}


class JsonLines(logging.Formatter):
    """Formats a log record as one line of JSON.

    A library's arguments and an exception's message may quote a request, so of those only
    the template, the type and the place are shown.
    """

    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.startswith("mcp_cron.") and not record.exc_info
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage() if ours else str(record.msg).partition("\n")[0],
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            error = first_cause(record.exc_info[1])
            frames = traceback.walk_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["stack"] = [f"{frame.f_code.co_filename}:{number}" for frame, number in frames]
        return json.dumps(line)


class UnblockingHandler(logging.Handler):
    """Writes from its own thread, and drops lines sooner than let a full pipe stop the server."""

    def __init__(self) -> None:
        super().__init__()
        self._printer = Printer(gap_line=self._as_warning)

    def emit(self, record: logging.LogRecord) -> None:
        self._printer.print(self.format(record), err=True)

    def flush(self) -> None:
        self._printer.flush(FLUSH_SECONDS)

    def _as_warning(self, text: str) -> str:
        return self.format(logging.LogRecord(__name__, logging.WARNING, "", 0, text, (), None))


def log_as_json() -> None:
    """Send the process's logs and warnings to standard error, as JSON."""
    handler = UnblockingHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("mcp_cron").setLevel(logging.INFO)
    logging.captureWarnings(True)
