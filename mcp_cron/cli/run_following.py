"""`runs --follow`: printing runs as they start and end."""

import time
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from mcp_cron.agenda.arguments import ListRuns
from mcp_cron.agenda.limits import EVERYTHING
from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.cli.context import Context
from mcp_cron.cli.output import Table, hint, show, wants_json
from mcp_cron.cli.run_list import COLUMNS, listed_runs, row_of
from mcp_cron.errors import CronError
from mcp_cron.service.replies import RunView
from mcp_cron.timing.times import format_utc

FOLLOWED_WIDTHS = (SHORT_ID, 24, 29, 9, 200)  # the rows are not known beforehand
POLL_SECONDS = 0.25
FOLLOWED_OVERLAP = timedelta(seconds=5)  # a run is seen a little after the time that it ended


def follow_runs(context: Context, request: ListRuns, search: str | None) -> None:
    """Print the latest runs, and then each that starts or ends, until interrupted."""
    seen, now = _current(context, request, search, format_utc(context.service.store.now()))
    page = listed_runs(context, request, search)
    table = Table(COLUMNS, [], FOLLOWED_WIDTHS)
    if not wants_json():
        table.print()
    news = page["runs"]
    seen |= {run["event_id"]: run for run in news}
    while True:
        for run in reversed(news):
            show(run, partial(table.print_row, row_of(run, now)), indent=None)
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
