"""The `skip` option: days that a job leaves out, and its next run."""

from dataclasses import replace
from datetime import datetime, timedelta

from mcp_cron.core.records import Job
from mcp_cron.core.schedules import first_free_slot, jitter_of, next_slot, skipped_time
from mcp_cron.errors import refuse_if
from mcp_cron.timing.skips import Days, says_next, skipped_days
from mcp_cron.timing.times import to_wall_time


def with_skipped_days(job: Job, text: str | None, now: datetime) -> Job:
    """The job with these days added to those that it skips. None resets the option."""
    if text is None:
        job = job.with_progress(skip_through_utc=None)
        return replace(job, policy=replace(job.policy, skip=None))
    refuse_if(
        job.schedule.IS_TRIGGER,
        "`skip` leaves out times, and a trigger has none. Pause it instead.",
    )
    earlier = skipped_days(job.policy.skip) if job.policy.skip else Days()
    # Days that no slot can meet any more make room. In no zone did yesterday begin earlier.
    front = min(now, next_slot(job) or now) - timedelta(days=1)
    zone = job.schedule.timezone
    today = to_wall_time(now, zone).date() if zone else None
    days = earlier.since(front.date()).joined(skipped_days(text, today))
    return replace(job, policy=replace(job.policy, skip=str(days) or None))


def with_next_skipped(job: Job, text: str | None, now: datetime) -> Job:
    """If `skip` says `next`: the job without its first run that is still to come."""
    if not (text and says_next(text) and (slot := next_slot(job))):
        return job
    later, passed = job.schedule.slots_after(slot), now - jitter_of(job)
    coming = slot if slot > passed else later.after(passed)
    if skipped := skipped_time(job):
        coming = skipped.first_free(coming, later)
    return job.with_progress(skip_through_utc=coming or max(slot, passed).replace(microsecond=0))


def skips_next(job: Job) -> bool:
    slot, through = next_slot(job), job.progress.skip_through_utc
    return bool(slot and through and slot <= through)


def check_slot_is_left(job: Job) -> None:
    if job.progress.next_run_at_utc and skipped_time(job):
        slot, end = first_free_slot(job), job.ends_at
        refuse_if(
            slot is None or (end and slot + jitter_of(job) > end),
            "With `skip`, the job would have no run left. To do without it, cancel it.",
        )
