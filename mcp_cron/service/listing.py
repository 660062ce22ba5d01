"""Jobs and runs in order, a page at a time."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from mcp_cron.agenda.agenda import EPOCH, Agenda, tick_of
from mcp_cron.agenda.argument_values import LOOKS_LIKE_ID
from mcp_cron.agenda.arguments import ListCron, ListRuns
from mcp_cron.agenda.limits import EVERYTHING, SLOTS_SHOWN
from mcp_cron.agenda.lookup import find_job, no_such_job
from mcp_cron.agenda.records import FAILURES, Event, Job, Run
from mcp_cron.agenda.run_query import Place, RunQuery, Totals, place_of
from mcp_cron.agenda.schedules import next_run_of, upcoming
from mcp_cron.agenda.window import recall
from mcp_cron.errors import CronError
from mcp_cron.service.history import History
from mcp_cron.service.replies import JobView, RunView
from mcp_cron.service.views import job_view, run_view, with_whole_inputs
from mcp_cron.timing.times import floor_second, format_utc, parse_range

Item = TypeVar("Item")
View = TypeVar("View")

# Of JSON, which leaves room for the rest of the reply. Hosts do not show a model much more.
PAGE_CHARACTERS = 23_000
# A cursor is the place of a page's last item, so it stays good when that item is gone.
CURSOR = re.compile(r"(-?[0-9]{1,18})_(-?[0-9]{1,18})_(.+)")
RESULT_CURSOR = re.compile(r"result_([0-9]{1,9})")
NEVER = 10**18 - 1


class ListPage(NamedTuple, Generic[View]):
    """One page of a list, and the cursor of the next if there is one."""

    views: list[View]
    cursor: str | None


def page_of_jobs(agenda: Agenda, request: ListCron, now: datetime) -> ListPage[JobView]:
    """A page of jobs, soonest first. With `since` or `until`, only those that are due then."""
    since, until = parse_range(
        request.since, request.until, request.timezone, now, looks_back=False
    )
    has_window = bool(since or until)

    def times_of(job: Job, most: int) -> list[datetime]:
        return upcoming(job, most, since or floor_second(now), until)

    @cache
    def first_time(job_id: str) -> datetime | None:
        job = agenda.jobs[job_id]
        return next(iter(times_of(job, 1)), None) if has_window else next_run_of(job)

    def soonest_first(job: Job) -> Place:
        run = first_time(job.id)
        return tick_of(run) if run else NEVER, tick_of(job.created_at_utc or EPOCH), job.id

    def view_of(job: Job) -> JobView:
        view = job_view(job, brief=not request.job_id)
        if has_window:
            view["slots_utc"] = list(map(format_utc, times_of(job, SLOTS_SHOWN)))
        return view

    found = [find_job(agenda, request.job_id)] if request.job_id else agenda.jobs.values()
    jobs = sorted((job for job in found if not has_window or first_time(job.id)), key=soonest_first)
    after = None if request.job_id else _after(request)
    start = bisect_right(jobs, after, key=soonest_first) if after else 0
    return _page(jobs[start:], soonest_first, view_of, request)


class Listed(NamedTuple):
    """A page of runs, and the totals of all that match."""

    page: ListPage[RunView]
    totals: Totals


def page_of_runs(
    history: History, request: ListRuns, now: datetime, search: str | None = None
) -> Listed:
    """A page of runs, newest first, or one run with one part of its result."""
    if request.event_id:
        entry = history.get(request.event_id)
        return Listed(_piece_of_result(entry, request), Totals.of(entry))
    query, after = _query(history, request, now), _after(request)
    if search:
        found = list(history.search(query, search))
        totals = Totals.sum(map(Totals.of, found))
    else:
        found = history.entries(query, min(request.limit, EVERYTHING) + 1, after)
        totals = history.totals(query)
    return Listed(_page(found, place_of, run_view, request), totals)


def _query(history: History, request: ListRuns, now: datetime) -> RunQuery:
    since, until = parse_range(request.since, request.until, request.timezone, now, looks_back=True)
    statuses = frozenset([request.status]) if request.status else None
    return RunQuery(
        identity=history.identity,
        job_ids=_job_ids(history, request.job_id) if request.job_id else None,
        statuses=FAILURES if request.status == "problems" else statuses,
        since=since,
        until=until,
        unread=bool(request.unread),
    )


def _job_ids(history: History, reference: str) -> frozenset[str]:
    if job_ids := history.job_ids(reference):
        return frozenset(job_ids)
    # A job that has ended may have no runs left; an unknown name is more likely a mistake.
    of_a_run = history.find(reference.lower())
    if of_a_run or not LOOKS_LIKE_ID.fullmatch(reference):
        history.raise_fault()
        agenda = history.agenda.copy()
        recall(agenda, of_a_run)
        raise no_such_job(agenda, reference)
    return frozenset()


def _piece_of_result(entry: Event | Run, request: ListRuns) -> ListPage[RunView]:
    view = run_view(entry)
    if not (isinstance(entry, Run) and (whole := entry.whole_result)):
        return ListPage([with_whole_inputs(view, entry)], None)
    parts = RESULT_CURSOR.fullmatch(request.cursor or "result_0")
    if not parts or (start := int(parts[1])) >= len(whole):
        raise _bad_cursor()
    room = PAGE_CHARACTERS - _size(view | {"result": ""})
    ends = range(start + 1, min(start + PAGE_CHARACTERS, len(whole)) + 1)
    end = start + max(1, bisect_right(ends, room, key=lambda end: _size(whole[start:end])))
    view["result"] = whole[start:end]
    if start == 0:
        view = with_whole_inputs(view, entry)
    return ListPage([view], f"result_{end}" if end < len(whole) else None)


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False))


def _after(request: ListCron | ListRuns) -> Place | None:
    if not request.cursor:
        return None
    if not (parts := CURSOR.fullmatch(request.cursor)):
        raise _bad_cursor()
    return int(parts[1]), int(parts[2]), parts[3]


def _bad_cursor() -> CronError:
    message = "`cursor` must be the `next_cursor` of an earlier page, or left out."
    return CronError("invalid_argument", message)


def _page(
    items: list[Item],
    place_of: Callable[[Item], Place],
    view_of: Callable[[Item], View],
    request: ListCron | ListRuns,
) -> ListPage[View]:
    """The first items that fit in a page.

    A `limit` that was given is the only limit.
    """
    views = map(view_of, items[: request.limit])
    shown = list(views if "limit" in request.model_fields_set else _fitting(views))
    if len(shown) == len(items):
        return ListPage(shown, None)
    return ListPage(shown, "_".join(map(str, place_of(items[len(shown) - 1]))))


def _fitting(views: Iterable[View]) -> Iterable[View]:
    room = PAGE_CHARACTERS
    for number, view in enumerate(views):
        room -= _size(view)
        if room < 0 and number:
            return
        yield view
