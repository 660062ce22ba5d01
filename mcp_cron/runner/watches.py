"""What a runner looks at every two seconds: its configuration, conversations and own code."""

from collections.abc import Callable
from time import time
from typing import NoReturn

import anyio

from mcp_cron.agenda.caller import DEFAULT_PROFILE
from mcp_cron.agents.registry import AGENTS
from mcp_cron.errors import CronError
from mcp_cron.installation import OWN_CODE
from mcp_cron.permissions.records import LocalRecords
from mcp_cron.problems.diagnoses import runner as notes
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.console import say
from mcp_cron.runner.lookout import Lookout
from mcp_cron.runner.profiles import Profiles
from mcp_cron.worker.loop import Worker

POLL_SECONDS = 2.0
MOST_OFFERED = 1000  # the latest conversations, so that the declaration stays within its size


class ConfigWatch:
    """Takes up a changed file. A turn that is running keeps what it began with."""

    def __init__(self, profiles: Profiles, backend: Backend, lookout: Lookout) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._profiles = profiles
        self._backend = backend
        self._lookout = lookout
        self._declared = profiles.config
        self._withheld = profiles.withheld

    async def run(self) -> NoReturn:
        while True:
            await anyio.sleep(POLL_SECONDS)
            await self.look()

    async def look(self) -> None:
        try:
            self._profiles.refresh()
        except CronError as error:
            withheld = self._profiles.withheld
            await self._lookout.note(notes.config_mistake(error.message, withheld, time()))
        else:
            await self._lookout.clear("config")
        if self._profiles.withheld != self._withheld:
            self._withheld = self._profiles.withheld
            self.on_change()
        if self._profiles.config is not self._declared:
            say(f"Now working with the changed {self._profiles.file.path}.", err=True)
            self._declared = self._profiles.config
            self._backend.declare(self._profiles.capabilities())
            self._backend.source.changes.notify()
            self.on_change()


class ClosedConversations:
    """Offers to continue the conversations that made a job here, once they have closed."""

    def __init__(self, backend: Backend, profiles: Profiles, on_change: Callable[[], None]) -> None:
        self._backend = backend
        self._profiles = profiles
        self._on_change = on_change
        self._records = LocalRecords(backend.folder)

    async def run(self) -> NoReturn:
        while True:
            await anyio.sleep(POLL_SECONDS)
            self.look()

    def look(self) -> None:
        if (closed := self._closed()) != self._profiles.conversations:
            self._profiles.conversations = closed
            self._backend.declare(self._profiles.capabilities())
            self._on_change()

    def _closed(self) -> tuple[str, ...]:
        """The closed conversations that the default profile could continue.

        Such a job names no profile, and its conversation cannot be moved to a worktree.
        """
        profile = self._profiles.offered.get(DEFAULT_PROFILE)
        if not (profile and profile.agent in AGENTS) or profile.worktree:
            return ()
        known = set(self._records.origins(profile.agent).latest_keys(MOST_OFFERED))
        still_open = AGENTS[profile.agent].open_conversations(profile.env) if known else set()
        return tuple(sorted(known - still_open))


class UpgradeWatch:
    """Ends an outdated runner once its turns are over, and records what is to follow."""

    def __init__(self) -> None:
        self.restart = False  # new code is in the place of this process's
        self.error: CronError | None = None  # the store is too new, and there is no new code

    async def run(self, backend: Backend, worker: Worker | None, stop: anyio.CancelScope) -> None:
        while not (OWN_CODE.is_replaced() or _is_stuck(backend)):
            await anyio.sleep(POLL_SECONDS)
        say("mcp-cron has been upgraded. This runner takes no more turns.", err=True)
        if worker:
            await worker.finish_turns()
        if not stop.cancel_called:  # a signal meanwhile means that it should stay down
            self.restart = OWN_CODE.is_replaced()
            self.error = None if self.restart else backend.store_error()
            stop.cancel()


def _is_stuck(backend: Backend) -> bool:
    error = backend.store_error()
    return bool(error and error.code == "store_too_new")
