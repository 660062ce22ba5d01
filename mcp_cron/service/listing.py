"""Jobs and runs in order, a page at a time."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from mcp_cron.core.agenda import EPOCH, Agenda, tick_of
from mcp_cron.core.arguments import LOOKS_LIKE_ID, ListCron, ListRuns
from mcp_cron.core.lookup import entry_with_id, find_job, no_such_job, recorded_job_ids
from mcp_cron.core.records import Event, Job, Run
from mcp_cron.errors import CronError
from mcp_cron.service.views import next_run_of, status_of

Item = TypeVar("Item")
# A cursor is the place of a page's last item, so it stays good when that item is gone.
Place = tuple[int, int, str]
CURSOR = re.compile(r"(-?[0-9]{1,20})_(-?[0-9]{1,20})_(.+)")
NEVER = 2**62


def page_of_jobs(agenda: Agenda, request: ListCron) -> tuple[list[Job], str | None]:
    if request.job_id:
        return [find_job(agenda, request.job_id)], None
    return _page(agenda.jobs.values(), _soonest_first, request.limit, request.cursor)


def page_of_runs(agenda: Agenda, request: ListRuns) -> tuple[list[Event | Run], str | None]:
    entries: list[Event | Run] = [*agenda.events, *agenda.runs]
    if request.job_id:
        job_ids = recorded_job_ids(agenda, request.job_id)
        # A job that has ended may have no runs left; an unknown name is more likely a slip.
        of_a_run = entry_with_id(agenda, request.job_id.lower())
        if not job_ids and (of_a_run or not LOOKS_LIKE_ID.fullmatch(request.job_id)):
            raise no_such_job(agenda, request.job_id)
        entries = [entry for entry in entries if entry.job_id in job_ids]
    if request.status:
        entries = [entry for entry in entries if status_of(entry) == request.status]
    return _page(entries, _newest_first, request.limit, request.cursor)


def _soonest_first(job: Job) -> Place:
    run = next_run_of(job)
    return tick_of(run) if run else NEVER, tick_of(job.created_at_utc or EPOCH), job.id


def _newest_first(entry: Event | Run) -> Place:
    return -tick_of(entry.slot_at_utc), -entry.created_tick, entry.event_id


def _page(
    items: Iterable[Item], place_of: Callable[[Item], Place], limit: int, cursor: str | None
) -> tuple[list[Item], str | None]:
    placed = sorted(((place_of(item), item) for item in items), key=lambda pair: pair[0])
    if cursor:
        if not (parts := CURSOR.fullmatch(cursor)):
            message = "`cursor` must be the `next_cursor` of an earlier page, or left out."
            raise CronError("invalid_argument", message, mend={"cursor": None})
        start = int(parts[1]), int(parts[2]), parts[3]
        placed = [(place, item) for place, item in placed if place > start]
    more = "_".join(map(str, placed[limit - 1][0])) if len(placed) > limit else None
    return [item for _, item in placed[:limit]], more
