"""Whether a file's job is over, so that applying the file does not start it again.

A job that has had its last run stays ended until its file says another time. One that was
cancelled is made again.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from mcp_cron.agenda.kinds.follower import leader_of
from mcp_cron.agenda.records import Job
from mcp_cron.jobfiles.definitions import JobFile
from mcp_cron.jobs.ending_records import EndingRecord, EndingRecords
from mcp_cron.jobs.requests import TIMING
from mcp_cron.jobs.spec import JobSpec


def ending_key(file: JobFile) -> str:
    """What a file's record is kept under. An export is known by its id wherever it lies."""
    return file.job_id or file.key


def ending_of(file: JobFile, job: Job) -> EndingRecord | None:
    """The record to keep for a file's job, if that can end by itself."""
    return replace(ending_for(file, leader_of(job)), job_id=job.id) if _can_end(job) else None


def ending_for(file: JobFile, leader: str | None) -> EndingRecord:
    """The record for what this file says."""
    names = {*TIMING, "max_runs", "expires_at"} - {"follows"}
    timing = repr(sorted(item for item in file.given.items() if item[0] in names))
    return EndingRecord(
        file=file.file, timing=timing, prompt=file.settings["prompt"], leader=leader
    )


def find_ending(
    endings: EndingRecords, file: JobFile, exists: Callable[[str], bool]
) -> EndingRecord | None:
    """The record of this file's job, also from before the file was moved or renamed."""
    if file.job_id in endings:
        return endings[ending_key(file)]
    ending = endings.get(file.key)
    if ending and (ending.file == file.file or not exists(ending.file)):
        return ending
    own = ending_for(file, None)
    alike = (it for it in endings.values() if (it.timing, it.prompt) == (own.timing, own.prompt))
    return next((it for it in alike if not exists(it.file)), None)


def stays_ended(ending: EndingRecord, file: JobFile, leader: str | None, now: datetime) -> bool:
    """Whether a job that is gone stays so. `leader` is the job that the file's would follow now."""
    if ending.timing != ending_for(file, leader).timing:
        return False
    if "follows" in file.given and leader is None:
        return True  # it has nothing to follow
    if ending.not_before and now.timestamp() < ending.not_before:
        return False
    return not ending.cancelled and ending.leader in (None, leader)


def _can_end(job: Job) -> bool:
    """Whether the job can come to an end without being cancelled."""
    return bool(_has_last_slot(job) or job.policy.expires_at_utc or leader_of(job))


def is_over(spec: JobSpec, has_run: bool, now: datetime) -> bool:
    """Whether the job of an export has ended, by its spec. `has_run` is for one with no record."""
    if spec.policy.expires_at_utc and spec.policy.expires_at_utc <= now:
        return True
    if spec.kind == "timer" and not spec.policy.max_runs:
        return (spec.schedule.slot_after(now, None) or now) <= now
    return has_run and _has_last_slot(spec)


def _has_last_slot(job: Job | JobSpec) -> bool:
    rule = getattr(job.schedule, "rrule", "")
    is_counted = job.policy.max_runs or "COUNT=" in rule or "UNTIL=" in rule
    return bool(is_counted or not job.schedule.recurring)
