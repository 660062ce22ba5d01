"""The guards on what a scheduled turn may fire or change.

In each rule, `turn` is the id of the event whose turn is asking, if one is.
"""

from dataclasses import replace

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import DEFAULT_PROFILE, Caller, is_reminder
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.lookup import entry_with_id
from mcp_cron.agenda.records import Event, Job, Run
from mcp_cron.agenda.window import stage
from mcp_cron.errors import CronError

LONGEST_CHAIN = 10  # turns
MOST_REMINDERS = 10


def guard_against_loops(agenda: Agenda, fired: Event, caller: Caller, limits: Limits) -> Event:
    """Note how deep in a chain of turns a newly fired event is, or refuse it."""
    if not caller.turn or limits.allow_nested:
        return fired
    parent = entry_with_id(agenda, caller.turn)
    depth = _depth_of(parent) + 1 if parent else 1
    if depth >= LONGEST_CHAIN:
        raise _refusal(f"{LONGEST_CHAIN} scheduled turns in a row have each fired the next")
    # Or a turn that fires twice would double the chain at each step.
    may_loop = parent and (depth > 1 or parent.job_id == fired.job_id)
    if may_loop and any(event.cause.depth >= depth for event in agenda.events.of(fired.job_id)):
        raise _refusal("A scheduled turn has fired this job already, and that run has not ended")
    queued = agenda.events.get(fired.event_id) or fired  # it has since entered the inbox
    return agenda.events.put(replace(queued, cause=replace(queued.cause, depth=depth)))


def _depth_of(entry: Event | Run) -> int:
    return entry.depth if isinstance(entry, Run) else entry.cause.depth


def _refusal(cause: str) -> CronError:
    return CronError(
        "not_allowed",
        f"{cause}. To stop a loop, it is not fired again. Finish this turn, and say what is left "
        "to do. The user can lift this limit with --allow-nested.",
    )


class Scope:
    """What a turn may touch. A turn that is not on record has the default profile."""

    def __init__(self, agenda: Agenda, turn: str) -> None:
        # A run, once the turn has reported on it.
        self.entry = entry = entry_with_id(agenda, turn)
        own = entry.turn if isinstance(entry, Event) else entry
        self.profile = _named(own.profile if own else None)
        self.channel = own.channel if own else None
        work = entry.work if isinstance(entry, Event) else entry
        self.reminders = work.reminders if work else ()

    def refusal(self, what: str) -> CronError:
        under = f"the profile {self.profile!r}" if self.profile else "the default profile"
        return CronError(
            "not_allowed",
            f"This scheduled turn runs under {under}, so it cannot {what}. Say in your result "
            "what is needed, so that the user can do it.",
        )


def _named(profile: str | None) -> str | None:
    return None if profile == DEFAULT_PROFILE else profile


def in_profile(agenda: Agenda, turn: str | None, job: Job) -> Job:
    """A new job, with the profile of the turn that makes it or, if a reminder, its channel."""
    if not turn:
        return job
    scope = Scope(agenda, turn)
    if is_reminder(job.turn):
        _check_channel(scope, job.turn.channel or scope.channel)
        inherited = {"channel": scope.channel}
    elif job.turn.profile and _named(job.turn.profile) != scope.profile:
        raise scope.refusal("choose a `profile` for a job")
    else:
        inherited = {"profile": scope.profile or job.turn.profile}
    return replace(job, turn=job.turn.model_copy(update=inherited))


def _check_channel(scope: Scope, channel: str | None) -> None:
    if channel != scope.channel:
        raise scope.refusal("give a reminder another `channel` than its own job's")


def count_reminder(agenda: Agenda, turn: str | None, job: Job) -> None:
    """Count a new reminder against the turn that set it, and refuse one too many."""
    if not (turn and is_reminder(job.turn)):
        return
    scope = Scope(agenda, turn)
    if len(scope.reminders) >= MOST_REMINDERS:
        raise scope.refusal(f"set more than {MOST_REMINDERS} reminders")
    reminders = (*scope.reminders, job.id)
    if isinstance(scope.entry, Run):
        stage(agenda, scope.entry, reminders=reminders)
    elif scope.entry:
        agenda.events.put(scope.entry.with_work(reminders=reminders))


def check_own(agenda: Agenda, turn: str | None, work: Job | Event) -> None:
    """Refuse a turn that would change or fire another profile's work.

    The default profile may touch any.
    """
    if turn and (scope := Scope(agenda, turn)).profile not in (None, work.turn.profile):
        raise scope.refusal("change, cancel or fire a job of another profile")


def check_cancel(agenda: Agenda, turn: str | None, job_id: str) -> None:
    """Refuse a turn that would cancel another profile's job, unless it is its own reminder."""
    if turn and job_id not in Scope(agenda, turn).reminders:
        job = agenda.jobs.get(job_id)
        for work in [job] if job else agenda.events.of(job_id):
            check_own(agenda, turn, work)


def check_edit(agenda: Agenda, turn: str | None, job: Job, edited: Job) -> None:
    """Refuse a turn's edit of another profile's job, of a profile, or to another channel."""
    if not turn:
        return
    scope = Scope(agenda, turn)
    if job.id not in scope.reminders:
        check_own(agenda, turn, job)
    if _named(edited.turn.profile) != _named(job.turn.profile):
        raise scope.refusal("change or clear a job's `profile`")
    if is_reminder(job.turn) and edited.turn.channel != job.turn.channel:
        _check_channel(scope, edited.turn.channel)
