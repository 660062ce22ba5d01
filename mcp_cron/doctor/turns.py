"""Checks that never pass, and worktrees that cannot be cleared away."""

from collections.abc import Iterator
from datetime import datetime

from mcp_cron.core.agenda import Agenda
from mcp_cron.doctor.finding import Finding, command
from mcp_cron.doctor.jobs import NEWS
from mcp_cron.runner.worktrees.records import due_records, worktrees_folder
from mcp_cron.text import counted, quoted


def check_checks(agenda: Agenda, now: datetime, flags: list[str]) -> Iterator[Finding]:
    """A check with a mistake in it looks like one that says "not yet"."""

    def finding(message: str, job_id: str) -> Finding:
        runs = command(flags, "runs", job_id)
        return Finding("checks", "warning", message, f"If it should have, see why with: {runs}")

    for job in agenda.jobs.values():
        check = job.progress.last_check
        if check and check.name == job.turn.check and not check.has_passed:
            title = job.name or quoted(job.prompt)
            yield finding(f"The check {check.name!r} of {title} has never passed.", job.id)
    for run in agenda.runs:
        if run.reason and run.reason.code == "check_ended_job" and now - run.ended_at_utc < NEWS:
            yield finding(
                f"{run.name or quoted(run.prompt)} did not run: {run.reason}.", run.job_id
            )


def check_worktrees() -> Iterator[Finding]:
    if old := [record for record in due_records() if record.state == "kept"]:
        message = (
            f"{counted(len(old), 'old worktree')} in {worktrees_folder()}, such as "
            f"{old[-1].folder}. A runner removes one only if all its work is committed."
        )
        remedy = "Commit what you want to keep, or: git worktree remove --force FOLDER"
        yield Finding("worktrees", "warning", message, remedy)
