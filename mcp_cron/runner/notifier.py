"""`--notify`: a task for each URL that sends each notice once, beside the turns."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from math import inf
from time import monotonic, time

import anyio.to_thread
from filelock import FileLock

from mcp_cron.errors import CronError
from mcp_cron.runner.apprise_sender import AppriseSender
from mcp_cron.runner.backend import Backend
from mcp_cron.runner.console import say
from mcp_cron.runner.notices import Notice, bundled
from mcp_cron.service.troubles import Trouble
from mcp_cron.stores.base import hashed_key
from mcp_cron.stores.files import make_private_folder
from mcp_cron.text import counted
from mcp_cron.worker.tasks import task_group, wait_for

KIND = "notices"
SETTLE_SECONDS = 0.5  # gathers a burst, and keeps out of the way of a turn that is starting
FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 15 * 60
QUIET_SECONDS = 24 * 60 * 60  # between two notices of the same trouble of the runner's own
LAST_ROUND_SECONDS = 30
LOCK_POLL_SECONDS = 0.1

News = Callable[[], Awaitable[list[Notice]]]


@dataclass
class _Retry:
    pause: float = FIRST_RETRY_SECONDS / 2
    at: float = 0


class Notifier:
    """Sends to one URL. The key-value store has the key of each notice that was sent, and until
    when to remember it at least. A key is remembered for as long as its cause is on record."""

    def __init__(self, backend: Backend, sender: AppriseSender, news: News) -> None:
        self.finished = anyio.Event()
        self._backend = backend
        self._changes = backend.source.changes
        self._sender = sender
        self._news = news
        self._key = f"{backend.key}-{hashed_key(sender.url)}"
        self._unsaved: dict[str, float] | None = None
        self._own: dict[str, Notice] = {}
        self._retries: dict[str, _Retry] = {}
        self._finishing = False

    def tell(self, notice: Notice) -> None:
        """Send one that is about the runner itself, and so is on no record."""
        self._own[notice.key] = notice
        self._changes.notify()

    def finish(self) -> None:
        """Make the next round the last."""
        self._finishing = True
        self._changes.notify()

    async def run(self, task_status: anyio.abc.TaskStatus[None]) -> None:
        with suppress(CronError):  # then the first round that works does it
            await self._told()  # before the first turn, whose report would be taken for history
        task_status.started()
        while True:
            await anyio.sleep(0 if self._finishing else SETTLE_SECONDS)
            changed, last = self._changes.next(), self._finishing
            try:
                async with self._alone():
                    await self._round()
                again_at = min((retry.at for retry in self._retries.values()), default=inf)
            except CronError:  # the worker is the one to say so
                again_at = monotonic() + FIRST_RETRY_SECONDS
            if last:
                self.finished.set()
                return
            await wait_for(changed, again_at - monotonic())

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Or each runner on this machine would send the same notice."""
        folder = self._backend.folder / KIND
        lock = FileLock(folder / f"{self._key}.lock", timeout=0, mode=0o600)
        with suppress(OSError):  # twice is better than never
            make_private_folder(self._backend.folder)
            make_private_folder(folder)
            while not lock.is_locked:
                try:
                    lock.acquire()
                except TimeoutError:
                    await anyio.sleep(LOCK_POLL_SECONDS)
        try:
            yield
        finally:
            lock.release()

    async def _round(self) -> None:
        before, own = await self._told(), self._own.copy()
        current = {notice.key: notice for notice in await self._news()}
        told = {key: until for key, until in before.items() if key in current or until > time()}
        untold = [notice for key, notice in (current | own).items() if key not in told]
        self._retries = {n.key: self._retries.get(n.key, _Retry()) for n in untold}
        due = [notice for notice in untold if self._retries[notice.key].at <= monotonic()]
        bundles = list(bundled(due))
        arrived: set[int] = set()
        try:
            if bundles:
                messages = [(f"mcp-cron: {it.title}", it.body, it.tone) for it, _ in bundles]
                await self._sender.send(messages, arrived)
        finally:  # also at a stop, or the next start would send them again
            for notice in (notice for index in arrived for notice in bundles[index][1]):
                told[notice.key] = time() + QUIET_SECONDS if notice.key in own else 0
            if told != before or self._unsaved is not None:
                await self._save(told)
        for key in told:
            self._own.pop(key, None)
            self._retries.pop(key, None)
        if due:
            await self._put_off([notice for notice in due if notice.key not in told])

    async def _put_off(self, unsent: list[Notice]) -> None:
        for retry in (self._retries[notice.key] for notice in unsent):
            retry.pause = min(2 * retry.pause, LONGEST_RETRY_SECONDS)
            retry.at = monotonic() + retry.pause
        troubles, address = self._backend.troubles, hashed_key(self._sender.url)
        if not unsent:
            await anyio.to_thread.run_sync(troubles.clear, "notices", address)
            return
        text = f"{counted(len(unsent), 'notice')} could not be sent to {self._sender.name}"
        say(f"{text}, for now.", err=True)
        trouble = Trouble("notices", f"{text}.", time() + QUIET_SECONDS)
        await anyio.to_thread.run_sync(troubles.note, trouble, address)

    async def _told(self) -> dict[str, float]:
        if self._unsaved is not None:
            return self._unsaved
        told = await anyio.to_thread.run_sync(self._backend.key_values.get, KIND, self._key)
        if told is None:
            told = {notice.key: 0 for notice in await self._news() if notice.is_report}
            await self._save(told)
        return told

    async def _save(self, told: dict[str, float]) -> None:
        self._unsaved = told  # a full disk must not have it all sent again and again
        with anyio.CancelScope(shield=True), suppress(CronError):
            await anyio.to_thread.run_sync(self._backend.key_values.put, KIND, self._key, told)
            self._unsaved = None


@asynccontextmanager
async def notifying(
    backend: Backend, senders: Sequence[AppriseSender], news: News
) -> AsyncIterator[Callable[[Notice], None]]:
    """Send the news throughout the block and, unless it is cancelled, once more after it."""
    notifiers = [Notifier(backend, sender, news) for sender in senders]

    def tell(notice: Notice) -> None:
        for notifier in notifiers:
            notifier.tell(notice)

    async with task_group() as tasks:
        for notifier in notifiers:
            await tasks.start(notifier.run)
        try:
            yield tell
        finally:
            for notifier in notifiers:
                notifier.finish()
            with anyio.move_on_after(LAST_ROUND_SECONDS):  # the rest is left for the next start
                for notifier in notifiers:
                    await notifier.finished.wait()
