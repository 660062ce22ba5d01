"""Just enough of an MCP client to call tools.

The SDK's own takes a second to import, and a trial starts a thousand.
"""

import json
import os
import select
from http.client import HTTPConnection, HTTPException
from itertools import count

TIMEOUT_SECONDS = 60  # a call that takes longer counts as a hang
VERSION = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_numbers = count(1)


def request(method, **params):
    params["_meta"] = META
    return {"jsonrpc": "2.0", "id": next(_numbers), "method": method, "params": params}


def tool_request(tool, **arguments):
    return request("tools/call", name=tool, arguments=arguments)


def subscription():
    resources = ["cron://inbox", "cron://jobs", "cron://runs"]
    return request("subscriptions/listen", notifications={"resourceSubscriptions": resources})


def headers_for(message):
    name = message["params"].get("name")
    return {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": VERSION,
        "Mcp-Method": message["method"],
        **({"Mcp-Name": name} if name else {}),
    }


class Pipes:
    """The client's ends of a stdio server's pipes."""

    def __init__(self, incoming, outgoing):
        self._incoming = incoming
        self._outgoing = outgoing
        self._unread = b""

    def send(self, message):
        os.write(self._outgoing, f"{json.dumps(message)}\n".encode())

    def ask(self, message):
        self.send(message)
        while (reply := self._receive()).get("id") != message["id"]:
            pass  # a notification
        return reply

    def _receive(self):
        while b"\n" not in self._unread:
            if not select.select([self._incoming], [], [], TIMEOUT_SECONDS)[0]:
                raise TimeoutError
            if not (chunk := os.read(self._incoming, 1 << 16)):
                raise ConnectionResetError
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)


class Http:
    def __init__(self, port):
        self._connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)

    def post(self, path, body, headers):
        """The status and the body of the answer."""
        try:
            self._connection.request("POST", path, body, headers)
            response = self._connection.getresponse()
            return response.status, response.read().decode()
        except (ConnectionError, HTTPException) as error:
            self._connection.close()
            raise ConnectionResetError from error

    def ask(self, message):
        _, body = self.post("/mcp", json.dumps(message), headers_for(message))
        if not body.startswith("{"):  # an event stream
            body = next(line[5:] for line in body.splitlines() if line.startswith("data:"))
        return json.loads(body)
