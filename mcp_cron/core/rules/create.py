"""Adding and cancelling jobs."""

from dataclasses import replace
from datetime import datetime
from itertools import count
from operator import attrgetter

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.limits import NAME_CHARACTERS, Caller, Limits
from mcp_cron.core.lookup import job_named, no_such_job, open_job_ids, same_name
from mcp_cron.core.records import Job
from mcp_cron.core.rules.firing import forgo_overdue
from mcp_cron.core.rules.job_builder import (
    ScheduleRequest,
    check_not_nested,
    check_will_fire,
    draft,
    touch,
    with_first_run,
)
from mcp_cron.core.rules.outbox import cancel_events, settle
from mcp_cron.errors import Call, CronError

CANCELLED = "the job was cancelled"
CANCELLED_BY_ITS_TURN = "the job was cancelled by this turn"  # which a runner then lets finish

_plain_settings = attrgetter(
    *("kind", "workspace", "recurring", "durable", "timezone", "repeated_time", "every", "path"),
    *("max_runs", "misfire", "max_delay", "overlap_rule", "jitter", "priority", "deliver"),
    "remember",
)


def create(
    agenda: Agenda, caller: Caller, request: ScheduleRequest, now: datetime, limits: Limits
) -> tuple[Job, bool]:
    """The job that the request asks for, and whether it is new."""
    job = draft(request, caller, now)
    if job.recurring:
        check_not_nested(caller, limits)
    if twin := find_duplicate(agenda, job):
        return twin, False
    job = touch(with_first_run(job, now, limits), now, limits)
    check_will_fire(job, now)
    add(agenda, job, limits)
    return job, True


def find_duplicate(agenda: Agenda, job: Job) -> Job | None:
    """The existing job that was asked for in the same words."""
    if not may_have_duplicate(job):
        return None
    wanted = as_given(job)
    alike = (other for other in agenda.jobs.values() if other.prompt == job.prompt)
    return next((other for other in alike if as_given(other) == wanted), None)


def may_have_duplicate(job: Job) -> bool:
    return bool(job.name or not job.after)  # "in 20 minutes" twice means two reminders


def as_given(job: Job) -> tuple[object, ...]:
    return (
        (job.name or "").casefold(),
        (job.cron or "").lower(),
        job.after or job.at_utc,
        job.expires_after or job.expires_at_utc,
        _plain_settings(job),
    )


def add(agenda: Agenda, job: Job, limits: Limits) -> None:
    check_name_free(agenda, job)
    if len(agenda.jobs) >= limits.max_jobs:
        raise CronError(
            "limit_reached",
            f"There are {len(agenda.jobs):,} jobs, and the limit is {limits.max_jobs:,} "
            "(--max-jobs). Cancel one first.",
            instead=Call("list_cron"),
        )
    agenda.jobs[job.id] = job


def check_name_free(agenda: Agenda, job: Job) -> None:
    if job.name is None:
        return
    if (holder := job_named(agenda, job.name)) and holder.id != job.id:
        raise CronError(
            "conflict",
            f"The name {job.name!r} belongs to job {holder.id}, whose settings differ. Choose "
            "another name, or change that job with update_cron.",
            mend=_free_name(agenda, job.name),
        )
    for event in agenda.events:
        if same_name(event.name, job.name) and event.job_id != job.id and not event.cancelled:
            raise CronError(
                "conflict",
                f"The name {job.name!r} belongs to a job that has fired, and whose event is "
                "still open. Choose another name, or cancel that one.",
                mend=_free_name(agenda, job.name),
            )


def _free_name(agenda: Agenda, name: str) -> dict[str, str]:
    taken = {(record.name or "").casefold() for record in (*agenda.jobs.values(), *agenda.events)}
    numbered = (f"{name[: NAME_CHARACTERS - 10]} {number}" for number in count(2))
    return {"name": next(other for other in numbered if other.casefold() not in taken)}


def cancel(
    agenda: Agenda, reference: str, now: datetime, limits: Limits, turn: str | None = None
) -> tuple[str, int]:
    """The id of the job that was cancelled, and how many of its events were dropped.

    `turn` is the id of the event whose turn is asking, if one is.
    """
    if not (job_ids := sorted(open_job_ids(agenda, reference))):
        raise no_such_job(agenda, reference)
    dropped = 0
    for job_id in job_ids:
        dropped += cancel_events(agenda, job_id, CANCELLED, now)
        for event in agenda.events.of(job_id):
            if event.cancelled in (CANCELLED, CANCELLED_BY_ITS_TURN):
                reason = CANCELLED_BY_ITS_TURN if event.event_id == turn else CANCELLED
                agenda.events.put(replace(event, cancelled=reason))
        if job := agenda.jobs.get(job_id):
            forgo_overdue(agenda, job, "the job was cancelled before it could fire", now)
            del agenda.jobs[job_id]
    settle(agenda, now, limits)
    return job_ids[0], dropped
