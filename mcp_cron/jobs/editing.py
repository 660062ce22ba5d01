"""The one rule that changes a job: replace its spec, and work out what follows from that."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.kinds.follower import Follower, leader_of
from mcp_cron.agenda.kinds.timer import Timer
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.reasons import because
from mcp_cron.agenda.records import FileProgress, Job, Policy
from mcp_cron.agenda.schedules import due_at_slot, fault_of, jitter_of, next_slot, timetable
from mcp_cron.agenda.turn_options import ENDING_A_GRANT, Turn
from mcp_cron.jobs.checks import (
    check_name_free,
    check_not_nested,
    check_settings,
    check_will_fire,
    may_recur,
)
from mcp_cron.jobs.creating import is_in_callers_zone, touch, with_first_run
from mcp_cron.jobs.skipping import with_runs_skipped
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.runs.endings import last_result
from mcp_cron.runs.file_changes import watching_again
from mcp_cron.runs.firing import pass_skipped_days, skip_overdue
from mcp_cron.runs.followers import linked, rename_in_followers
from mcp_cron.runs.guards import check_edit
from mcp_cron.runs.open_events import update_open_events
from mcp_cron.timing.slots import SECOND
from mcp_cron.timing.times import to_wall_time

FURTHEST_MOVE = timedelta(days=14)  # of a working day, by holidays


def replace_spec(
    agenda: Agenda, caller: Caller, job: Job, spec: JobSpec, now: datetime, limits: Limits
) -> Job:
    """Give a job another spec. It keeps its id and history, and the agenda is yet to be settled.

    What follows depends only on how the two specs differ, never on who made the new one.
    """
    old, new = JobSpec.of(job, now), resolved(agenda, caller, job, spec, now)
    edited = replace(job, name=new.name, schedule=new.schedule, policy=new.policy, turn=new.turn)
    rescheduled = not _has_same_timing(job, edited)
    resumed = job.paused and not new.pause

    check_edit(agenda, caller.turn, job, edited)
    if edited.recurring and (resumed or rescheduled or _lasts_longer(old.policy, new.policy)):
        check_not_nested(caller, limits)
    if rescheduled or not fault_of(job):  # a broken job can still be paused, renamed or reworded
        check_settings(edited)

    # A one-shot that is given a new time has one slot, which moves.
    if job.recurring and (rescheduled or resumed):
        why = because("paused" if job.paused else "rescheduled")
        edited = replace(edited, progress=skip_overdue(agenda, job, why, now).progress)
    elif (old.policy.skip, old.runs_to_skip) != (new.policy.skip, new.runs_to_skip):
        edited = replace(edited, progress=pass_skipped_days(agenda, job, now).progress)
    if rescheduled:
        before = replace(job, progress=edited.progress)
        edited = with_first_run(_without_old_slots(edited, old), now, limits)
        edited = _with_no_month_lost(edited, before, now)
    else:
        edited = _at_same_slot(edited, job)
    edited = _with_skipped_runs(edited, old, new, now)

    # Or a job could outlive --max-age for ever, by rewording itself on each run.
    if may_recur(caller, limits) or not (edited.recurring and job.progress.max_age_at_utc):
        edited = touch(edited, now, limits)
    if rescheduled or _limits_on_runs(old) != _limits_on_runs(new):
        check_will_fire(edited, now)
    edited = _with_pause(edited, new, now)
    if new.turn.remember != old.turn.remember:
        remembered = last_result(agenda, job.id) if new.turn.remember else None
        edited = edited.with_progress(last_result=remembered)
    if new.name != old.name:
        check_name_free(agenda, edited)
        rename_in_followers(agenda, edited)

    # Changes of what a grant is bound to are counted, so that changing back does not restore it.
    terms_version = job.progress.terms_version + _differ(old.turn, new.turn, ENDING_A_GRANT)
    memory_edits = job.progress.memory_edits + (new.memory != old.memory)
    keeps_zone = new.schedule.timezone == old.schedule.timezone
    edited = edited.with_progress(
        memory=new.memory,
        memory_edits=memory_edits,
        terms_version=terms_version,
        in_machine_zone=is_in_callers_zone(new, caller)
        or (keeps_zone and job.progress.in_machine_zone),
    )
    agenda.put_job(edited)
    update_open_events(agenda, job, edited, caller.turn, now)
    return edited


def resolved(agenda: Agenda, caller: Caller, job: Job, spec: JobSpec, now: datetime) -> JobSpec:
    """The spec as this job would hold it: with its conversation, its leader's id and its start."""
    spec = spec.in_conversation(caller.conversation or job.turn.conversation_id)
    schedule = spec.schedule
    if isinstance(schedule, Follower) and schedule.follows != leader_of(job):
        schedule = linked(agenda, replace(job, schedule=schedule)).schedule
    if isinstance(schedule, Timer):
        schedule = schedule.in_step(now, job.schedule)
    return replace(spec, schedule=schedule)


def _differ(one: Turn, other: Turn, options: list[str]) -> bool:
    return any(getattr(one, name) != getattr(other, name) for name in options)


def _has_same_timing(old: Job, new: Job) -> bool:
    one: Any = old.schedule
    if one.kind != new.schedule.kind or not one.has_timing_of(new.schedule):
        return False
    return bool(fault_of(old)) or timetable(old).has_timing_of(timetable(new))


def _lasts_longer(before: Policy, after: Policy) -> bool:
    limits: list[tuple[Any, Any]] = [
        (before.max_runs, after.max_runs),
        (before.expires_at_utc, after.expires_at_utc),
    ]
    return any(old is not None and (new is None or new > old) for old, new in limits)


def _limits_on_runs(spec: JobSpec) -> tuple[object, ...]:
    """The settings that can leave a job with no run, though its schedule has some."""
    policy = spec.policy
    return policy.expires_at_utc, policy.max_runs, policy.jitter, policy.skip, spec.runs_to_skip


def _without_old_slots(job: Job, old: JobSpec) -> Job:
    """The job without the part of its progress that only its old schedule gave a meaning to."""
    files = job.progress.files if job.kind == old.kind else FileProgress()
    return job.with_progress(
        next_run_at_utc=None, skip_through_utc=None, zone_data=None, files=files
    )


def _with_no_month_lost(edited: Job, before: Job, now: datetime) -> Job:
    """The job, due at once if a change of holidays has moved this month's run into the past."""
    if edited.schedule != before.schedule or fault_of(before):
        return edited
    was, coming, zone = next_slot(before), next_slot(edited), edited.schedule.timezone or "UTC"
    if was is None or coming is None:
        return edited
    month = to_wall_time(was, zone).timetuple()[:2]
    if to_wall_time(coming, zone).timetuple()[:2] <= month:
        return edited
    earliest = was - FURTHEST_MOVE
    since = max(earliest, edited.progress.last_slot_at_utc or earliest)
    moved = timetable(edited).slots_after(was).latest(since, now, 1)
    # A weekly rule's slot of last week lies that close too, but it has not moved.
    if not moved or timetable(before).slots_after(was).count(moved[0] - SECOND, moved[0]):
        return edited
    return due_at_slot(edited, moved[0])


def _at_same_slot(edited: Job, before: Job) -> Job:
    """The job, due at the slot that was next before the edit, with the jitter that it has now."""
    if fault_of(before):
        return edited
    slot = next_slot(replace(edited, policy=before.policy))
    return edited.with_progress(next_run_at_utc=slot and slot + jitter_of(edited), stalled=False)


def _with_skipped_runs(job: Job, old: JobSpec, new: JobSpec, now: datetime) -> Job:
    """The job with as many of its coming runs skipped as the new spec says."""
    is_cleared = old.policy.skip and not (new.policy.skip or new.runs_to_skip)
    if is_cleared or new.runs_to_skip < old.runs_to_skip:
        job = job.with_progress(skip_through_utc=None)
    skipped_already = old.runs_to_skip if job.progress.skip_through_utc else 0
    return with_runs_skipped(job, new.runs_to_skip - skipped_already, now)


def _with_pause(job: Job, spec: JobSpec, now: datetime) -> Job:
    """The job, paused or not as the spec says. A pause that goes on keeps its reason."""
    if spec.pause:
        return job.with_progress(
            state="paused",
            state_reason=job.progress.state_reason if job.paused else None,
            paused_with_all=spec.pause == "with_all",
            stalled=False,
        )
    if not job.paused:
        return job
    return watching_again(job, now).with_progress(
        state="active", state_reason=None, paused_with_all=False, failures=0
    )
