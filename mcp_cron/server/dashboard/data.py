"""What the page reads, in a browser and in a host alike. It is built from the views that the
tools use, so it holds no secret."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.forecast import forecast
from mcp_cron.core.limits import Caller
from mcp_cron.core.records import Event, Job, Run
from mcp_cron.core.rules.history import place_in_history
from mcp_cron.core.rules.triggers import replayable
from mcp_cron.core.schedules import upcoming
from mcp_cron.errors import CronError
from mcp_cron.server.dashboard.attention import concerns, unattended
from mcp_cron.server.dashboard.shards import Record, digest, shards_of
from mcp_cron.service.presence import Consumer
from mcp_cron.service.service import Service
from mcp_cron.service.views import job_view, run_view, status_of
from mcp_cron.text import quoted, shorten
from mcp_cron.timing.times import format_utc

Json = dict[str, Any]

# From midnight in UTC, this reaches to both ends of the timeline in every zone.
REACH = timedelta(days=9)
GRAIN = timedelta(hours=3)  # runs any closer would touch on the screen


def read(service: Service, identity: str, view: str, query: Mapping[str, str]) -> Json:
    if view == "overview":
        return overview(service, identity, query.get("since", ""))
    if view == "job":
        return detail(service.history(Caller(identity)).recent(), query.get("id", ""))
    raise CronError("not_found", f"The dashboard has no view {quoted(view)}.")


def overview(service: Service, identity: str, since: str = "") -> Json:
    """A summary, and the timeline's rows in shards. What is the same as at the revision `since`
    is left out, so a poll of 1,000 jobs costs little when few have changed."""
    agenda, now = service.history(Caller(identity)).recent(), service.now()
    consumers = service.presence.consumers(identity)
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    shards = shards_of(agenda)
    digests = [digest([*shard, today]) for shard in shards]
    digests.append(digest([tuple(digests), *consumers, now.hour, service.disabled]))
    known = dict(enumerate(since.split(".")))
    changed = [index for index, current in enumerate(digests) if known.get(index) != current]
    return {
        "now_utc": format_utc(now),
        "revision": ".".join(digests),
        "summary": _summary(service, identity, agenda, consumers, now) if changed else None,
        "shards": {
            index: _rows(agenda, shard, today)
            for index, shard in enumerate(shards)
            if index in changed
        },
    }


def _summary(
    service: Service, identity: str, agenda: Agenda, consumers: list[Consumer], now: datetime
) -> Json:
    return {
        "identity": identity,
        "disabled": service.disabled,
        "runner": any(consumer.caller.runner for consumer in consumers),
        "host": any(not consumer.caller.runner for consumer in consumers),
        "unattended": unattended(agenda, consumers),
        "concerns": concerns(agenda, map(job_view, agenda.jobs.values()), now),
    }


def detail(agenda: Agenda, job_id: str) -> Json:
    """A job in full, or what is left of one that has ended, and its runs, newest first."""
    job = agenda.jobs.get(job_id)
    return {
        "id": job_id,
        "job": job_view(job) if job else None,
        "next_runs_utc": [format_utc(time) for time in upcoming(job, 3)] if job else [],
        "runs": [
            {**run_view(entry), "replayable": bool(replayable(entry))}
            for entry in reversed(_history(agenda, job_id))
        ],
    }


def _rows(agenda: Agenda, shard: list[Record], today: datetime) -> list[Json]:
    """A row for each job, also for one that is gone but has an open event or a recent run."""
    rows = {job.id: _job_row(job, today + REACH) for job in shard if isinstance(job, Job)}
    entries = [entry for entry in shard if not isinstance(entry, Job)]
    for entry in sorted(entries, key=place_in_history, reverse=True):
        is_recent = isinstance(entry, Event) or entry.ended_at_utc >= today - REACH
        if is_recent and entry.job_id not in rows:
            rows[entry.job_id] = _ended_row(entry)
    return [row | {"runs": _marks(agenda, job_id)} for job_id, row in rows.items()]


def _job_row(job: Job, until: datetime) -> Json:
    view = job_view(job, brief=True)
    return {
        "id": job.id,
        "name": job.name,
        "prompt": view["prompt"],
        "description": view["description"],
        "state": view["state"],
        "next_run_at_utc": view["next_run_at_utc"],
        "coming": [
            (int(first.timestamp()), int(last.timestamp()))
            for first, last in forecast(job, until, GRAIN)
        ],
    }


def _ended_row(latest: Event | Run) -> Json:
    return {
        "id": latest.job_id,
        "name": latest.name,
        "prompt": shorten(latest.prompt),
        "description": "No further runs",
        "state": "ended",
        "next_run_at_utc": None,
        "coming": [],
    }


def _history(agenda: Agenda, job_id: str) -> list[Event | Run]:
    entries: list[Event | Run] = [*agenda.runs.of(job_id), *agenda.events.of(job_id)]
    return sorted(entries, key=place_in_history)


def _marks(agenda: Agenda, job_id: str) -> list[tuple[int, str]]:
    return [
        (int(entry.slot_at_utc.timestamp()), status_of(entry)) for entry in _history(agenda, job_id)
    ]
