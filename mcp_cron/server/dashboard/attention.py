"""What needs a person: at most one concern a job, and the events that nobody is there to take."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Literal, TypedDict

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.records import FAILURES, Event, Run
from mcp_cron.core.rules.triggers import replayable
from mcp_cron.service.presence import Consumer, untaken
from mcp_cron.service.replies import JobView
from mcp_cron.text import shorten
from mcp_cron.timing.times import format_utc

FAILURES_NAG_FOR = timedelta(days=7)
SUCCESSES = frozenset({"done", "delivered"})


class Concern(TypedDict, total=False):
    job_id: str
    kind: str  # `broken`, `paused`, `stalled`, or the status of a failed run
    text: str | None
    event_id: str
    at_utc: str
    replayable: bool


class Unattended(TypedDict):
    needs: Literal["runner", "conversation", "client"]
    events: int
    job_ids: list[str]
    since_utc: str


def concerns(agenda: Agenda, jobs: Iterable[JobView], now: datetime) -> list[Concern]:
    """Jobs that stopped by themselves, then failures, newest first, then jobs paused by hand."""
    stopped, paused = {}, {}
    for job in jobs:
        if job["state_reason"]:
            kind = "stalled" if job["state"] == "active" else job["state"]
            stopped[job["id"]] = Concern(job_id=job["id"], kind=kind, text=job["state_reason"])
        elif job["state"] == "paused":
            paused[job["id"]] = Concern(job_id=job["id"], kind="paused", text=None)
    failed = {run.job_id: _failure(run) for run in _standing_failures(agenda, now)}
    found: dict[str, Concern] = {}
    for group in (stopped, failed, paused):
        for job_id, concern in group.items():
            found.setdefault(job_id, concern)
    return list(found.values())


def _standing_failures(agenda: Agenda, now: datetime) -> list[Run]:
    """Recent failures that are their job's last word: no success since, and no replay under way."""
    last_word: dict[str, Run] = {}
    for run in sorted(agenda.runs, key=lambda run: run.ended_tick, reverse=True):
        if run.status in FAILURES | SUCCESSES:
            last_word.setdefault(run.job_id, run)
    replaying = {event.replay_of for event in agenda.events}
    return [
        run
        for run in last_word.values()
        if run.status in FAILURES
        and run.event_id not in replaying
        and now - run.ended_at_utc < FAILURES_NAG_FOR
    ]


def _failure(run: Run) -> Concern:
    return Concern(
        job_id=run.job_id,
        kind=run.status,
        text=shorten(str(run.result or run.reason or "No reason was given.")),
        event_id=run.event_id,
        at_utc=format_utc(run.ended_at_utc),
        replayable=bool(replayable(run)),
    )


def unattended(agenda: Agenda, consumers: Sequence[Consumer]) -> list[Unattended]:
    """The inbox's events that no present consumer takes, grouped by what would take them."""
    groups: dict[Literal["runner", "conversation", "client"], list[Event]] = {}
    for event in untaken(agenda.events, consumers):
        if event.in_inbox:
            if not event.durable:
                groups.setdefault("client", []).append(event)
            elif event.turn.deliver == "foreground":
                groups.setdefault("conversation", []).append(event)
            else:
                groups.setdefault("runner", []).append(event)
    return [
        Unattended(
            needs=needs,
            events=len(events),
            job_ids=sorted({event.job_id for event in events}),
            since_utc=format_utc(min(event.slot_at_utc for event in events)),
        )
        for needs, events in sorted(groups.items())
    ]
