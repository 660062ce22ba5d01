"""A job's coming runs as a picture can show them, at a cost that does not grow with their rate."""

from bisect import bisect_left
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from mcp_cron.core.records import Job
from mcp_cron.core.schedules import free_slots_after, jitter_of, upcoming
from mcp_cron.timing.slots import SECOND, Slots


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
