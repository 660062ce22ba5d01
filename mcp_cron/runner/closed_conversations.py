"""Offering to continue the conversations that made a job on this machine, once they have closed."""

from collections.abc import Callable
from typing import NoReturn

import anyio

from mcp_cron.core.capabilities import DEFAULT_PROFILE
from mcp_cron.hosts.local_records import LocalRecords
from mcp_cron.hosts.registry import AGENTS
from mcp_cron.runner.backend import Backend
from mcp_cron.runner.profiles import Profiles

POLL_SECONDS = 2.0
MOST_OFFERED = 1000  # the latest, so that the declaration stays within its size


class ClosedConversations:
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
        """Such a job names no profile, and its conversation cannot be moved to a worktree."""
        profile = self._profiles.offered.get(DEFAULT_PROFILE)
        if not (profile and profile.agent in AGENTS) or profile.worktree:
            return ()
        known = set(self._records.origins(profile.agent).latest_keys(MOST_OFFERED))
        return tuple(sorted(known - AGENTS[profile.agent].open_conversations())) if known else ()
