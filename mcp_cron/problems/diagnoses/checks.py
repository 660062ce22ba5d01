"""Checks that cannot tell or never pass. Unless that is said, they look like "not yet"."""

from collections.abc import Iterator
from datetime import timedelta

from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.records import Job
from mcp_cron.problems.problem import Problem, name_of
from mcp_cron.problems.situation import RemedyReader, Situation

MENTIONED_FOR = timedelta(days=7)
UNKNOWN_FOR = timedelta(days=1)


def diagnose(situation: Situation) -> Iterator[Problem]:
    """A warning for each job whose check cannot tell, never passes or has lately ended it."""
    for job in situation.agenda.jobs.values():
        check = job.progress.last_check
        if not check or check.name != job.turn.check:
            continue
        since = check.unknown_since_utc
        if since and situation.now - since >= UNKNOWN_FOR and not job.paused:
            yield _cannot_tell(job, check.name, situation.reader)
        elif not check.has_passed:
            text = f"The check {check.name!r} of {name_of(job)} has never passed."
            yield _problem(job.id, text, situation.reader)
    for run in situation.agenda.runs:
        has_ended_job = run.reason and run.reason.code == "check_ended_job"
        if has_ended_job and not run.dismissed and situation.now - run.ended_at_utc < MENTIONED_FOR:
            text = f"{name_of(run)} did not run: {run.reason}."
            yield _problem(run.job_id, text, situation.reader)


def _cannot_tell(job: Job, check: str, reader: RemedyReader) -> Problem:
    return Problem(
        "check_cannot_tell",
        job.id,
        "problem",
        f"For over a day the check {check!r} of {name_of(job)} could not tell, so no turn has run.",
        reader.remedy(
            f"See its error with: {reader.command('runs', job.id[:SHORT_ID])}",
            "The job's runs show its error.",
        ),
        topic="checks",
        job_ids=(job.id,),
        title=f"The check of {name_of(job)} cannot tell",
        over=f"The check of {name_of(job)} is no longer holding it up",
    )


def _problem(job_id: str, text: str, reader: RemedyReader) -> Problem:
    remedy = reader.remedy(
        f"If it should have, see why with: {reader.command('runs', job_id[:SHORT_ID])}",
        "If it should have, the job's runs show why.",
    )
    return Problem("check", job_id, "warning", text, remedy, topic="checks", job_ids=(job_id,))
