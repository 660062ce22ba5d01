"""What the answer of a job's check does to its event, and to the job."""

from dataclasses import replace
from datetime import datetime

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.limits import PAYLOAD_BYTES
from mcp_cron.core.reasons import because
from mcp_cron.core.records import CheckProgress, Event, Run
from mcp_cron.core.rules.firing import has_run_enough
from mcp_cron.core.rules.history import SUCCESSES, end_event
from mcp_cron.core.rules.outbox import cancel_events
from mcp_cron.core.turn_records import CheckResult
from mcp_cron.text import cut


def apply_check(agenda: Agenda, event: Event, result: CheckResult, now: datetime) -> Event | Run:
    """End the event, unless it is worth a turn. The agenda is yet to be settled."""
    if not (name := event.turn.check):
        return event
    _note_answer(agenda, event.job_id, name, passed=result.answer == "yes")
    if result.answer == "error":
        event, reason = count_run(agenda, event, now), because("check_failed")
        return end_event(agenda, event, "failed", now, reason=reason, result=result.text)
    if result.answer == "no":
        return _skip(agenda, event, f"the check {name!r} said no", result.text, now)
    if result.digest and result.digest == _last_digest(agenda, event.job_id):
        return _skip(agenda, event, f"the output of the check {name!r} has not changed", "", now)
    event = replace(event, check_output=cut(result.text, PAYLOAD_BYTES), digest=result.digest)
    return count_run(agenda, agenda.events.put(event), now)


def _note_answer(agenda: Agenda, job_id: str, name: str, *, passed: bool) -> None:
    if job := agenda.jobs.get(job_id):
        before = job.progress.last_check
        passed = passed or bool(before and before.name == name and before.has_passed)
        agenda.edit_progress(job_id, last_check=CheckProgress(name=name, has_passed=passed))


def _last_digest(agenda: Agenda, job_id: str) -> str | None:
    if job := agenda.jobs.get(job_id):
        return job.progress.digest
    runs = [run for run in agenda.runs.of(job_id) if run.status in SUCCESSES]
    return max(runs, key=lambda run: run.ended_tick).digest if runs else None


def _skip(agenda: Agenda, event: Event, why: str, errors: str, now: datetime) -> Run:
    if job := agenda.jobs.get(event.job_id):
        was_counted = not (event.uncounted or event.manual)  # by an earlier attempt, say
        run_count = max(0, job.progress.run_count - was_counted)
        agenda.edit_progress(job.id, run_count=run_count, failures=0)
    is_last = event.job_id not in agenda.jobs and len(agenda.events.of(event.job_id)) == 1
    reason = because("check_ended_job" if is_last else "check", why)
    return end_event(agenda, event, "skipped", now, reason=reason, result=errors or None)


def count_run(agenda: Agenda, event: Event, now: datetime) -> Event:
    """A checked job's event counts towards `max_runs` only once it is known not to be skipped."""
    if not event.uncounted:
        return event
    event = agenda.events.put(replace(event, uncounted=False))
    if job := agenda.jobs.get(event.job_id):
        job = agenda.edit_progress(job.id, run_count=job.progress.run_count + 1)
        if has_run_enough(job):
            del agenda.jobs[job.id]
            later = [other for other in agenda.events.of(job.id) if other.uncounted]
            cancel_events(agenda, later, because("max_runs"), now)
    return event
