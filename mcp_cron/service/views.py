"""Records as callers see them: without bookkeeping, and with a secret only when it is new."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Any, cast

from mcp_cron.agenda.caller import Capabilities, Named
from mcp_cron.agenda.kinds.webhook import secret_of
from mcp_cron.agenda.limits import NEXT_RUNS_SHOWN
from mcp_cron.agenda.reasons import Reason, because
from mcp_cron.agenda.records import Event, Job, Run, Turn, event_of
from mcp_cron.agenda.run_query import Totals, status_of
from mcp_cron.agenda.schedules import describe, next_run_of, state_reason, upcoming
from mcp_cron.runs.endings import run_of
from mcp_cron.service.message import message_for
from mcp_cron.service.replies import (
    Acknowledged,
    Available,
    EventView,
    JobView,
    NamedView,
    Reply,
    RunView,
    Scheduled,
    TotalsView,
    UsageView,
)
from mcp_cron.text import shorten
from mcp_cron.timing.times import format_utc


def _utc(moment: datetime | None) -> str | None:
    return format_utc(moment) if moment else None


def _text(text: str | None, brief: bool) -> str | None:
    return shorten(text) if text and brief else text


def _words(reason: Reason | None) -> str | None:
    return str(reason) if reason else None


def _turn_view(turn: Turn, brief: bool) -> dict[str, Any]:
    """Every option that this version knows. Those that are not set are left out."""
    options = {name: value for name, value in vars(turn).items() if value is not None}
    return options | {"prompt": _text(turn.prompt, brief), "workspace": turn.workspace}


def job_view(job: Job, *, brief: bool = False) -> JobView:
    """A job as callers see it. With `brief`, its prompt is shortened and its memory left out."""
    policy, progress, reason = job.policy, job.progress, state_reason(job)
    always = {
        "id": job.id,
        "name": job.name,
        "kind": job.kind,
        "description": describe(job),
        **_turn_view(job.turn, brief),
        "state": "broken" if reason and reason.code == "broken" else progress.state,
        "state_reason": _words(reason),
        "next_run_at_utc": _utc(next_run_of(job)),
        "last_slot_at_utc": _utc(progress.last_slot_at_utc),
        "last_status": progress.last_status,
        "run_count": progress.run_count,
        "recurring": job.recurring,
        "durable": job.durable,
        "identity": job.identity,
        "misfire": policy.misfire,
        "overlap": job.overlap_rule,
    }
    optional = {
        "state_reason_code": reason and reason.code,
        **job.schedule.view(),
        "timezone": job.schedule.timezone,
        "manual_runs": progress.manual_runs or None,
        "max_runs": policy.max_runs,
        "expires_at_utc": _utc(job.ends_at),
        "max_delay": policy.max_delay,
        "jitter": policy.jitter,
        "skip": policy.skip,
        "created_at_utc": _utc(job.created_at_utc),
        "created_by": job.created_by,
        "memory": None if brief else progress.memory,
    }
    present = {name: value for name, value in optional.items() if value is not None}
    return cast(JobView, always | present)


def job_for_grants(job: Job) -> JobView:
    """The whole job, with the count that a grant depends on. Only a runner has a use for it."""
    view = job_view(job)
    view["terms_version"] = job.progress.terms_version
    return view


def scheduled_view(
    reply: Reply, job: Job, warnings: list[str], *, created: bool, shows_secret: bool
) -> Scheduled:
    """The reply about a job that was just made or changed."""
    view: Scheduled = {
        "note": reply["note"],
        "now_utc": reply["now_utc"],
        "waiting": reply["waiting"],
        "warnings": warnings,
        "created": created,
        "job": job_view(job),
        "next_runs_utc": [format_utc(time) for time in upcoming(job, NEXT_RUNS_SHOWN)],
    }
    if shows_secret and (secret := secret_of(job)):
        view["webhook_path"], view["webhook_secret"] = f"/hooks/{job.id}", secret
    return view


def acknowledged_view(reply: Reply, entry: Event | Run, *, for_runner: bool) -> Acknowledged:
    """The reply to a report on an event: where it stands now."""
    view: Acknowledged = {
        "note": reply["note"],
        "now_utc": reply["now_utc"],
        "waiting": reply["waiting"],
        "event_id": entry.event_id,
        "status": status_of(entry),
        "reason_code": entry.reason.code if entry.reason else None,
        "lease_until_utc": _utc(entry.lease_until_utc) if isinstance(entry, Event) else None,
    }
    if for_runner and isinstance(entry, Event) and entry.claims.own_reports:
        view["own_reports"] = list(entry.claims.own_reports)
    return view


def event_view(event: Event, now: datetime, *, brief: bool = False) -> EventView:
    """An event as callers see it. Only a claimed one has its message."""
    view = {
        "event_id": event.event_id,
        "message": message_for(event, now) if event.leased else None,
        "attempt": event.attempt,
        "lease_until_utc": _utc(event.lease_until_utc),
        "job_id": event.job_id,
        "name": event.name,
        "kind": event.kind,
        "identity": event.identity,
        **_turn_view(event.turn, brief),
        "timezone": event.timezone,
        "durable": event.durable,
        "slot_at_utc": format_utc(event.slot_at_utc),
        "missed": event.scheduling.missed,
        "payload": _text(event.inputs.payload, brief),
        "previous_result": _text(event.inputs.previous_result, brief),
        "memory": _text(event.inputs.memory, brief),
        "checkpoint": _text(event.inputs.checkpoint, brief),
        "replay_of": event.cause.replay_of,
    }
    reply = event.cause.reply
    if reply:
        view |= {"reply_to": reply.to, "reply": _text(reply.text, brief)}
    if event.turn.check and not event.needs_check:
        view["check_is_settled"] = True
    return cast(EventView, view)


def check_of(event: EventView) -> str | None:
    """The check that has to pass before its turn."""
    return None if event.get("check_is_settled") else event.get("check")


def run_view(entry: Event | Run, *, brief: bool = False) -> RunView:
    """A run as callers see it. An open event is shown as one that is waiting or running."""
    # An open event has no status or end of these kinds, and neither is shown.
    run = entry if isinstance(entry, Run) else run_of(entry, "cancelled", entry.slot_at_utc)
    is_held = isinstance(entry, Event) and entry.scheduling.pause and not entry.leased
    reason = because("paused") if is_held else entry.reason
    return RunView(
        event_id=run.event_id,
        job_id=run.job_id,
        name=run.name,
        prompt=run.prompt,
        payload=run.payload,
        reply=run.reply,
        slot_at_utc=format_utc(run.slot_at_utc),
        status=status_of(entry),
        reason=_words(reason),
        reason_code=reason.code if reason else None,
        attempts=run.attempts,
        missed=run.missed,
        claimed_at_utc=_utc(run.claimed_at_utc),
        ended_at_utc=_utc(entry.ended_at_utc) if isinstance(entry, Run) else None,
        result=_text(run.result, brief),
        result_bytes=run.result_bytes,
        quiet=run.quiet,
        cautions=list(run.cautions),
        unread=run.unread,
        notice_error=run.notice_error,
        profile=run.profile,
        usage=cast(UsageView, asdict(run.usage)) if run.usage else None,
        conversation=run.conversation,
        denied=list(run.denied) or None,
        approved=list(run.approved) or None,
        branch=run.branch,
        worktree=run.worktree,
        base=run.base,
        base_branch=run.base_branch,
        changed=list(run.changed) if run.base else None,
        replay_of=run.replay_of,
        reply_to=run.reply_to,
        replied_by=run.replied_by,
        log=run.log,
    )


def with_whole_inputs(view: RunView, entry: Event | Run) -> RunView:
    """The view with all of the payload and the reply, of which a list has only the start."""
    event = event_of(entry)
    if event is None:
        return view
    reply = event.cause.reply
    return {**view, "payload": event.inputs.payload, "reply": reply.text if reply else None}


def totals_view(totals: Totals) -> TotalsView:
    """The count, tokens and cost of some runs, as callers see them."""
    return TotalsView(
        runs=totals.runs,
        input_tokens=totals.input_tokens,
        output_tokens=totals.output_tokens,
        cost_usd=totals.cost_usd,
        runs_without_cost=totals.unpriced,
    )


def available_view(known: Capabilities) -> Available:
    """The profiles, checks and channels that a job may name."""

    def views(items: Iterable[Named]) -> list[NamedView]:
        return [
            {"name": name, "description": description, "models": list(models)}
            if models
            else {"name": name, "description": description}
            for name, description, models in items
        ]

    return Available(
        profiles=views(known.profiles), checks=views(known.checks), channels=views(known.channels)
    )
