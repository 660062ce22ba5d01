"""Keeping a listener for each pairing. A runner with none imports no more than this."""

from collections.abc import Mapping
from contextlib import suppress
from time import time
from typing import TYPE_CHECKING, NoReturn

import anyio

from mcp_cron.errors import CronError
from mcp_cron.pairings import paired_names
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.lookout import Lookout
from mcp_cron.worker.tasks import task_group

if TYPE_CHECKING:
    from mcp_cron.telegram.listener import Listener
    from mcp_cron.telegram.records import Pairing

LOOK_SECONDS = 2.0


async def listen(backend: Backend, lookout: Lookout) -> NoReturn:
    """Listen to the paired chats, as they come, change and go."""
    while True:
        pairings = _pairings()
        async with task_group() as tasks:
            for listener in _listeners(pairings, backend, lookout):
                tasks.start_soon(listener.run)
            while _pairings() == pairings:
                await anyio.sleep(LOOK_SECONDS)
        for name in pairings:
            await lookout.clear("bot", name)


async def listen_once(backend: Backend, lookout: Lookout) -> None:
    """Deal with what has come from the paired chats so far, for `run --once`."""
    for listener in _listeners(_pairings(), backend, lookout):
        await listener.run_once()


def _pairings() -> dict[str, "Pairing"]:
    pairings = {}
    for name in paired_names():
        from mcp_cron.telegram.records import ChatRecords

        with suppress(CronError):  # the channel says why it cannot be read
            pairing = ChatRecords(name).pairing()
            if pairing and pairing.resting_until < time():
                pairings[name] = pairing
    return pairings


def _listeners(
    pairings: Mapping[str, "Pairing"], backend: Backend, lookout: Lookout
) -> list["Listener"]:
    if not pairings:
        return []
    from mcp_cron.telegram.listener import Listener

    return [Listener(name, pairing, backend, lookout) for name, pairing in pairings.items()]
