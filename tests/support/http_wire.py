"""MCP over HTTP as it is on the wire, for what a client library would hide."""

import json
from contextlib import contextmanager

import httpx2

from tests.support.http import TIMEOUT_SECONDS, bearer
from tests.support.stdio import NEVER_SOON

VERSION = "2026-07-28"
STREAM_ID = "io.modelcontextprotocol/subscriptionId"
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}
INITIALIZE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "wire", "version": "1"},
}
INBOX = {"notifications": {"resourceSubscriptions": ["cron://inbox"]}}
FIRED = {"name": "cron.fired"}
STREAMS = ["listen", "events", "older", "sse"]


def message(method, params=None):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params or {}}


def stateless(method, params=None):
    """The headers and body of a 2026 request."""
    params = params or {}
    headers = {"MCP-Protocol-Version": VERSION, "Mcp-Method": method}
    if name := params.get("name") or params.get("uri") or params.get("taskId"):
        headers["Mcp-Name"] = name
    return {"headers": headers, "json": message(method, params | {"_meta": ENVELOPE})}


def frames(response):
    """The data of each server-sent event, parsed if it is JSON."""
    for line in response.iter_lines():
        if line.startswith("data:") and (data := line.removeprefix("data:").strip()):
            yield json.loads(data) if data.startswith("{") else data


class Wire(httpx2.Client):
    def __init__(self, server, token):
        self.token = token
        accept = {"Accept": "application/json, text/event-stream"}
        super().__init__(
            base_url=server.url,
            headers=bearer(token) | accept,
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
            verify=False,
        )

    def rpc(self, method, params=None):
        return self.post("/mcp", **stateless(method, params))

    def result(self, method, params=None):
        return self.rpc(method, params).json()["result"]

    def tool(self, tool, **arguments):
        result = self.result("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return result["structuredContent"]

    def refusal(self, tool, **arguments):
        result = self.result("tools/call", {"name": tool, "arguments": arguments})
        assert result["isError"], result
        return result["content"][0]["text"]

    def fire(self, name="build", prompt="Check the build"):
        self.tool("schedule_cron", prompt=prompt, name=name, **NEVER_SOON)
        return self.tool("fire_cron", job_id=name)["event"]

    def session(self):
        """Shake hands as an older client, and give the header that names the session."""
        response = self.post("/mcp", json=message("initialize", INITIALIZE))
        headers = {"Mcp-Session-Id": response.raise_for_status().headers["Mcp-Session-Id"]}
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        self.post("/mcp", json=ready, headers=headers).raise_for_status()
        return headers

    def opening(self, kind):
        """A context manager for the response to a request for one of the `STREAMS`."""
        if kind == "sse":
            return self.stream("GET", "/sse")
        if kind == "older":
            return self.stream("GET", "/mcp", headers=self.session())
        method, params = (
            ("events/stream", FIRED) if kind == "events" else ("subscriptions/listen", INBOX)
        )
        return self.stream("POST", "/mcp", **stateless(method, params))

    @contextmanager
    def listening(self, kind):
        """The frames of an open stream, after the one that confirms it."""
        with self.opening(kind) as response:
            rest = frames(response.raise_for_status())
            if kind != "older":
                next(rest)
            yield rest

    def metrics(self):
        lines = self.get("/metrics").raise_for_status().text.splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}
