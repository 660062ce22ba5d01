"""What an edit or a pause of a job does to the events that it has made already."""

from dataclasses import replace
from datetime import datetime

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.records import Event, Job
from mcp_cron.agenda.schedules import fault_of
from mcp_cron.agenda.turn_options import ROUTING, Turn
from mcp_cron.runs.days_off import released, waits_out_days
from mcp_cron.runs.outbox import pause_for_good, skip_time


def update_open_events(
    agenda: Agenda, before: Job, job: Job, own_turn: str | None, now: datetime
) -> None:
    """Bring an edit to the job's open events. `own_turn` is the event whose turn made the edit."""
    for event in agenda.events.of(job.id):
        if event.event_id == own_turn:  # it knows what it did to the memory
            event = event.with_claims(memory_edits=job.progress.memory_edits)
        if waits_out_days(event):  # `settle` holds it again, if this is still a day off
            event = released(event, now)
        agenda.events.put(as_edited(event, job))
    # No scheduler may have been there to see it expire.
    if before.paused and job.ends_at and job.ends_at <= now:
        pause_for_good(agenda, job.id, now)


def as_edited(event: Event, job: Job) -> Event:
    """The event, in step with its job. A turn that is running keeps its prompt and options."""
    event = event.with_inputs(memory=job.progress.memory)
    if not event.follows_edits:
        return event
    event = replace(event, name=job.name, recurring=job.recurring)
    event = event.with_inputs(previous_result=job.progress.last_result)
    if event.is_automatic and not fault_of(job):
        event = event.with_scheduling(skip_at_utc=skip_time(job, event.due_at))
    if event.leased:
        return replace(event, next_turn=None if job.turn == event.turn else job.turn)
    if event.in_inbox and _route(event.turn) != _route(job.turn):
        event = replace(event, state="pending")  # it enters other consumers' inboxes anew
    return replace(event, turn=job.turn, next_turn=None)


def _route(turn: Turn) -> list[object]:
    return [getattr(turn, name) for name in ROUTING]


def last_runs(agenda: Agenda) -> list[Event]:
    """The automatic events of jobs that have ended, such as that of a one-time job."""
    return [
        event
        for event in agenda.events
        if event.is_automatic and event.job_id not in agenda.jobs and not event.cancelled
    ]


def pause_last_run(agenda: Agenda, event: Event, *, paused: bool) -> bool:
    """Hold or free such an event along with all jobs, and say whether that changed it."""
    before, after = (None, "with_all") if paused else ("with_all", None)
    if event.scheduling.pause != before:
        return False
    agenda.events.put(event.with_scheduling(pause=after))
    return True
