"""Taking up a changed configuration file. A turn that is running keeps what it began with."""

from collections.abc import Callable
from time import time
from typing import NoReturn

import anyio

from mcp_cron.errors import CronError
from mcp_cron.runner.alerts import Alerts
from mcp_cron.runner.backend import Backend
from mcp_cron.runner.console import say
from mcp_cron.runner.notices import Notice
from mcp_cron.runner.profiles import Profiles
from mcp_cron.runner.tally import DAY_SECONDS
from mcp_cron.service.troubles import Trouble
from mcp_cron.stores.base import hashed_key

POLL_SECONDS = 2.0


class ConfigWatch:
    def __init__(self, profiles: Profiles, backend: Backend, alerts: Alerts) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._profiles = profiles
        self._backend = backend
        self._alerts = alerts

    async def run(self) -> NoReturn:
        while True:
            await anyio.sleep(POLL_SECONDS)
            await self.look()

    async def look(self) -> None:
        try:
            changed = self._profiles.refresh()
        except CronError as error:
            text = f"{error.message} The runner keeps the last good configuration."
            until = (time() // DAY_SECONDS + 2) * DAY_SECONDS  # so it is noted once a day
            await self._alerts.note(Trouble("config", text, until))
            title = "The configuration file has a mistake"
            self._alerts.tell(
                Notice(f"config-{hashed_key(text)}", title, text, "warning"), "config"
            )
            return
        if changed:
            say(f"Now working with the changed {self._profiles.file.path}.", err=True)
            self._backend.declare(self._profiles.capabilities())
            self._backend.source.changes.notify()
            self.on_change()
        await self._alerts.clear("config")
