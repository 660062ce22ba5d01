"""Holding a trigger's events while its job has days off.

Such an event waits as one does for a retry. It is due when the days are over, so `max_delay`
counts from then.
"""

from dataclasses import replace
from datetime import datetime

from mcp_cron.agenda.fields import MOST_SECONDS
from mcp_cron.agenda.reasons import because
from mcp_cron.agenda.records import Event, Job
from mcp_cron.agenda.schedules import days_off_until
from mcp_cron.timing.slots import SECOND
from mcp_cron.timing.times import floor_second, format_local


def waits_out_days(event: Event) -> bool:
    """Whether the event is held by its job's days off."""
    return event.state == "backoff" and event.reason is not None and event.reason.code == "days_off"


def held_for_days_off(event: Event, job: Job, now: datetime) -> Event | None:
    """The event, put off until the job's days off are over, if it has to be."""
    if event.purpose != "trigger" or event.state not in ("pending", "ready"):
        return None
    until = days_off_until(job, now)
    if until is None:
        return None
    reason = because("days_off", format_local(until, job.schedule.timezone or "UTC"))
    event = _due_at(event, until).with_claims(retry_at_utc=until)
    return replace(event, state="backoff", reason=reason)


def released(event: Event, now: datetime) -> Event:
    """An event that was held, and is due now."""
    event = _due_at(event, floor_second(now)).with_claims(retry_at_utc=None)
    return replace(event, state="pending", reason=None)


def _due_at(event: Event, due: datetime) -> Event:
    """The event, due at another time. Its `max_delay` moves along."""
    scheduling = event.scheduling
    delay = min(max(0, (due - event.slot_at_utc) // SECOND), MOST_SECONDS)
    shift = (delay - scheduling.jitter_seconds) * SECOND
    skip_at = scheduling.skip_at_utc and scheduling.skip_at_utc + shift
    return event.with_scheduling(jitter_seconds=delay, skip_at_utc=skip_at)
