"""When a job's slots fall, whatever its kind."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Protocol
from uuid import NAMESPACE_URL, uuid5
from zlib import crc32

from mcp_cron.core.records import TRIGGERS, Job
from mcp_cron.errors import CronError
from mcp_cron.timing.cron.schedule import CronSchedule, cron_schedule
from mcp_cron.timing.durations import describe_duration, parse_duration
from mcp_cron.timing.times import format_local, format_utc
from mcp_cron.timing.zones import zone_named

SECOND = timedelta(seconds=1)


class Schedule(Hashable, Protocol):
    """Spans leave out their start and include their end."""

    def after(self, moment: datetime, /) -> datetime | None: ...

    def count(self, after: datetime, until: datetime, /) -> int: ...

    def latest(self, after: datetime, until: datetime, limit: int, /) -> list[datetime]: ...


@dataclass(frozen=True)
class Interval:
    """Slots a whole number of periods from the anchor, so that lateness never adds up."""

    anchor: datetime
    period: timedelta

    def _index(self, moment: datetime) -> int:
        return (moment - self.anchor) // self.period

    def after(self, moment: datetime) -> datetime:
        return self.anchor + (self._index(moment) + 1) * self.period

    def count(self, after: datetime, until: datetime) -> int:
        return max(0, self._index(until) - self._index(after))

    def latest(self, after: datetime, until: datetime, limit: int) -> list[datetime]:
        indexes = range(self._index(after) + 1, self._index(until) + 1)
        return [self.anchor + index * self.period for index in indexes[-limit:]]


class NoMoreSlots:
    def after(self, moment: datetime) -> None:
        return None

    def count(self, after: datetime, until: datetime) -> int:
        return 0

    def latest(self, after: datetime, until: datetime, limit: int) -> list[datetime]:
        return []


def calendar_of(job: Job) -> CronSchedule:
    return cron_schedule(job.cron or "", job.timezone or "", job.repeated_time)


def schedule_from(job: Job, slot: datetime) -> Schedule:
    """The job's slots that follow this one."""
    if job.recurring and job.kind == "cron":
        return calendar_of(job)
    if job.recurring and job.every:
        return Interval(slot, parse_duration(job.every))
    return NoMoreSlots()


def jitter_of(job: Job) -> timedelta:
    if not job.jitter:
        return timedelta()
    return crc32(job.id.encode()) % (parse_duration(job.jitter) // SECOND + 1) * SECOND


def next_slot(job: Job) -> datetime | None:
    return job.next_run_at_utc and job.next_run_at_utc - jitter_of(job)


def slot_after(job: Job, now: datetime) -> datetime | None:
    """Where a job goes on if it starts from now. After a step back of the clock, no slot
    comes twice."""
    start = max(now, job.last_slot_at_utc or now)
    if job.kind == "cron":
        return calendar_of(job).after(start)
    if job.every and job.recurring:
        return Interval(next_slot(job) or job.at_utc or now, parse_duration(job.every)).after(start)
    return job.at_utc


def upcoming(job: Job, most: int) -> list[datetime]:
    """The next times that an active job will run, jitter included."""
    if job.state == "paused" or fault_of(job) or (slot := next_slot(job)) is None:
        return []
    if job.max_runs is not None:
        most = min(most, job.max_runs - job.run_count)
    schedule, jitter, end = schedule_from(job, slot), jitter_of(job), job.ends_at
    times: list[datetime] = []
    while slot and len(times) < most and (end is None or slot + jitter <= end):
        times.append(slot + jitter)
        slot = schedule.after(slot)
    return times


def shortest_gap(job: Job) -> timedelta | None:
    if job.recurring and job.kind == "cron":
        return calendar_of(job).shortest_gap()
    return parse_duration(job.every) if job.every else None


@lru_cache(maxsize=16)  # firing a slot asks twice in a row
def slot_id(job_id: str, slot: datetime) -> str:
    """Whichever process fires a slot, and however often, its event has this id."""
    return str(uuid5(NAMESPACE_URL, f"mcp-cron:{job_id}:{format_utc(slot)}"))


def fault_of(job: Job) -> str | None:
    """Why a stored job cannot be computed here. It is worked out afresh, never stored, because
    another machine or a later version may know its zone."""
    try:
        if job.kind == "cron":
            calendar_of(job)
        elif job.timezone:
            zone_named(job.timezone)
        for duration in filter(None, (job.every, job.max_delay, job.jitter)):
            parse_duration(duration)
    except CronError as error:
        return error.message
    if job.kind == "timer" and not (job.every or job.at_utc or job.next_run_at_utc):
        return "The timer has no time. Give it `at`, `after` or `every`."
    return None


def describe(job: Job) -> str:
    if fault_of(job):
        return "A schedule that cannot be computed here"
    if job.kind in TRIGGERS:
        return f"When {job.path} changes" if job.kind == "file" else "When its webhook is called"
    repeats = job.recurring and (job.kind == "cron" or job.every)
    if not repeats and (slot := next_slot(job) or job.at_utc):
        return f"Once, on {format_local(slot, job.timezone or 'UTC')}"
    if job.every:
        period = describe_duration(parse_duration(job.every))
        return f"Every {period.removeprefix('1 ') if period.count(' ') == 1 else period}"
    return calendar_of(job).describe()
