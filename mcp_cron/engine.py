"""What runs in the background of every server, runner and waiting hook."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcp_cron.scheduler import Scheduler
from mcp_cron.service.service import Service


@contextmanager
def running(service: Service) -> Iterator[Scheduler]:
    """Keep jobs firing. At the end, finish the write in progress and close the store."""
    scheduler = Scheduler(service)
    scheduler.start()
    try:
        yield scheduler
    finally:
        scheduler.stop()
        service.store.close()
