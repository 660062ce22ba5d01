"""The runner's loop that looks for problems, and has the user told when one begins or ends."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import NoReturn

import anyio

from mcp_cron.errors import CronError
from mcp_cron.notices.requests import ProblemNews
from mcp_cron.notices.sender import Sender
from mcp_cron.problems.diagnoses.runner import problem_of, store_fault
from mcp_cron.problems.situation import Note
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.console import say
from mcp_cron.service.situations import LookForProblems, news_of
from mcp_cron.worker.tasks import alongside, wait_for

PAUSE_SECONDS = 0.5  # between looks, which gathers a burst of changes
POLL_SECONDS = 2.0  # while the store is failing
LOOK_SECONDS = 60.0  # for what comes with no change, such as a host that has closed
LASTING_SECONDS = 3.0  # a fault of the store that is over sooner is no news


class Lookout:
    """Takes what the runner's parts note. They may repeat themselves: only a change is passed on.

    With no `sender`, as when a person runs one job at a terminal, it only keeps the notes.
    """

    def __init__(self, backend: Backend, sender: Sender | None) -> None:
        self._backend = backend
        self._sender = sender
        self._notes: dict[tuple[str, str], Note | None] = {}  # None for one that is cleared
        self._shared: dict[tuple[str, str], Note | None] = {}
        self._news: list[ProblemNews] = []
        self._failing_since: float | None = None
        self._mutex = anyio.Lock()

    async def note(self, note: Note) -> None:
        """Record what holds this runner back, where every front end finds it."""
        before = self._notes.get((note.code, note.subject))
        if before != note:
            self._notes[note.code, note.subject] = note
            if before is None or (before.message != note.message and note.code != "outage"):
                say(note.message, err=True)
            await self._look()

    async def clear(self, code: str, subject: str = "") -> None:
        """Take back a note. The first time, that may be one which an earlier runner has left."""
        is_new = (code, subject) not in self._notes
        had_noted = self._notes.get((code, subject))
        self._notes[code, subject] = None
        if had_noted:
            await self._look()
        elif is_new:
            self._backend.source.changes.notify()

    @asynccontextmanager
    async def looking(self) -> AsyncIterator[None]:
        """Look throughout the block and, unless it is cancelled, once more after it."""
        try:
            async with alongside(self._run):
                yield
        except CronError as error:
            await self._report(error if error.may_pass else None)
            raise
        await self._look()

    async def _run(self) -> NoReturn:
        while True:
            await anyio.sleep(PAUSE_SECONDS)
            changed = self._backend.source.changes.next()
            await self._look()
            await wait_for(changed, LOOK_SECONDS if self._failing_since is None else POLL_SECONDS)

    async def _look(self) -> None:
        async with self._mutex:
            fault = self._backend.store_error()
            try:
                await self._share_notes()
            except CronError as error:
                fault = fault or error
            if fault is None:
                self._failing_since = None
            elif self._failing_since is None:
                self._failing_since = monotonic()
                self._backend.source.changes.notify()  # the loop may be in its long wait
            since = self._failing_since
            is_lasting = since is not None and monotonic() - since >= LASTING_SECONDS
            await self._report(fault if is_lasting else None)

    async def _share_notes(self) -> None:
        """Store the notes that have changed, and learn of all the problems that there are now."""
        notes = self._notes.copy()
        changes = {
            key: note
            for key, note in notes.items()
            if key not in self._shared or self._shared[key] != note
        }
        request = LookForProblems(
            noted=[note for note in changes.values() if note],
            cleared=[key for key, note in changes.items() if note is None],
        )
        self._news = await self._backend.look(request)
        self._shared = notes

    async def _report(self, fault: CronError | None) -> None:
        """Pass the problems to the sender, with the store's fault if there is one.

        A server that is out of reach is its own machine's to tell of.
        """
        news = self._news
        if fault and not self._backend.url and fault.code != "store_too_new":
            of_store = news_of(problem_of(store_fault(fault.message)))
            news = [*news, of_store.model_copy(update={"about_store": True})]
        if self._sender:
            with suppress(CronError):  # the next look reports them again
                await self._sender.report_problems(news)
