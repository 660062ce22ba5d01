"""When a job runs: its schedule together with its policy and its progress."""

from bisect import bisect_left
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import NAMESPACE_URL, uuid5
from zlib import crc32

from mcp_cron.agenda.kinds.base import Schedule
from mcp_cron.agenda.reasons import Reason, because
from mcp_cron.agenda.records import Job
from mcp_cron.errors import CronError
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.skips import Days, Skipped, Without, skipped_days
from mcp_cron.timing.slots import SECOND, Slots
from mcp_cron.timing.times import format_local, format_utc
from mcp_cron.timing.zones import zone_named

NO_JITTER = timedelta()  # made once, since a list asks for every job's


def jitter_of(job: Job) -> timedelta:
    """The delay of every run of this job: fixed by its id, and at most its `jitter`."""
    if not job.policy.jitter:
        return NO_JITTER
    return crc32(job.id.encode()) % (parse_duration(job.policy.jitter) // SECOND + 1) * SECOND


def timetable(job: Job) -> Schedule:
    """The job's schedule, with working days such as `LW` moved off the holidays that it skips."""
    holidays = skipped_days(job.policy.skip).holidays if job.policy.skip else None
    return job.schedule.around(holidays) if holidays else job.schedule


def next_slot(job: Job) -> datetime | None:
    """The job's next slot, without its jitter."""
    return job.progress.next_run_at_utc and job.progress.next_run_at_utc - jitter_of(job)


def due_at_slot(job: Job, slot: datetime | None, **progress: Any) -> Job:
    """The job with this as its next slot."""
    return job.with_progress(
        next_run_at_utc=slot and slot + jitter_of(job), zone_data=job.schedule.zone_data, **progress
    )


def slot_after(job: Job, now: datetime) -> datetime | None:
    """Where a job goes on if it starts from now. After a step back of the clock, no slot
    comes twice."""
    return timetable(job).slot_after(max(now, job.progress.last_slot_at_utc or now), next_slot(job))


def skipped_time(job: Job) -> Skipped | None:
    """What `skip` leaves out, if anything."""
    days, through = job.policy.skip, job.progress.skip_through_utc
    if not (days or through):
        return None
    zone = zone_named(job.schedule.timezone or "UTC")
    return Skipped(skipped_days(days) if days else Days(), zone, through)


def days_off_until(job: Job, now: datetime) -> datetime | None:
    """Until when a trigger's events wait, if this is one of the days that it skips."""
    if not (job.policy.skip and job.schedule.IS_TRIGGER) or fault_of(job):
        return None
    skipped = skipped_time(job)
    return skipped.over_at(now) if skipped else None


def first_free_slot(job: Job) -> datetime | None:
    """The next slot that is not skipped. `next_slot` may be one that is, to be recorded so."""
    slot, skipped = next_slot(job), skipped_time(job)
    if job.schedule.IS_TRIGGER:  # its changes are due as ever, and their event waits
        return slot
    return skipped.first_free(slot, timetable(job).slots_after(slot)) if slot and skipped else slot


def free_slots_after(job: Job, slot: datetime) -> Slots:
    """The slots that follow this one and are not skipped."""
    slots, skipped = timetable(job).slots_after(slot), skipped_time(job)
    return Without(slots, skipped) if skipped else slots


def next_run_of(job: Job) -> datetime | None:
    """When the job is next due, if it is active and does not end before then."""
    if job.paused or fault_of(job) or (slot := first_free_slot(job)) is None:
        return None
    due = slot + jitter_of(job)
    return None if job.ends_at and due > job.ends_at else due


def upcoming(
    job: Job, most: int, since: datetime | None = None, until: datetime | None = None
) -> list[datetime]:
    """The next times that an active job will run, jitter included."""
    if (first := next_run_of(job)) is None:
        return []
    jitter, end = jitter_of(job), min(filter(None, (job.ends_at, until)), default=None)
    schedule = free_slots_after(job, first - jitter)
    left = job.policy.max_runs and job.policy.max_runs - job.progress.run_count
    slot: datetime | None = first - jitter
    if since and since > first:
        if left is not None:
            left -= 1 + schedule.count(first - jitter, since - jitter - SECOND)
        slot = schedule.after(since - jitter - SECOND)
    most = most if left is None else min(most, left)
    times: list[datetime] = []
    while slot and len(times) < most and (end is None or slot + jitter <= end):
        times.append(slot + jitter)
        slot = schedule.after(slot)
    return times


@lru_cache(maxsize=16)  # firing a slot asks twice in a row
def slot_id(job_id: str, slot: datetime) -> str:
    """The id of the event for one slot of a job.

    Whichever process fires a slot, and however often, its event has this id.
    """
    return str(uuid5(NAMESPACE_URL, f"mcp-cron:{job_id}:{format_utc(slot)}"))


def fault_of(job: Job) -> str | None:
    """Why a stored job cannot be computed here, if it cannot.

    It is worked out afresh, never stored, because another machine or a later version may know its
    zone.
    """
    try:
        job.schedule.check_computable()
        for duration in filter(None, (job.policy.max_delay, job.policy.jitter)):
            parse_duration(duration)
        if job.policy.skip:
            skipped_days(job.policy.skip)
    except CronError as error:
        return error.message
    return None


def state_reason(job: Job) -> Reason | None:
    """Why the job does not fire, unless a person paused it."""
    if fault := fault_of(job):
        return because("broken", fault)
    return because("outbox_full") if job.progress.stalled else job.progress.state_reason


def describe(job: Job, readers_zone: str = "UTC") -> str:
    """The job's schedule in English, with what it skips, in its own zone or else the reader's."""
    if fault_of(job):
        return "A schedule that cannot be computed here"
    zone, slot, schedule = job.schedule.timezone or readers_zone, next_slot(job), timetable(job)
    words = replace(schedule, timezone=zone).describe(slot)
    skipped = [skipped_days(job.policy.skip).describe()] if job.policy.skip else []
    if slot and (through := job.progress.skip_through_utc) and slot <= through:
        runs = "the run" if slot == through else "every run through the one"
        skipped.append(f"{runs} on {format_local(through, zone)}")
    verb = "waiting out" if job.schedule.IS_TRIGGER else "skipping"
    moves = "" if schedule is job.schedule else " (a holiday does not count as a weekday)"
    return f"{words}, {verb} {', and '.join(skipped)}{moves}" if skipped else words


class Burst(NamedTuple):
    """The first and last of runs that follow each other closely. They may be the same run."""

    first: datetime
    last: datetime


def forecast(job: Job, until: datetime, grain: timedelta) -> list[Burst]:
    """The times of `upcoming` up to `until`, with those at most `grain` apart drawn together."""
    if not (soonest := upcoming(job, 1)) or soonest[0] > until:
        return []
    if (gap := job.schedule.shortest_gap()) is None:
        return [Burst(soonest[0], soonest[0])]
    jitter = jitter_of(job)
    slot, end = soonest[0] - jitter, min(until, job.ends_at or until) - jitter
    schedule = free_slots_after(job, slot)
    if job.policy.max_runs is not None:
        end = _cut_short(schedule, slot, end, job.policy.max_runs - job.progress.run_count)
    bursts = _bursts(schedule, slot, end, gap, grain)
    return [Burst(first + jitter, last + jitter) for first, last in bursts] if jitter else [*bursts]


def _cut_short(schedule: Slots, slot: datetime, end: datetime, most: int) -> datetime:
    """The last of `most` slots from this one on, or `end` if that comes first."""

    def slots_within(seconds: int) -> int:
        return 1 + schedule.count(slot, slot + seconds * SECOND)

    return slot + bisect_left(range((end - slot) // SECOND), most, key=slots_within) * SECOND


@lru_cache(maxsize=2048)
def _bursts(
    schedule: Slots, slot: datetime, end: datetime, gap: timedelta, grain: timedelta
) -> tuple[Burst, ...]:
    if gap <= grain:
        [final] = schedule.latest(slot, end, 1) or [slot]
        if final - slot == schedule.count(slot, end) * gap:  # it never takes a break
            return (Burst(slot, final),)
    bursts = []
    first: datetime | None = slot
    while first and first <= end:
        last = first
        while close := schedule.latest(last, min(last + grain, end), 1):
            [last] = close
        bursts.append(Burst(first, last))
        first = schedule.after(last)
    return tuple(bursts)
