"""What a user should know about a job that was accepted."""

from datetime import datetime, timedelta

from mcp_cron.core.records import Job
from mcp_cron.core.schedules import fault_of, next_slot
from mcp_cron.timing.times import format_utc

DAY = timedelta(days=1)
OFTEN_A_DAY = 48


def warnings_for(job: Job, now: datetime) -> list[str]:
    if fault := fault_of(job):
        return [f"The job is broken and will not fire. {fault}"]
    warnings = _frequency(job) + job.schedule.warnings(now)
    if job.progress.max_age_at_utc and job.progress.max_age_at_utc == job.ends_at:
        end = format_utc(job.progress.max_age_at_utc)
        warnings.append(f"This server's --max-age ends the job at {end}, unless it is updated.")
    if not job.durable:
        warnings.append(
            "The job is not durable: it lives in this server's memory and is lost when the "
            "server exits. The runner and hooks cannot reach it."
        )
    return warnings


def _frequency(job: Job) -> list[str]:
    if (slot := next_slot(job)) is None:
        return []
    a_day = job.schedule.slots_after(slot).count(slot, slot + DAY)
    if min(a_day, job.policy.max_runs or a_day) <= OFTEN_A_DAY:
        return []
    a_week = job.schedule.slots_after(slot).count(slot, slot + 7 * DAY)
    return [
        f"It runs very often: {a_day:,} times a day, {a_week:,} a week, and each run is a model "
        "turn that costs money. max_runs or expires_at puts an end to it."
    ]
