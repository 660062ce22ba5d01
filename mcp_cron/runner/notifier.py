"""`--notify`: a thread for each URL that sends each notice once, beside the turns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from threading import Thread
from time import monotonic, time

from filelock import FileLock

from mcp_cron.errors import CronError
from mcp_cron.runner.apprise_sender import AppriseSender
from mcp_cron.runner.console import say
from mcp_cron.runner.notices import Notice, bundled
from mcp_cron.runner.source import Source
from mcp_cron.runner.wakeup import Wakeup
from mcp_cron.stores.base import hashed_key
from mcp_cron.stores.files import make_private_folder
from mcp_cron.text import counted

KIND = "notices"
SETTLE_SECONDS = 0.5  # gathers a burst, and keeps out of the way of a turn that is starting
FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 15 * 60
QUIET_SECONDS = 24 * 60 * 60  # between two notices of the same trouble of the runner's own
LAST_ROUND_SECONDS = 30


@dataclass
class _Retry:
    pause: float = FIRST_RETRY_SECONDS / 2
    at: float = 0


class Notifier:
    """What has been told is on the shelf: each key, and until when to remember it at least.
    A key is remembered for as long as its cause is on record."""

    def __init__(
        self, source: Source, sender: AppriseSender, news: Callable[[], list[Notice]]
    ) -> None:
        self._source = source
        self._sender = sender
        self._news = news
        self._key = f"{source.key}-{hashed_key(sender.url)}"
        self._unsaved: dict[str, float] | None = None
        self._own: dict[str, Notice] = {}
        self._retries: dict[str, _Retry] = {}
        self._wakeup = Wakeup()
        self._recalled = False
        self._thread = Thread(target=self._run, name="notifier", daemon=True)

    def start(self) -> None:
        with suppress(CronError):  # then the first round that works does it
            self._told()  # before the first turn, whose report would be taken for history
        self._source.watch(self._wakeup.ring)
        self._wakeup.ring()
        self._thread.start()

    def tell(self, notice: Notice) -> None:
        """Send one that is about the runner itself, and so is on no record."""
        self._own[notice.key] = notice
        self._wakeup.ring()

    def finish(self) -> None:
        """Begin the last round."""
        self._wakeup.stop()

    def wait(self, deadline: float, stop: Wakeup) -> None:
        """What has not been sent by then is left for the next start."""
        while self._thread.is_alive() and not stop.stopping and monotonic() < deadline:
            self._thread.join(0.1)
        self._recalled = True
        self._sender.recall()
        self._thread.join(1)

    def _run(self) -> None:
        again_at, last = inf, False
        while not last:
            self._wakeup.wait_until(again_at)
            self._wakeup.sleep(SETTLE_SECONDS)
            last = self._wakeup.stopping
            try:
                with self._alone():
                    self._round()
                again_at = min((retry.at for retry in self._retries.values()), default=inf)
            except (CronError, TimeoutError):  # the runner's loop is the one to say so
                again_at = monotonic() + FIRST_RETRY_SECONDS

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Or each runner on this machine would send the same notice."""
        folder = self._source.folder / KIND
        lock = FileLock(folder / f"{self._key}.lock", LAST_ROUND_SECONDS, mode=0o600)
        try:
            make_private_folder(self._source.folder)
            make_private_folder(folder)
            lock.acquire()
        except TimeoutError:
            raise
        except OSError:
            pass  # twice is better than never
        try:
            yield
        finally:
            lock.release()

    def _round(self) -> None:
        before, own = self._told(), self._own.copy()
        current = {notice.key: notice for notice in self._news()}
        told = {key: until for key, until in before.items() if key in current or until > time()}
        untold = [notice for key, notice in (current | own).items() if key not in told]
        self._retries = {n.key: self._retries.get(n.key, _Retry()) for n in untold}
        for notice in self._send([n for n in untold if self._retries[n.key].at <= monotonic()]):
            told[notice.key] = time() + QUIET_SECONDS if notice.key in own else 0
            del self._retries[notice.key]
        for key in own.keys() & told.keys():
            del self._own[key]
        if told != before or self._unsaved is not None:
            self._save(told)

    def _send(self, notices: list[Notice]) -> list[Notice]:
        if not notices or self._recalled:
            return []
        bundles = list(bundled(notices))
        messages = [(f"mcp-cron: {it.title}", it.body, it.tone) for it, _ in bundles]
        arrived = self._sender.send(messages)
        sent = [notice for index in arrived for notice in bundles[index][1]]
        if unsent := set(notices) - set(sent):
            for retry in (self._retries[notice.key] for notice in unsent):
                retry.pause = min(2 * retry.pause, LONGEST_RETRY_SECONDS)
                retry.at = monotonic() + retry.pause
            what = counted(len(unsent), "notice")
            say(f"{what} could not be sent to {self._sender.name}, for now.", err=True)
        return sent

    def _told(self) -> dict[str, float]:
        if self._unsaved is not None:
            return self._unsaved
        told = self._source.key_values.get(KIND, self._key)
        if told is None:
            told = {notice.key: 0 for notice in self._news() if notice.is_report}
            self._save(told)
        return told

    def _save(self, told: dict[str, float]) -> None:
        self._unsaved = told  # a full disk must not have it all sent again and again
        with suppress(CronError):
            self._source.key_values.put(KIND, self._key, told)
            self._unsaved = None


@contextmanager
def notifying(
    source: Source, senders: Sequence[AppriseSender], news: Callable[[], list[Notice]], stop: Wakeup
) -> Iterator[Callable[[Notice], None]]:
    """Send the news throughout the block and, unless stopped, once more after it."""
    notifiers = [Notifier(source, sender, news) for sender in senders]

    def tell(notice: Notice) -> None:
        for notifier in notifiers:
            notifier.tell(notice)

    for notifier in notifiers:
        notifier.start()
    try:
        yield tell
    finally:
        deadline = monotonic() + LAST_ROUND_SECONDS
        for notifier in notifiers:
            notifier.finish()
        for notifier in notifiers:
            notifier.wait(deadline, stop)
