"""OpenClaw's `cron/jobs.json`."""

from collections import Counter
from datetime import timedelta
from math import ceil
from typing import Any, TypeVar

from pydantic import Field

from mcp_cron.core.arguments import LOOKS_LIKE_ID
from mcp_cron.core.limits import NAME_CHARACTERS
from mcp_cron.errors import CronError
from mcp_cron.importers.foreign import Milliseconds, Shape, moment, take_cron, take_timer
from mcp_cron.importers.reading import Reading
from mcp_cron.text import one_line, quoted, shorten
from mcp_cron.timing.durations import format_duration
from mcp_cron.timing.times import format_utc, with_midnight

Value = TypeVar("Value")
GUARDS = ("trigger", "condition", "script")
ROOM_FOR_A_NUMBER = 10


class Schedule(Shape):
    kind: str
    expr: str | None = None
    tz: str | None = None
    stagger_ms: Milliseconds | None = None
    at: Milliseconds | str | None = Field(default=None, union_mode="left_to_right")
    at_ms: Milliseconds | None = None  # in older files
    every_ms: Milliseconds | None = None
    anchor_ms: Milliseconds | None = None


class Payload(Shape):
    kind: str
    message: str | None = None
    text: str | None = None
    tools_allow: list[str] | None = None


class Delivery(Shape):
    mode: str = "none"


class Entry(Shape):
    name: str | None = None
    enabled: bool = True
    created_at_ms: Milliseconds | None = None
    schedule: Schedule
    payload: Payload
    delivery: Delivery | None = None


def read(entries: list[Any], reading: Reading) -> None:
    names: Counter[str] = Counter()
    for number, raw in enumerate(entries, 1):
        with reading.at("entry", number):
            entry = Entry.parse(raw)
            _check_unguarded(raw)
            given = {"prompt": _prompt(entry.payload), "name": _unique(entry.name or "", names)}
            _take(entry, given, reading)
            if entry.payload.tools_allow is not None:
                reading.warn("toolsAllow is not carried over. The host's own permissions apply.")
            if entry.delivery and entry.delivery.mode != "none":
                reading.warn("delivery is not carried over. `mcp-cron runs` shows the results.")


def _check_unguarded(raw: dict[str, Any]) -> None:
    if any(part.get(key) for part in (raw, raw["schedule"], raw["payload"]) for key in GUARDS):
        raise CronError(
            "invalid_argument", "It has a script or a condition, and would run here without it."
        )


def _prompt(payload: Payload) -> str:
    match payload.kind.strip().lower():
        case "agentturn":
            return _needed(payload.message, "payload.message")
        case "systemevent":
            return _needed(payload.text, "payload.text")
    raise CronError(
        "invalid_argument",
        f"payload.kind is {quoted(payload.kind)}. Only the prompts of agentTurn and systemEvent "
        "can be imported: no script or command runs here.",
    )


def _unique(name: str, names: Counter[str]) -> str | None:
    """OpenClaw's names are free text, and may repeat."""
    name = shorten(one_line(name), NAME_CHARACTERS - ROOM_FOR_A_NUMBER)
    if not name or LOOKS_LIKE_ID.fullmatch(name):
        return None
    names[name.casefold()] += 1
    return name if (count := names[name.casefold()]) == 1 else f"{name} ({count})"


def _take(entry: Entry, given: dict[str, Any], reading: Reading) -> None:
    schedule, enabled = entry.schedule, entry.enabled
    match schedule.kind.strip().lower():
        case "cron":
            jitter = _duration(schedule.stagger_ms) if schedule.stagger_ms else None
            cron = {"cron": _five_fields(schedule), "timezone": schedule.tz, "jitter": jitter}
            take_cron(reading, given | cron, enabled=enabled)
        case "at":
            # OpenClaw reads a time without an offset as UTC.
            once = {"at": _time(schedule), "timezone": "UTC"}
            take_timer(reading, given | once, enabled=enabled)
        case "every":
            start = entry.created_at_ms if schedule.anchor_ms is None else schedule.anchor_ms
            anchor = None if start is None else moment(start)
            every = {"every": _period(schedule, reading)}
            take_timer(reading, given | every, anchor=anchor, enabled=enabled)
        case _:
            raise CronError(
                "invalid_argument",
                f"schedule.kind is {quoted(schedule.kind)}, not cron, at or every.",
            )


def _five_fields(schedule: Schedule) -> str:
    """OpenClaw also takes a sixth field, for seconds, in front."""
    fields = _needed(schedule.expr, "schedule.expr").split()
    return " ".join(fields[1:] if len(fields) == 6 and fields[0] == "0" else fields)


def _time(schedule: Schedule) -> str:
    at = _needed(schedule.at_ms or schedule.at, "schedule.at")
    return with_midnight(at) if isinstance(at, str) else format_utc(moment(at))


def _period(schedule: Schedule, reading: Reading) -> str:
    if (milliseconds := _needed(schedule.every_ms, "schedule.everyMs")) < 1000:
        raise CronError("invalid_argument", "schedule.everyMs must be at least 1000, one second.")
    if milliseconds % 1000:
        reading.warn("everyMs was rounded up to whole seconds.")
    return _duration(milliseconds)


def _duration(milliseconds: float) -> str:
    return format_duration(timedelta(seconds=ceil(milliseconds / 1000)))


def _needed(value: Value | None, key: str) -> Value:
    if value is None:
        raise CronError("invalid_argument", f"{key} is missing.")
    return value
