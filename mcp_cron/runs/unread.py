"""Results and questions that have reached nobody, and runs that a person has seen."""

from datetime import datetime

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.limits import MENTIONED_FOR
from mcp_cron.agenda.records import Run
from mcp_cron.agenda.window import is_unhandled, recall, stage, trim


def recent_unread(agenda: Agenda, now: datetime) -> list[Run]:
    """The last day's unread runs. An agenda holds at least the latest `UNREAD_KEPT`."""
    since = now - MENTIONED_FOR
    return [run for run in agenda.runs if run.unread and run.ended_at_utc >= since]


def recent_unanswered(agenda: Agenda, now: datetime) -> list[Run]:
    """The last day's turns that ended `blocked` under a runner, and of which no notice told."""
    since = now - MENTIONED_FOR
    blocked = (run for run in agenda.runs if run.status == "blocked" and is_unhandled(run, agenda))
    # Only a runner keeps a log.
    return [run for run in blocked if run.ended_at_utc >= since and run.log and not run.sent_to]


def mark_read(agenda: Agenda, *runs: Run) -> None:
    for run in runs:
        recall(agenda, run)
        if (held := agenda.runs.get(run.event_id)) and held.unread:
            stage(agenda, held, unread=False)
    trim(agenda)


def dismiss(agenda: Agenda, *runs: Run) -> None:
    """Take these runs off the list of what needs attention."""
    for run in runs:
        recall(agenda, run)
        if held := agenda.runs.get(run.event_id):
            stage(agenda, held, dismissed=True)
    trim(agenda)
