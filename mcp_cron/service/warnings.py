"""What a user should know about a job that was accepted."""

from datetime import datetime, timedelta

from mcp_cron.core.records import Job
from mcp_cron.core.schedules import calendar_of, fault_of, next_slot, schedule_from
from mcp_cron.timing.durations import describe_duration, parse_duration
from mcp_cron.timing.times import format_utc

DAY = timedelta(days=1)
OFTEN_A_DAY = 48


def warnings_for(job: Job, now: datetime) -> list[str]:
    if fault := fault_of(job):
        return [f"The job is broken and will not fire. {fault}"]
    warnings = _frequency(job)
    if job.kind == "cron":
        warnings += calendar_of(job).warnings(now)
    if job.every and not parse_duration(job.every) % DAY:
        period = describe_duration(parse_duration(job.every))
        warnings.append(
            f"`every` counts a day as 24 hours, so {period} is not a time of day: it shifts when "
            "the clocks change. For a time of day, use schedule_cron."
        )
    if job.max_age_at_utc and job.max_age_at_utc == job.ends_at:
        end = format_utc(job.max_age_at_utc)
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
    a_day = schedule_from(job, slot).count(slot, slot + DAY)
    if min(a_day, job.max_runs or a_day) <= OFTEN_A_DAY:
        return []
    a_week = schedule_from(job, slot).count(slot, slot + 7 * DAY)
    return [
        f"It runs very often: {a_day:,} times a day, {a_week:,} a week, and each run is a model "
        "turn that costs money. max_runs or expires_at puts an end to it."
    ]
