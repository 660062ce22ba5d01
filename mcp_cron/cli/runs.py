"""`mcp-cron runs`."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from textwrap import indent
from typing import Any, get_args

import click

from mcp_cron.agenda.arguments import ListRuns
from mcp_cron.agenda.limits import EVERYTHING
from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.records import FAILURES, Status
from mcp_cron.agenda.turn_records import Step, describe_call
from mcp_cron.cli.context import JOB_OR_RUN, Context, at_context, complete_job
from mcp_cron.cli.options import Option, Sectioned, timezone_option
from mcp_cron.cli.output import (
    Column,
    Table,
    hint,
    machine_zone_name,
    on_terminal,
    print_details,
    say,
    show,
    wants_json,
    warn,
    when,
)
from mcp_cron.errors import CronError
from mcp_cron.service import notes
from mcp_cron.service.replies import RunPage, RunView, UsageView
from mcp_cron.service.threads import thread_of
from mcp_cron.service.turn_logs import own_log
from mcp_cron.text import SHORT_CHARACTERS, counted, title
from mcp_cron.timing.times import format_utc

STEP_LABELS = {
    "message": "Message",
    "call": "Call of",
    "result": "Result of",
    "error": "Error from",
    "omitted": "Left out",
}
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
FOLLOWED_OVERLAP = timedelta(seconds=5)  # a run is seen a little after the time that it ended
LOG_LINES_ON_TERMINAL = 1000


def turn_details(run: RunView) -> dict[str, object]:
    """What a run's turn used and left behind, by label."""
    conversation = run["conversation"]
    return {
        "Profile": run["profile"],
        "Usage": run["usage"] and _usage(run["usage"]),
        "Conversation": conversation and f"{conversation['agent']} {conversation['id']}",
        "Cautions": "\n".join(run["cautions"]),
        "Denied": "\n".join(map(describe_call, run["denied"] or ())),
        "Approved": "\n".join(map(describe_call, run["approved"] or ())),
        "Branch": run["branch"],
        "Base": run["base"],
        "Changed": "\n".join(run["changed"] or ()),
        "Worktree": run["worktree"],
    }


def _usage(usage: UsageView) -> str:
    parts = {
        "{}": usage["model"],
        "{:,} tokens in": usage["input_tokens"],
        "{:,} tokens out": usage["output_tokens"],
        "${:.4f}": usage["cost_usd"],
    }
    return ", ".join(words.format(value) for words, value in parts.items() if value is not None)


def _print_steps(context: Context, page: RunPage) -> None:
    """Show the steps of the page's one run."""
    [run] = page["runs"]
    steps = context.service.history(context.caller).steps(run["event_id"])
    show({**page, "runs": [{**run, "steps": steps}]}, lambda: _print_each_step(steps))


def _print_each_step(steps: Sequence[Step]) -> None:
    if not steps:
        say("No steps are on record. They come from an agent, once a runner's turn has ended.")
    for step in steps:
        say(" ".join(filter(None, (STEP_LABELS[step["kind"]], step["tool"]))) + ":")
        say(indent(step["text"].rstrip(), "  "))


@click.command("runs", cls=Sectioned, epilog=JOB_OR_RUN)
@click.argument("target", metavar="[JOB|RUN]", required=False, shell_complete=complete_job)
@click.option(
    "--status",
    type=click.Choice([*get_args(Status), "problems"], case_sensitive=False),
    help="Only runs with this status. problems: failed, blocked and dead.",
)
@click.option("--unread", is_flag=True, help="Only results that were neither sent nor opened.")
@click.option(
    "--since", metavar="TIME|DURATION", help="Only those that ended since a time, or so long ago."
)
@click.option("--until", metavar="TIME|DURATION", help="Only those that ended by then.")
@timezone_option
@click.option(
    "--search", metavar="TEXT", help="Only those with these words in name, prompt, reply or result."
)
@click.option(
    "-n",
    "--limit",
    cls=Option,
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="How many of the latest to show.",
)
@click.option("-f", "--follow", is_flag=True, help="Go on printing runs as they start and end.")
@click.option("--steps", is_flag=True, help="With a RUN: its messages, tool calls and results.")
@click.option("--log", is_flag=True, help="With a RUN: all that its program printed.")
@at_context
def runs_command(
    context: Context,
    target: str | None,
    search: str | None,
    follow: bool,
    steps: bool,
    log: bool,
    **wanted: Any,
) -> None:
    """Show the latest runs, those of one job, or one run in full with the replies to it.

    Showing a run marks it read. With --follow --json, each line is one run.

    \b
    Examples:
      mcp-cron runs
      mcp-cron runs standup --status failed
      mcp-cron runs --since 7d --search invoice
      mcp-cron runs 3f2a9c1e
      mcp-cron runs --follow
    """
    found = None if target is None else context.job_or_run(target)
    if found is None or isinstance(found, str):
        wanted["job_id"] = found
    else:
        wanted["event_id"] = found.event_id
    if wanted["since"] or wanted["until"]:
        wanted["timezone"] = wanted["timezone"] or machine_zone_name()
    request = ListRuns.parse(wanted)
    if (steps or log) and (follow or not request.event_id):
        flag = "--steps" if steps else "--log"
        raise click.UsageError(f"{flag} needs the id of one run, and does not go with --follow.")
    if log and (steps or wants_json()):
        raise click.UsageError("--log does not go with --steps or --json.")
    if follow:
        with suppress(KeyboardInterrupt):
            _follow(context, request, search)
        return
    page = listed_runs(context, request, search)
    if steps and page["runs"]:
        _print_steps(context, page)
    elif log and page["runs"]:
        _print_log(page["runs"][0]["log"], context.service.store.location)
    elif request.event_id and page["runs"]:
        thread = _thread(context, page["runs"][0])
        show({**page, "thread": thread}, lambda: _print_thread(page, thread))
    else:
        show(page, lambda: _print_page(context, page, request, search))


def _print_page(context: Context, page: RunPage, request: ListRuns, search: str | None) -> None:
    for warning in page["warnings"]:
        warn(warning)
    if not page["runs"] and (target := request.job_id) and not _is_on_record(context, target):
        say(f"No job or run on record has the id {target}.")
    elif not page["runs"]:
        say(_none_found(request, search))
    else:
        Table(COLUMNS, [_row(run, page["now_utc"]) for run in page["runs"]]).print()
        if page["next_cursor"]:
            total = page["totals"]["runs"]
            hint(f"These are the latest {request.limit} of {total:,}. --limit shows more.")


def _is_on_record(context: Context, job_id: str) -> bool:
    return bool(context.service.history(context.caller).job_ids(job_id))


def listed_runs(context: Context, request: ListRuns, search: str | None) -> RunPage:
    """The page of runs that was asked for. A single run has all the parts of its result."""
    page = context.service.list_runs(context.caller, request, search)
    if request.event_id:
        [run] = page["runs"]
        while cursor := page["next_cursor"]:
            rest = request.model_copy(update={"cursor": cursor})
            page = context.service.list_runs(context.caller, rest)
            run["result"] = f"{run['result']}{page['runs'][0]['result']}"
        wanted = FAILURES if request.status == "problems" else {request.status or run["status"]}
        page["runs"] = [run] if run["status"] in wanted else []
        page["note"] = notes.listed(len(page["runs"]), "run", more=False)
    return page


def _none_found(request: ListRuns, search: str | None) -> str:
    if request.unread:
        return "No unread result is on record."
    if search or request.since or request.until or request.status == "problems":
        return "No run on record matches."
    return f"No {request.status} runs are on record." if request.status else NO_RUNS


def _row(run: RunView, now: str) -> tuple[str, ...]:
    marks = (
        run["unread"] and "(unread)",
        run["quiet"] and "(quiet)",
        run["replied_by"] and "(answered)",
        run["missed"] and f"(and {counted(run['missed'], 'more slot')})",
    )
    said = [run["result"]] if run["result"] else [run["reason"], run["notice_error"]]
    return (
        run["event_id"][:SHORT_ID],
        title(run, SHORT_CHARACTERS),
        when(run["slot_at_utc"], now),
        run["status"],
        " ".join(it for it in (*marks, *said) if isinstance(it, str)),
    )


def _thread(context: Context, run: RunView) -> list[RunView]:
    """The run, with those that it answers and those that answer it, each in full."""
    history = context.service.history(context.caller)
    ids = [entry.event_id for entry in thread_of(history, history.get(run["event_id"]))]
    requests = (ListRuns(event_id=event_id) for event_id in ids)
    return [
        run if it.event_id == run["event_id"] else listed_runs(context, it, None)["runs"][0]
        for it in requests
    ]


def _print_thread(page: RunPage, thread: list[RunView]) -> None:
    for warning in page["warnings"]:
        warn(warning)
    first, *later = thread
    _print_run(first, page["now_utc"])
    for run in later:
        say("")
        _print_run(run, page["now_utc"], is_first=False)


def _print_run(run: RunView, now: str, *, is_first: bool = True) -> None:
    """Print one run of a thread. Only the first has what they all share."""
    print_details(
        {
            "Reply": None if run["approved"] else run["reply"],
            "Status": ": ".join(filter(None, (run["status"], run["reason"]))),
            "Result": run["result"],
            "Run": run["event_id"],
            "Job": is_first and " ".join(filter(None, (run["job_id"], run["name"]))),
            "Prompt": is_first and run["prompt"],
            "Due": is_first and when(run["slot_at_utc"], now, in_full=True),
            "Started": when(run["claimed_at_utc"], now, in_full=True),
            "Ended": when(run["ended_at_utc"], now, in_full=True),
            "Attempts": run["attempts"],
            "Missed": run["missed"] and counted(run["missed"], "more slot"),
            "Replay of": run["replay_of"],
            "Reply to": run["reply_to"],
            "Payload": is_first and run["payload"],
            **turn_details(run),
            "Notice": run["notice_error"],
            "Log": run["log"],
        }
    )
    if run["log"]:
        hint(f"`mcp-cron runs {run['event_id'][:SHORT_ID]} --log` shows the log.")


def _print_log(name: str | None, store: str) -> None:
    if not name:
        hint("That run has no log. Only a runner keeps one.")
        return
    log = own_log(name, store)
    if log is None:
        hint("The log is on another machine, or has made room for newer ones.")
        return
    with log.open(encoding="utf-8", errors="replace") as file:
        lines = file.readlines()
    if on_terminal() and (cut := len(lines) - LOG_LINES_ON_TERMINAL) > 0:
        say(f"[{counted(cut, 'earlier line')} left out. In a pipe, all are shown.]")
        lines = lines[cut:]
    say("".join(lines).removesuffix("\n"))


def _follow(context: Context, request: ListRuns, search: str | None) -> None:
    seen, now = _current(context, request, search, format_utc(context.service.store.now()))
    page = listed_runs(context, request, search)
    table = Table(COLUMNS, [], FOLLOWED_WIDTHS)
    if not wants_json():
        table.print()
    news = page["runs"]
    seen |= {run["event_id"]: run for run in news}
    while True:
        for run in reversed(news):
            show(run, partial(table.print_row, _row(run, now)), indent=None)
        time.sleep(POLL_SECONDS)
        current, now = _current(context, request, search, now)
        news = [run for event_id, run in current.items() if seen.get(event_id) != run]
        seen = current


def _current(
    context: Context, request: ListRuns, search: str | None, last_time: str
) -> tuple[dict[str, RunView], str]:
    """The runs that are open or have just ended, and the time, however long the store is away."""
    since = format_utc(datetime.fromisoformat(last_time) - FOLLOWED_OVERLAP)
    parts: list[dict[str, Any]] = [{"since": since, "until": None}]
    if not request.event_id:
        parts += [{"status": it} for it in ("waiting", "running") if request.status in (None, it)]
    told = False
    while True:
        try:
            pages = [
                listed_runs(
                    context, request.model_copy(update={"limit": EVERYTHING, **part}), search
                )
                for part in parts
            ]
            break
        except CronError as error:
            if error.code != "store_unavailable":
                raise
            if not told:
                hint(f"{error} Trying again.")
            told = True
            time.sleep(POLL_SECONDS)
    runs = {run["event_id"]: run for page in pages for run in page["runs"]}
    return runs, pages[0]["now_utc"]
