"""Everything that the passing of time does to an agenda."""

from dataclasses import replace
from datetime import datetime, timedelta

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.limits import Limits
from mcp_cron.core.next_wake import event_wake, is_ahead, job_date, job_wake
from mcp_cron.core.records import TRIGGERS, Event, Job
from mcp_cron.core.rules.firing import TOO_LATE, expire, fire_slots
from mcp_cron.core.rules.history import end_event
from mcp_cron.core.rules.leases import lapse
from mcp_cron.core.rules.outbox import event_id_for, settle
from mcp_cron.core.rules.triggers import fire_changes
from mcp_cron.core.schedules import fault_of, jitter_of, next_slot, slot_after
from mcp_cron.timing.times import ceil_second, floor_second
from mcp_cron.timing.zones import ZONE_DATA


def advance(agenda: Agenda, now: datetime, limits: Limits) -> None:
    _undo_wrong_clock(agenda, now)
    for event in [e for e in agenda.events if (wake := event_wake(e)) and wake <= now]:
        _wake_event(agenda, event, now)
    due = [
        (wake, job.id) for job in agenda.jobs.values() if (wake := job_wake(job)) and wake <= now
    ]
    for _, job_id in sorted(due):
        if not fault_of(agenda.jobs[job_id]):
            _wake_job(
                agenda, _within_max_age(agenda, agenda.jobs[job_id], now, limits), now, limits
            )
    settle(agenda, now, limits)


def reconcile(agenda: Agenda, now: datetime, limits: Limits) -> None:
    """Bring stored jobs in line with this process's zone data and `--max-age`.

    This is done once, at the start: two processes that differ must not correct each other
    for ever.
    """
    for job in list(agenda.jobs.values()):
        _within_max_age(agenda, job, now, limits)
        other_zone_data = job.zone_data not in (None, ZONE_DATA) and not fault_of(job)
        if other_zone_data and (slot := next_slot(job)) and slot > now:
            _start_from_now(agenda, job, now)


def _within_max_age(agenda: Agenda, job: Job, now: datetime, limits: Limits) -> Job:
    """Hold a job to `--max-age` also when a process without that flag made it."""
    if limits.max_age and job.recurring:
        end = ceil_second(job.updated_at_utc or job.created_at_utc or now) + limits.max_age
        if job.max_age_at_utc is None or end < job.max_age_at_utc:
            return agenda.edit_job(job.id, max_age_at_utc=end)
    return job


def _wake_job(agenda: Agenda, job: Job, now: datetime, limits: Limits) -> None:
    if job.state == "active" and not job.stalled:
        slot = next_slot(job)
        if slot is None and job.kind not in TRIGGERS:
            _start_from_now(agenda, job, now)
        elif slot and job.kind not in TRIGGERS:
            fire_slots(agenda, job, slot, now, limits)
        elif slot and slot <= min(now, job.ends_at or now):
            fire_changes(agenda, job, slot, now, limits)
    if (left := agenda.jobs.get(job.id)) and left.ends_at and left.ends_at <= now:
        expire(agenda, left, now)


def _start_from_now(agenda: Agenda, job: Job, now: datetime) -> None:
    if slot := slot_after(job, floor_second(now)):
        zone_data = ZONE_DATA if job.kind == "cron" else None
        agenda.edit_job(job.id, next_run_at_utc=slot + jitter_of(job), zone_data=zone_data)
    else:
        del agenda.jobs[job.id]


def _wake_event(agenda: Agenda, event: Event, now: datetime) -> None:
    if event.leased:
        lapse(agenda, event, now)
    elif event.retry_at_utc:
        agenda.events.put(replace(event, retry_at_utc=None))
    elif event.skip_at_utc:
        _skip_late(agenda, event, event.skip_at_utc - event.slot_at_utc, now)


def _skip_late(agenda: Agenda, event: Event, patience: timedelta, now: datetime) -> None:
    """Skip an event that waited too long. The first slot merged into it that is still in time
    takes its place."""
    in_time = [slot for slot in event.merged_slots if slot <= now and now - slot < patience]
    skipped = replace(event, missed=event.missed - len(in_time))
    end_event(agenda, skipped, "skipped", now, reason=TOO_LATE)
    if in_time:
        slot, *later = in_time
        heir = replace(
            event,
            event_id=event_id_for(event.job_id, event.kind, slot),
            slot_at_utc=slot,
            skip_at_utc=slot + patience,
            missed=len(later),
            merged_slots=tuple(later),
            created_tick=agenda.tick(now),
            in_inbox=False,
        )
        if not agenda.knows(heir.event_id):
            agenda.events.put(heir)


def _undo_wrong_clock(agenda: Agenda, now: datetime) -> None:
    today = floor_second(now)
    for job in [job for job in agenda.jobs.values() if is_ahead(job_date(job), now)]:
        last_slot = None if is_ahead(job.last_slot_at_utc, now) else job.last_slot_at_utc
        job = agenda.edit_job(job.id, last_slot_at_utc=last_slot, updated_at_utc=today)
        if job.kind == "file" and job.next_run_at_utc:
            agenda.edit_job(job.id, next_run_at_utc=today, changed_since_utc=today)
        elif job.recurring and job.kind not in TRIGGERS and not fault_of(job):
            _start_from_now(agenda, job, now)
    for event in [event for event in agenda.events if is_ahead(event.claimed_at_utc, now)]:
        lease = event.lease_until_utc and ceil_second(now) + timedelta(seconds=event.lease_seconds)
        agenda.events.put(
            replace(event, claimed_at_utc=today, lease_until_utc=lease, retry_at_utc=None)
        )
