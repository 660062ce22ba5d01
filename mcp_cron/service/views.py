"""Records as callers see them: without bookkeeping, and never with a secret."""

from datetime import datetime
from typing import cast

from mcp_cron.core.records import Event, Job, Run, Status
from mcp_cron.core.rules.outbox import OUTBOX_FULL
from mcp_cron.core.schedules import describe, fault_of
from mcp_cron.service.message import message_for
from mcp_cron.service.replies import EventView, JobView, RunView
from mcp_cron.text import shorten
from mcp_cron.timing.times import format_utc


def _utc(moment: datetime | None) -> str | None:
    return format_utc(moment) if moment else None


def _text(text: str | None, brief: bool) -> str | None:
    return shorten(text) if text and brief else text


def next_run_of(job: Job) -> datetime | None:
    return job.next_run_at_utc if job.state == "active" and not fault_of(job) else None


def job_view(job: Job, *, brief: bool = False) -> JobView:
    fault = fault_of(job)
    always = JobView(
        id=job.id,
        name=job.name,
        kind=job.kind,
        description=describe(job),
        prompt=shorten(job.prompt) if brief else job.prompt,
        state="broken" if fault else job.state,
        state_reason=fault or (OUTBOX_FULL if job.stalled else job.state_reason),
        next_run_at_utc=_utc(next_run_of(job)),
        last_slot_at_utc=_utc(job.last_slot_at_utc),
        last_status=job.last_status,
        run_count=job.run_count,
        recurring=job.recurring,
        durable=job.durable,
        identity=job.identity,
        workspace=job.workspace,
        misfire=job.misfire,
        overlap=job.overlap_rule,
        priority=job.priority,
        deliver=job.deliver,
        remember=job.remember,
    )
    optional = {
        "cron": job.cron,
        "repeated_time": job.repeated_time if job.kind == "cron" else None,
        "timezone": job.timezone,
        "at_utc": _utc(job.at_utc),
        "every": job.every,
        "path": job.path,
        "max_runs": job.max_runs,
        "expires_at_utc": _utc(job.ends_at),
        "max_delay": job.max_delay,
        "jitter": job.jitter,
        "created_at_utc": _utc(job.created_at_utc),
        "created_by": job.created_by,
    }
    present = {name: value for name, value in optional.items() if value is not None}
    return cast(JobView, always | present)


def event_view(event: Event, now: datetime, *, brief: bool = False) -> EventView:
    return EventView(
        event_id=event.event_id,
        message=message_for(event, now) if event.leased else None,
        attempt=event.attempt,
        lease_until_utc=_utc(event.lease_until_utc),
        job_id=event.job_id,
        name=event.name,
        kind=event.kind,
        identity=event.identity,
        workspace=event.workspace,
        prompt=shorten(event.prompt) if brief else event.prompt,
        timezone=event.timezone,
        durable=event.durable,
        slot_at_utc=format_utc(event.slot_at_utc),
        priority=event.priority,
        missed=event.missed,
        payload=_text(event.payload, brief),
        previous_result=_text(event.previous_result, brief),
        checkpoint=_text(event.checkpoint, brief),
        replay_of=event.replay_of,
    )


def status_of(entry: Event | Run) -> Status:
    if isinstance(entry, Run):
        return entry.status
    if entry.cancelled:
        return "cancelled"
    return "running" if entry.leased else "waiting"


def run_view(entry: Event | Run, *, brief: bool = False) -> RunView:
    """An open event is shown as a run too: one that is waiting or running."""
    if isinstance(entry, Run):
        reason, attempts, ended, result = (
            entry.reason,
            entry.attempts,
            entry.ended_at_utc,
            entry.result,
        )
    else:
        reason, attempts, ended, result = entry.cancelled or entry.reason, entry.attempt, None, None
    return RunView(
        event_id=entry.event_id,
        job_id=entry.job_id,
        name=entry.name,
        prompt=shorten(entry.prompt),
        slot_at_utc=format_utc(entry.slot_at_utc),
        status=status_of(entry),
        reason=reason,
        attempts=attempts,
        missed=entry.missed,
        claimed_at_utc=_utc(entry.claimed_at_utc),
        ended_at_utc=_utc(ended),
        result=_text(result, brief),
        log=entry.log,
    )
