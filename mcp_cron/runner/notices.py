"""What the user should be told of, and in which words."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from mcp_cron.core.records import Status
from mcp_cron.runner.console import title
from mcp_cron.service.replies import EventView, JobView, RunView
from mcp_cron.stores.base import hashed_key
from mcp_cron.text import counted
from mcp_cron.worker.source import Source

Tone = Literal["info", "success", "warning", "failure"]

ENDINGS: dict[Status, tuple[str, Tone]] = {
    "done": ("is done", "success"),
    "failed": ("failed", "failure"),
    "blocked": ("was blocked", "failure"),
    "dead": ("is a dead letter", "failure"),
    "expired": ("has expired", "warning"),
}
MOST_AT_ONCE = 20
MOST_LISTED = 30


class Notice(NamedTuple):
    key: str  # the same whenever the same thing is noticed
    title: str
    body: str
    tone: Tone
    is_report: bool = False  # of a turn, and so history to a runner that is new


async def on_record(source: Source, *, results: bool, waiting: bool) -> list[Notice]:
    """Everything recent that is worth a notice, whether or not it has had one."""
    statuses = [status for status in ENDINGS if results or status != "done"]
    runs = [run for status in statuses for run in await source.runs(status)]
    jobs = await source.jobs()
    return [
        *map(_of_run, sorted(runs, key=lambda run: run["ended_at_utc"] or "")),
        *(_of_job(job) for job in jobs if job["state"] != "active" and job["state_reason"]),
        *(map(of_waiting, await source.inbox()) if waiting else ()),
    ]


def _of_run(run: RunView) -> Notice:
    status = run["status"]
    verb, tone = ENDINGS[status]
    lines = [run["reason"], run["result"]]
    if status != "expired":
        lines += [f"It was due at {run['slot_at_utc']}.", run["log"] and f"Log: {run['log']}"]
    if tone == "failure":
        lines.append(f"To run it again: mcp-cron fire {run['event_id']}")
    return Notice(
        f"{status}-{run['event_id']}",
        f"{title(run)} {verb}",
        "\n".join(filter(None, lines)),
        tone,
        is_report=status not in ("dead", "expired"),
    )


def _of_job(job: JobView) -> Notice:
    """A job that the user paused has no reason, and gets no notice."""
    remedy = f"resume {job['id']}" if job["state"] == "paused" else "doctor"
    return Notice(
        f"{job['state']}-{hashed_key(job['id'], job['state_reason'], job['run_count'])}",
        f"{title(job)} is {job['state']}",
        f"{job['state_reason']}\nNext: mcp-cron {remedy}",
        "warning",
    )


def of_waiting(event: EventView) -> Notice:
    """Later slots merge into an event that nobody takes, so it is news again each day."""
    days = max(0, (datetime.now(UTC) - datetime.fromisoformat(event["slot_at_utc"])).days)
    return Notice(
        f"waiting-{event['event_id']}-{days}",
        f"{title(event)} is waiting",
        f"{event['prompt']}\nIt was due at {event['slot_at_utc']}. To have it done, open your "
        "agent and ask it to run what is due, or choose the run_due prompt.",
        "info",
    )


def bundled(notices: Sequence[Notice]) -> Iterator[tuple[Notice, Sequence[Notice]]]:
    """Each message to send, with the notices that it stands for. A flood ends in one list."""
    for notice in notices[:MOST_AT_ONCE]:
        yield notice, [notice]
    if rest := notices[MOST_AT_ONCE:]:
        lines = [*(notice.title for notice in rest[:MOST_LISTED]), "See them all: mcp-cron runs"]
        yield Notice("", counted(len(rest), "more notice"), "\n".join(lines), "warning"), rest
