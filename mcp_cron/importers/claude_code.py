"""Claude Code's `.claude/scheduled_tasks.json`."""

from typing import Any

from mcp_cron.errors import CronError
from mcp_cron.importers.foreign import Milliseconds, Shape, moment, take_cron
from mcp_cron.importers.reading import Reading


class Task(Shape):
    cron: str
    prompt: str
    recurring: bool | None = None
    created_at: Milliseconds | None = None


def read(tasks: list[Any], reading: Reading) -> None:
    for number, entry in enumerate(tasks, 1):
        with reading.at("entry", number):
            _take(Task.parse(entry), reading)


def _take(task: Task, reading: Reading) -> None:
    given = {"cron": task.cron, "prompt": task.prompt, "recurring": bool(task.recurring)}
    if task.recurring:
        take_cron(reading, given)
    elif task.created_at is None:
        raise CronError("invalid_argument", "A one-shot needs createdAt, to say when it is due.")
    else:
        take_cron(reading, given, since=moment(task.created_at))
