"""Saying what an event waits for, when no consumer that is there has what it needs."""

from collections.abc import Iterable

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.capabilities import is_particular, needed_for
from mcp_cron.core.reasons import Reason, because
from mcp_cron.core.records import Event
from mcp_cron.service.presence import Presence, untaken
from mcp_cron.service.replies import RunView


def waiting_reasons(events: Iterable[Event], presence: Presence) -> dict[str, Reason]:
    """By event id. They are not stored, since consumers come and go."""
    particular = [event for event in events if is_particular(event.turn)]
    consumers = presence.consumers(particular[0].identity) if particular else []
    left = untaken(particular, consumers)
    return {event.event_id: because("no_consumer", needed_for(event.turn)) for event in left}


def explain_waiting(runs: Iterable[RunView], agenda: Agenda, presence: Presence) -> None:
    reasons = waiting_reasons((event for event in agenda.events if event.in_inbox), presence)
    for run in runs:
        if not run["reason"] and (reason := reasons.get(run["event_id"])):
            run["reason"], run["reason_code"] = str(reason), reason.code
