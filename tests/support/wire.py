"""A real server process, spoken to line by line with no client in between."""

import json
import subprocess
from itertools import count

from tests.support.programs import MCP_CRON

ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Wire:
    def __init__(self, store, envelope=ENVELOPE):
        self.process = subprocess.Popen(
            [MCP_CRON, "--store", store], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._envelope, self._ids = envelope, count(1)
        self.unread = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def send(self, method, params=None):
        number = next(self._ids)
        self.write(id=number, method=method, params={**(params or {}), "_meta": self._envelope})
        return number

    def _first(self, wanted):
        while not (found := next(filter(wanted, self.unread), None)):
            self.unread.append(json.loads(self.process.stdout.readline()))
        self.unread.remove(found)
        return found

    def ask(self, method, params=None):
        number = self.send(method, params)
        answer = self._first(lambda message: message.get("id") == number)
        return answer.get("result") or answer["error"]

    def tool(self, tool, **arguments):
        return self.ask("tools/call", {"name": tool, "arguments": arguments})["structuredContent"]
