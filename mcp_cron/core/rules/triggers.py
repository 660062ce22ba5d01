"""Events that the clock does not make: by hand, by a webhook, by a change to a file."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from mcp_cron.core.agenda import Agenda, tick_of
from mcp_cron.core.limits import ECHOES_THAT_PAUSE, FAILURES_KEPT, PAYLOAD_BYTES, Limits
from mcp_cron.core.lookup import find_entry, find_job
from mcp_cron.core.records import Event, Job, Run
from mcp_cron.core.rules.firing import has_run_enough
from mcp_cron.core.rules.history import pause
from mcp_cron.core.rules.outbox import has_room, new_event, no_room, settle, slot_event
from mcp_cron.core.rules.overlap import place, pool_paths
from mcp_cron.errors import Call, CronError
from mcp_cron.text import cut
from mcp_cron.timing.times import ceil_second, floor_second

QUIET = timedelta(seconds=1.3)  # a second, and the time that a watcher takes to report
LONGEST_GATHERING = timedelta(seconds=5)
# A host that reports `delivered` does not say when its turn ends.
ASSUMED_TURN = timedelta(minutes=5)


def fire_now(agenda: Agenda, reference: str, now: datetime, limits: Limits) -> Event:
    job = find_job(agenda, reference)
    return _queue(agenda, new_event(agenda, job, floor_second(now), now, manual=True), now, limits)


def replayable(entry: Event | Run) -> Event | None:
    """The event that a replay would repeat, if there can be one."""
    return entry.event if isinstance(entry, Run) and entry.status != "done" else None


def replay(agenda: Agenda, event_id: str, now: datetime, limits: Limits) -> Event:
    run = find_entry(agenda, event_id)
    if (was := replayable(run)) is None:
        status = run.status if isinstance(run, Run) else "still open"
        again = isinstance(run, Run) and run.job_id in agenda.jobs
        raise CronError(
            "conflict",
            f"That run is {status}, and cannot be replayed. Only the latest {FAILURES_KEPT} "
            "failed, blocked or dead runs can, and each job's latest delivered one.",
            instead=Call("fire_cron" if again else "list_runs", {"job_id": run.job_id}),
        )
    stand_in = Job(
        id=was.job_id,
        identity=was.identity,
        kind=was.kind,
        name=was.name,
        prompt=was.prompt,
        workspace=was.workspace,
        timezone=was.timezone,
        durable=was.durable,
        priority=was.priority,
        deliver=was.deliver,
        remember=was.remember,
        last_result=was.previous_result,
        recurring=False,
        next_run_at_utc=None,
        last_slot_at_utc=None,
    )
    event = new_event(agenda, stand_in, floor_second(now), now, manual=True, payload=was.payload)
    return _queue(agenda, replace(event, replay_of=run.event_id), now, limits)


def _queue(agenda: Agenda, event: Event, now: datetime, limits: Limits) -> Event:
    if not has_room(agenda, event.job_id, limits):
        raise no_room(limits)
    agenda.events.put(event)
    settle(agenda, now, limits)
    return event


def receive_webhook(
    agenda: Agenda, job: Job, body: str, delivery_key: str | None, now: datetime, limits: Limits
) -> str:
    """Make the event for a request that has shown the job's secret, and give its id."""
    entries: list[Event | Run] = [*agenda.events.of(job.id), *agenda.runs.of(job.id)]
    for entry in entries:
        if delivery_key and entry.delivery_key == delivery_key:
            return entry.event_id
    if job.state == "paused":
        raise CronError("conflict", "The job is paused.")
    if job.ends_at and job.ends_at < now:
        raise CronError("not_found", "The job has expired.")
    payload = cut(body, PAYLOAD_BYTES)
    event = slot_event(
        agenda, job, floor_second(now), now, payload=payload, delivery_key=delivery_key
    )
    how, event_id = place(agenda, job, event, now, limits)
    if how == "full":
        raise no_room(limits)
    _count_slot(agenda, job, event.slot_at_utc, made=how == "made")
    settle(agenda, now, limits)
    return event_id


def note_changes(
    agenda: Agenda, job_id: str, paths: Iterable[str], changed_at: datetime, now: datetime
) -> None:
    """Gather changed paths until a quiet second has passed. Every watching process reports the
    same changes within that second, and so they make one event."""
    job = agenda.jobs.get(job_id)
    if job is None or job.state == "paused":
        return
    if tick_of(changed_at) == job.changes_seen_tick and not job.changed_paths:
        return  # a slower process has only now seen what already made an event
    since = job.changed_since_utc or floor_second(now)
    lines = "\n".join(path.replace("\n", "\\n") for path in paths)
    agenda.edit_job(
        job.id,
        changed_paths=pool_paths(job.changed_paths, lines),
        changed_since_utc=since,
        changes_seen_tick=max(job.changes_seen_tick, tick_of(changed_at)),
        changed_during_run=job.changed_during_run or _was_running(agenda, job, changed_at),
        next_run_at_utc=ceil_second(min(now + QUIET, since + LONGEST_GATHERING)),
    )


def _was_running(agenda: Agenda, job: Job, moment: datetime) -> bool:
    def ran_past(run: Run) -> bool:
        turn = ASSUMED_TURN if run.status == "delivered" else timedelta()
        return run.attempts > 0 and run.ended_tick >= tick_of(moment - turn)

    running = any(event.leased for event in agenda.events.of(job.id))
    return running or any(map(ran_past, agenda.runs.of(job.id)))


def fire_changes(agenda: Agenda, job: Job, slot: datetime, now: datetime, limits: Limits) -> None:
    event = slot_event(agenda, job, slot, now, payload=job.changed_paths)
    how = place(agenda, job, event, now, limits).how
    if how == "full":
        agenda.edit_job(job.id, stalled=True)
        return
    echoes = job.echoes
    if how == "made":
        echoes = echoes + 1 if job.changed_during_run else 0
    agenda.edit_job(
        job.id,
        next_run_at_utc=None,
        changed_paths=None,
        changed_since_utc=None,
        changed_during_run=False,
        echoes=echoes,
    )
    if echoes >= ECHOES_THAT_PAUSE:
        loop = f"{echoes} runs in a row were each set off during the one before"
        pause(agenda, job, f"{loop}: the turn seems to edit what it watches, in a loop.")
    _count_slot(agenda, job, slot, made=how == "made")


def _count_slot(agenda: Agenda, job: Job, slot: datetime, made: bool) -> None:
    job = agenda.edit_job(job.id, last_slot_at_utc=slot, run_count=job.run_count + made)
    if has_run_enough(job):
        del agenda.jobs[job.id]
