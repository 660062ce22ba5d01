"""How runs end, and what that does to their job and its memory."""

from dataclasses import replace
from datetime import datetime

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.kinds import KINDS
from mcp_cron.agenda.limits import FAILURES_THAT_PAUSE, RESULT_BYTES, WHOLE_RESULT_BYTES
from mcp_cron.agenda.reasons import Reason, because
from mcp_cron.agenda.records import FAILURES, Details, Ending, Event, Job, Run, event_of
from mcp_cron.agenda.schedules import slot_id
from mcp_cron.agenda.window import newly_superseded, stage
from mcp_cron.text import cut, shorten
from mcp_cron.timing.times import floor_second

REPLAYABLE = FAILURES | {"delivered"}
SUCCESSES = frozenset({"done", "delivered"})


def place_in_history(entry: Event | Run) -> tuple[datetime, int, str]:
    """The key that orders events and runs, oldest first."""
    return entry.slot_at_utc, entry.created_tick, entry.event_id


def end_event(
    agenda: Agenda,
    event: Event,
    status: Ending,
    now: datetime,
    *,
    reason: Reason | None = None,
    result: str | None = None,
    quiet: bool = False,
) -> Run:
    """Close an event, whether or not it ever reached the outbox."""
    if agenda.events.get(event.event_id):
        agenda.events.drop(event)
    run = replace(
        run_of(event, status, now),
        reason=reason,
        found_quiet=quiet,
        ended_tick=agenda.tick(now),
        details=_details(event, status),
    )
    run = _unread_if_news(_with_result(run, result), event)
    if status == "skipped" and event.purpose == "slot":
        run = _joined_to_earlier_skips(agenda, run)
    _update_job(agenda, run, replaces=None)
    agenda.just_ended.append(run.event_id)
    return _record(agenda, run)


def _record(agenda: Agenda, run: Run) -> Run:
    recorded = stage(agenda, run)
    for earlier in newly_superseded(agenda, run.job_id):
        stage(agenda, earlier, superseded=True)
    return recorded


def run_of(event: Event, status: Ending, now: datetime) -> Run:
    """The record that an event would leave if it ended now, without a result or details."""
    cause, work = event.cause, event.work
    return Run(
        event_id=event.event_id,
        job_id=event.job_id,
        identity=event.identity,
        name=event.name,
        prompt=shorten(event.prompt),
        payload=event.inputs.payload and shorten(event.inputs.payload),
        reply=shorten(cause.reply.text) if cause.reply else None,
        durable=event.durable,
        slot_at_utc=event.slot_at_utc,
        status=status,
        attempts=event.attempt,
        missed=event.scheduling.missed,
        claimed_at_utc=event.claims.claimed_at_utc,
        ended_at_utc=floor_second(now),
        notify_on=event.turn.notify_on,
        channel=event.turn.channel,
        notice_error=event.notice_error,
        profile=event.turn.profile,
        reminders=work.reminders,
        digest=event.inputs.digest,
        usage=work.usage,
        usage_attempt=work.usage_attempt,
        conversation=work.conversation,
        approved=work.approved,
        branch=work.branch,
        worktree=work.worktree,
        base=work.base,
        base_branch=work.base_branch,
        changed=work.changed,
        log=work.log,
        triggered=KINDS[event.kind].IS_TRIGGER,
        replay_of=cause.replay_of,
        reply_to=cause.reply.to if cause.reply else None,
        depth=cause.depth,
        delivery_key=cause.delivery_key,
        created_tick=event.created_tick,
        entered_tick=event.entered_tick,
    )


def _details(event: Event, status: Ending) -> Details | None:
    """Keep the event, unless it had no turn and held nothing but a copy of its job."""
    if status in REPLAYABLE:
        return Details(event=event)
    was_claimed = event.claims.claimed_at_utc and status != "skipped"
    if was_claimed or event.inputs.payload or event.cause.reply:
        return Details(event=event.with_inputs(previous_result=None, checkpoint=None))
    return None


def amend_run(
    agenda: Agenda, run: Run, status: Ending, result: str | None, now: datetime, *, quiet: bool
) -> Run:
    """Record what really came of the turn, for a run that ended before that was known."""
    amended = replace(
        _with_result(run, result),
        status=status,
        found_quiet=quiet,
        reason=None,
        sent_to=(),
        notice_error=None,
        ended_at_utc=floor_second(now),
        ended_tick=agenda.tick(now),
    )
    amended = _unread_if_news(amended, event_of(run))
    _update_job(agenda, amended, replaces=run.status)
    agenda.just_ended.append(amended.event_id)
    return _record(agenda, amended)


def _with_result(run: Run, result: str | None) -> Run:
    whole = result and cut(result, WHOLE_RESULT_BYTES)
    if not whole or (size := len(whole.encode())) <= RESULT_BYTES:
        details = run.details and replace(run.details, result=None)
        return replace(run, result=whole, whole_bytes=None, details=details)
    details = replace(run.details or Details(), result=whole)
    return replace(run, result=cut(whole, RESULT_BYTES), whole_bytes=size, details=details)


def _has_news(run: Run) -> bool:
    return run.status == "done" and bool(run.result) and not run.quiet


def _unread_if_news(run: Run, event: Event | None) -> Run:
    """Mark a runner's run as unread, if it has something to say.

    A conversation's turn was in front of the user already.
    """
    return replace(run, unread=True) if event and event.claims.by_runner and _has_news(run) else run


def _joined_to_earlier_skips(agenda: Agenda, skip: Run) -> Run:
    entries: list[Event | Run] = [*agenda.runs.of(skip.job_id), *agenda.events.of(skip.job_id)]
    earlier = [entry for entry in entries if entry.slot_at_utc <= skip.slot_at_utc]
    last = max(earlier, key=place_in_history, default=None)
    if not (isinstance(last, Run) and (last.status, last.reason) == ("skipped", skip.reason)):
        return skip
    if last.event_id != slot_id(last.job_id, last.slot_at_utc):  # it was fired by hand
        return skip
    return replace(
        last,
        result=skip.result,
        dismissed=False,
        superseded=False,
        missed=last.missed + 1 + skip.missed,
        ended_at_utc=skip.ended_at_utc,
        entered_tick=max(last.entered_tick, skip.entered_tick),
        ended_tick=skip.ended_tick,
    )


def _update_job(agenda: Agenda, run: Run, replaces: Ending | None) -> None:
    if run.result and _has_news(run):
        _remember_result(agenda, run.job_id, run.result)
    if (job := agenda.jobs.get(run.job_id)) is None:
        return
    failures = _failures_after(job, run.status, replaces)
    digest = job.progress.digest
    if run.status in SUCCESSES:
        digest = run.digest or digest
    elif replaces == "delivered" and run.digest == digest:
        digest = None
    agenda.edit_progress(job.id, last_status=run.status, failures=failures, digest=digest)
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
        if event.turn.remember and event.follows_edits:
            agenda.events.put(event.with_inputs(previous_result=result))


def pause(agenda: Agenda, job: Job, reason: Reason | None) -> None:
    """Pause a job. A `reason` means that no person asked for it."""
    if reason and not job.paused:
        agenda.just_paused.append(job.id)
    agenda.edit_progress(job.id, state="paused", state_reason=reason, stalled=False)


def last_result(agenda: Agenda, job_id: str) -> str | None:
    """The latest result of the job's that had something to say."""
    done = [run for run in agenda.runs.of(job_id) if _has_news(run)]
    return max(done, key=lambda run: run.ended_tick).result if done else None


def keep_memory(agenda: Agenda, writer: Event | Run, memory: str) -> None:
    """Replace a job's memory with a turn's notes, unless it was cleared during that turn."""
    job = agenda.jobs.get(writer.job_id)
    event = event_of(writer)
    if job and event and event.claims.memory_edits != job.progress.memory_edits:
        return
    if job:
        agenda.edit_progress(job.id, memory=memory or None)
    # Open events have a copy, since they may outlast their job.
    for other in agenda.events.of(writer.job_id):
        agenda.events.put(other.with_inputs(memory=memory or None))
