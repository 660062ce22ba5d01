"""Finding the runs that were asked for, and printing them as a table."""

from mcp_cron.agenda.arguments import ListRuns
from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.records import FAILURES
from mcp_cron.cli.context import Context
from mcp_cron.cli.output import Column, Table, hint, say, warn, when
from mcp_cron.service import notes
from mcp_cron.service.replies import RunPage, RunView
from mcp_cron.text import SHORT_CHARACTERS, counted, title

COLUMNS = (
    Column("RUN"),
    Column("JOB", least=12),
    Column("DUE"),
    Column("STATUS", coloured=True),
    Column("RESULT", least=14),
)
NO_RUNS = "No runs yet. A job leaves one each time it is due; `mcp-cron fire JOB` makes one now."


def print_page(context: Context, page: RunPage, request: ListRuns, search: str | None) -> None:
    """Print the runs as a table, or say why there are none."""
    for warning in page["warnings"]:
        warn(warning)
    if not page["runs"] and (target := request.job_id) and not _is_on_record(context, target):
        say(f"No job or run on record has the id {target}.")
    elif not page["runs"]:
        say(_none_found(request, search))
    else:
        Table(COLUMNS, [row_of(run, page["now_utc"]) for run in page["runs"]]).print()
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


def row_of(run: RunView, now: str) -> tuple[str, ...]:
    """A run's cells, for `COLUMNS`."""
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
