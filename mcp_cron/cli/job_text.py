"""Jobs as a person reads them."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

from mcp_cron.agenda.arguments import Options
from mcp_cron.agenda.caller import REMINDER
from mcp_cron.agenda.limits import SLOTS_SHOWN
from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.records import Job
from mcp_cron.cli.context import label
from mcp_cron.cli.output import Column, Table, for_terminal, hint, print_details, say, warn, when
from mcp_cron.service.job_warnings import missing_workspace
from mcp_cron.service.replies import JobView, Scheduled
from mcp_cron.text import counted, first_few, one_line

COLUMNS = (
    Column("ID"),
    Column("NAME", least=8),
    Column("STATE", coloured=True),
    Column("NEXT"),
    Column("LAST", coloured=True),
    Column("SCHEDULE", least=20, optional=True),
    Column("PROMPT", least=12),
)
DUE_COLUMNS = (Column("DUE"), Column("ID"), Column("NAME", least=8), Column("PROMPT", least=12))
SHOWN_APART = ("name", "max_runs", "expires_at", "remember", "skip")
OPTIONS = [name for name in (*Options.model_fields, "repeated_time") if name not in SHOWN_APART]
JOBS_NAMED = 5
NO_WORKSPACE = "none. A service gives it a private one. For a project, use --workspace FOLDER."


def label_and_id(job: JobView) -> str:
    return f"{label(job)} ({job['id'][:SHORT_ID]})"


def named(jobs: Sequence[Job]) -> str:
    """The titles of the first few jobs, and how many more there are."""
    return first_few([label(job) for job in jobs], JOBS_NAMED)


def webhooks(secrets: Mapping[str, str]) -> list[dict[str, str]]:
    """New secrets, by job id, as `--json` gives them."""
    return [
        {"job_id": job_id, "webhook_path": f"/hooks/{job_id}", "webhook_secret": secret}
        for job_id, secret in secrets.items()
    ]


def print_secrets(jobs: Sequence[Job], secrets: Mapping[str, str]) -> None:
    """Print the new webhook secrets of these jobs."""
    for job in jobs:
        if secret := secrets.get(job.id):
            news = f"has a new secret, shown only now: {secret} for POST /hooks/{job.id}"
            say(one_line(f"{label(job)} ({job.id[:SHORT_ID]}) {news}"))


def print_jobs(jobs: Sequence[JobView], now: str) -> None:
    """Print a table with a row for each job."""
    rows = (
        (
            job["id"][:SHORT_ID],
            job["name"] or "-",
            job["state"],
            when(job["next_run_at_utc"], now) or "-",
            job["last_status"] or "-",
            job["description"],
            job["prompt"],
        )
        for job in jobs
    )
    Table(COLUMNS, rows).print()


def print_due(jobs: Sequence[JobView], now: str) -> None:
    """Print a table with a row for each time in the jobs' `slots_utc`."""
    due = sorted(((time, job) for job in jobs for time in job["slots_utc"]), key=itemgetter(0))
    if not due:
        say("Nothing is due then.")
        return
    rows = (
        (when(time, now), job["id"][:SHORT_ID], job["name"] or "-", job["prompt"])
        for time, job in due
    )
    Table(DUE_COLUMNS, rows).print()
    if any(len(job["slots_utc"]) == SLOTS_SHOWN for job in jobs):
        hint(f"Only a job's first {SLOTS_SHOWN} times are shown.")


def print_job(job: JobView, now: str) -> None:
    """Print one job in full."""
    options = [f"{name.replace('_', '-')} {job.get(name)}" for name in OPTIONS if name in job]
    print_details(
        {
            "Id": job["id"],
            "Name": job["name"],
            "State": ": ".join(filter(None, (job["state"], job["state_reason"]))),
            "Schedule": job["description"],
            "Cron": job.get("cron"),
            "Rule": job.get("rrule"),
            "Skips": job.get("skip"),
            "Webhook": job["kind"] == "webhook" and f"POST /hooks/{job['id']}",
            "Next": when(job["next_run_at_utc"], now, in_full=True),
            "Last due": when(job["last_slot_at_utc"], now, in_full=True),
            "Last status": job["last_status"],
            "Runs": _runs(job),
            "Expires": when(job.get("expires_at_utc"), now, in_full=True),
            "Options": ", ".join(options + ["remember"] * job["remember"]),
            "Workspace": job["workspace"],
            "Created": when(job.get("created_at_utc"), now, in_full=True),
            "Created by": job.get("created_by"),
            "Prompt": job["prompt"],
            "Memory": job.get("memory"),
        }
    )


def _runs(job: JobView) -> str:
    limit = f" of {job['max_runs']:,}" if "max_runs" in job else ""
    scheduled = f"{job['run_count']:,}{limit}"
    if not (by_hand := job.get("manual_runs")):
        return scheduled
    return f"{job['run_count'] + by_hand:,} ({by_hand:,} by hand, {scheduled} by its schedule)"


def _end(job: JobView, now: str) -> str:
    runs = f"after {counted(job['max_runs'], 'run')}" if "max_runs" in job else None
    return ", or ".join(filter(None, (runs, when(job.get("expires_at_utc"), now, in_full=True))))


def print_scheduled(verb: str, reply: Scheduled) -> None:
    """Print a job that was just made or changed, with its next runs and warnings."""
    job, now = reply["job"], reply["now_utc"]
    say(one_line(f"{verb} {label(job)}."))
    print_details(
        {
            "Id": job["id"],
            "Schedule": job["description"],
            "State": job["state"] != "active" and job["state"],
            "Next": "\n".join(when(time, now, in_full=True) for time in reply["next_runs_utc"]),
            "Ends": _end(job, now),
            "Folder": job["workspace"] or (job.get("profile") != REMINDER.name and NO_WORKSPACE),
            "Webhook": "webhook_path" in reply and f"POST {reply['webhook_path']}",
            "Secret": "webhook_secret" in reply and f"{reply['webhook_secret']} (shown only now)",
        }
    )
    for warning in [*reply["warnings"], *missing_workspace(job["workspace"])]:
        warn(for_terminal(warning))
