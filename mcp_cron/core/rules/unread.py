"""Results that have reached nobody, and runs that a person has seen."""

from datetime import datetime, timedelta

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.records import Run
from mcp_cron.core.rules.window import recall, stage, trim

MENTIONED_FOR = timedelta(days=1)


def recent_unread(agenda: Agenda, now: datetime) -> list[Run]:
    """Those of the last day. An agenda holds at least the latest `UNREAD_KEPT`."""
    since = now - MENTIONED_FOR
    return [run for run in agenda.runs if run.unread and run.ended_at_utc >= since]


def mark_read(agenda: Agenda, *runs: Run) -> None:
    for run in runs:
        recall(agenda, run)
        if (held := agenda.runs.get(run.event_id)) and held.unread:
            stage(agenda, held, unread=False)
    trim(agenda)


def dismiss(agenda: Agenda, *runs: Run) -> None:
    for run in runs:
        recall(agenda, run)
        if held := agenda.runs.get(run.event_id):
            stage(agenda, held, dismissed=True)
    trim(agenda)
