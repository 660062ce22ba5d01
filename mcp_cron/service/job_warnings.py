"""What a user should know about a job that was just made or changed."""

import os
import re
from collections.abc import Callable
from datetime import datetime, timedelta

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import Capabilities, is_reminder
from mcp_cron.agenda.records import Job
from mcp_cron.agenda.schedules import (
    fault_of,
    first_free_slot,
    free_slots_after,
    next_run_of,
    next_slot,
)
from mcp_cron.problems.diagnoses import stopped_jobs, unknown_names
from mcp_cron.problems.situation import RemedyReader, Situation
from mcp_cron.timing.skips import regions_needed, skipped_days
from mcp_cron.timing.slots import SECOND
from mcp_cron.timing.times import format_local, format_utc, parse_time, to_wall_time

DAY = timedelta(days=1)
YEAR = 365 * DAY
OFTEN_A_DAY = 48
TWELVE_HOUR_TIME = re.compile(r"^(?:[^\d]*\s)?((?P<hour>[1-9]|1[01]):[0-5]\d)$")
LAST_HOUR_OF_NIGHT = 6
NO_CONVERSATION = (
    "This conversation is not known or cannot be woken, so the job is deliver=foreground: any open "
    "one may take it."
)
TO_BE_WOKEN = " It needs Claude Code or Codex, after `mcp-cron install AGENT --wake`."


def warnings_for(
    job: Job,
    now: datetime,
    known: Callable[[], Capabilities],
    config_mistake: Callable[[], str | None],
    reader: RemedyReader | None = None,
) -> list[str]:
    """The warnings about a job, except for those about who would run it.

    `known` and `config_mistake` are asked only about a job that names something.
    """
    situation = Situation(
        agenda=Agenda([job]),
        now=now,
        reader=reader or RemedyReader(),
        known=known() if unknown_names.names_something(job.turn) else None,
    )
    if fault_of(job):
        return [str(problem) for problem in stopped_jobs.diagnose(situation)]
    warnings = _frequency(job) + job.schedule.warnings(now)
    if job.policy.skip:  # a file or an earlier version may have named such a country
        warnings += regions_needed(skipped_days(job.policy.skip).calendars, now.year).values()
    if job.ends_at and not (job.paused or job.schedule.IS_TRIGGER or next_run_of(job)):
        end = format_local(job.ends_at, job.schedule.timezone or "UTC")
        warnings.append(f"It ends on {end}, before its next run, so it will not run again.")
    if job.progress.max_age_at_utc and job.progress.max_age_at_utc == job.ends_at:
        end = format_utc(job.progress.max_age_at_utc)
        warnings.append(f"--max-age ends the job at {end}, unless it is updated.")
    if not job.durable:
        warnings.append(
            "The job is not durable: it lives in this server's memory and is lost when the "
            "server exits. The runner and hooks cannot reach it."
        )
    unknown = [str(problem) for problem in unknown_names.diagnose(situation)]
    if unknown and (mistake := config_mistake()):
        unknown = [f"{mistake} Until that is fixed, the job's names cannot be looked up."]
    return warnings + unknown


def morning_warnings(at: str | None, job: Job, now: datetime) -> list[str]:
    """A warning if a time such as `4:30` was read as the morning, and likely meant otherwise."""
    found, zone = TWELVE_HOUR_TIME.search(at or ""), job.schedule.timezone
    if not (at and found and zone):
        return []
    morning, afternoon = (parse_time(text, zone, now=now) for text in (at, f"{at}pm"))
    if int(found["hour"]) > LAST_HOUR_OF_NIGHT and morning < afternoon:
        return []
    return [
        f"{found[1]} was read as the morning: {format_local(morning, zone)}. If you meant "
        f"{format_local(afternoon, zone)}, change it to {found[1]}pm."
    ]


def moved_zone_warnings(before: Job, job: Job) -> list[str]:
    """A warning if a timer was given another zone, in which its time reads differently."""
    if job.schedule.kind != "timer" or fault_of(before) or fault_of(job):
        return []
    old, new, slot = before.schedule.timezone, job.schedule.timezone, next_slot(job)
    if not (old and new and slot and slot == next_slot(before)):
        return []
    old_time = to_wall_time(slot, old)
    if old_time == to_wall_time(slot, new):
        return []
    return [
        f"A timer keeps its moment in a new zone: {format_local(slot, old)} is "
        f"{format_local(slot, new)}. To keep its time of day, set `at` to '{old_time}'."
    ]


def missing_workspace(folder: str | None) -> list[str]:
    """A warning if the workspace is not a folder on this machine."""
    if not folder or os.path.isdir(folder):  # noqa: PTH112 - `Path.is_dir` may raise
        return []
    return [f"The workspace {folder} is not a folder on this machine."]


def fallback_warnings(wants_conversation: bool, job: Job, reader: RemedyReader) -> list[str]:
    """Say so if the job was to go back to a conversation, and has none."""
    if not wants_conversation or job.turn.conversation_id:
        return []
    return [NO_CONVERSATION + ("" if reader.has_only_chat else TO_BE_WOKEN)]


def _frequency(job: Job) -> list[str]:
    if job.turn.check or (slot := first_free_slot(job)) is None:  # a check is meant to run often
        return []
    slots, most = free_slots_after(job, slot), job.policy.max_runs

    def runs_within(span: timedelta) -> int:
        count = 1 + slots.count(slot, min(slot + span - SECOND, job.ends_at or slot + span))
        return count if most is None else min(count, most - job.progress.run_count)

    if (a_day := runs_within(DAY)) <= OFTEN_A_DAY:
        return []
    each = "a notice" if is_reminder(job.turn) else "a model turn that costs money"
    cost = f"and each run is {each}."
    if job.ends_at or most:
        # Count a century only if need be: that is slow with a rule or holidays.
        left = most and most - job.progress.run_count
        in_all = left if runs_within(YEAR) == left else runs_within(100 * YEAR)
        return [f"It runs very often: {a_day:,} times a day, {in_all:,} in all, {cost}"]
    return [
        f"It runs very often: {a_day:,} times a day, {runs_within(7 * DAY):,} a week, {cost} "
        "`max_runs` or `expires_at` puts an end to it."
    ]
