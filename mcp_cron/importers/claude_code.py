"""Claude Code's `.claude/scheduled_tasks.json`."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from mcp_cron.errors import CronError
from mcp_cron.importers.foreign import Extras, ForeignModel, Milliseconds, folder, moment, take_cron
from mcp_cron.importers.reading import Reading

LIFETIME = timedelta(days=7)


class Task(ForeignModel):
    """One entry of the file."""

    cron: str
    prompt: str
    recurring: bool | None = None
    permanent: bool | None = None
    created_at: Milliseconds | None = None


def read(tasks: list[Any], reading: Reading) -> None:
    """Add the file's tasks to the import."""
    for number, entry in enumerate(tasks, 1):
        with reading.at("entry", number):
            task = Task.parse(entry)
            if reading.file:  # each project has its own, and its ids mean nothing in another
                reading.identify(str(reading.file.resolve()), entry.get("id"), task.created_at)
            _take(task, reading)


def _take(task: Task, reading: Reading) -> None:
    given = {"cron": task.cron, "prompt": task.prompt, "recurring": bool(task.recurring)}
    project = None if reading.caller.workspace else _project_of(reading.file)
    extras = Extras(options={"workspace": project} if project else {})
    if task.recurring:
        take_cron(reading, given, extras)
        if task.permanent:
            return
        if task.created_at is not None and moment(task.created_at) + LIFETIME <= reading.now:
            reading.warn("It is past the 7 days after which Claude Code ends it. Here it goes on.")
        else:
            reading.warn("Claude Code would end it 7 days after it was made. Here it goes on.")
    elif task.created_at is None:
        raise CronError("invalid_argument", "A one-shot needs createdAt, to say when it is due.")
    else:
        take_cron(reading, given, extras, since=moment(task.created_at))


def _project_of(file: Path | None) -> str | None:
    return folder(str(file.parents[1])) if file and file.parent.name == ".claude" else None
