"""Changing, pausing and resuming a job."""

from dataclasses import fields, replace
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.arguments import Options, UpdateCron
from mcp_cron.core.limits import Caller, Limits
from mcp_cron.core.lookup import find_job
from mcp_cron.core.records import Job
from mcp_cron.core.rules.create import check_name_free
from mcp_cron.core.rules.firing import forgo_overdue
from mcp_cron.core.rules.history import last_result, pause
from mcp_cron.core.rules.job_builder import (
    check_not_nested,
    check_settings,
    check_will_fire,
    may_recur,
    new_secret,
    touch,
    watching_from,
    with_arguments,
    with_first_run,
)
from mcp_cron.core.rules.outbox import settle, skip_time, taken_from
from mcp_cron.core.schedules import fault_of, jitter_of, next_slot
from mcp_cron.errors import CronError
from mcp_cron.text import quoted
from mcp_cron.timing.durations import is_duration, parse_duration

SCHEDULE_ARGUMENTS = {
    "cron": {"cron", "timezone", "recurring", "repeated_time"},
    "timer": {"at", "after", "every", "timezone"},
    "file": {"path"},
    "webhook": {"rotate_secret"},
}
DEFAULTS = {field.name: field.default for field in fields(Job)}
STORED_AS = {"expires_at": ("expires_at_utc", "expires_after")}

_calendar = attrgetter("cron", "timezone", "recurring", "repeated_time")
_timing = attrgetter("at_utc", "every", "path")


def update(
    agenda: Agenda, caller: Caller, request: UpdateCron, now: datetime, limits: Limits
) -> Job:
    job = find_job(agenda, request.job_id)
    given = request.model_dump(exclude_none=True, exclude={"job_id"})
    _check_applies(job, given)
    resuming = given.pop("paused", None) is False and job.state == "paused"
    if given.pop("rotate_secret", False):
        given["secret"] = new_secret()
    cleared = _cleared(given.pop("clear", ""), given)
    edited = with_arguments(replace(job, **cleared), given, now)
    rescheduled = _schedule_differs(job, edited)
    if edited.recurring and (resuming or rescheduled or _lasts_longer(job, edited)):
        check_not_nested(caller, limits)

    if rescheduled or (resuming and job.recurring):
        why = "the job was paused" if job.state == "paused" else "its schedule was changed"
        edited = _with_progress(edited, _passed_over(agenda, job, why, now))
    edited = _with_next_run(job, edited, rescheduled, now, limits)
    # Or a job could outlive --max-age for ever, by rewording itself on each run.
    if may_recur(caller, limits) or not (edited.recurring and job.max_age_at_utc):
        edited = touch(edited, now, limits)
    if resuming:
        edited = watching_from(edited, now)
        edited = replace(edited, state="active", state_reason=None, failures=0, echoes=0)
    if edited.remember != job.remember:
        edited = replace(
            edited, last_result=(edited.remember and last_result(agenda, job.id)) or None
        )
    if rescheduled or given.keys() & {"expires_at", "max_runs", "jitter"}:
        check_will_fire(edited, now)
    check_name_free(agenda, edited)

    agenda.jobs[job.id] = edited
    if request.paused and job.state == "active":
        pause(agenda, edited, None)
    _reach_events(agenda, edited)
    settle(agenda, now, limits)
    return agenda.jobs[job.id]


def _check_applies(job: Job, given: dict[str, Any]) -> None:
    if not given:
        as_it_is = {"paused": job.state == "paused"}
        raise CronError("invalid_argument", "Say what to change.", mend=as_it_is)
    own = SCHEDULE_ARGUMENTS[job.kind]
    others = set().union(*SCHEDULE_ARGUMENTS.values()) - own
    # Models fill in every flag, and neither of these asks for a change.
    harmless = {"rotate_secret": False, "recurring": job.recurring}
    for name in sorted(given.keys() & others):
        if given[name] != harmless.get(name):
            raise CronError(
                "invalid_argument",
                f"`{name}` does not apply to a {job.kind} job, whose kind cannot change. It "
                f"takes {', '.join(sorted(own))}. For another kind, cancel it and schedule anew.",
                mend={name: None},
            )
        del given[name]


def _cleared(names: str, given: dict[str, Any]) -> dict[str, Any]:
    clearable = [*Options.model_fields, "repeated_time"]
    defaults: dict[str, Any] = {}
    listed = names.lower().replace(",", " ").split()
    rest = {"clear": ",".join(n for n in listed if n in clearable and n not in given) or None}
    for name in listed:
        if name not in clearable:
            message = f"`clear` takes {', '.join(clearable)}; not {quoted(name)}."
            raise CronError("invalid_argument", message, mend=rest)
        if name in given:
            message = f"`{name}` is both set and cleared. Choose one."
            raise CronError("invalid_argument", message, mend=rest)
        defaults |= {field: DEFAULTS[field] for field in STORED_AS.get(name, (name,))}
    return defaults


def _schedule_differs(job: Job, edited: Job) -> bool:
    if job.every and edited.every and _same_length(job.every, edited.every):
        edited = replace(edited, every=job.every)  # 60m for 1h must not restart the count
    schedule = _calendar if job.kind == "cron" else _timing
    return bool(schedule(job) != schedule(edited))


def _same_length(stored: str, given: str) -> bool:
    return stored == given or (
        is_duration(stored) and parse_duration(stored) == parse_duration(given)
    )


def _lasts_longer(job: Job, edited: Job) -> bool:
    def raised(old: Any, new: Any) -> bool:
        return old is not None and (new is None or new > old)

    return raised(job.max_runs, edited.max_runs) or raised(
        job.expires_at_utc, edited.expires_at_utc
    )


def _passed_over(agenda: Agenda, job: Job, why: str, now: datetime) -> Job:
    # A one-shot that is given a new time has one slot, which moves.
    return forgo_overdue(agenda, job, why, now) if job.recurring else job


def _with_progress(edited: Job, job: Job) -> Job:
    return replace(
        edited,
        next_run_at_utc=job.next_run_at_utc,
        last_slot_at_utc=job.last_slot_at_utc,
        last_status=job.last_status,
    )


def _with_next_run(job: Job, edited: Job, rescheduled: bool, now: datetime, limits: Limits) -> Job:
    if fault_of(job) and not rescheduled:
        return edited  # a broken job can still be paused, renamed or reworded
    check_settings(edited)
    if rescheduled:
        if edited.at_utc and edited.at_utc == job.at_utc and edited.at_utc <= now:
            edited = replace(edited, at_utc=None, after=None)  # a new `every` counts from now
        return with_first_run(edited, now, limits)
    slot = next_slot(replace(edited, jitter=job.jitter))
    return replace(edited, next_run_at_utc=slot and slot + jitter_of(edited), stalled=False)


def _reach_events(agenda: Agenda, job: Job) -> None:
    for event in agenda.events.of(job.id):
        if event.leased:
            continue
        event = replace(event, **taken_from(job))
        if not (event.attempt or event.manual or fault_of(job)):
            due = event.slot_at_utc + timedelta(seconds=event.jitter_seconds)
            event = replace(event, skip_at_utc=skip_time(job, due))
        if event.deliver != agenda.events.by_id[event.event_id].deliver:
            event = replace(event, in_inbox=False)  # it enters other consumers' inboxes anew
        agenda.events.put(event)
