"""Pausing, resuming or skipping every job in one step."""

from datetime import datetime
from typing import NamedTuple

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.arguments import UpdateCron
from mcp_cron.core.caller import Caller
from mcp_cron.core.limits import Limits
from mcp_cron.core.records import Job
from mcp_cron.core.rules.outbox import settle
from mcp_cron.core.rules.update import edit
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.timing.skips import skipped_days

EVERY_JOB = "*"


class Outcome(NamedTuple):
    changed: list[Job]
    left: list[tuple[Job, str]]  # each with the reason why it could not be changed


def update_all(
    agenda: Agenda, caller: Caller, request: UpdateCron, now: datetime, limits: Limits
) -> Outcome:
    """A job that cannot take the change is left as it is, and does not hold up the others."""
    given = request.model_dump(exclude_none=True, exclude={"job_id"})
    if not request.rotate_secret:  # models fill in every flag
        given.pop("rotate_secret", None)
    refuse_if(
        not given or given.keys() - {"paused", "skip"},
        "Only `paused` and `skip` can be set for every job at once. Give one of them, and no more.",
    )
    if request.skip:
        skipped_days(request.skip, now.date())  # a mistake in it is refused once, for all
    before, left = dict(agenda.jobs), []
    for job in sorted(before.values(), key=lambda job: (job.name or "", job.id)):
        # `skip` first, so that a job which cannot take it is still paused or resumed.
        for name in sorted(given, reverse=True):
            try:
                _change(agenda, caller, agenda.jobs[job.id], {name: given[name]}, now, limits)
            except CronError as error:
                left.append((job, error.message))
    changed = [job for job in agenda.jobs.values() if job is not before[job.id]]
    settle(agenda, now, limits)
    return Outcome(changed, left)


def _change(
    agenda: Agenda,
    caller: Caller,
    job: Job,
    change: dict[str, object],
    now: datetime,
    limits: Limits,
) -> None:
    paused = change.get("paused")
    if paused == job.paused:
        return
    refuse_if(
        paused is False and not job.progress.paused_with_all,
        "It was paused on its own, so it is resumed on its own.",
    )
    edit(agenda, caller, job, UpdateCron.parse({"job_id": job.id} | change), now, limits)
    if paused:
        agenda.edit_progress(job.id, paused_with_all=True)
