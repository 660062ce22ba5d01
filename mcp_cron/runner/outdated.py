"""Ending a runner that an upgrade has left behind, once its turns are over."""

import anyio

from mcp_cron.errors import CronError
from mcp_cron.installation import OWN_CODE
from mcp_cron.runner.backend import Backend
from mcp_cron.runner.console import say
from mcp_cron.worker.loop import Worker

POLL_SECONDS = 2.0


class UpgradeWatch:
    """`run` cancels `stop` when the runner should end, and leaves here what is to follow."""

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
