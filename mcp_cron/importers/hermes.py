"""Hermes Agent's `cron/jobs.json`."""

import os
from datetime import datetime
from typing import Any

import yaml
from pydantic import Field

from mcp_cron.agenda.argument_values import time_argument
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.importers import foreign
from mcp_cron.importers.foreign import (
    Extras,
    SnakeCaseModel,
    folder,
    needed,
    take_cron,
    take_timer,
    unique_name,
    why_guarded,
)
from mcp_cron.importers.reading import Reading
from mcp_cron.jobfiles.front_matter import NULLS
from mcp_cron.text import quoted
from mcp_cron.timing.zones import zone_named

MOST_CONFIG_BYTES = 500_000
NOT_CARRIED = ("skills", "skill", "context_from", "provider", "base_url", "reasoning_effort")


class Schedule(SnakeCaseModel):
    """When a job runs: by cron, at an interval, or once."""

    kind: str
    expr: str | None = None
    minutes: int | None = Field(default=None, ge=1)
    run_at: str | None = None


class Repeat(SnakeCaseModel):
    """How many runs a job is to have, and how many it has had."""

    times: int | None = None
    completed: int | None = Field(default=None, ge=0, le=10**9)


class Origin(SnakeCaseModel):
    """The chat in which a job was made."""

    platform: str | None = None


class Entry(SnakeCaseModel):
    """One job of the file."""

    name: str | None = None
    prompt: str | None = None
    enabled: bool = True
    state: str | None = None
    schedule: Schedule
    timezone: str | None = None
    next_run_at: str | None = None
    repeat: Repeat | None = None
    model: str | None = None
    profile: str | None = None
    workdir: str | None = None
    deliver: str | list[str] | None = None
    origin: Origin | str | None = None


def read(entries: list[Any], reading: Reading) -> None:
    """Add the file's jobs to the import."""
    zone = None if reading.zone_is_given else _configured_zone(reading)
    for number, raw in enumerate(entries, 1):
        with reading.at("entry", number):
            entry = Entry.parse(raw)
            reading.identify("hermes", raw.get("id"), raw.get("created_at"))
            entry.timezone = entry.timezone or zone
            name = unique_name(entry.name, reading.names)
            label = name or entry.prompt or ""
            if reason := why_guarded(reading, raw):
                reading.leave_out(label, reason)
            elif entry.state == "completed":
                reading.leave_out(label, "has had all its runs")
            elif not entry.prompt and (raw.get("skills") or raw.get("skill")):
                reading.leave_out(label, "has no prompt, and would lose its skills")
            else:
                lost = {key: raw.get(key) for key in NOT_CARRIED}
                foreign.warn_of_lost(reading, **lost | ({"skill": None} if lost["skills"] else {}))
                _take(entry, {"name": name, "prompt": needed(entry.prompt, "prompt")}, reading)


def _configured_zone(reading: Reading) -> str | None:
    """Hermes' own zone: that of its variable, or of the `config.yaml` beside its `cron` folder."""
    zone: object = os.environ.get("HERMES_TIMEZONE", "").strip()
    if not zone and reading.file:
        try:
            with (reading.file.parent.parent / "config.yaml").open("rb") as stream:
                settings = yaml.load(stream.read(MOST_CONFIG_BYTES), yaml.BaseLoader)
        except (OSError, yaml.YAMLError, RecursionError):
            return None
        zone = settings.get("timezone") if isinstance(settings, dict) else None
    return zone.strip() if isinstance(zone, str) and zone not in NULLS else None


def _check_zone_is_known(entry: Entry, reading: Reading) -> None:
    """Ask for the zone if Hermes wrote the next run by another clock than this machine's."""
    if entry.timezone or reading.zone_is_given:
        return
    try:
        due = datetime.fromisoformat(entry.next_run_at or "")
        here = due.astimezone(zone_named(reading.default_zone()))
    except (ValueError, OverflowError):
        return
    refuse_if(
        due.tzinfo and due.utcoffset() != here.utcoffset(),
        f"Hermes runs it at UTC{due:%z}, but this machine is in {reading.default_zone()}. Give "
        "Hermes' zone with --timezone: it is the timezone in its config.yaml.",
    )


def _take(entry: Entry, given: dict[str, Any], reading: Reading) -> None:
    schedule, repeat = entry.schedule, entry.repeat or Repeat()
    agent = foreign.profile(reading, entry.profile) | foreign.model(reading, entry.model)
    extras = Extras(
        enabled=entry.enabled and entry.state != "paused",
        options=agent | _delivery(entry, reading),
        runs_so_far=repeat.completed or 0,
    )
    kind = schedule.kind.strip().lower()
    if kind != "once" and repeat.times and repeat.times > 0:
        given["max_runs"] = repeat.times
    given["workspace"] = folder(entry.workdir) if entry.workdir else None
    match kind:
        case "cron":
            _check_zone_is_known(entry, reading)
            cron = {"cron": needed(schedule.expr, "schedule.expr"), "timezone": entry.timezone}
            take_cron(reading, given | cron, extras)
        case "interval":
            # Hermes counts from the last run, so this changes with every run.
            if entry.next_run_at:
                zone = _zone_for(entry.next_run_at, entry, reading)
                due = time_argument(entry.next_run_at, zone, "next_run_at", reading.now)
                extras = extras._replace(in_step_with=due)
            every = f"{needed(schedule.minutes, 'schedule.minutes')}m"
            take_timer(reading, given | {"every": every}, extras)
        case "once":
            at = needed(schedule.run_at, "schedule.run_at")
            take_timer(
                reading, given | {"at": at, "timezone": _zone_for(at, entry, reading)}, extras
            )
        case _:
            message = f"schedule.kind is {quoted(schedule.kind)}, not cron, interval or once."
            raise CronError("invalid_argument", message)


def _zone_for(time: str, entry: Entry, reading: Reading) -> str | None:
    """The zone to read a time in, if it has no offset, as older versions wrote it."""
    try:
        time_argument(time, None, "run_at", reading.now)
    except CronError:
        return entry.timezone or reading.default_zone()
    return None


def _delivery(entry: Entry, reading: Reading) -> foreign.OptionValues:
    """The options that say where the job's results go.

    A target is `local`, `origin`, a platform, or a platform and a chat: `telegram:42`.
    """
    listed = entry.deliver if isinstance(entry.deliver, list) else (entry.deliver or "").split(",")
    targets = [target.strip() for target in listed if target.strip()]
    if not (chats := [target for target in targets if target.lower() != "local"]):
        return {"notify_on": "failures"} if targets else {}
    if len(chats) > 1:
        reading.warn("A job has one channel here, so only the first of deliver is carried over.")
    platform, _, chat = chats[0].partition(":")
    if platform.lower() == "origin":
        origin = entry.origin.platform if isinstance(entry.origin, Origin) else None
        return foreign.sent_to(reading, origin, entry.origin)
    return foreign.sent_to(reading, platform, chat)
