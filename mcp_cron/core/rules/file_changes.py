"""Gathering changed files into events."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from mcp_cron.core.agenda import Agenda, tick_of
from mcp_cron.core.limits import SELF_TRIGGERS_THAT_PAUSE, Limits
from mcp_cron.core.reasons import because
from mcp_cron.core.records import Job, Run
from mcp_cron.core.rules.history import pause
from mcp_cron.core.rules.outbox import slot_event
from mcp_cron.core.rules.overlap import place, pool_paths
from mcp_cron.core.rules.triggers import count_slot
from mcp_cron.timing.times import ceil_second, floor_second

QUIET = timedelta(seconds=1.3)  # a second, and the time that a watcher takes to report
LONGEST_GATHERING = timedelta(seconds=5)
# A host that reports `delivered` does not say when its turn ends.
ASSUMED_TURN = timedelta(minutes=5)


def note_changes(
    agenda: Agenda, job_id: str, paths: Iterable[str], changed_at: datetime, now: datetime
) -> None:
    """Gather changed paths until a quiet second has passed. Every watching process reports the
    same changes within that second, and so they make one event."""
    job = agenda.jobs.get(job_id)
    if job is None or job.paused:
        return
    if tick_of(changed_at) == job.progress.changes_seen_tick and not job.progress.changed_paths:
        return  # a slower process has only now seen what already made an event
    since = job.progress.changed_since_utc or floor_second(now)
    lines = "\n".join(path.replace("\n", "\\n") for path in paths)
    agenda.edit_progress(
        job.id,
        changed_paths=pool_paths(job.progress.changed_paths, lines),
        changed_since_utc=since,
        changes_seen_tick=max(job.progress.changes_seen_tick, tick_of(changed_at)),
        changed_during_run=job.progress.changed_during_run or _was_running(agenda, job, changed_at),
        next_run_at_utc=ceil_second(min(now + QUIET, since + LONGEST_GATHERING)),
    )


def _was_running(agenda: Agenda, job: Job, moment: datetime) -> bool:
    def ran_past(run: Run) -> bool:
        turn = ASSUMED_TURN if run.status == "delivered" else timedelta()
        return run.attempts > 0 and run.ended_tick >= tick_of(moment - turn)

    running = any(event.leased for event in agenda.events.of(job.id))
    return running or any(map(ran_past, agenda.runs.of(job.id)))


def fire_changes(agenda: Agenda, job: Job, slot: datetime, now: datetime, limits: Limits) -> None:
    event = slot_event(agenda, job, slot, now, payload=job.progress.changed_paths)
    how = place(agenda, job, event, now, limits).how
    if how == "full":
        agenda.edit_progress(job.id, stalled=True)
        return
    self_triggers = job.progress.self_triggers
    if how == "made":
        self_triggers = self_triggers + 1 if job.progress.changed_during_run else 0
    agenda.edit_progress(
        job.id,
        next_run_at_utc=None,
        changed_paths=None,
        changed_since_utc=None,
        changed_during_run=False,
        self_triggers=self_triggers,
    )
    if self_triggers >= SELF_TRIGGERS_THAT_PAUSE:
        pause(agenda, job, because("file_loop", self_triggers))
    count_slot(agenda, job, slot, made=how == "made")
