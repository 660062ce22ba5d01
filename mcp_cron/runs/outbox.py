"""How events get into the outbox and from there into the inbox, and how they are cancelled."""

from dataclasses import replace
from datetime import datetime
from uuid import uuid4

from mcp_cron.agenda.agenda import EPOCH, Agenda
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.event_parts import Inputs, Purpose, Scheduling
from mcp_cron.agenda.kinds import KINDS, JobKind
from mcp_cron.agenda.kinds.follower import leader_of
from mcp_cron.agenda.limits import EVENTS_PER_JOB, FOLLOWER_WAITS, Limits
from mcp_cron.agenda.reasons import Reason, because
from mcp_cron.agenda.records import Event, Job
from mcp_cron.agenda.schedules import jitter_of, slot_id
from mcp_cron.agenda.window import trim
from mcp_cron.errors import CronError
from mcp_cron.runs.days_off import held_for_days_off
from mcp_cron.runs.endings import end_event, place_in_history
from mcp_cron.runs.notice_causes import write_notices
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.slots import SECOND
from mcp_cron.timing.times import floor_second


def event_id_for(job_id: str, kind: JobKind, slot: datetime) -> str:
    """The id of an event: made from its slot, or at random for a trigger."""
    return str(uuid4()) if KINDS[kind].IS_TRIGGER else slot_id(job_id, slot)


def skip_time(job: Job, due: datetime) -> datetime | None:
    """When an event that is due then becomes too late, by the job's `max_delay`."""
    return due + parse_duration(job.policy.max_delay) if job.policy.max_delay else None


def new_event(agenda: Agenda, job: Job, purpose: Purpose, slot: datetime, now: datetime) -> Event:
    """An event that runs the job as it is now. It is not yet in the outbox."""
    return Event(
        event_id=slot_id(job.id, slot) if purpose == "slot" else str(uuid4()),
        purpose=purpose,
        slot_at_utc=slot,
        job_id=job.id,
        identity=job.identity,
        kind=job.kind,
        name=job.name,
        timezone=job.schedule.timezone,
        durable=job.durable,
        recurring=job.recurring,
        turn=job.turn,
        inputs=Inputs(previous_result=job.progress.last_result, memory=job.progress.memory),
        created_tick=agenda.tick(now),
        attempt=0,
    )


def slot_event(agenda: Agenda, job: Job, slot: datetime, now: datetime) -> Event:
    """The event for one of the job's own slots, or for a firing of its trigger."""
    jitter = jitter_of(job)
    event = new_event(agenda, job, "trigger" if job.schedule.IS_TRIGGER else "slot", slot, now)
    scheduling = Scheduling(
        jitter_seconds=jitter // SECOND,
        skip_at_utc=skip_time(job, slot + jitter),
        uncounted=event.needs_check,
    )
    return replace(event, scheduling=scheduling)


def has_room(agenda: Agenda, job_id: str, limits: Limits) -> bool:
    """Whether the outbox, and this job's share of it, can take one more event."""
    return len(agenda.events) < limits.max_events and len(agenda.events.of(job_id)) < EVENTS_PER_JOB


def no_room(limits: Limits) -> CronError:
    return CronError(
        "limit_reached",
        f"The outbox is full: it holds {limits.max_events:,} open events, {EVENTS_PER_JOB} of "
        "them for one job. Run or cancel some first.",
    )


def cancel_events(agenda: Agenda, events: list[Event], reason: Reason, now: datetime) -> int:
    """Cancel these events, and say how many were dropped at once.

    A running one is told when it reports.
    """
    dropped = 0
    for event in events:
        if not event.leased:
            end_event(agenda, event, "cancelled", now, reason=reason)
            dropped += 1
        elif not event.cancelled:
            agenda.events.put(replace(event, state="cancelling", reason=reason))
    return dropped


def end_job(agenda: Agenda, job: Job, now: datetime) -> None:
    """Remove a job that will make no more events. Its `max_runs`, days off and pause outlast it."""
    _hold_for_days_off(agenda, job, now)
    del agenda.jobs[job.id]
    if job.policy.max_runs:
        events = [event for event in agenda.events.of(job.id) if not event.cancelled]
        uncounted = sorted((it for it in events if it.scheduling.uncounted), key=place_in_history)
        runs_left = max(0, job.policy.max_runs - job.progress.run_count)
        cancel_events(agenda, uncounted[runs_left:], because("max_runs"), now)
    has_expired = job.ends_at is not None and job.ends_at <= now
    if job.paused and job.progress.paused_with_all and not has_expired:
        for event in agenda.events.of(job.id):
            if event.is_automatic:
                agenda.events.put(event.with_scheduling(pause="with_all"))
    elif job.paused:
        pause_for_good(agenda, job.id, now)


def pause_for_good(agenda: Agenda, job_id: str, now: datetime) -> None:
    """Cancel what a pause holds, since the job cannot be resumed. A running turn may finish."""
    for event in agenda.events.of(job_id):
        if event.is_automatic and event.leased:
            agenda.events.put(event.with_scheduling(pause="for_good"))
        elif event.is_automatic:
            end_event(agenda, event, "cancelled", now, reason=because("ended_while_paused"))


def record_end_of_job(
    agenda: Agenda, job: Job, moment: datetime, reason: Reason, now: datetime
) -> None:
    """Leave an `expired` run, which marks the end of a job and stands for no slot."""
    mark = new_event(agenda, job, "trigger", floor_second(moment), now)
    end_event(agenda, mark, "expired", now, reason=reason)


def inbox(agenda: Agenda, caller: Caller) -> list[Event]:
    """The events that this caller could claim now."""
    return [event for event in agenda.events if event.in_inbox and caller.takes(event)]


def claim_order(event: Event) -> tuple[int, datetime, int, str]:
    """The key that orders an inbox: by priority, and then oldest first."""
    return ("high", "normal", "low").index(event.turn.priority), *place_in_history(event)


def settle(agenda: Agenda, now: datetime, limits: Limits) -> None:
    """Update what depends on a change, such as the inbox. Every rule that makes one ends here."""
    _end_followers(agenda, now)
    _let_the_next_go(agenda)
    for job in agenda.jobs.values():
        _hold_for_days_off(agenda, job, now)
    _sort_into_inbox(agenda, now)
    _restart_stalled(agenda, limits)
    write_notices(agenda, now)
    if agenda.runs.written:
        trim(agenda)


def _end_followers(agenda: Agenda, now: datetime) -> None:
    """End each job that follows one which can have no more runs."""
    waiting: set[str] = set()
    while left_behind := [
        (job, leader)
        for job in agenda.jobs.values()
        if (leader := leader_of(job)) and leader not in agenda.jobs
        if job.id not in waiting and not agenda.events.of(leader)
    ]:
        for job, leader in left_behind:
            last = max(agenda.runs.of(leader), key=lambda run: run.ended_tick, default=None)
            if last and last.status == "delivered" and now < last.ended_at_utc + FOLLOWER_WAITS:
                # It may yet be reported as done.
                end = min(filter(None, (job.ends_at, last.ended_at_utc + FOLLOWER_WAITS)))
                agenda.put_job(replace(job, policy=replace(job.policy, expires_at_utc=end)))
                waiting.add(job.id)
            else:
                record_end_of_job(agenda, job, now, because("leader_ended"), now)
                end_job(agenda, job, now)


def _let_the_next_go(agenda: Agenda) -> None:
    for job_id in {event.job_id for event in agenda.events if event.state == "behind"}:
        line = [event for event in agenda.events.of(job_id) if event.is_in_line]
        if all(event.state == "behind" for event in line):
            agenda.events.put(replace(min(line, key=place_in_history), state="pending"))


def _hold_for_days_off(agenda: Agenda, job: Job, now: datetime) -> None:
    if job.policy.skip and job.schedule.IS_TRIGGER:
        for event in agenda.events.of(job.id):
            if held := held_for_days_off(event, job, now):
                agenda.events.put(held)


def _sort_into_inbox(agenda: Agenda, now: datetime) -> None:
    paused = {job.id for job in agenda.jobs.values() if job.progress.state == "paused"}
    moving = [
        event
        for event in agenda.events
        if event.state == ("ready" if _is_held(event, paused) else "pending")
    ]
    for event in sorted(moving, key=place_in_history):
        if event.state == "ready":
            agenda.events.put(replace(event, state="pending"))
        else:
            agenda.events.put(replace(event, state="ready", entered_tick=agenda.tick(now)))


def _is_held(event: Event, paused_jobs: set[str]) -> bool:
    return (event.job_id in paused_jobs or bool(event.scheduling.pause)) and event.is_automatic


def _restart_stalled(agenda: Agenda, limits: Limits) -> None:
    if (room := limits.max_events - len(agenda.events)) <= 0:
        return
    stalled = [
        job
        for job in agenda.jobs.values()
        if job.progress.stalled and has_room(agenda, job.id, limits)
    ]
    # Only as many as fit, or each free place would have every job try for it.
    for job in sorted(stalled, key=lambda job: job.progress.next_run_at_utc or EPOCH)[:room]:
        agenda.edit_progress(job.id, stalled=False)
