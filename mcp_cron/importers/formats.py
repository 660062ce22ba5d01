"""From a file's bytes to the reader of its format."""

from pathlib import Path
from typing import Any, Literal, get_args

import click

from mcp_cron.agents.install import jsonc
from mcp_cron.errors import Code, CronError
from mcp_cron.importers import claude_code, claude_task, codex, crontab, hermes, native, openclaw
from mcp_cron.importers.reading import Reading
from mcp_cron.jobfiles import front_matter
from mcp_cron.stores.base import too_new
from mcp_cron.stores.folder.layout import VERSION
from mcp_cron.text import NotTextError, decode, quoted

Format = Literal[
    "crontab",
    "system-crontab",
    "claude-code",
    "claude-task",
    "codex",
    "hermes",
    "nanobot",
    "openclaw",
    "mcp-cron",
]
MOST_BYTES = 5_000_000
ROOM_FOR_ENDED_JOBS = 4000  # which are left out, but cost as much to read as any other
JSON_STARTS = ("{", "[", "//", "/*", "```json")  # the last is refused, but as JSON
# The key that holds the entries, and their reader.
JSON_READERS = {
    "claude-code": ("tasks", claude_code.read),
    "hermes": ("jobs", hermes.read),
    "nanobot": ("jobs", openclaw.read),
    "openclaw": ("jobs", openclaw.read),
    "mcp-cron": ("jobs", native.read),
}
# These have a file for each job, in a folder of its own.
ONE_JOB_READERS = {"codex": codex.read, "claude-task": claude_task.read}
FILE_NAMES: dict[Format, str] = {"codex": "automation.toml", "claude-task": "SKILL.md"}
NO_KNOWN_FORMAT = f"The file is of no known format: {', '.join(get_args(Format))}."


def read_path(path: str, wanted: Format | None, reading: Reading) -> Format:
    """Read what the path names into the import, and give its format.

    It is a file, a folder of Codex's or Claude's tasks, or `-` for standard input.
    """
    if path == "-" or not Path(path).is_dir():
        reading.file = None if path == "-" else Path(path).absolute()
        return read(_content(path), wanted, reading)
    for found, name in FILE_NAMES.items():
        files = sorted([*Path(path).glob(name), *Path(path).glob(f"*/{name}")])
        if files and wanted in (None, found):
            _check_count(files, reading.limits.max_jobs)
            for file in files:
                with reading.at(file.relative_to(path).as_posix()):
                    reading.file = file
                    ONE_JOB_READERS[found](_text(_content(str(file))), reading)
            return found
    names = " or ".join(FILE_NAMES.values())
    message = f"{quoted(path)} is a folder, and neither it nor a folder in it holds an {names}."
    raise CronError("invalid_argument", f"{message} For jobs' own files, use `mcp-cron apply`.")


def read(content: bytes, wanted: Format | None, reading: Reading) -> Format:
    """Read the file as `wanted`, or else as what it looks like. Gives the format."""
    text = _text(content)
    found = wanted or _format_named(reading.file) or _text_format_of(text)
    if found is None or found in JSON_READERS:
        return _read_json(text, found, reading)
    if found in ONE_JOB_READERS:
        with reading.at(reading.file.name if reading.file else FILE_NAMES[found]):
            ONE_JOB_READERS[found](text, reading)
        return found
    crontab.read(text, reading, user_column=found == "system-crontab")
    if not (wanted or reading.jobs or reading.left_out) and crontab.is_other_settings(text):
        raise CronError("invalid_argument", NO_KNOWN_FORMAT)
    return found


def _content(file: str) -> bytes:
    try:
        with click.open_file(file, "rb") as stream:
            content: bytes = stream.read(MOST_BYTES + 1)
    except OSError as error:
        code: Code = "not_found" if isinstance(error, FileNotFoundError) else "invalid_argument"
        raise CronError(code, f"Cannot read {quoted(file)}: {error.strerror}.") from None
    return content


def _format_named(file: Path | None) -> Format | None:
    return next((found for found, name in FILE_NAMES.items() if file and file.name == name), None)


def _text_format_of(text: str) -> Format | None:
    """The format that a text looks like, or None for JSON."""
    if text.lstrip().startswith(JSON_STARTS):
        return None
    if front_matter.has_front_matter(text):
        return "claude-task"
    return "codex" if codex.SIGN.search(text.replace("\r", "\n")) else "crontab"


def _read_json(text: str, wanted: Format | None, reading: Reading) -> Format:
    document = _json(text)
    found = wanted or _format_of(document)
    key, reader = JSON_READERS[found]
    if found == "mcp-cron":
        _check_version(document)
    entries = _entries(document, key)
    _check_count(entries, reading.limits.max_jobs)
    reader(entries, reading)
    if isinstance(document, dict) and document.get("hasMore") is True:
        with reading.at("the file"):
            reading.warn("It is only one page of a listing, so other jobs are missing from it.")
    return found


def _text(content: bytes) -> str:
    if len(content) > MOST_BYTES:
        raise CronError(
            "limit_reached", "The file is over 5 MB, the most that is imported at once."
        )
    if content.startswith(b"SQLite format 3"):
        raise CronError(
            "invalid_argument",
            "A database is not read. For OpenClaw's, import what `openclaw cron list --all --json` "
            "prints.",
        )
    try:
        return decode(content)
    except NotTextError as error:
        message = f"The file is {error}. Save it as UTF-8, and try again."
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
            'no "jobs", as the others have.',
        )
    entries = [entry for entry in _entries(document, "jobs") if isinstance(entry, dict)]
    scheduled = [entry for entry in entries if "schedule" in entry]
    if payloads := [entry["payload"] for entry in scheduled if "payload" in entry]:
        kinds = (payload.get("kind") for payload in payloads if isinstance(payload, dict))
        return "nanobot" if any(kind in openclaw.NANOBOT_KINDS for kind in kinds) else "openclaw"
    if any("turn" not in entry and "cron" not in entry for entry in scheduled):
        return "hermes"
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
