"""What the use cases share: the settings, the parts, one step on an agenda and the reply to it."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Generic, NamedTuple, Self

from mcp_cron.agenda.agenda import Agenda, Answer, Rule
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.records import Event, Run
from mcp_cron.agenda.window import recall
from mcp_cron.clock import SleepDetector
from mcp_cron.config import ConfigFile
from mcp_cron.errors import CronError
from mcp_cron.installation import OWN_CODE, UPGRADED
from mcp_cron.jobs.ending_records import EndingRecord
from mcp_cron.notices.calls import NoticeCalls
from mcp_cron.permissions.grants import Grant
from mcp_cron.problems.situation import RemedyReader
from mcp_cron.runs.advance import advance, extend_leases
from mcp_cron.runs.outbox import inbox
from mcp_cron.service import notes, replies
from mcp_cron.service.history import History
from mcp_cron.service.presence import Presence, untaken
from mcp_cron.service.situations import Diagnoser
from mcp_cron.service.tokens import Tokens
from mcp_cron.service.webhooks import Webhooks
from mcp_cron.stores.base import Store
from mcp_cron.stores.memory import MemoryKeyValues
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.timing.times import format_utc
from mcp_cron.watching.jobs import GIVE_A_WATCH_ROOT, FileJobs

ENDINGS = Kind("endings", dict[str, EndingRecord])  # by identity


class Applied(NamedTuple, Generic[Answer]):
    """A rule's answer, with what every reply tells of the agenda after it."""

    answer: Answer
    now: datetime
    inbox: list[Event]
    unseen: str

    @classmethod
    def of(cls, answer: Answer, agenda: Agenda, caller: Caller, now: datetime) -> "Applied[Answer]":
        unseen = notes.unseen(agenda, now) if caller.shows_the_user else ""
        return cls(answer, now, inbox(agenda, caller), unseen)


@dataclass
class ServiceBase:
    """A store, with the settings and the parts of the process that has opened it."""

    store: Store
    limits: Limits = field(default_factory=Limits)
    watch_roots: Sequence[Path] = ()
    how_to_watch_more: str = GIVE_A_WATCH_ROOT
    disabled: bool = False
    one_of_many: bool = False  # a client's next call may reach another server
    config: ConfigFile | None = None
    # Gives a caller on this machine the conversation that a job can go back to, if there is one.
    find_conversation: Callable[[Caller], Caller] = lambda caller: caller
    # Says what the person behind a caller is able to do about a problem.
    reader_for: Callable[[Caller], RemedyReader] = lambda _: RemedyReader()
    # This machine's grants, by job. They are never in a store that other machines can write.
    grants: Table[Grant] = field(
        default_factory=lambda: Table(MemoryKeyValues(), Kind("grants", Grant))
    )
    # Is given a grant that an edit has ended, as it would be for the edited job.
    on_grant_ended: Callable[[Grant], None] = lambda _: None

    def __post_init__(self) -> None:
        self.presence = Presence(self.store)
        self.tokens = Tokens(self.store)
        self.notices = NoticeCalls(self.store, self.limits)
        self.endings = Table(self.store.key_values, ENDINGS)
        self.webhooks = Webhooks(self.store, self.limits, disabled=self.disabled)
        self.files = FileJobs(self.store, self.advance)
        self.sleep = SleepDetector()
        self._writes = True

    @property
    def diagnoser(self) -> Diagnoser:
        """What finds the problems of this service's jobs."""
        return Diagnoser(self.store, self.presence, self.config, self.reader_for)

    def advance(self, agenda: Agenda, now: datetime) -> None:
        """The rule that brings an agenda up to now. It looks for a sleep itself, since the machine
        may have slept while this write waited for the lock."""
        if gap := self.sleep.gap(now):
            extend_leases(agenda, *gap)
        advance(agenda, now, self.limits)

    def dry_run(self) -> Self:
        """A copy that answers and refuses as this one would, and writes nothing."""
        service = copy(self)
        service._writes = False
        return service

    def agenda(self, caller: Caller) -> Agenda:
        """The caller's agenda, for a front end that needs more than the views.

        It is shared, so leave it as it is.
        """
        return self.store.read(caller.identity)

    def history(self, caller: Caller) -> History:
        """The caller's runs, as of now."""
        return History(self.store, caller.identity)

    def now(self) -> datetime:
        """The time by the store's clock."""
        return self.store.now()

    def due_work(self, caller: Caller) -> str:
        """What a reply would say of the work that nobody takes, for a call that was refused."""
        try:
            waiting = [] if self.disabled else inbox(self.agenda(caller), caller)
            return self._unattended(caller, waiting).strip()
        except CronError:  # the refusal has its own cause to tell
            return ""

    def _apply(
        self, caller: Caller, rule: Rule[Answer], about: Event | Run | None = None
    ) -> Applied[Answer]:
        """Apply a rule to the caller's agenda, or in a dry run to a copy.

        `about` is a run that the rule needs, and that the agenda may no longer hold.
        """
        own_run = self.history(caller).only_in_log(caller.turn) if caller.turn else None

        def step(agenda: Agenda, now: datetime) -> Applied[Answer]:
            recall(agenda, own_run)
            recall(agenda, about)
            return Applied.of(rule(agenda, now), agenda, caller, now)

        if self._writes:
            return self.store.update(caller.identity, step)
        return self._read(caller, lambda agenda, now: step(agenda.copy(), now).answer)

    def _read(self, caller: Caller, query: Rule[Answer]) -> Applied[Answer]:
        agenda, now = self.store.read(caller.identity), self.store.now()
        return Applied.of(query(agenda, now), agenda, caller, now)

    def _unattended(self, caller: Caller, waiting: list[Event]) -> str:
        if not (waiting and caller.shows_the_user):
            return ""
        left = untaken(waiting, self.presence.consumers(caller.identity))
        return notes.unattended(left, self.reader_for(caller)) if left else ""

    def _reply(self, caller: Caller, applied: Applied[Answer], note: str) -> replies.Reply:
        if self.disabled:
            note = f"{note} {notes.DISABLED}"
        else:
            note += self._unattended(caller, applied.inbox)
        if applied.unseen:
            note = f"{note} {applied.unseen}"
        if OWN_CODE.has_changed():
            note = f"{note} {UPGRADED}"
        return {"note": note, "now_utc": format_utc(applied.now), "waiting": len(applied.inbox)}
