"""The pending notices of one address, and a task that sends each of them once."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from time import monotonic, time

import anyio.to_thread

from mcp_cron.core.capabilities import DESKTOP
from mcp_cron.core.rules.notices import Answer, Step
from mcp_cron.errors import CronError
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.console import say
from mcp_cron.runner.limits.tally import DAY_SECONDS
from mcp_cron.runner.notices import desktop
from mcp_cron.runner.notices.apprise_sender import AppriseSender
from mcp_cron.runner.notices.channels import Address
from mcp_cron.runner.notices.notice import Notice
from mcp_cron.runner.notices.sent import SentKeys
from mcp_cron.runner.notices.wording import of_many
from mcp_cron.service.notices import NoticeReport
from mcp_cron.service.troubles import Trouble
from mcp_cron.text import counted
from mcp_cron.worker.tasks import Changes, wait_for

MOST_AT_ONCE = 20  # the rest of a flood is sent as one list
FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 15 * 60
SENDER_IDLE_SECONDS = 5 * 60
LAST_REPORT_SECONDS = 3
UNDEFINED = "the runner's configuration file does not define it"


@dataclass
class Pending:
    """A notice that has yet to arrive."""

    notice: Notice
    tick: int | None = None  # of its run. None if it is on no run's record
    is_reminder: bool = False
    give_up_at: float = inf
    pause: float = FIRST_RETRY_SECONDS / 2
    due_at: float = 0
    arrived: Step | None = None  # what the store has yet to be told


class NoticeQueue:
    """Each address has its own, so that a service that hangs holds up no other."""

    def __init__(self, backend: Backend, address: Address) -> None:
        self.address = address
        self.pending: dict[str, Pending] = {}
        self.sent_keys = SentKeys(backend, address.key)
        self.scope = anyio.CancelScope(shield=True)  # a stop lets the notice on its way arrive
        self.ended = anyio.Event()
        self._backend = backend
        self._sender = AppriseSender()
        self._changes = Changes()
        self._expecting = False
        self._sender_wanted_until = 0.0
        self._finishing = self._stopping = False

    def add(self, new: Pending) -> None:
        pending = self.pending.setdefault(new.notice.key, new)
        pending.notice, pending.tick = new.notice, new.tick
        self._changes.notify()

    def set_ongoing(self, notices: Mapping[str, Notice]) -> None:
        """Those of a state, such as that a job is paused. Each is dropped when that is over."""
        earlier, self.sent_keys.ongoing = self.sent_keys.ongoing or set(), set(notices)
        self._forget(earlier - notices.keys())
        for key, notice in notices.items():
            if key not in earlier:
                self.add(Pending(notice))

    def update(self, address: Address, *, expecting: bool) -> None:
        """`expecting`: a turn is running that may end in a notice here."""
        if address != self.address:
            for pending in self.pending.values():
                pending.due_at = 0
        if (address, expecting) != (self.address, self._expecting):
            self.address, self._expecting = address, expecting
            self.prepare()

    def prepare(self) -> None:
        self._sender_wanted_until = monotonic() + SENDER_IDLE_SECONDS
        self._changes.notify()

    def finish(self, *, at_once: bool = False) -> None:
        """End after one more round, or else after the notice that is on its way."""
        self._finishing, self._stopping = True, at_once
        self._changes.notify()

    async def run(self) -> None:
        with self.scope:
            try:
                while True:
                    changed, last = self._changes.next(), self._finishing
                    await self._round()
                    if last:
                        break
                    times = [
                        await self._keep_sender(),
                        *(it.due_at for it in self.pending.values()),
                    ]
                    await wait_for(changed, min(times) - monotonic())
            finally:
                await self._sender.close()
                self.ended.set()

    async def _keep_sender(self) -> float:
        """Gives the time to look again."""
        until = inf if self._expecting else self._sender_wanted_until
        if until > monotonic() and self.address.url not in (None, DESKTOP.name):
            await self._sender.start()
            return until
        await self._sender.close()
        return inf

    async def _round(self) -> None:
        due = [pending for pending in self.pending.values() if pending.due_at <= monotonic()]
        for pending in due:
            # In case another runner holds it, or the store is unavailable.
            pending.due_at = monotonic() + FIRST_RETRY_SECONDS
        others = [pending for pending in due if not (pending.is_reminder or pending.arrived)]
        singles = [pending for pending in due if pending.is_reminder or pending.arrived]
        groups = [[pending] for pending in (*singles, *others[:MOST_AT_ONCE])]
        faults = []
        for group in filter(None, [*groups, others[MOST_AT_ONCE:]]):
            with suppress(CronError):  # the worker reports it
                if not self._stopping or group[0].arrived:
                    faults += await self._deliver(group)
        if due and not self._stopping:
            await self._note(faults)

    async def _deliver(self, group: list[Pending]) -> list[str]:
        """Send one notice, or a list of several. Gives a reason for each that did not arrive."""
        if group[0].arrived:
            await self._record(group, group[0].arrived)
            return []
        async with self.sent_keys.locked(needed=any(pending.tick is None for pending in group)):
            if not (group := await self._record(group, "hold")):
                return []
            fault: str | None = ""  # stays so if the runner is stopped meanwhile
            try:
                notices = [pending.notice for pending in group]
                fault = await self._send(of_many(notices) if len(group) > 1 else notices[0])
            finally:
                with anyio.move_on_after(LAST_REPORT_SECONDS, shield=True):
                    await self._record_outcome(group, fault)
        return [fault] * len(group) if fault else []

    async def _send(self, notice: Notice) -> str | None:
        notice, url = notice._replace(title=f"mcp-cron: {notice.title}"), self.address.url
        if url is None:
            return UNDEFINED
        if url == DESKTOP.name:
            return await desktop.show(notice)
        self.prepare()
        return await self._sender.send(url, notice)

    async def _record_outcome(self, group: list[Pending], fault: str | None) -> None:
        if fault is None:
            step: Step = "listed" if len(group) > 1 else "sent"
            for pending in group:
                pending.arrived = step
            await self._record(group, step)
            return
        for pending in group:
            pending.pause = min(2 * pending.pause, LONGEST_RETRY_SECONDS)
            pending.due_at = monotonic() + pending.pause
        self._forget(
            pending.notice.key for pending in group if fault and pending.give_up_at < time()
        )
        await self._record(group, "failed", fault and f"Not sent to {self.address.name}: {fault}.")

    async def _record(
        self, group: list[Pending], step: Step, error: str | None = None
    ) -> list[Pending]:
        """Gives those that are ours to send, and forgets those that are over."""
        answers: dict[str, Answer] = {}
        if event_ids := [pending.notice.key for pending in group if pending.tick is not None]:
            told = NoticeReport(
                address=self.address.key, step=step, event_ids=event_ids, error=error
            )
            answers |= await self._backend.notices.report(told)
        if keys := [pending.notice.key for pending in group if pending.tick is None]:
            answers |= await self.sent_keys.report(keys, step)
        self._forget(key for key, answer in answers.items() if answer == "over")
        return [pending for pending in group if answers[pending.notice.key] == "yours"]

    def _forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.pending.pop(key, None)

    async def _note(self, faults: list[str]) -> None:
        troubles, key = self._backend.troubles, self.address.key
        if faults:
            text = f"{counted(len(faults), 'notice')} could not be sent to {self.address.name}"
            say(f"{text}: {faults[0]}.", err=True)
            trouble = Trouble("notices", f"{text}: {faults[0]}.", time() + DAY_SECONDS, key)
            await anyio.to_thread.run_sync(troubles.note, trouble)
        elif not self.pending:
            await anyio.to_thread.run_sync(troubles.clear, "notices", key)
