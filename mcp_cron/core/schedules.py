"""When a job runs: its schedule together with its policy and its progress."""

from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any
from uuid import NAMESPACE_URL, uuid5
from zlib import crc32

from mcp_cron.core.reasons import Reason, because
from mcp_cron.core.records import Job
from mcp_cron.errors import CronError
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.times import format_utc

SECOND = timedelta(seconds=1)


def jitter_of(job: Job) -> timedelta:
    if not job.policy.jitter:
        return timedelta()
    return crc32(job.id.encode()) % (parse_duration(job.policy.jitter) // SECOND + 1) * SECOND


def next_slot(job: Job) -> datetime | None:
    return job.progress.next_run_at_utc and job.progress.next_run_at_utc - jitter_of(job)


def due_at_slot(job: Job, slot: datetime | None, **progress: Any) -> Job:
    """The job with this as its next slot."""
    return job.with_progress(
        next_run_at_utc=slot and slot + jitter_of(job), zone_data=job.schedule.zone_data, **progress
    )


def slot_after(job: Job, now: datetime) -> datetime | None:
    """Where a job goes on if it starts from now. After a step back of the clock, no slot
    comes twice."""
    return job.schedule.slot_after(max(now, job.progress.last_slot_at_utc or now), next_slot(job))


def upcoming(job: Job, most: int) -> list[datetime]:
    """The next times that an active job will run, jitter included."""
    if job.paused or fault_of(job) or (slot := next_slot(job)) is None:
        return []
    if job.policy.max_runs is not None:
        most = min(most, job.policy.max_runs - job.progress.run_count)
    schedule, jitter, end = job.schedule.slots_after(slot), jitter_of(job), job.ends_at
    times: list[datetime] = []
    while slot and len(times) < most and (end is None or slot + jitter <= end):
        times.append(slot + jitter)
        slot = schedule.after(slot)
    return times


@lru_cache(maxsize=16)  # firing a slot asks twice in a row
def slot_id(job_id: str, slot: datetime) -> str:
    """Whichever process fires a slot, and however often, its event has this id."""
    return str(uuid5(NAMESPACE_URL, f"mcp-cron:{job_id}:{format_utc(slot)}"))


def fault_of(job: Job) -> str | None:
    """Why a stored job cannot be computed here. It is worked out afresh, never stored, because
    another machine or a later version may know its zone."""
    try:
        job.schedule.check_computable()
        for duration in filter(None, (job.policy.max_delay, job.policy.jitter)):
            parse_duration(duration)
    except CronError as error:
        return error.message
    return None


def state_reason(job: Job) -> Reason | None:
    """Why the job does not fire, unless a person paused it."""
    if fault := fault_of(job):
        return because("broken", fault)
    return because("outbox_full") if job.progress.stalled else job.progress.state_reason


def describe(job: Job) -> str:
    if fault_of(job):
        return "A schedule that cannot be computed here"
    return job.schedule.describe(next_slot(job))
