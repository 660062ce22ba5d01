"""The official clients that the product does not itself depend on."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.http import bearer, serving
from tests.support.http_wire import Wire
from tests.support.programs import MCP_CRON, TOOLS, missing, program

HERE = Path(__file__).parent
WHOLE_LOOP = {"heard": "cron://inbox", "status": "done", "ran": "Tea"}


@pytest.fixture
def node():
    if not (TOOLS / "npm" / "node_modules" / "@modelcontextprotocol").exists():
        missing("needs the TypeScript clients: run .ci/tools")
    return program("node")


@pytest.mark.parametrize("transport", ["stdio", "mcp", "sse"])
def test_pythons_older_client(run, target, transport):
    if not (python := TOOLS / "mcp1" / "bin" / "python").exists():
        missing("needs mcp 1.x: run .ci/tools")
    done = run(python, HERE / "older_client.py", target(transport))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == WHOLE_LOOP | {"version": "2025-11-25"}


@pytest.mark.parametrize("transport", ["stdio", "mcp", "sse"])
@pytest.mark.parametrize("age", ["old", "new"])
def test_a_typescript_client(run, node, target, age, transport):
    done = run(node, HERE / "subscriber.cjs", age, target(transport))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == WHOLE_LOOP


class Subscriber:
    def __init__(self, process):
        self._process = process

    def next(self):
        return json.loads(self._process.stdout.readline())

    def leave(self):
        """End the subscription, and give its cursor."""
        self._process.stdin.close()
        return self.next()["cursor"]


@pytest.fixture
def subscribed(node, environment):
    @contextmanager
    def subscribed(target, delivery, *cursor):
        command = [node, HERE / "events.cjs", target, delivery, *cursor]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=environment, **pipes) as process:
            try:
                subscriber = Subscriber(process)
                assert subscriber.next() == {"delivery": delivery}
                yield subscriber
            finally:
                process.kill()

    return subscribed


def reaching(server, token):
    return json.dumps({"url": f"{server.url}/mcp", "headers": bearer(token)})


@pytest.mark.parametrize("delivery", ["push", "poll"])
@pytest.mark.parametrize("transport", ["stdio", "mcp"])
def test_cron_fired_arrives_and_resumes_from_a_cursor(server, subscribed, transport, delivery):
    token = server.token(identity := f"{transport}-{delivery}")
    local = {"command": MCP_CRON, "args": ["--store", str(server.store), "--identity", identity]}
    target = json.dumps(local) if transport == "stdio" else reaching(server, token)
    with Wire(server, token) as wire:
        with subscribed(target, delivery) as subscriber:
            wire.tool("schedule_timer", prompt="Tea", name="first", after="1s", durable=True)
            assert subscriber.next()["name"] == "first"
            cursor = subscriber.leave()
        missed = wire.fire("missed")
        with subscribed(target, delivery, cursor) as subscriber:
            assert subscriber.next()["event_id"] == missed["event_id"]
            wire.tool("claim_events", event_id=missed["event_id"])
            wire.tool("ack_event", event_id=missed["event_id"], outcome="release", attempt=1)
            assert subscriber.next()["event_id"] == missed["event_id"]  # no duplicate, to a client


def test_a_subscription_outlives_a_restart_but_not_its_token(tmp_path, subscribed):
    with serving(tmp_path / "store") as first:
        token = first.token()
        with subscribed(reaching(first, token), "push") as subscriber:
            with Wire(first, token) as wire:
                wire.fire("before")
            assert subscriber.next()["name"] == "before"
            first.stop()
            with serving(first.store, port=first.port) as second, Wire(second, token) as wire:
                wire.fire("after")
                assert subscriber.next()["name"] == "after"
                second.revoke(token)
                assert subscriber.next() == {"error": "forbidden"}
