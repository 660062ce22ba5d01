"""A runner with nothing to start: it says what is waiting, and claims nothing."""

from math import inf

from mcp_cron.errors import CronError
from mcp_cron.runner.console import Outage, Progress
from mcp_cron.runner.notices import of_waiting
from mcp_cron.runner.source import RETRY_SECONDS, Source
from mcp_cron.runner.wakeup import Wakeup


def announce(source: Source, wakeup: Wakeup, progress: Progress, *, once: bool) -> None:
    outage = Outage()
    said: set[str] = set()
    source.watch(wakeup.ring)
    if once:
        source.fire_due()
    while not wakeup.stopping:
        try:
            waiting = {of_waiting(event).key: event for event in source.inbox()}
        except CronError as error:
            if once or not error.may_pass:
                raise
            outage.note(error)
            wakeup.sleep(RETRY_SECONDS)
            continue
        outage.over()
        for key, event in waiting.items():
            if key not in said:
                progress.show("waiting", event)
        said = set(waiting)
        if once:
            return
        wakeup.wait_until(inf)
