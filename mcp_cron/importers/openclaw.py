"""OpenClaw's `cron/jobs.json`, and nanobot's, which has the same shape."""

from datetime import timedelta
from math import ceil
from typing import Annotated, Any

from pydantic import Field

from mcp_cron.agenda.argument_values import Number
from mcp_cron.errors import CronError
from mcp_cron.importers import foreign
from mcp_cron.importers.foreign import (
    Extras,
    ForeignModel,
    Milliseconds,
    moment,
    needed,
    take_cron,
    take_timer,
    unique_name,
    why_guarded,
)
from mcp_cron.importers.reading import Reading
from mcp_cron.text import quoted
from mcp_cron.timing.durations import format_duration
from mcp_cron.timing.times import format_utc, with_midnight

REFUSED = ("trigger", "condition", "script")
NANOBOT_KINDS = ("agent_turn", "system_event")


class Schedule(ForeignModel):
    """When a job runs: by cron, at a time, or at an interval."""

    kind: str
    expr: str | None = None
    tz: str | None = None
    stagger_ms: Milliseconds | None = None
    at: Milliseconds | str | None = Field(default=None, union_mode="left_to_right")
    at_ms: Milliseconds | None = None  # in older files
    every_ms: Milliseconds | None = None
    anchor_ms: Milliseconds | None = None


class Payload(ForeignModel):
    """What a job asks of its agent. In nanobot it also says where the result goes."""

    kind: str
    message: str | None = None
    text: str | None = None
    tools_allow: list[str] | None = None
    model: str | None = None
    timeout_seconds: Annotated[float, Field(ge=0, le=10**9), Number] | None = None
    thinking: Any = None
    fallbacks: Any = None
    deliver: bool | None = None
    channel: str | None = None
    to: Any = None
    origin_channel: str | None = None
    origin_chat_id: Any = None
    session_key: Any = None


class Delivery(ForeignModel):
    """Where a job's results go."""

    mode: str | None = None
    channel: str | None = None
    to: Any = None
    failure_destination: Any = None


class Entry(ForeignModel):
    """One job of the file."""

    name: str | None = None
    enabled: bool = True
    created_at_ms: Milliseconds | None = None
    agent_id: str | None = None
    session_target: str | None = None
    schedule: Schedule
    payload: Payload
    delivery: Delivery | None = None
    failure_alert: Any = None


def read(entries: list[Any], reading: Reading) -> None:
    """Add the file's jobs to the import."""
    for number, raw in enumerate(entries, 1):
        with reading.at("entry", number):
            entry = Entry.parse(raw)
            reading.identify("openclaw", raw.get("id"), entry.created_at_ms)
            name = unique_name(entry.name, reading.names)
            if reason := _why_left_out(entry, raw, reading):
                reading.leave_out(name or entry.payload.message or "", reason)
                continue
            if _has_condition(raw):
                message = "It has a script or a condition, and would run here without it."
                raise CronError("invalid_argument", message)
            _take(entry, {"prompt": _prompt(entry.payload), "name": name}, reading)


def _has_condition(raw: dict[str, Any]) -> bool:
    return any(part.get(key) for part in (raw, raw["schedule"], raw["payload"]) for key in REFUSED)


def _why_left_out(entry: Entry, raw: dict[str, Any], reading: Reading) -> str | None:
    """The reason to leave out one of nanobot's jobs, if there is one.

    OpenClaw's are refused, or imported with a warning.
    """
    if entry.payload.kind not in NANOBOT_KINDS:
        return None
    if entry.payload.tools_allow == []:  # which allows no tool
        return foreign.why_without_tools(reading, ["toolsAllow"])
    if not entry.payload.message:
        return "is one of nanobot's own tasks, and has no prompt"
    return why_guarded(reading, raw, raw["schedule"], raw["payload"])


def _prompt(payload: Payload) -> str:
    match payload.kind.strip().lower():
        case "agentturn" | "agent_turn" | "system_event":
            return needed(payload.message, "payload.message")
        case "systemevent":
            return needed(payload.text, "payload.text")
    raise CronError(
        "invalid_argument",
        f"payload.kind is {quoted(payload.kind)}. Only the prompts of agentTurn and systemEvent "
        "can be imported: no script or command runs here.",
    )


def _options(entry: Entry, reading: Reading) -> foreign.OptionValues:
    payload, target = entry.payload, (entry.session_target or "isolated").strip().lower()
    if payload.tools_allow is not None and payload.kind not in NANOBOT_KINDS:
        reading.warn("toolsAllow is not carried over. The host's own permissions apply.")
    foreign.warn_of_lost(reading, thinking=payload.thinking, fallbacks=payload.fallbacks)
    foreign.warn_of_lost(reading, failureAlert=entry.failure_alert)
    options = _delivery(entry, reading)
    if target == "main":
        # A conversation has its own agent and model, and cannot be timed out.
        reading.warn("It ran in the main session, so here only an open conversation takes it.")
        lost = {"model": payload.model, "timeoutSeconds": payload.timeout_seconds}
        foreign.warn_of_lost(reading, agentId=entry.agent_id, **lost)
        return options | {"deliver": "foreground"}
    if target != "isolated" or (payload.kind in NANOBOT_KINDS and payload.session_key):
        reading.warn("It continued one session. Here each run starts afresh.")
    return (
        options
        | foreign.profile(reading, entry.agent_id)
        | foreign.model(reading, payload.model)
        | foreign.timeout(reading, payload.timeout_seconds)
    )


def _delivery(entry: Entry, reading: Reading) -> foreign.OptionValues:
    payload, delivery = entry.payload, entry.delivery
    if not delivery:  # as nanobot and older versions of OpenClaw have it
        if payload.origin_channel:
            return foreign.sent_to(reading, payload.origin_channel, payload.origin_chat_id)
        if payload.deliver is None and not payload.to:
            return {}
        mode = "none" if payload.deliver is False else "announce"
        delivery = Delivery(mode=mode, channel=payload.channel, to=payload.to)
    foreign.warn_of_lost(reading, failureDestination=delivery.failure_destination)
    implied = "announce" if delivery.channel or delivery.to else "none"
    match (delivery.mode or implied).strip().lower():
        case "none":  # it is about results, and a failure is no result
            return {"notify_on": "never" if entry.failure_alert is False else "failures"}
        case "announce" | "deliver":
            return foreign.sent_to(reading, delivery.channel, delivery.to)
    reading.warn(
        f"Its delivery by {quoted(delivery.mode)} is lost. `mcp-cron runs` has the results."
    )
    return {}


def _take(entry: Entry, given: dict[str, Any], reading: Reading) -> None:
    schedule, extras = entry.schedule, Extras(entry.enabled, _options(entry, reading))
    match schedule.kind.strip().lower():
        case "cron":
            jitter = _duration(schedule.stagger_ms) if schedule.stagger_ms else None
            cron = {"cron": _five_fields(entry), "timezone": schedule.tz, "jitter": jitter}
            take_cron(reading, given | cron, extras)
        case "at":
            # OpenClaw reads a time without an offset as UTC.
            once = {"at": _time(schedule), "timezone": "UTC"}
            take_timer(reading, given | once, extras)
        case "every":
            start = entry.created_at_ms if schedule.anchor_ms is None else schedule.anchor_ms
            anchor = None if start is None else moment(start)
            every = {"every": _period(schedule, reading)}
            take_timer(reading, given | every, extras, anchor=anchor)
        case _:
            raise CronError(
                "invalid_argument",
                f"schedule.kind is {quoted(schedule.kind)}, not cron, at or every.",
            )


def _five_fields(entry: Entry) -> str:
    """The cron expression without a field for seconds that is 0.

    A sixth field, for seconds, comes first in OpenClaw and last in nanobot.
    """
    fields = needed(entry.schedule.expr, "schedule.expr").split()
    seconds = -1 if entry.payload.kind in NANOBOT_KINDS else 0
    if len(fields) == 6 and fields[seconds] == "0":
        del fields[seconds]
    return " ".join(fields)


def _time(schedule: Schedule) -> str:
    at = needed(schedule.at_ms or schedule.at, "schedule.at")
    return with_midnight(at) if isinstance(at, str) else format_utc(moment(at))


def _period(schedule: Schedule, reading: Reading) -> str:
    if (milliseconds := needed(schedule.every_ms, "schedule.everyMs")) < 1000:
        raise CronError("invalid_argument", "schedule.everyMs must be at least 1000, one second.")
    if milliseconds % 1000:
        reading.warn("everyMs was rounded up to whole seconds.")
    return _duration(milliseconds)


def _duration(milliseconds: float) -> str:
    return format_duration(timedelta(seconds=ceil(milliseconds / 1000)))
