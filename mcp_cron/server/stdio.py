"""Serving one client on standard input and output."""

import asyncio
import os
import signal
from contextlib import ExitStack
from typing import NoReturn

import anyio
from mcp.server.stdio import stdio_server

from mcp_cron.core.limits import Caller
from mcp_cron.engine import running
from mcp_cron.server.app import CronServer
from mcp_cron.service.service import Service

LAST_ANSWERS_SECONDS = 2.0


def serve_stdio(service: Service, caller: Caller) -> NoReturn:
    engine = ExitStack()
    server = CronServer(engine.enter_context(running(service)), lambda _: caller).mcp

    def shut_down() -> NoReturn:
        engine.close()
        # Unwinding would hang on the SDK's thread that reads standard input.
        os._exit(0)

    async def serve() -> None:
        loop = asyncio.get_running_loop()
        for stop in (signal.SIGINT, signal.SIGTERM):
            # Not in the handler itself, which may have interrupted the holder of a lock.
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(shut_down))
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
            # The SDK would wait for ever to write to a client that has stopped reading.
            loop.call_later(LAST_ANSWERS_SECONDS, shut_down)

    try:
        anyio.run(serve)
    except* (BrokenPipeError, anyio.BrokenResourceError):
        pass  # the client has gone
    shut_down()
