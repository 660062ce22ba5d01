"""From a file's bytes to the reader of its format."""

import json
from typing import Any, Literal

from mcp_cron.errors import CronError
from mcp_cron.hosts.install import jsonc
from mcp_cron.importers import claude_code, crontab, native, openclaw
from mcp_cron.importers.reading import Reading
from mcp_cron.stores.errors import too_new
from mcp_cron.stores.folder.snapshot import VERSION

Format = Literal["crontab", "system-crontab", "claude-code", "openclaw", "mcp-cron"]
MOST_BYTES = 5_000_000
ROOM_FOR_ENDED_JOBS = 4000  # which are left out, but cost as much to read as any other
JSON_STARTS = ("{", "[", "//", "/*", "```json")  # the last is refused, but as JSON
# The key that holds the entries, and their reader.
JSON_READERS = {
    "claude-code": ("tasks", claude_code.read),
    "openclaw": ("jobs", openclaw.read),
    "mcp-cron": ("jobs", native.read),
}


def read(content: bytes, wanted: Format | None, reading: Reading) -> Format:
    """Read the file as `wanted`, or else as what it looks like. Gives the format."""
    text = _text(content)
    if wanted is None and not text.lstrip().startswith(JSON_STARTS):
        wanted = "crontab"
    if wanted == "crontab" or wanted == "system-crontab":
        crontab.read(text, reading, user_column=wanted == "system-crontab")
        return wanted

    document = _json(text)
    found = wanted or _format_of(document)
    key, reader = JSON_READERS[found]
    if found == "mcp-cron":
        _check_version(document)
    entries = _entries(document, key)
    _check_count(entries, reading.limits.max_jobs)
    reader(entries, reading)
    return found


def _text(content: bytes) -> str:
    if len(content) > MOST_BYTES:
        raise CronError(
            "limit_reached", "The file is over 5 MB, the most that is imported at once."
        )
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"The file is not UTF-8 at line {line}. Save it as UTF-8, and try again."
        raise CronError("invalid_argument", message) from None


def _json(text: str) -> Any:
    try:
        return jsonc.load(text)  # people edit these files, and OpenClaw allows them comments
    except (ValueError, RecursionError) as error:
        raise CronError("invalid_argument", f"The file is not valid JSON: {error}.") from None


def _format_of(document: Any) -> Format:
    if isinstance(document, dict) and "tasks" in document:
        return "claude-code"
    if isinstance(document, dict) and "jobs" not in document:
        raise CronError(
            "invalid_argument",
            'The file is JSON of no known format: it has no "tasks", as Claude Code\'s has, and '
            'no "jobs", as OpenClaw\'s, an export and a state.json have.',
        )
    entries = [entry for entry in _entries(document, "jobs") if isinstance(entry, dict)]
    if any("schedule" in entry and "payload" in entry for entry in entries):
        return "openclaw"
    return "claude-code" if isinstance(document, list) else "mcp-cron"


def _entries(document: Any, key: str) -> list[Any]:
    entries = document.get(key) if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise CronError("invalid_argument", f'The file has no list of "{key}".')
    return entries


def _check_count(entries: list[Any], max_jobs: int) -> None:
    if len(entries) > (most := max_jobs + ROOM_FOR_ENDED_JOBS):
        raise CronError(
            "limit_reached",
            f"Nothing was imported. The file has {len(entries):,} entries, and at most {most:,} "
            f"are read: {max_jobs:,} jobs (--max-jobs) and {ROOM_FOR_ENDED_JOBS:,} that have "
            "ended. Remove those that have ended, or split the file.",
        )


def _check_version(document: Any) -> None:
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise too_new("The file", version, VERSION)
