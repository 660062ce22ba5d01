"""One identity's jobs, open events, recent runs and notices: what every rule works on.

A store hands a rule its own copy of an agenda and the time. The rule changes that copy and
returns an answer; the store then keeps all of the change, or none of it if the rule raised.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, NamedTuple, TypeVar

from mcp_cron.agenda.notice_records import Notice
from mcp_cron.agenda.records import Event, Job, Run

Answer = TypeVar("Answer")
Entry = TypeVar("Entry", Event, Run)
Rule = Callable[["Agenda", datetime], Answer]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def tick_of(moment: datetime) -> int:
    """Microseconds since 1970."""
    return (moment - EPOCH) // timedelta.resolution


def time_of(tick: int) -> datetime:
    return EPOCH + timedelta(microseconds=tick)


class Entries(Generic[Entry]):
    """Events or runs, found by their own id or by their job's."""

    def __init__(self, by_id: dict[str, Entry]) -> None:
        self.by_id: dict[str, Entry] = by_id
        self.written = False
        self._by_job: dict[str, dict[str, Entry]] | None = None

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.by_id.values())

    def __len__(self) -> int:
        return len(self.by_id)

    def get(self, event_id: str) -> Entry | None:
        return self.by_id.get(event_id)

    def of(self, job_id: str) -> list[Entry]:
        """The entries of one job."""
        if self._by_job is None:
            by_job: dict[str, dict[str, Entry]] = {}
            for entry in self:
                by_job.setdefault(entry.job_id, {})[entry.event_id] = entry
            self._by_job = by_job
        return list(self._by_job.get(job_id, {}).values())

    def put(self, entry: Entry) -> Entry:
        self.by_id[entry.event_id] = entry
        self.written = True
        if self._by_job is not None:
            self._by_job.setdefault(entry.job_id, {})[entry.event_id] = entry
        return entry

    def drop(self, entry: Entry) -> None:
        del self.by_id[entry.event_id]
        if self._by_job is not None:
            del self._by_job[entry.job_id][entry.event_id]


class Agenda:
    """One identity's jobs, open events, recent runs and notices.

    No rule depends on the order of the records, so a store need not keep it.
    """

    def __init__(
        self,
        jobs: Iterable[Job] = (),
        events: Iterable[Event] = (),
        runs: Iterable[Run] = (),
        notices: Iterable[Notice] = (),
    ) -> None:
        self.jobs = {job.id: job for job in jobs}
        self.events = Entries({event.event_id: event for event in events})
        self.runs = Entries({run.event_id: run for run in runs})
        self.notices = {notice.id: notice for notice in notices}
        # The ids of the runs that ended in this step, and of the jobs that paused themselves.
        # `settle` writes their notices, once the step has said all that it has to of them.
        self.just_ended: list[str] = []
        self.just_paused: list[str] = []
        self.last_tick = max(
            max((max(event.created_tick, event.entered_tick) for event in self.events), default=0),
            max((run.ended_tick for run in self.runs), default=0),
        )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Agenda)
            and self.jobs == other.jobs
            and self.events.by_id == other.events.by_id
            and self.runs.by_id == other.runs.by_id
            and self.notices == other.notices
        )

    def __bool__(self) -> bool:
        return bool(self.jobs or self.events or self.runs or self.notices)

    def copy(self) -> "Agenda":
        copy = Agenda()
        copy.absorb(self)
        return copy

    def absorb(self, other: "Agenda") -> None:
        """Add all the records of another agenda."""
        self.jobs.update(other.jobs)
        self.notices.update(other.notices)
        self.events = Entries(self.events.by_id | other.events.by_id)
        self.runs = Entries(self.runs.by_id | other.runs.by_id)
        self.last_tick = max(self.last_tick, other.last_tick)

    def extract_volatile(self) -> "Agenda":
        """Take out, and return, the records that are not durable."""
        volatile = Agenda(
            [job for job in self.jobs.values() if not job.durable],
            [event for event in self.events if not event.durable],
            [run for run in self.runs if not run.durable],
            [notice for notice in self.notices.values() if not notice.durable],
        )
        for job_id in volatile.jobs:
            del self.jobs[job_id]
        for event in volatile.events:
            self.events.drop(event)
        for run in volatile.runs:
            self.runs.drop(run)
        for notice_id in volatile.notices:
            del self.notices[notice_id]
        return volatile

    def tick(self, now: datetime) -> int:
        """Give a new tick, which is later than every earlier one whatever the clock says."""
        self.last_tick = max(self.last_tick + 1, tick_of(now))
        return self.last_tick

    def knows(self, event_id: str) -> bool:
        """Whether it holds an event or a run with this id."""
        return event_id in self.events.by_id or event_id in self.runs.by_id

    def put_job(self, job: Job) -> Job:
        self.jobs[job.id] = job
        return job

    def put_notice(self, notice: Notice) -> Notice:
        self.notices[notice.id] = notice
        return notice

    def edit_progress(self, job_id: str, **changes: Any) -> Job:
        """Change fields of a job's progress, and give the job as it is then."""
        return self.put_job(self.jobs[job_id].with_progress(**changes))


class Change(NamedTuple):
    """An agenda, and what is new in it."""

    agenda: Agenda  # as it is now
    entered: list[Event]  # the open events that have entered the inbox, or entered it again
    jobs_changed: bool
    runs_changed: bool  # open events count as runs, and so do notices


def change_between(before: Agenda, after: Agenda) -> Change:
    """What has changed from one agenda to the other.

    A comparison, because the steps between the two may have been other processes'.
    """
    last_entry = {event.event_id: event.entered_tick for event in before.events}
    return Change(
        after,
        [
            event
            for event in after.events
            if event.entered_tick != last_entry.get(event.event_id, 0)
        ],
        jobs_changed=before.jobs != after.jobs,
        runs_changed=before.events.by_id != after.events.by_id
        or before.runs.by_id != after.runs.by_id
        or not after.notices.keys() <= before.notices.keys(),
    )
