"""Taking over the notices that a runner of format 1 or 2 still owed.

Those releases had no record of a notice. They worked out what to send from the runs, and
remembered what they had sent in two tables, which for `run --url` are on the runner's machine. So
the first sender of this release hands them to the outbox, and then removes them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from mcp_cron.agenda.agenda import Agenda, tick_of, time_of
from mcp_cron.agenda.caller import DEFAULT_CHANNEL
from mcp_cron.agenda.notice_records import Delivery, Notice, NoticeKind
from mcp_cron.agenda.records import Job, Run
from mcp_cron.notices.requests import AdoptEarlier, Bookmark, EarlierAddress
from mcp_cron.runs.notice_causes import MOST_NOTICES, is_wanted, kind_of, of_pause, of_run
from mcp_cron.service.history import History
from mcp_cron.stores.base import KeyValueStore, Store
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.text import hashed_key

BOOKMARKS = Kind("notice-bookmarks", Bookmark)
TOLD = Kind("notices", dict[str, float])
NAMED_CHANNELS = "channels"  # the bookmark that all but the default addresses shared


class EarlierTables:
    """What earlier runners remembered for one identity, whose keys begin with `key`."""

    def __init__(self, key_values: KeyValueStore, key: str) -> None:
        self._bookmarks = Table(key_values, BOOKMARKS)
        self._told = Table(key_values, TOLD)
        self._prefix = f"{key}-"

    def read(self, defaults: Iterable[str]) -> list[EarlierAddress]:
        """The part for these default addresses, and for the channels that jobs name."""
        found = []
        for address in defaults:
            bookmark = self._bookmarks.get(self._prefix + address)
            told = self._told.get(self._prefix + address)
            if bookmark or told is not None:
                found.append(
                    EarlierAddress(address=address, bookmark=bookmark, told=list(told or ()))
                )
        bookmark = self._bookmarks.get(self._prefix + NAMED_CHANNELS)
        if bookmark:
            tables = self._told.items(f"{self._prefix}channel-").values()
            keys = [key for table in tables for key in table]
            found.append(EarlierAddress(address=None, bookmark=bookmark, told=keys))
        return found

    def remove(self, addresses: Iterable[EarlierAddress]) -> None:
        """Remove their records, and the bookmark last, or the rest would pass for format 1."""
        for earlier in addresses:
            for key in list(self._told.items(self._prefix + (earlier.address or "channel-"))):
                self._told.delete(key)
            self._bookmarks.delete(self._prefix + (earlier.address or NAMED_CHANNELS))


def adopt_earlier(store: Store, history: History, request: AdoptEarlier) -> None:
    """Write a notice for each run and paused job that those addresses have not been told of."""
    since = min((it.bookmark.since if it.bookmark else 0 for it in request.addresses), default=0)
    since = min(max(since, 0), tick_of(store.now()))
    # A run's time is cut to the second.
    runs = history.ended_since(time_of(since) - timedelta(seconds=1), since, MOST_NOTICES)
    history.raise_fault()

    def adopt(agenda: Agenda, now: datetime) -> None:
        for notice in _owed(runs, agenda.jobs.values(), request.addresses, tick_of(now)):
            if notice.id not in agenda.notices:
                agenda.put_notice(notice)

    store.update(history.identity, adopt)


def _owed(
    runs: list[Run], jobs: Iterable[Job], addresses: list[EarlierAddress], tick: int
) -> Iterator[Notice]:
    for age, run in enumerate(reversed(runs)):
        kind = kind_of(run)
        if kind == "reminder" and not run.sent_to:
            yield of_run(run, kind, tick - age)
        elif kind and is_wanted(run, kind):
            notice = of_run(run, kind, tick - age)
            yield from _sent_to(notice, [it for it in addresses if _owes_run(it, run, kind)])
    for job in jobs:
        reason = job.progress.state_reason
        if reason and reason.code in ("too_many_failures", "file_loop"):
            key = f"paused-{hashed_key(job.id, str(reason), job.progress.run_count)}"
            if job.turn.notify_on != "never":
                untold = [it for it in addresses if key not in it.told]
                yield from _sent_to(of_pause(job, tick), untold)


def _owes_run(earlier: EarlierAddress, run: Run, kind: NoticeKind) -> bool:
    bookmark = earlier.bookmark
    if bookmark is None:
        # Format 1 listed all that it had sent, so with no result among them it sent none.
        sends_it = kind != "result" or any(key.startswith("done-") for key in earlier.told)
        is_untold = f"{run.status}-{run.event_id}" not in earlier.told
        return sends_it and is_untold and run.status != "skipped" and not run.sent_to
    if any(earlier.address in (None, message.address) for message in run.sent_to):
        return False
    ticks = [bookmark.since]
    if run.status not in ("dead", "expired"):
        ticks.append(bookmark.reports_since)
    if kind == "result" and run.notify_on == "failures":  # even the answer to a reply
        return False
    if kind == "result" and not (run.notify_on or run.channel):
        if bookmark.results_since is None:
            return False
        ticks.append(bookmark.results_since)
    return run.ended_tick > max(ticks)


def _sent_to(notice: Notice, owing: list[EarlierAddress]) -> list[Notice]:
    """The notice, for those of the addresses that belong to its channel, if any does."""
    if notice.channel not in (None, DEFAULT_CHANNEL):
        return [notice] if any(earlier.address is None for earlier in owing) else []
    deliveries = tuple(Delivery(address=it.address) for it in owing if it.address)
    return [replace(notice, deliveries=deliveries, is_sealed=True)] if deliveries else []
