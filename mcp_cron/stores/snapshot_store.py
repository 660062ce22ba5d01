"""What the stores have in common that hold every agenda in one snapshot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import cached_property

from mcp_cron.agenda.agenda import Agenda, Answer, Rule
from mcp_cron.agenda.next_wake import Summary, summarise
from mcp_cron.agenda.records import Run
from mcp_cron.agenda.window import mark_logged, staged_runs
from mcp_cron.clock import Clock
from mcp_cron.stores.base import PollResult
from mcp_cron.stores.renewals import renewals_between


class Page:
    """An agenda as it was committed. It never changes, so its summary is worked out once."""

    def __init__(self, agenda: Agenda) -> None:
        self.agenda = agenda

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.agenda)

    @cached_property
    def staged(self) -> list[Run]:
        return staged_runs(self.agenda)


Snapshot = Mapping[str, Page]
Step = Callable[[Snapshot], tuple[Snapshot, Answer]]
BLANK = Page(Agenda())


def with_drafts(snapshot: Snapshot, drafts: Mapping[str, Agenda]) -> Snapshot:
    """The snapshot with these agendas: the very same object, if no draft differs."""
    changed = {
        identity: Page(draft)
        for identity, draft in drafts.items()
        if draft != snapshot.get(identity, BLANK).agenda
    }
    if not changed:
        return snapshot
    return {identity: page for identity, page in {**snapshot, **changed}.items() if page.agenda}


def staged_in(snapshot: Snapshot) -> list[Run]:
    """The ended runs that are not yet in the run log."""
    return [run for page in snapshot.values() for run in page.staged]


def with_runs_logged(snapshot: Snapshot) -> Snapshot:
    """The snapshot with its staged runs marked as logged."""
    drafts = {identity: page.agenda.copy() for identity, page in snapshot.items() if page.staged}
    for draft in drafts.values():
        mark_logged(draft)
    return with_drafts(snapshot, drafts)


class SnapshotStore(ABC):
    """The base of a `Store` that replaces one snapshot of all agendas at each write."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._polled: Snapshot = {}
        self.on_change: Callable[[], None] = lambda: None

    @abstractmethod
    def _load(self) -> Snapshot: ...

    @abstractmethod
    def _transact(self, step: Step[Answer]) -> Answer:
        """Replace the snapshot with the step's, atomically, and call `on_change` if it is new."""

    def now(self) -> datetime:
        return self._clock()

    def read(self, identity: str) -> Agenda:
        return self._load().get(identity, BLANK).agenda

    def read_many(self, identities: Iterable[str]) -> dict[str, Agenda]:
        snapshot = self._load()
        return {identity: snapshot.get(identity, BLANK).agenda for identity in identities}

    def update(self, identity: str, rule: Rule[Answer]) -> Answer:
        def step(snapshot: Snapshot) -> tuple[Snapshot, Answer]:
            draft = snapshot.get(identity, BLANK).agenda.copy()
            answer = rule(draft, self.now())
            return with_drafts(snapshot, {identity: draft}), answer

        return self._transact(step)

    def sweep(self, rule: Rule[None]) -> None:
        def step(snapshot: Snapshot) -> tuple[Snapshot, None]:
            now = self.now()
            drafts = {
                identity: page.agenda.copy()
                for identity, page in snapshot.items()
                if page.summary.is_due(now)
            }
            for draft in drafts.values():
                rule(draft, now)
            return with_drafts(snapshot, drafts), None

        self._transact(step)

    def poll(self) -> PollResult:
        before, after = self._polled, self._load()
        self._polled = after
        changed = frozenset(
            identity
            for identity in (() if after is before else before.keys() | after.keys())
            if (old := before.get(identity, BLANK)) is not (new := after.get(identity, BLANK))
            and renewals_between(old.agenda, new.agenda) is None
        )
        now = self.now()
        times = (page.summary.due_at(now) for page in after.values())
        return PollResult(changed, min(filter(None, times), default=None))

    def summaries(self) -> dict[str, Summary]:
        return {identity: page.summary for identity, page in self._load().items()}

    def watching_files(self) -> set[str]:
        return {identity for identity, page in self._load().items() if page.summary.watches_files}

    def owner_of(self, job_id: str) -> str | None:
        pages = self._load().items()
        return next((identity for identity, page in pages if job_id in page.agenda.jobs), None)
