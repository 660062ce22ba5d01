"""`mcp-cron runs`."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import click

from mcp_cron.cli.context import EVERYTHING, JOB_OR_RUN, SHORT_ID, Context, at_context, complete_job
from mcp_cron.cli.local_time import when
from mcp_cron.cli.output import Column, Table, hint, on_terminal, print_details, print_json, say
from mcp_cron.core.arguments import ListRuns
from mcp_cron.core.records import Status
from mcp_cron.errors import CronError
from mcp_cron.service import notes
from mcp_cron.service.replies import RunPage, RunView
from mcp_cron.text import counted

COLUMNS = (
    Column("RUN"),
    Column("JOB", least=12),
    Column("DUE"),
    Column("STATUS", coloured=True),
    Column("RESULT", least=14),
)
FOLLOWED_WIDTHS = (SHORT_ID, 24, 29, 9, 200)  # the rows are not known beforehand
NO_RUNS = "No runs yet. A job leaves one each time it is due; `mcp-cron fire JOB` makes one now."
POLL_SECONDS = 0.25
LOG_LINES_ON_TERMINAL = 1000


@click.command("runs", epilog=JOB_OR_RUN)
@click.argument("target", metavar="[JOB|RUN]", required=False, shell_complete=complete_job)
@click.option(
    "--status", type=click.Choice(get_args(Status), case_sensitive=False), help="Only these."
)
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="How many of the latest to show.",
)
@click.option("-f", "--follow", is_flag=True, help="Go on printing runs as they start and end.")
@at_context
def runs_command(
    context: Context, target: str | None, status: str | None, limit: int, follow: bool
) -> None:
    """Show the latest runs, those of one job, or one run with its full result and log.

    With --follow --json, each line is one run.

    \b
    Examples:
      mcp-cron runs
      mcp-cron runs standup --status failed
      mcp-cron runs 3f2a9c1e
      mcp-cron runs --follow
    """
    found = None if target is None else context.job_or_run(target)
    if found is None or isinstance(found, str):
        job_id, event_id = found, None
    else:
        job_id, event_id = found.job_id, found.event_id

    def latest(most: int) -> RunPage:
        wanted = {"job_id": job_id, "status": status, "limit": EVERYTHING if event_id else most}
        page = context.service.list_runs(context.caller, ListRuns.parse(wanted))
        if event_id:
            page["runs"] = [run for run in page["runs"] if run["event_id"] == event_id]
            page["note"] = notes.listed(len(page["runs"]), "run", more=False)
        return page

    if follow:
        with suppress(KeyboardInterrupt):
            _follow(context, lambda: latest(EVERYTHING), limit)
        return
    page = latest(limit)
    if context.as_json:
        print_json(page)
    elif not page["runs"]:
        say(f"No {status} runs are on record." if status else NO_RUNS)
    elif event_id:
        _print_run(page["runs"][0], page["now_utc"])
    else:
        Table(COLUMNS, [_row(run, page["now_utc"]) for run in page["runs"]]).print()
        if page["next_cursor"]:
            hint(f"These are the latest {limit}. --limit shows more.")


def _row(run: RunView, now: str) -> tuple[str, ...]:
    return (
        run["event_id"][:SHORT_ID],
        run["name"] or run["prompt"],
        when(run["slot_at_utc"], now),
        run["status"],
        run["result"] or run["reason"] or "",
    )


def _print_run(run: RunView, now: str) -> None:
    print_details(
        {
            "Run": run["event_id"],
            "Job": " ".join(filter(None, (run["job_id"], run["name"]))),
            "Prompt": run["prompt"],
            "Status": ": ".join(filter(None, (run["status"], run["reason"]))),
            "Due": when(run["slot_at_utc"], now, in_full=True),
            "Started": when(run["claimed_at_utc"], now, in_full=True),
            "Ended": when(run["ended_at_utc"], now, in_full=True),
            "Attempts": run["attempts"],
            "Missed": run["missed"] and counted(run["missed"], "more slot"),
            "Result": run["result"],
            "Log": run["log"],
        }
    )
    if run["log"]:
        _print_log(Path(run["log"]))


def _print_log(log: Path) -> None:
    if not log.is_file():
        hint("The log is on another machine, or has made room for newer ones.")
        return
    with log.open(encoding="utf-8", errors="replace") as file:
        lines = file.readlines()
    say()
    if on_terminal() and (cut := len(lines) - LOG_LINES_ON_TERMINAL) > 0:
        say(f"[{counted(cut, 'earlier line')} left out. In a pipe, all are shown.]")
        lines = lines[cut:]
    say("".join(lines).removesuffix("\n"))


def _follow(context: Context, look: Callable[[], RunPage], backlog: int) -> None:
    page = look()
    table = Table(COLUMNS, [], FOLLOWED_WIDTHS)
    if not context.as_json:
        table.print()
    news = page["runs"][:backlog]
    while True:
        for run in reversed(news):
            if context.as_json:
                print_json(run, indent=None)
            else:
                table.print_row(_row(run, page["now_utc"]))
        seen = {run["event_id"]: run for run in page["runs"]}
        page = _look_again(look)
        news = [run for run in page["runs"] if seen.get(run["event_id"]) != run]


def _look_again(look: Callable[[], RunPage]) -> RunPage:
    """The next look, however long the store is away."""
    told = False
    while True:
        time.sleep(POLL_SECONDS)
        try:
            return look()
        except CronError as error:
            if error.code != "store_unavailable":
                raise
            if not told:
                hint(f"{error} Trying again.")
            told = True
