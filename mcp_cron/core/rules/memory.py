"""A job's memory: notes that a run leaves for the job's later runs."""

from dataclasses import replace

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.arguments import AckEvent
from mcp_cron.core.caller import Caller
from mcp_cron.core.records import Event


def set_memory(agenda: Agenda, job_id: str, memory: str) -> None:
    """Open events have a copy, since they may outlast their job."""
    kept = memory or None
    if job_id in agenda.jobs:
        agenda.edit_progress(job_id, memory=kept)
    for event in agenda.events.of(job_id):
        agenda.events.put(replace(event, memory=kept))


def leaving_room_for_the_answer(report: AckEvent, event: Event | None, caller: Caller) -> AckEvent:
    """A headless turn that reports `done` with only a memory has yet to give its answer. Its
    runner ends the run with that. Over HTTP, the turn is known only by the event that it names."""
    only_memory = report.outcome == "done" and report.memory and not report.result
    if only_memory and not caller.runner and event and event.by_runner and event.leased:
        return report.model_copy(update={"outcome": "working", "attempt": event.attempt})
    return report
