"""Everything that the passing of time, or a sleep of the machine, does to an agenda."""

from dataclasses import replace
from datetime import datetime, timedelta

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.event_parts import Work
from mcp_cron.agenda.limits import CLOCK_SLIP, Limits
from mcp_cron.agenda.next_wake import event_wake, is_ahead, job_date, job_wake
from mcp_cron.agenda.reasons import because
from mcp_cron.agenda.records import Event, Job
from mcp_cron.agenda.schedules import due_at_slot, fault_of, next_slot, slot_after
from mcp_cron.runs.days_off import released, waits_out_days
from mcp_cron.runs.endings import end_event
from mcp_cron.runs.file_changes import fire_changes
from mcp_cron.runs.firing import expire, fire_slots
from mcp_cron.runs.leases import expire_lease
from mcp_cron.runs.outbox import end_job, event_id_for, settle
from mcp_cron.timing.times import ceil_second, floor_second
from mcp_cron.timing.zones import ZONE_DATA

TIME_TO_RENEW = timedelta(seconds=15)


def advance(agenda: Agenda, now: datetime, limits: Limits) -> None:
    """Bring the agenda up to `now`.

    That ends leases and back-offs, skips late events, fires due slots and expires jobs. Calling it
    again, or from another process, repeats nothing.
    """
    _undo_wrong_clock(agenda, now)
    for event in [e for e in agenda.events if (wake := event_wake(e)) and wake <= now]:
        _wake_event(agenda, event, now, limits)
    due = [
        (wake, job.id) for job in agenda.jobs.values() if (wake := job_wake(job)) and wake <= now
    ]
    for _, job_id in sorted(due):
        if not fault_of(agenda.jobs[job_id]):
            job = _within_max_age(agenda, agenda.jobs[job_id], now, limits)
            _wake_job(agenda, job, now, limits)
    settle(agenda, now, limits)


def reconcile(agenda: Agenda, now: datetime, limits: Limits) -> None:
    """Bring stored jobs in line with this process's zone data and `--max-age`.

    This is done once, at the start: two processes that differ must not correct each other
    for ever.
    """
    for job in list(agenda.jobs.values()):
        _within_max_age(agenda, job, now, limits)
        other_zone_data = job.progress.zone_data not in (None, ZONE_DATA) and not fault_of(job)
        if other_zone_data and (slot := next_slot(job)) and slot > now:
            _start_from_now(agenda, job, now)


def _within_max_age(agenda: Agenda, job: Job, now: datetime, limits: Limits) -> Job:
    """Hold a job to `--max-age` also when a process without that flag made it."""
    if limits.max_age and job.recurring:
        end = ceil_second(job.updated_at_utc or job.created_at_utc or now) + limits.max_age
        if job.progress.max_age_at_utc is None or end < job.progress.max_age_at_utc:
            return agenda.edit_progress(job.id, max_age_at_utc=end)
    return job


def _wake_job(agenda: Agenda, job: Job, now: datetime, limits: Limits) -> None:
    if not job.paused and not job.progress.stalled:
        slot = next_slot(job)
        if slot is None and not job.schedule.IS_TRIGGER:
            _start_from_now(agenda, job, now)
        elif slot and not job.schedule.IS_TRIGGER:
            fire_slots(agenda, job, slot, now, limits)
        elif slot and slot <= min(now, job.ends_at or now):
            fire_changes(agenda, job, slot, now, limits)
    if (left := agenda.jobs.get(job.id)) and left.ends_at and left.ends_at <= now:
        expire(agenda, left, now)


def _start_from_now(agenda: Agenda, job: Job, now: datetime) -> None:
    if slot := slot_after(job, floor_second(now)):
        agenda.put_job(due_at_slot(job, slot))
    else:
        end_job(agenda, job, now)


def _wake_event(agenda: Agenda, event: Event, now: datetime, limits: Limits) -> None:
    if event.leased:
        expire_lease(agenda, event, now, limits)
    elif waits_out_days(event):
        agenda.events.put(released(event, now))
    elif event.state == "backoff":
        agenda.events.put(replace(event.with_claims(retry_at_utc=None), state="pending"))
    elif event.skip_at:
        _skip_late(agenda, event, event.skip_at - event.slot_at_utc, now)


def _skip_late(agenda: Agenda, event: Event, max_delay: timedelta, now: datetime) -> None:
    """Skip an event that waited too long. The first slot merged into it that is still in time
    takes its place."""
    merged = event.scheduling.merged_slots
    in_time = [slot for slot in merged if slot <= now and now - slot < max_delay]
    skipped = event.with_scheduling(missed=event.scheduling.missed - len(in_time))
    end_event(agenda, skipped, "skipped", now, reason=because("too_late"))
    if in_time:
        slot, *later = in_time
        successor = replace(
            event.with_scheduling(
                skip_at_utc=slot + max_delay, missed=len(later), merged_slots=tuple(later)
            ),
            event_id=event_id_for(event.job_id, event.kind, slot),
            slot_at_utc=slot,
            work=Work(),
            created_tick=agenda.tick(now),
            state="behind" if event.state == "behind" else "pending",
        )
        if not agenda.knows(successor.event_id):
            agenda.events.put(successor)


def _undo_wrong_clock(agenda: Agenda, now: datetime) -> None:
    today, latest = floor_second(now), now + CLOCK_SLIP
    for job in [job for job in agenda.jobs.values() if (job_date(job) or now) > latest]:
        last_slot = (
            None if is_ahead(job.progress.last_slot_at_utc, now) else job.progress.last_slot_at_utc
        )
        job = replace(job, updated_at_utc=today)
        job = agenda.put_job(job.with_progress(last_slot_at_utc=last_slot, skip_through_utc=None))
        if job.schedule.IS_TRIGGER and job.progress.next_run_at_utc:
            agenda.edit_progress(job.id, next_run_at_utc=today)
        elif job.recurring and not job.schedule.IS_TRIGGER and not fault_of(job):
            _start_from_now(agenda, job, now)
    for event in [it for it in agenda.events if (it.claims.claimed_at_utc or now) > latest]:
        lease_end = ceil_second(now) + timedelta(seconds=event.claims.lease_seconds)
        event = event.with_claims(claimed_at_utc=today, retry_at_utc=None)
        agenda.events.put(replace(event, lease_until_utc=event.lease_until_utc and lease_end))


def extend_leases(agenda: Agenda, slept_at: datetime, woke_at: datetime) -> None:
    """Give the leases that ran out during a sleep time to be renewed.

    Their holders have slept too. One that is gone loses its lease a little later than it would
    have.
    """
    until = ceil_second(woke_at + TIME_TO_RENEW)
    for event in [event for event in agenda.events if _is_kept_renewed(event)]:
        if event.lease_until_utc and slept_at < event.lease_until_utc < until:
            agenda.events.put(replace(event, lease_until_utc=until))


def _is_kept_renewed(event: Event) -> bool:
    """Whether its holder is a runner, or has renewed it."""
    claims = event.claims
    if not (event.lease_until_utc and claims.claimed_at_utc):
        return False
    first_end = claims.claimed_at_utc + timedelta(seconds=claims.lease_seconds + 1)
    return claims.by_runner or event.lease_until_utc > first_end
