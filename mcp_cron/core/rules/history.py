"""How runs end, what that does to their job, and which records are kept."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.kinds import KINDS
from mcp_cron.core.limits import FAILURES_KEPT, FAILURES_THAT_PAUSE, RUNS_IN_ALL, RUNS_PER_JOB
from mcp_cron.core.reasons import Reason, because
from mcp_cron.core.records import FAILURES, Ending, Event, Job, Run
from mcp_cron.text import shorten
from mcp_cron.timing.times import floor_second


def place_in_history(entry: Event | Run) -> tuple[datetime, int, str]:
    return entry.slot_at_utc, entry.created_tick, entry.event_id


def end_event(
    agenda: Agenda,
    event: Event,
    status: Ending,
    now: datetime,
    *,
    reason: Reason | None = None,
    result: str | None = None,
) -> Run:
    """Close an event, whether or not it ever reached the outbox."""
    if agenda.events.get(event.event_id):
        agenda.events.drop(event)
    run = Run(
        event_id=event.event_id,
        job_id=event.job_id,
        identity=event.identity,
        name=event.name,
        prompt=shorten(event.prompt),
        durable=event.durable,
        slot_at_utc=event.slot_at_utc,
        status=status,
        reason=reason,
        attempts=event.attempt,
        missed=event.missed,
        claimed_at_utc=event.claimed_at_utc,
        ended_at_utc=floor_second(now),
        result=result,
        log=event.log,
        delivery_key=event.delivery_key,
        created_tick=event.created_tick,
        entered_tick=event.entered_tick,
        ended_tick=agenda.tick(now),
        event=event if status in FAILURES or status == "delivered" else None,
    )
    if status == "skipped" and not KINDS[event.kind].IS_TRIGGER:
        run = _joined_to_earlier_skips(agenda, run)
    _update_job(agenda, run, replaces=None)
    return agenda.runs.put(run)


def amend_run(agenda: Agenda, run: Run, status: Ending, result: str | None, now: datetime) -> Run:
    """Replace `delivered` or `dead` with what really came of the turn."""
    amended = replace(
        run,
        status=status,
        reason=None,
        result=result,
        ended_at_utc=floor_second(now),
        ended_tick=agenda.tick(now),
    )
    _update_job(agenda, amended, replaces=run.status)
    return agenda.runs.put(amended)


def _joined_to_earlier_skips(agenda: Agenda, skip: Run) -> Run:
    entries: list[Event | Run] = [*agenda.runs.of(skip.job_id), *agenda.events.of(skip.job_id)]
    earlier = [entry for entry in entries if entry.slot_at_utc <= skip.slot_at_utc]
    last = max(earlier, key=place_in_history, default=None)
    if not (isinstance(last, Run) and (last.status, last.reason) == ("skipped", skip.reason)):
        return skip
    return replace(
        last,
        missed=last.missed + 1 + skip.missed,
        ended_at_utc=skip.ended_at_utc,
        entered_tick=max(last.entered_tick, skip.entered_tick),
        ended_tick=skip.ended_tick,
    )


def _update_job(agenda: Agenda, run: Run, replaces: Ending | None) -> None:
    if run.status == "done" and run.result:
        _remember_result(agenda, run.job_id, run.result)
    if (job := agenda.jobs.get(run.job_id)) is None:
        return
    failures = _failures_after(job, run.status, replaces)
    agenda.edit_progress(job.id, last_status=run.status, failures=failures)
    if failures >= FAILURES_THAT_PAUSE and not job.paused:
        cause = shorten(str(run.result or run.reason or "no reason was given"))
        pause(agenda, job, because("too_many_failures", failures, run.status, cause))


def _failures_after(job: Job, status: Ending, replaces: Ending | None) -> int:
    # `delivered` may yet turn into a failure, so it breaks the row only when the next run ends.
    row_broken = job.progress.last_status == "delivered" and replaces != "delivered"
    if status == "done":
        return 0
    return (0 if row_broken else job.progress.failures) + (
        status in FAILURES and replaces != "dead"
    )


def _remember_result(agenda: Agenda, job_id: str, result: str) -> None:
    if (job := agenda.jobs.get(job_id)) and job.turn.remember:
        agenda.edit_progress(job_id, last_result=result)
    for event in agenda.events.of(job_id):
        if event.turn.remember and not event.leased:
            agenda.events.put(replace(event, previous_result=result))


def pause(agenda: Agenda, job: Job, reason: Reason | None) -> None:
    agenda.edit_progress(job.id, state="paused", state_reason=reason, stalled=False)


def last_result(agenda: Agenda, job_id: str) -> str | None:
    done = [run for run in agenda.runs.of(job_id) if run.status == "done" and run.result]
    return max(done, key=lambda run: run.ended_tick).result if done else None


def trim(agenda: Agenda) -> None:
    """Evict the oldest runs past the limits, recent failures last of all."""
    newest_first = sorted(agenda.runs, key=lambda run: run.ended_tick, reverse=True)
    failures = [run.event_id for run in newest_first if run.status in FAILURES]
    protected = set(failures[:FAILURES_KEPT])
    # Later entries win, so these hold each job's newest.
    newest = {run.job_id: run for run in reversed(newest_first)}
    delivered = {run.job_id: run for run in reversed(newest_first) if run.status == "delivered"}

    kept: Counter[str] = Counter()
    room = RUNS_IN_ALL
    for run in sorted(newest_first, key=lambda run: run.event_id not in protected):
        # Keep each job's newest run, so that a recovery is visible.
        is_newest = newest[run.job_id] is run
        if not room or (kept[run.job_id] >= RUNS_PER_JOB - 1 and not is_newest):
            agenda.runs.drop(run)
            continue
        room -= 1
        kept[run.job_id] += not is_newest
        if run.event and run.event_id not in protected and delivered.get(run.job_id) is not run:
            agenda.runs.put(replace(run, event=None))
