"""The three resources, and which of them a change has touched."""

from collections.abc import Iterator
from datetime import datetime
from heapq import nlargest
from typing import Any

import mcp_types as types

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.arguments import ListCron
from mcp_cron.core.changes import Change
from mcp_cron.core.limits import Caller
from mcp_cron.core.records import Event, Run
from mcp_cron.core.rules.outbox import claim_order, inbox
from mcp_cron.core.run_query import place_of
from mcp_cron.protocol import INBOX, JOBS, RUNS
from mcp_cron.service.listing import page_of_jobs
from mcp_cron.service.views import event_view, run_view

SHOWN = 50

RESOURCES = {
    uri: types.Resource(
        uri=uri,
        name=uri.removeprefix("cron://"),
        description=description,
        mime_type="application/json",
    )
    for uri, description in {
        INBOX: "Events that are due. Subscribe to hear of new ones; claim_events hands them out.",
        JOBS: "Scheduled jobs, soonest first.",
        RUNS: "What became of each slot, newest first.",
    }.items()
}


def contents(
    uri: str, agenda: Agenda, caller: Caller, now: datetime, *, whole_inbox: bool = False
) -> dict[str, Any]:
    if uri == INBOX:
        events = sorted(inbox(agenda, caller), key=claim_order)
        first = events if whole_inbox else events[:SHOWN]
        shown = [event_view(event, now, brief=True) for event in first]
        return {"events": shown, "total": len(events)}
    if uri == JOBS:
        jobs = page_of_jobs(agenda, ListCron(limit=SHOWN), now).views
        return {"jobs": jobs, "total": len(agenda.jobs)}
    entries: list[Event | Run] = [*agenda.events, *agenda.runs]
    runs = [run_view(entry, brief=True) for entry in nlargest(SHOWN, entries, key=place_of)]
    return {"runs": runs, "total": len(entries)}


def touched(change: Change, caller: Caller) -> Iterator[str]:
    """The resources whose subscribers should hear of this change."""
    if any(map(caller.takes, change.entered)):
        yield INBOX
    if change.jobs_changed:
        yield JOBS
    if change.runs_changed:
        yield RUNS
