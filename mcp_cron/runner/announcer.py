"""A runner with nothing to start: it says what is waiting, and claims nothing."""

import anyio

from mcp_cron.errors import CronError
from mcp_cron.runner.console import Progress
from mcp_cron.runner.notices import of_waiting
from mcp_cron.worker.source import RETRY_SECONDS, Outage, Source


async def announce(source: Source, outage: Outage, progress: Progress, *, once: bool) -> None:
    said: set[str] = set()
    if once:
        await source.fire_due()
    while True:
        changed = source.changes.next()
        try:
            waiting = {of_waiting(event).key: event for event in await source.inbox()}
        except CronError as error:
            if once:
                raise
            outage.note(error)
            await anyio.sleep(RETRY_SECONDS)
            continue
        outage.over()
        for key, event in waiting.items():
            if key not in said:
                progress.show("waiting", event)
        said = set(waiting)
        if once:
            return
        await changed.wait()
