"""The few runs that an agenda holds: the latest, and those that still need a person.

Each stays until it is answered, allowed, replayed or dismissed. A failure or a miss also leaves
when a later run of the job's own has done the work, or has failed in its place.

A run that ends or is amended is *staged*: it is in the agenda, whole, and stays there until the
store has logged it. After that the agenda keeps it for a while, without its details.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.limits import (
    FAILURES_KEPT,
    LATEST_RUNS,
    RUNS_IN_ALL,
    RUNS_PER_JOB,
    UNHANDLED_KEPT,
    UNREAD_KEPT,
)
from mcp_cron.agenda.records import FAILURES, Event, Run

MISSED = frozenset({"too_late", "no_room"})  # why a slot was skipped, where nobody asked for it
SUPERSEDING = frozenset({"done", "delivered", "failed", "dead"})


def unhandled_runs(agenda: Agenda) -> list[Run]:
    """The runs that need a person, newest first. An agenda keeps them, however old they are."""
    runs = [run for run in agenda.runs if is_unhandled(run, agenda)]
    return sorted(runs, key=lambda run: run.ended_tick, reverse=True)


def is_unhandled(run: Run, agenda: Agenda) -> bool:
    return _is_open(run) and not _is_superseded(run, agenda)


def newly_superseded(agenda: Agenda, job_id: str) -> list[Run]:
    """The runs of a job that are to be marked as superseded, while the later run is at hand."""
    return [run for run in agenda.runs.of(job_id) if _is_open(run) and _is_superseded(run, agenda)]


def _is_open(run: Run) -> bool:
    if run.status not in FAILURES and not _was_missed(run):
        return False
    return not (run.dismissed or run.replied_by or run.replayed_by or run.superseded)


def _was_missed(run: Run) -> bool:
    return run.status == "skipped" and run.reason is not None and run.reason.code in MISSED


def _is_superseded(run: Run, agenda: Agenda) -> bool:
    job = agenda.jobs.get(run.job_id)
    has_own_input = run.reply_to or run.triggered or (job and job.schedule.IS_TRIGGER)
    if run.status == "blocked" or has_own_input:
        return False
    return any(_supersedes(later, run) for later in agenda.runs.of(run.job_id))


def _supersedes(later: Run, run: Run) -> bool:
    if later.ended_tick <= run.ended_tick or later.reply_to or later.replay_of:
        return False
    return later.status in SUPERSEDING or (_was_missed(later) and _was_missed(run))


def stage(agenda: Agenda, run: Run, **changes: Any) -> Run:
    """Record a run, or amend one, also one that was read from the log. There is no other way."""
    return agenda.runs.put(replace(run, logged=False, **changes))


def recall(agenda: Agenda, run: Event | Run | None) -> None:
    """Bring back a run that was read from the log, so that a rule finds it, with its details."""
    if not isinstance(run, Run) or agenda.events.get(run.event_id):
        return
    if (held := agenda.runs.get(run.event_id)) is None:
        agenda.runs.put(run)
    elif held.details is None:
        agenda.runs.put(replace(held, details=run.details))


def staged_runs(agenda: Agenda) -> list[Run]:
    """The runs whose latest version is not yet in the log."""
    return [run for run in agenda.runs if not run.logged]


def mark_logged(agenda: Agenda) -> None:
    """Note that the store has put the staged runs in its log."""
    if runs := staged_runs(agenda):
        for run in runs:
            agenda.runs.put(replace(run, logged=True))
        trim(agenda)


def trim(agenda: Agenda) -> None:
    """Keep the latest runs and failures, what is unread or unhandled, and each job's newest run."""
    newest_first = sorted(agenda.runs, key=lambda run: run.ended_tick, reverse=True)
    failures = [run.event_id for run in newest_first if run.status in FAILURES]
    protected = set(failures[:FAILURES_KEPT])
    unread = set([run.event_id for run in newest_first if run.unread][:UNREAD_KEPT])
    unhandled = {run.event_id for run in unhandled_runs(agenda)[:UNHANDLED_KEPT]}
    newest = {run.job_id: run for run in reversed(newest_first)}

    older: Counter[str] = Counter()
    kept = 0
    for run in sorted(newest_first, key=lambda run: run.event_id not in protected):
        # A place is held for a job's newest run, so that a recovery after failures is visible.
        if newest[run.job_id] is run:
            fits = kept < (RUNS_IN_ALL if run.job_id in agenda.jobs else LATEST_RUNS)
        else:
            fits = kept < LATEST_RUNS and older[run.job_id] < RUNS_PER_JOB - 1
            older[run.job_id] += fits
        kept += fits
        if run.logged and not (fits or run.event_id in unread or run.event_id in unhandled):
            agenda.runs.drop(run)
        elif run.logged and run.details:
            agenda.runs.put(replace(run, details=None))
