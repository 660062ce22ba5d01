"""From a call's arguments to a job's settings, and the checks that every job must pass."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from secrets import token_urlsafe
from typing import Any
from uuid import uuid4

from mcp_cron.core.agenda import tick_of
from mcp_cron.core.arguments import ScheduleCron, ScheduleTimer, ScheduleTrigger
from mcp_cron.core.limits import Caller, Limits
from mcp_cron.core.records import TRIGGERS, Job, Kind
from mcp_cron.core.schedules import calendar_of, jitter_of, shortest_gap, slot_after
from mcp_cron.errors import Call, CronError
from mcp_cron.text import quoted
from mcp_cron.timing.durations import (
    describe_duration,
    format_duration,
    is_duration,
    parse_duration,
)
from mcp_cron.timing.times import (
    ceil_second,
    floor_second,
    format_local,
    format_utc,
    guess_near_time,
    looks_like_time,
    parse_time,
)
from mcp_cron.timing.zones import ZONE_DATA, zone_named

ScheduleRequest = ScheduleCron | ScheduleTimer | ScheduleTrigger
LAST_YEAR = 8000


def new_secret() -> str:
    return f"whsec_{token_urlsafe(32)}"


def draft(request: ScheduleRequest, caller: Caller, now: datetime) -> Job:
    """The job that a request asks for, as yet without a next run."""
    given = request.model_dump(exclude_none=True)
    kind: Kind = given.pop("source", "cron" if isinstance(request, ScheduleCron) else "timer")
    blank = Job(
        id=str(uuid4()),
        identity=caller.identity,
        workspace=caller.workspace,
        kind=kind,
        prompt=request.prompt,
        durable=request.durable,
        recurring=kind in TRIGGERS,
        secret=new_secret() if kind == "webhook" else None,
        created_at_utc=floor_second(now),
        created_by=caller.client,
        next_run_at_utc=None,
        last_slot_at_utc=None,
    )
    job = with_arguments(blank, given, now)
    check_settings(job)
    return job


def with_arguments(job: Job, given: Mapping[str, Any], now: datetime) -> Job:
    """The job with these tool arguments applied, each in its stored form."""
    fields = dict(given)
    if "timezone" in fields:
        fields["timezone"] = zone_named(fields["timezone"]).key
    zone = fields.get("timezone", job.timezone)
    if "cron" in fields:
        fields["cron"] = " ".join(fields["cron"].split())
    _check_not_swapped(fields.get("at"), fields.get("after"))
    for name in fields.keys() & {"after", "every", "max_delay", "jitter"}:
        parse_duration(fields[name], name)
    if "every" in fields:
        fields["recurring"] = True

    if "at" in fields and "after" in fields:
        raise CronError("invalid_argument", "Give `at` or `after`, not both.", mend={"after": None})
    if "at" in fields:
        fields |= {"at_utc": _time(fields.pop("at"), zone, "at", now), "after": None}
    elif "after" in fields:
        fields["at_utc"] = ceil_second(now) + parse_duration(fields["after"])

    if (end := fields.pop("expires_at", None)) and looks_like_time(end):
        fields |= {"expires_at_utc": _time(end, zone, "expires_at", now), "expires_after": None}
    elif end:
        end_time = ceil_second(now) + parse_duration(end, "expires_at")
        fields |= {"expires_at_utc": end_time, "expires_after": end}
    return replace(job, **fields)


def _check_not_swapped(at: str | None, after: str | None) -> None:
    if after and looks_like_time(after):
        message = f"`after` takes a duration, and {quoted(after)} is a time. Give it as `at`."
        raise CronError("invalid_argument", message, mend={"after": None, "at": after})
    if at and not looks_like_time(at) and is_duration(at):
        message = f"`at` takes a time, and {quoted(at)} is a duration. Give it as `after`."
        raise CronError("invalid_argument", message, mend={"at": None, "after": at})


def _time(text: str, zone: str | None, argument: str, now: datetime) -> datetime:
    try:
        if (moment := parse_time(text, zone, argument)).year > LAST_YEAR:
            raise CronError(
                "invalid_argument", f"`{argument}` must be before the year {LAST_YEAR}."
            )
    except CronError as error:
        if any(error.mend.values()):
            raise
        # A model that writes "tomorrow 9am" may not know today's date.
        message = f"{error.message} {_the_time(now, zone)}"
        meant = guess_near_time(text, zone or "UTC", now)
        raise CronError(error.code, message, mend={argument: meant}) from None
    return moment


def check_settings(job: Job) -> None:
    """Refuse settings that are incomplete or contradict each other."""

    def refuse_if(applies: object, message: str, **mend: object) -> None:
        if applies:
            raise CronError("invalid_argument", message, mend=mend)

    if job.kind == "cron":
        calendar_of(job)
    webhook = job.kind == "webhook"
    refuse_if(
        job.kind == "timer" and not (job.at_utc or job.every),
        "A timer needs `at`, `after` or `every`.",
        after="20m",
    )
    refuse_if(
        job.kind == "file" and not job.path,
        "A file trigger needs `path`: a file, folder or glob.",
        path=".",
    )
    refuse_if(
        webhook and job.path,
        'A webhook has no `path`. To watch files, use source="file".',
        path=None,
    )
    refuse_if(
        webhook and not job.durable,
        "A webhook must be durable, since its callers outlive this process.",
        durable=True,
    )
    refuse_if(
        webhook and job.overlap == "merge",
        "Webhook calls cannot merge: each has its own payload. Use allow, skip or replace.",
        overlap="allow",
    )
    refuse_if(
        job.deliver == "background" and not job.durable,
        "deliver=background is for the runner, which cannot reach a job that is not durable.",
        deliver="any",
    )
    refuse_if(
        job.kind in TRIGGERS and job.jitter,
        "`jitter` delays a time, and a trigger has none.",
        jitter=None,
    )
    refuse_if(
        not job.recurring and (job.max_runs or 1) > 1,
        "This job fires once, so `max_runs` above 1 cannot be met. Make it recur, or drop it.",
        max_runs=None,
        clear="max_runs",
    )


def may_recur(caller: Caller, limits: Limits) -> bool:
    return limits.allow_nested or not caller.in_scheduled_turn


def check_not_nested(caller: Caller, limits: Limits) -> None:
    if not may_recur(caller, limits):
        raise CronError(
            "not_allowed",
            "A scheduled turn may not start or prolong recurring work, which could multiply "
            "unattended (the server's --allow-nested permits it). A job that recurs needs no "
            "scheduling again. A single follow-up is allowed.",
            instead=Call("schedule_timer", {"after": "1h"}),
        )


def check_interval(job: Job, limits: Limits) -> None:
    if (gap := shortest_gap(job)) and gap < limits.min_interval:
        slower = {"every": format_duration(limits.min_interval)}
        raise CronError(
            "invalid_argument",
            f"Runs would be {describe_duration(gap)} apart, and this server's --min-interval is "
            f"{describe_duration(limits.min_interval)}.",
            mend=slower,
            instead=Call("schedule_timer", slower) if job.kind == "cron" else None,
        )


def with_first_run(job: Job, now: datetime, limits: Limits) -> Job:
    """The job, started afresh by its schedule."""
    check_interval(job, limits)
    if job.kind in TRIGGERS:
        return watching_from(job, now)
    slot = _first_cron_slot(job, now) if job.kind == "cron" else _first_timer_slot(job, now)
    return replace(
        job,
        next_run_at_utc=slot + jitter_of(job),
        zone_data=ZONE_DATA if job.kind == "cron" else None,
        stalled=False,
    )


def watching_from(job: Job, now: datetime) -> Job:
    return replace(job, changes_seen_tick=tick_of(now)) if job.kind == "file" else job


def _first_timer_slot(job: Job, now: datetime) -> datetime:
    slot = job.at_utc or ceil_second(now) + parse_duration(job.every or "")
    if slot < floor_second(now) or (job.last_slot_at_utc and slot <= job.last_slot_at_utc):
        period = parse_duration(job.every or "1d")
        next_in_step = slot + ((now - slot) // period + 1) * period
        raise _in_the_past("`at`", slot, job, now, at=format_utc(next_in_step))
    return slot


def _first_cron_slot(job: Job, now: datetime) -> datetime:
    if (slot := slot_after(job, floor_second(now))) is None:
        raise CronError("invalid_cron", "That expression has no match in the future.")
    if not job.recurring and slot - now > timedelta(weeks=1):
        # Most likely meant for a time that has just gone, not for next year's.
        for just_gone in calendar_of(job).latest(now - timedelta(days=1), now, 1):
            local = just_gone.astimezone(zone_named(job.timezone or "UTC"))
            what, daily = (
                "The time that this expression names",
                f"{local.minute} {local.hour} * * *",
            )
            raise _in_the_past(what, just_gone, job, now, cron=daily)
    return slot


def _in_the_past(what: str, moment: datetime, job: Job, now: datetime, **mend: object) -> CronError:
    return CronError(
        "in_the_past",
        f"{what}, {format_local(moment, job.timezone or 'UTC')}, has passed. "
        f"{_the_time(now, job.timezone)} Choose a later time.",
        mend=mend,
    )


def _the_time(now: datetime, zone: str | None) -> str:
    return f"It is now {format_local(now, zone or 'UTC')} ({format_utc(now)})."


def touch(job: Job, now: datetime, limits: Limits) -> Job:
    """The job as made or updated just now, which is when `--max-age` counts from."""
    end = ceil_second(now) + limits.max_age if limits.max_age and job.recurring else None
    return replace(job, updated_at_utc=ceil_second(now), max_age_at_utc=end)


def check_will_fire(job: Job, now: datetime) -> None:
    if job.expires_at_utc and job.expires_at_utc <= now:
        raise _in_the_past("`expires_at`", job.expires_at_utc, job, now, expires_at=None)
    if job.max_runs is not None and job.max_runs <= job.run_count:
        raise CronError(
            "invalid_argument",
            f"The job has run {job.run_count} times, so `max_runs` must be more. To end it now, "
            "cancel it.",
            mend={"max_runs": job.run_count + 1},
        )
    if (end := job.ends_at) and (first := job.next_run_at_utc) and first > end:
        own = end == job.expires_at_utc
        limit = "`expires_at`" if own else "this server's --max-age"
        latest = first + parse_duration(job.jitter) if job.jitter else first
        raise CronError(
            "invalid_argument",
            f"The job could never fire: its next run is at {format_utc(first)}, but {limit} "
            f"ends it at {format_utc(end)}.",
            mend={"expires_at": format_utc(latest + timedelta(minutes=1))} if own else None,
            instead=None if own else Call("schedule_timer", {"at": format_utc(first)}),
        )
