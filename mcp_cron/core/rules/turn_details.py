"""What events and runs keep of the details that come with a report."""

from dataclasses import replace
from typing import Any

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.reasons import because
from mcp_cron.core.records import Details, Event, Run
from mcp_cron.core.rules.window import stage
from mcp_cron.core.turn_records import TurnDetails

LATEST_COUNTS = ("log", "conversation", "branch", "worktree")


def handed_on(event: Event) -> dict[str, Any]:
    """What a run has of its event's attempts."""
    names = (*LATEST_COUNTS, "usage", "usage_attempt", "reminders", "digest")
    kept = {name: getattr(event, name) for name in names}
    return {**kept, "profile": event.turn.profile}


def keep_details(
    agenda: Agenda, entry: Event | Run, told: TurnDetails, attempt: int | None
) -> Event | Run:
    """Usage adds up over the attempts. A report that is repeated changes nothing."""
    attempt = attempt or (entry.attempts if isinstance(entry, Run) else entry.attempt)
    changes = {name: value for name in LATEST_COUNTS if (value := getattr(told, name))}
    if told.usage and attempt > entry.usage_attempt:
        changes["usage"] = entry.usage.plus(told.usage) if entry.usage else told.usage
        changes["usage_attempt"] = attempt
    if isinstance(entry, Event):
        return agenda.events.put(replace(entry, **changes)) if changes else entry
    if told.denied and entry.status == "blocked":
        changes["denied"] = told.denied
    if told.afresh and not entry.reason:
        changes["reason"] = because("conversation_gone")
    if told.empty and entry.status == "done":
        changes["empty"] = True
    if told.steps:
        changes["details"] = replace(entry.details or Details(), steps=told.steps)
    is_news = any(getattr(entry, name) != value for name, value in changes.items())
    return stage(agenda, entry, **changes) if is_news else entry
