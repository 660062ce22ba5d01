"""Two hosts share one scheduler, one over /mcp and one over /sse. Each event runs once.

    python client_examples/two_clients.py

It starts a server of its own, on loopback and in a temporary store.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory

import anyio
import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mcp_cron.client import Consumer, Event, Report

JOBS = 6


async def turn(host: str, event: Event) -> Report:
    print(f"{host} runs {event['prompt']!r} (event {event['event_id']})", flush=True)
    await anyio.sleep(0.5)  # the work; meanwhile the other host takes the next event
    return Report("done", f"Run by {host}.")


async def share(url: str, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}"}
    http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None))

    def over_http() -> Client:
        return Client(streamable_http_client(f"{url}/mcp", http_client=http))

    def over_sse() -> Client:
        return Client(sse_client(f"{url}/sse", headers), mode="legacy")

    async with (
        http,
        Consumer(over_http) as first,
        Consumer(over_sse) as second,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(first.run, partial(turn, "/mcp"))
        tasks.start_soon(second.run, partial(turn, "/sse"))
        for number in range(1, JOBS + 1):
            await first.call("schedule_timer", prompt=f"Job {number}", after="1s", durable=True)
        with anyio.fail_after(60):
            while len(runs := (await second.call("list_runs", status="done"))["runs"]) < JOBS:
                await anyio.sleep(0.5)
        print(f"{len(runs)} events, {sum(run['attempts'] for run in runs)} deliveries.")
        tasks.cancel_scope.cancel()


@contextmanager
def own_server() -> Iterator[tuple[str, str]]:
    """Its address, and a token for it."""
    mcp_cron = [sys.executable, "-m", "mcp_cron"]
    with TemporaryDirectory() as store:
        token = subprocess.check_output(
            [*mcp_cron, "token", "add", "team", "--store", store], stderr=subprocess.DEVNULL
        )
        serve = [*mcp_cron, "serve", "--transport", "http", "--port", "0", "--store", store]
        with subprocess.Popen(serve, stderr=subprocess.PIPE) as server:
            try:
                log = map(json.loads, server.stderr or ())
                yield next(line["url"] for line in log if "url" in line), token.decode().strip()
            finally:
                server.terminate()


if __name__ == "__main__":
    with own_server() as (url, token):
        anyio.run(share, url, token)
