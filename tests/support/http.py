"""A real HTTP server on a free loopback port, its tokens, and clients for it.

with serving(tmp_path / "store") as server:
    async with server.connected(server.token("ada"), "sse") as tools:
        await tools.list_cron()
"""

import json
import os
import subprocess
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mcp_cron.service.tokens import Tokens
from mcp_cron.stores.opening import open_store
from tests.support.programs import MCP_CRON
from tests.support.stdio import Tools
from tests.support.waiting import until

WAYS_IN = ["2026", "older", "sse"]  # /mcp in each era, and /sse
TIMEOUT_SECONDS = 60


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


class HttpServer:
    def __init__(self, store, process, log_file):
        self.store = store
        self.process = process
        self._log_file = log_file
        self.url = None  # such as http://127.0.0.1:40123

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    @property
    def log_text(self):
        return self._log_file.read_text()

    @property
    def log(self):
        return [json.loads(line) for line in self.log_text.split("\n")[:-1]]

    def wait_until_listening(self):
        def announced():
            assert self.process.poll() is None, self.log_text
            return '"listening"' in self.log_text

        until(announced)
        self.url = next(line["url"] for line in self.log if line["message"] == "listening")
        self.request("GET", "/healthz")

    def token(self, identity="ada"):
        with closing(open_store(str(self.store))) as store:
            return Tokens(store).add(identity)[0]

    def revoke(self, token):
        with closing(open_store(str(self.store))) as store:
            Tokens(store).revoke(token)

    def request(self, method, path, token=None, headers=None, **settings):
        headers = bearer(token) | (headers or {})
        with httpx2.Client(timeout=TIMEOUT_SECONDS, trust_env=False, verify=False) as http:
            return http.request(method, self.url + path, headers=headers, **settings)

    def http(self, token=None):
        """A plain asynchronous HTTP client."""
        return httpx2.AsyncClient(
            base_url=self.url,
            headers=bearer(token),
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
            verify=False,  # there is no TLS here, and loading the authorities is slow
        )

    @asynccontextmanager
    async def connected(self, token, way="2026", **client_settings):
        async with AsyncExitStack() as stack:
            if way == "sse":
                transport = sse_client(f"{self.url}/sse", bearer(token), timeout=TIMEOUT_SECONDS)
            else:
                http = await stack.enter_async_context(self.http(token))
                transport = streamable_http_client(f"{self.url}/mcp", http_client=http)
            settings = {"mode": "auto" if way == "2026" else "legacy"} | client_settings
            yield Tools(await stack.enter_async_context(Client(transport, **settings)))

    def stop(self):
        """Send SIGTERM, and give the exit status."""
        self.process.terminate()
        return self.process.wait(TIMEOUT_SECONDS)


@contextmanager
def serving(store, *flags, port=0, env=None):
    """Give the `port` of a stopped server to start it again where its clients expect it."""
    command = [MCP_CRON, "serve", "--transport", "http", "--store", store, "--port", port, *flags]
    with tempfile.TemporaryDirectory() as home:
        log_file = Path(home, "stderr")
        with log_file.open("w") as stderr:
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stderr=stderr,
                env=os.environ | {"HOME": home} | (env or {}),
            )
        try:
            server = HttpServer(store, process, log_file)
            server.wait_until_listening()
            yield server
        finally:
            process.kill()
            process.wait()
