"""When an agenda next needs attention, so that no store has to know a rule."""

from datetime import datetime
from typing import NamedTuple

from mcp_cron.agenda.agenda import EPOCH, Agenda
from mcp_cron.agenda.limits import CLOCK_SLIP
from mcp_cron.agenda.records import Event, Job
from mcp_cron.agenda.schedules import fault_of


class Summary(NamedTuple):
    """What a store keeps at hand about an agenda, to find it without reading it."""

    wake_at: datetime | None  # the next slot, lease end, retry, deadline or expiry
    dated: datetime | None  # the latest time that the clock is recorded to have shown
    jobs: int
    open_events: int
    watches_files: bool
    zone_data: frozenset[str]  # the tzdata versions that its next runs come from

    def due_at(self, now: datetime) -> datetime | None:
        """When the agenda next needs a sweep. That is at once, if it is dated in the future."""
        return EPOCH if is_ahead(self.dated, now) else self.wake_at

    def is_due(self, now: datetime) -> bool:
        return (due_at := self.due_at(now)) is not None and due_at <= now


def is_ahead(moment: datetime | None, now: datetime) -> bool:
    """Whether a recorded time is so far ahead that the clock must have been wrong."""
    return moment is not None and moment > now + CLOCK_SLIP


def job_date(job: Job) -> datetime | None:
    """The latest time that a job records: that of its last slot or its last edit."""
    slot, update = job.progress.last_slot_at_utc, job.updated_at_utc
    return update if update and not (slot and slot > update) else slot


def job_wake(job: Job) -> datetime | None:
    """When a job next needs attention, to fire or to expire."""
    progress = job.progress
    # This runs for every job after every write, and few have an end.
    end = job.ends_at if job.policy.expires_at_utc or progress.max_age_at_utc else None
    if progress.state == "paused" or progress.stalled:
        return end
    if (run := progress.next_run_at_utc) is None:
        return end if job.schedule.IS_TRIGGER else EPOCH
    return end if end and end < run else run


def event_wake(event: Event) -> datetime | None:
    """When an event's lease, back-off or `max_delay` runs out."""
    if event.leased:
        return event.lease_until_utc or EPOCH
    if event.state == "backoff":
        return event.claims.retry_at_utc or EPOCH
    return event.skip_at


def summarise(agenda: Agenda) -> Summary:
    """Work out an agenda's summary."""
    jobs = agenda.jobs.values()
    wake_at = min(filter(None, map(event_wake, agenda.events)), default=None)
    for job in jobs:
        wake = job_wake(job)
        if wake and (wake_at is None or wake < wake_at) and not fault_of(job):
            wake_at = wake
    claims = [event.claims.claimed_at_utc for event in agenda.events]
    return Summary(
        wake_at=wake_at,
        dated=max(filter(None, (*map(job_date, jobs), *claims)), default=None),
        jobs=len(jobs),
        open_events=len(agenda.events),
        watches_files="file" in {job.schedule.kind for job in jobs},
        zone_data=frozenset(filter(None, {job.progress.zone_data for job in jobs})),
    )
