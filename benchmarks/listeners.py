"""One HTTP server with many listening clients, each of which has a job due in the same second.

    python -m benchmarks.listeners [--clients 1000] [--identities 1000] [--way listen] [--postgres]

For each way of listening it starts a server, and measures its peak memory and how long after
the slot the clients hear. The clients are bare sockets in this process, so that they take little
of the machine from the server. It exits 1 if a target is missed.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.tables import table
from mcp_cron.server.http.listener import allow_many_connections
from mcp_cron.service.tokens import Tokens
from mcp_cron.stores.opening import open_store
from tests.support.http import HttpServer, bearer, serving
from tests.support.http_wire import FIRED, INBOX, INITIALIZE, message, stateless
from tests.support.postgres import PostgresServer

TARGETS = {"peak MB": 300, "ms to the last": 1000}
WAYS = {
    "listen": "`subscriptions/listen`",
    "events": "The Events extension",
    "older": "`resources/subscribe` on `/mcp`",
    "sse": "`resources/subscribe` on `/sse`",
}
AT_ONCE = 20  # clients that are connecting
PATIENCE = 30  # seconds
SUBSCRIBE = message("resources/subscribe", {"uri": "cron://inbox"}) | {"id": 8}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
NEWS = rb"notifications/(resources/updated|events/event)"


class Connection(asyncio.Protocol):
    """Just enough of HTTP to send requests and to wait for a pattern in what comes back."""

    transport: asyncio.Transport

    def __init__(self, token: str) -> None:
        self._headers = bearer(token) | {
            "Host": "localhost",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        self._unread = b""
        self._arrival = asyncio.Event()
        self.heard_at = 0.0

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self.heard_at = time.time()
        self._arrival.set()

    def send(self, path: str, body: Any = None, headers: dict[str, str] | None = None) -> None:
        content = json.dumps(body) if body else ""
        fields = self._headers | {"Content-Length": str(len(content))} | (headers or {})
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        method = "POST" if body else "GET"
        self.transport.write(f"{method} {path} HTTP/1.1\r\n{head}\r\n{content}".encode())

    def ask(self, method: str, params: dict[str, Any]) -> None:
        request = stateless(method, params)
        self.send("/mcp", request["json"], request["headers"])

    async def expect(self, pattern: bytes) -> str:
        """The pattern's last group, if it has one."""
        while not (found := re.search(pattern, self._unread, re.DOTALL)):
            self._arrival.clear()
            try:
                async with asyncio.timeout(PATIENCE):
                    await self._arrival.wait()
            except TimeoutError:
                raise TimeoutError(f"No {pattern!r} came, only {self._unread!r}") from None
        self._unread = self._unread[found.end() :]
        return found[found.lastindex or 0].decode()


class Crowd:
    def __init__(self, port: int) -> None:
        self._port = port
        self._turns = asyncio.Semaphore(AT_ONCE)

    async def _connect(self, token: str) -> Connection:
        loop, connection = asyncio.get_running_loop(), Connection(token)
        connection.transport, _ = await loop.create_connection(
            lambda: connection, "127.0.0.1", self._port
        )
        return connection

    async def listen(self, token: str, way: str) -> Connection:
        async with self._turns:
            stream = await self._connect(token)
            if way == "listen":
                stream.ask("subscriptions/listen", INBOX)
                await stream.expect(b"acknowledged")
            elif way == "events":
                stream.ask("events/stream", FIRED)
                await stream.expect(b"events/active")
            elif way == "older":
                await self._subscribe_on_mcp(stream)
            else:
                await self._subscribe_on_sse(stream, await self._connect(token))
            return stream

    async def _subscribe_on_mcp(self, stream: Connection) -> None:
        stream.send("/mcp", message("initialize", INITIALIZE))
        session_id = await stream.expect(rb"mcp-session-id: (\w+).*\r\n0\r\n\r\n")
        session = {"Mcp-Session-Id": session_id}
        stream.send("/mcp", INITIALIZED, session)
        await stream.expect(rb" 202 .*\r\n\r\n")
        stream.send("/mcp", SUBSCRIBE, session)
        await stream.expect(rb'"result".*\r\n0\r\n\r\n')
        stream.send("/mcp", headers=session)
        await stream.expect(b" 200 ")

    async def _subscribe_on_sse(self, stream: Connection, posts: Connection) -> None:
        stream.send("/sse")
        endpoint = await stream.expect(rb"data: (\S+)\r")
        for body in (message("initialize", INITIALIZE), INITIALIZED, SUBSCRIBE):
            posts.send(endpoint, body)
            await posts.expect(rb"\r\n\r\nAccepted")
            if "id" in body:
                await stream.expect(b'"result"')
        posts.transport.close()

    async def schedule(self, token: str, slot: int) -> None:
        at = datetime.fromtimestamp(slot, UTC).isoformat()
        timer = {"prompt": "Check the build", "at": at, "every": "1h", "durable": True}
        async with self._turns:
            connection = await self._connect(token)
            connection.ask("tools/call", {"name": "schedule_timer", "arguments": timer})
            reply = await connection.expect(rb'\{"jsonrpc".*\}$')
            if "structuredContent" not in reply:
                raise SystemExit(f"A job was refused. Is the machine too busy? {reply}")
            connection.transport.close()


async def measure(server: HttpServer, tokens: list[str], clients: int, way: str) -> dict[str, int]:
    crowd, process = Crowd(server.port), psutil.Process(server.process.pid)
    began = time.time()
    joining = (crowd.listen(tokens[number % len(tokens)], way) for number in range(clients))
    streams = await asyncio.gather(*joining)
    # Joining shows how fast this machine is just now, and so how long scheduling may take.
    slot = int(2 * time.time() - began + 5 + len(tokens) / 30)
    await asyncio.gather(*(crowd.schedule(token, slot) for token in tokens))
    if time.time() > slot - 1:
        raise SystemExit("The jobs took too long to schedule. Try again on a quieter machine.")

    async def delay(stream: Connection) -> float:
        await stream.expect(NEWS)
        return 1000 * (stream.heard_at - slot)

    await asyncio.sleep(slot - 0.05 - time.time())
    busy = sum(process.cpu_times()[:2])
    async with asyncio.timeout(PATIENCE):  # keep-alive comments would renew each stream's own
        delays = await asyncio.gather(*map(delay, streams))
    busy = sum(process.cpu_times()[:2]) - busy
    status = Path(f"/proc/{process.pid}/status").read_text()
    peak_kib = int(status.partition("VmHWM:")[2].split()[0])
    for stream in streams:
        stream.transport.close()
    return {
        "peak MB": round(peak_kib * 1024 / 1e6),
        "ms to the last": round(max(delays)),
        "ms to half": round(median(delays)),
        "ms of the server's CPU": round(busy * 1000),
    }


def trial(way: str, options: argparse.Namespace) -> dict[str, int]:
    with ExitStack() as stack:
        if options.postgres:
            location = stack.enter_context(PostgresServer()).new_database()
        else:
            location = stack.enter_context(tempfile.TemporaryDirectory())
        with closing(open_store(location)) as store:
            names = range(min(options.identities, options.clients))
            tokens = [Tokens(store).add(f"member-{number}")[0] for number in names]
        server = stack.enter_context(serving(location))
        return asyncio.run(measure(server, tokens, options.clients, way))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--identities", type=int, default=1000)
    parser.add_argument("--way", choices=WAYS, action="append", help="default: each in turn")
    parser.add_argument("--postgres", action="store_true", help="instead of a folder")
    options = parser.parse_args()
    allow_many_connections()
    ways = {way: trial(way, options) for way in options.way or WAYS}
    header = ("The clients listen by", *next(iter(ways.values())))
    table(header, *((WAYS[way], *figures.values()) for way, figures in ways.items()))
    if over := {name for it in ways.values() for name in TARGETS if it[name] >= TARGETS[name]}:
        raise SystemExit(f"Missed: {', '.join(over)}.")


if __name__ == "__main__":
    main()
