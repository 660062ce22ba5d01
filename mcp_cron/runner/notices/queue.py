"""The notices that one address is owed, and a task that sends each of them once."""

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
class Owed:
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
        self.owed: dict[str, Owed] = {}
        self.sent_keys = SentKeys(backend, address.key)
        self.scope = anyio.CancelScope(shield=True)  # a stop lets the notice on its way arrive
        self.ended = anyio.Event()
        self._backend = backend
        self._sender = AppriseSender()
        self._changes = Changes()
        self._expecting = False
        self._sender_wanted_until = 0.0
        self._finishing = self._stopping = False

    def add(self, new: Owed) -> None:
        owed = self.owed.setdefault(new.notice.key, new)
        owed.notice, owed.tick = new.notice, new.tick
        self._changes.notify()

    def set_standing(self, notices: Mapping[str, Notice]) -> None:
        """Those of a state, such as that a job is paused. Each is dropped when that is over."""
        earlier, self.sent_keys.standing = self.sent_keys.standing or set(), set(notices)
        self._forget(earlier - notices.keys())
        for key, notice in notices.items():
            if key not in earlier:
                self.add(Owed(notice))

    def update(self, address: Address, *, expecting: bool) -> None:
        """`expecting`: a turn is running that may end in a notice here."""
        if address != self.address:
            for owed in self.owed.values():
                owed.due_at = 0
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
                    times = [await self._keep_sender(), *(it.due_at for it in self.owed.values())]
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
        due = [owed for owed in self.owed.values() if owed.due_at <= monotonic()]
        for owed in due:
            owed.due_at = monotonic() + FIRST_RETRY_SECONDS  # if it is held, or the store is away
        others = [owed for owed in due if not (owed.is_reminder or owed.arrived)]
        singles = [owed for owed in due if owed.is_reminder or owed.arrived]
        groups = [[owed] for owed in (*singles, *others[:MOST_AT_ONCE])]
        faults = []
        for group in filter(None, [*groups, others[MOST_AT_ONCE:]]):
            with suppress(CronError):  # the worker is the one to say so
                if not self._stopping or group[0].arrived:
                    faults += await self._deliver(group)
        if due and not self._stopping:
            await self._note(faults)

    async def _deliver(self, group: list[Owed]) -> list[str]:
        """Send one notice, or a list of several. Gives a reason for each that did not arrive."""
        if group[0].arrived:
            await self._record(group, group[0].arrived)
            return []
        async with self.sent_keys.locked(needed=any(owed.tick is None for owed in group)):
            if not (group := await self._record(group, "hold")):
                return []
            fault: str | None = ""  # stays so if the runner is stopped meanwhile
            try:
                notices = [owed.notice for owed in group]
                fault = await self._send(of_many(notices) if len(group) > 1 else notices[0])
            finally:
                with anyio.move_on_after(LAST_REPORT_SECONDS, shield=True):
                    await self._settle(group, fault)
        return [fault] * len(group) if fault else []

    async def _send(self, notice: Notice) -> str | None:
        notice, url = notice._replace(title=f"mcp-cron: {notice.title}"), self.address.url
        if url is None:
            return UNDEFINED
        if url == DESKTOP.name:
            return await desktop.show(notice)
        self.prepare()
        return await self._sender.send(url, notice)

    async def _settle(self, group: list[Owed], fault: str | None) -> None:
        if fault is None:
            step: Step = "listed" if len(group) > 1 else "sent"
            for owed in group:
                owed.arrived = step
            await self._record(group, step)
            return
        for owed in group:
            owed.pause = min(2 * owed.pause, LONGEST_RETRY_SECONDS)
            owed.due_at = monotonic() + owed.pause
        self._forget(owed.notice.key for owed in group if fault and owed.give_up_at < time())
        await self._record(group, "failed", fault and f"Not sent to {self.address.name}: {fault}.")

    async def _record(self, group: list[Owed], step: Step, error: str | None = None) -> list[Owed]:
        """Gives those that are ours to send, and forgets those that are over."""
        answers: dict[str, Answer] = {}
        if event_ids := [owed.notice.key for owed in group if owed.tick is not None]:
            told = NoticeReport(
                address=self.address.key, step=step, event_ids=event_ids, error=error
            )
            answers |= await self._backend.notices.report(told)
        if keys := [owed.notice.key for owed in group if owed.tick is None]:
            answers |= await self.sent_keys.report(keys, step)
        self._forget(key for key, answer in answers.items() if answer == "over")
        return [owed for owed in group if answers[owed.notice.key] == "yours"]

    def _forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.owed.pop(key, None)

    async def _note(self, faults: list[str]) -> None:
        troubles, key = self._backend.troubles, self.address.key
        if faults:
            text = f"{counted(len(faults), 'notice')} could not be sent to {self.address.name}"
            say(f"{text}: {faults[0]}.", err=True)
            trouble = Trouble("notices", f"{text}: {faults[0]}.", time() + DAY_SECONDS)
            await anyio.to_thread.run_sync(troubles.note, trouble, key)
        elif not self.owed:
            await anyio.to_thread.run_sync(troubles.clear, "notices", key)
