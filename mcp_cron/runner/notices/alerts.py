"""How a runner says what holds it back: to `doctor`, on its console, and in a notice."""

from collections.abc import Callable

import anyio.to_thread

from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.console import say
from mcp_cron.runner.notices.notice import Notice
from mcp_cron.service.troubles import Trouble, TroubleCode


class Alerts:
    """Callers may repeat themselves: only a change is passed on."""

    def __init__(self, backend: Backend, send: Callable[[Notice], None]) -> None:
        self.send = send  # a notice and nothing else
        self._troubles = backend.troubles
        self._noted: dict[tuple[TroubleCode, str], Trouble | None] = {}
        self._told: dict[tuple[TroubleCode, str], str] = {}

    async def note(self, trouble: Trouble) -> None:
        if self._noted.get((trouble.code, trouble.subject)) != trouble:
            self._noted[trouble.code, trouble.subject] = trouble
            await anyio.to_thread.run_sync(self._troubles.note, trouble)

    async def clear(self, code: TroubleCode, subject: str = "") -> None:
        """The first time, this clears what an earlier runner may have noted."""
        self._told.pop((code, subject), None)
        if self._noted.get((code, subject), True):
            self._noted[code, subject] = None
            await anyio.to_thread.run_sync(self._troubles.clear, code, subject)

    def has_told(self, key: str) -> bool:
        """Of the notice with this key, since its trouble was last cleared."""
        return key in self._told.values()

    def tell(self, notice: Notice, code: TroubleCode, subject: str = "") -> None:
        if self._told.get((code, subject)) != notice.key:
            self._told[code, subject] = notice.key
            say(notice.body, err=True)
            self.send(notice)
