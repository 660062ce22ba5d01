"""Claiming an event, reporting on it, and keeping what the report tells of its turn."""

from dataclasses import replace
from datetime import datetime, timedelta

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.arguments import AckEvent, ClaimEvents
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.limits import (
    MOST_EXPIRED_LEASES,
    MOST_RUNNER_STOPS,
    RESULT_BYTES,
    RETRY_DELAYS,
    Limits,
)
from mcp_cron.agenda.lookup import find_entry
from mcp_cron.agenda.reasons import Reason, because
from mcp_cron.agenda.records import Details, Event, EventState, Run
from mcp_cron.agenda.turn_records import NO_DETAILS, TurnDetails
from mcp_cron.agenda.window import stage
from mcp_cron.errors import CronError
from mcp_cron.runs.checks import apply_check, undo_check
from mcp_cron.runs.counting import count_run
from mcp_cron.runs.endings import amend_run, end_event, keep_memory
from mcp_cron.runs.followers import start_followers
from mcp_cron.runs.outbox import claim_order, inbox, settle
from mcp_cron.runs.overlap import merge_those_behind
from mcp_cron.runs.own_reports import end_as_its_turn_said, is_own_report, keep_own_report
from mcp_cron.text import cut, shorten
from mcp_cron.timing.times import ceil_second, floor_second

LATEST_COUNTS = ("log", "conversation", "branch", "worktree", "approved")
OF_A_WORKTREE = ("base", "base_branch", "branch", "worktree", "changed")
LEASE_EXPIRED = because("lease_expired")
TRY_STOPPED = because("try_stopped")


def keep_details(
    agenda: Agenda, entry: Event | Run, told: TurnDetails, attempt: int | None
) -> Event | Run:
    """Keep what a report tells of a turn, on its event or its run.

    Usage adds up over the attempts. A report that is repeated changes nothing.
    """
    attempt = attempt or (entry.attempts if isinstance(entry, Run) else entry.attempt)
    changes = {name: value for name in LATEST_COUNTS if (value := getattr(told, name))}
    if told.base:  # a later attempt may leave no worktree, where an earlier one did
        changes |= {name: getattr(told, name) for name in OF_A_WORKTREE}
    work = entry.work if isinstance(entry, Event) else entry
    if told.usage and attempt > work.usage_attempt:
        changes["usage"] = work.usage.plus(told.usage) if work.usage else told.usage
        changes["usage_attempt"] = attempt
    if isinstance(entry, Event):
        return agenda.events.put(entry.with_work(**changes)) if changes else entry
    if told.denied:
        changes["denied"] = told.denied
    if told.afresh and not entry.reason:
        changes["reason"] = because("conversation_gone")
    if told.cautions:
        changes["cautions"] = told.cautions
    if told.steps:
        changes["details"] = replace(entry.details or Details(), steps=told.steps)
    is_news = any(getattr(entry, name) != value for name, value in changes.items())
    return stage(agenda, entry, **changes) if is_news else entry


def claim(
    agenda: Agenda, caller: Caller, request: ClaimEvents, now: datetime, limits: Limits
) -> list[Event]:
    """Lease the first events of the caller's inbox."""
    events = inbox(agenda, caller)
    if request.event_id:
        wanted = find_entry(agenda, request.event_id)
        events = [event for event in events if event is wanted]
    claimed = []
    for listed in sorted(events, key=claim_order)[: request.max_events]:
        event = agenda.events.get(listed.event_id)
        if event:  # else one before it was its job's last run
            claimed.append(lease(agenda, event, caller, request.lease_seconds, now))
    if agenda.runs.written:
        settle(agenda, now, limits)
    return claimed


def lease(agenda: Agenda, event: Event, caller: Caller, seconds: int, now: datetime) -> Event:
    """Give an event to a consumer, for a new attempt."""
    job = agenda.jobs.get(event.job_id)
    event = event.with_claims(
        claimed_at_utc=floor_second(now),
        by_runner=caller.runner,
        own_reports=(),
        runner_sends_results=bool(caller.capabilities and caller.capabilities.sends_results),
        lease_seconds=seconds,
        memory_edits=job.progress.memory_edits if job else 0,
    )
    event = replace(
        event,
        state="leased",
        attempt=event.attempt + 1,
        lease_until_utc=_lease_end(now, seconds),
        reason=None,
    )
    agenda.events.put(event)
    return count_run(agenda, event, now) if event.has_begun else event


def _lease_end(now: datetime, seconds: int) -> datetime:
    return ceil_second(now + timedelta(seconds=seconds))


def expire_lease(agenda: Agenda, event: Event, now: datetime, limits: Limits) -> None:
    """Hand back an event whose lease has run out, or end it if it can have no more tries."""
    expired = event.claims.expired_leases + 1
    if event.cancelled:
        end_event(agenda, event, "cancelled", now, reason=event.reason)
    elif event.purpose == "try":
        end_event(agenda, event, "cancelled", now, reason=TRY_STOPPED)
    elif run := end_as_its_turn_said(agenda, event, now):
        start_followers(agenda, run, now, limits)
    elif expired >= MOST_EXPIRED_LEASES:
        end_event(agenda, event, "dead", now, reason=because("too_many_expired_leases", expired))
    else:
        _hand_back(agenda, event.with_claims(expired_leases=expired), "pending", LEASE_EXPIRED, now)


def _hand_back(
    agenda: Agenda, event: Event, state: EventState, reason: Reason | None, now: datetime
) -> Event | Run:
    """End an attempt that has not ended its event, which then waits for another."""
    if event.scheduling.pause == "for_good":
        return end_event(agenda, event, "cancelled", now, reason=because("ended_while_paused"))
    waiting = replace(
        event.with_work(interrupted=event.has_begun),
        turn=event.next_turn or event.turn,
        next_turn=None,
        state=state,
        reason=reason,
        lease_until_utc=None,
    )
    return agenda.events.put(waiting)


def _was_handed_back(event: Event) -> bool:
    """Whether its last attempt said `retry` or `release`. One whose lease ran out may go on."""
    return not event.leased and event.reason != LEASE_EXPIRED


def acknowledge(
    agenda: Agenda,
    report: AckEvent,
    now: datetime,
    limits: Limits,
    told: TurnDetails = NO_DETAILS,
    *,
    by_runner: bool = False,
) -> Event | Run:
    """Apply a consumer's report, and keep what it tells of the turn."""
    entry = find_entry(agenda, report.event_id)
    if isinstance(entry, Event) and not by_runner and is_own_report(entry, report):
        return keep_own_report(agenda, entry, report)
    _check_holder(entry, report)
    held = entry if isinstance(entry, Event) and not _was_handed_back(entry) else None
    if (memory := report.memory or told.memory) is not None:
        keep_memory(agenda, entry, memory)
        entry = find_entry(agenda, report.event_id)
    was_done = isinstance(entry, Run) and entry.status == "done"
    if isinstance(entry, Event) and told.check and not entry.cancelled:
        entry = apply_check(agenda, entry, told.check, now)
    if isinstance(entry, Run):
        entry = _report_on_run(agenda, entry, report, told, now)
    else:
        entry = _report_on_event(agenda, entry, report, told, now)
    entry = keep_details(agenda, entry, told, report.attempt)
    if told.excuse and held and report.outcome == "release" and isinstance(entry, Event):
        entry = _undo_claim(agenda, entry, told, had_begun=held.work.interrupted)
    if isinstance(entry, Run) and not was_done:
        start_followers(agenda, entry, now, limits)
    settle(agenda, now, limits)
    return entry


def _undo_claim(agenda: Agenda, event: Event, told: TurnDetails, *, had_begun: bool) -> Event:
    """Take back an attempt that has an excuse, such as an agent that could not work.

    Nor has a turn begun, unless an earlier one had, or this one got as far as doing something.
    """
    attempt = event.attempt - 1
    event = event.with_work(
        interrupted=had_begun or told.shows_work,
        usage_attempt=min(event.work.usage_attempt, attempt),
    )
    if not (attempt or event.has_begun):
        event = event.with_claims(claimed_at_utc=None)
    event = undo_check(agenda, replace(event, attempt=attempt, reason=told.excuse))
    return merge_those_behind(agenda, agenda.events.put(event))


def _check_holder(entry: Event | Run, report: AckEvent) -> None:
    attempt = entry.attempts if isinstance(entry, Run) else entry.attempt
    if attempt == 0:
        raise CronError(
            "conflict",
            "That event was never claimed, so there is nothing to report. Claim an event first.",
        )
    if report.outcome not in ("working", "retry", "release"):
        return
    if report.attempt is None:
        raise CronError(
            "conflict", f"`{report.outcome}` needs `attempt`, as your claim returned it, such as 1."
        )
    handed_back = (
        report.outcome == "working" and isinstance(entry, Event) and _was_handed_back(entry)
    )
    if report.attempt != attempt or handed_back:
        raise CronError(
            "conflict",
            f"Attempt {report.attempt} does not hold this event: it was handed back or claimed "
            "again. Stop working on it, unless the work is already done.",
        )


def _report_on_run(
    agenda: Agenda, run: Run, report: AckEvent, told: TurnDetails, now: datetime
) -> Run:
    match report.outcome:
        case "done" | "failed" | "blocked" as status if run.status in ("delivered", "dead"):
            return amend_run(agenda, run, status, report.result, now, quiet=told.quiet)
    return run


def _report_on_event(
    agenda: Agenda, event: Event, report: AckEvent, told: TurnDetails, now: datetime
) -> Event | Run:
    result = report.result
    match report.outcome:
        case "done" | "failed" | "blocked" | "delivered" as status:
            event = count_run(agenda, event, now)
            return end_event(agenda, event, status, now, result=result, quiet=told.quiet)
        case "working":
            return agenda.events.put(_renewed(event, result and cut(result, RESULT_BYTES), now))
        case _ if event.cancelled:
            return end_event(agenda, event, "cancelled", now, reason=event.reason, result=result)
        case "retry" if event.purpose == "try":
            return end_event(agenda, event, "failed", now, result=result)
        case "release" if event.purpose == "try":
            return end_event(agenda, event, "cancelled", now, reason=told.excuse or TRY_STOPPED)
        case _ if _was_handed_back(event):
            return event
        case "retry":
            return _retry(agenda, event, result, now)
        case "release" if not told.excuse and (run := end_as_its_turn_said(agenda, event, now)):
            return run
    return _release(agenda, event, told, now)


def _release(agenda: Agenda, event: Event, told: TurnDetails, now: datetime) -> Event | Run:
    """Hand an event back, unless its turn seems to stop the runner each time."""
    if event.leased and event.claims.by_runner and not told.excuse:
        stops = event.claims.runner_stops + 1
        if stops >= MOST_RUNNER_STOPS:
            return end_event(agenda, event, "dead", now, reason=because("too_many_stops", stops))
        event = event.with_claims(runner_stops=stops)
    return _hand_back(agenda, event, "pending" if event.leased else event.state, None, now)


def _retry(agenda: Agenda, event: Event, result: str | None, now: datetime) -> Event | Run:
    retries = event.claims.retries
    if retries >= len(RETRY_DELAYS):
        reason = because("too_many_retries", retries + 1)
        return end_event(agenda, event, "dead", now, reason=reason, result=result)
    retry_at = ceil_second(now + RETRY_DELAYS[retries])
    event = event.with_claims(retries=retries + 1, retry_at_utc=retry_at)
    reason = because("retry", shorten(cut(result or "no reason was given", RESULT_BYTES)))
    return _hand_back(agenda, event, "backoff", reason, now)


def _renewed(event: Event, checkpoint: str | None, now: datetime) -> Event:
    if not event.leased:
        # A lease that is taken up again did not run out, whether or not a sweep saw it end.
        event = event.with_claims(expired_leases=event.claims.expired_leases - 1)
        event = replace(event, state="leased", reason=None)
    if checkpoint:
        event = event.with_inputs(checkpoint=checkpoint)
    return replace(event, lease_until_utc=_lease_end(now, event.claims.lease_seconds))
