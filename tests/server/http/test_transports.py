"""Both protocol eras on `/mcp` and `/sse`, and the life of the process."""

import signal
import subprocess
from contextlib import ExitStack, asynccontextmanager

import anyio
import mcp_types as types
import pytest

from tests.support.http import TIMEOUT_SECONDS, WAYS_IN, serving
from tests.support.http_wire import STREAM_ID, STREAMS, Wire, message, stateless
from tests.support.programs import MCP_CRON
from tests.support.stdio import NEVER_SOON
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

EVERY_PAIRING = [("2026", "auto"), ("older", "legacy"), ("sse", "auto"), ("sse", "legacy")]


@asynccontextmanager
async def subscribed(server, token, way, mode):
    """Tools, and a function that waits for the next notification of the inbox."""
    send, heard = anyio.create_memory_object_stream(100)

    async def handle(notification):
        if isinstance(notification, types.ResourceUpdatedNotification):
            await send.send(notification.params)

    with send, heard, anyio.fail_after(TIMEOUT_SECONDS):
        async with server.connected(token, way, mode=mode, message_handler=handle) as tools:
            if mode == "auto":
                async with tools.client.listen(resource_subscriptions=["cron://inbox"]) as updates:
                    yield tools, lambda: anext(updates)
            else:
                params = types.SubscribeRequestParams(uri="cron://inbox")
                request = types.SubscribeRequest(params=params)
                await tools.client.session.send_request(request, types.EmptyResult)
                yield tools, heard.receive


@pytest.mark.parametrize("way", WAYS_IN)
async def test_a_job_is_scheduled_claimed_and_acknowledged(server, token, identity, way):
    async with server.connected(token, way) as tools:
        job = (await tools.schedule_timer(prompt="Tea", after="1s", durable=True))["job"]
        [event] = (await tools.claim_events(wait_seconds=50))["events"]
        report = await tools.ack_event(event_id=event["event_id"], outcome="done")
    assert (job["identity"], job["workspace"]) == (identity, None)
    assert (event["job_id"], report["status"]) == (job["id"], "done")


@pytest.mark.parametrize(("way", "mode"), EVERY_PAIRING)
async def test_a_subscriber_hears_of_what_waits_and_of_a_slot(server, token, wire, way, mode):
    wire.fire()
    async with subscribed(server, token, way, mode) as (tools, next_ring):
        assert (tools.client.protocol_version == "2026-07-28") == (mode == "auto")
        assert (await next_ring()).uri == "cron://inbox"
        await tools.claim_events()
        await tools.schedule_timer(prompt="Tea", after="1s", durable=True)
        await next_ring()
        while not (await tools.read("cron://inbox"))["total"]:  # a reminder may come twice
            await next_ring()


async def test_clients_on_every_transport_get_each_event_once(server, token, wire):
    fired = [wire.fire(f"job {number}")["event_id"] for number in range(12)]
    claimed = []

    async def consume(way):
        async with server.connected(token, way) as tools:
            while events := (await tools.claim_events())["events"]:
                claimed.append(events[0]["event_id"])

    async with anyio.create_task_group() as tasks:
        for way in WAYS_IN:
            tasks.start_soon(consume, way)
    assert sorted(claimed) == sorted(fired)


def test_a_trailing_slash_needs_no_redirect(wire):
    assert wire.post("/mcp/", **stateless("tools/list")).json()["result"]["tools"]


def test_an_ended_session_is_gone(wire):
    session = wire.session()
    assert wire.post("/mcp", json=message("ping"), headers=session).status_code == 200
    assert wire.delete("/mcp", headers=session).status_code == 200
    assert wire.post("/mcp", json=message("ping"), headers=session).status_code == 404


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 50_000], ids=len)
@pytest.mark.parametrize("era", [{}, {"MCP-Protocol-Version": "2026-07-28"}], ids=len)
def test_a_body_that_is_no_request_is_refused(wire, era, body):
    response = wire.post("/mcp", content=body, headers={"Content-Type": "application/json"} | era)
    assert response.status_code == 400
    assert response.json()["error"]["code"] in (-32700, -32600, -32602)


def test_a_client_that_hangs_up_leaves_nothing_behind(tmp_path):
    with serving(tmp_path) as server, Wire(server, server.token()) as wire:
        waiting_claim = {"name": "claim_events", "arguments": {"wait_seconds": 50}}
        with ExitStack() as streams:
            for kind in STREAMS:
                streams.enter_context(wire.listening(kind))
            call = {"json": message("tools/call", waiting_claim), "headers": wire.session()}
            streams.enter_context(wire.stream("POST", "/mcp", **call))
            until(lambda: wire.metrics()["mcp_cron_streams"] == len(STREAMS) + 1)
        until(lambda: wire.metrics()["mcp_cron_streams"] == 0, seconds=40)
        wire.fire()
        assert wire.tool("claim_events")["events"][0]["attempt"] == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_open_streams_properly_and_exits_0(tmp_path, stop):
    with serving(tmp_path) as server, Wire(server, server.token()) as wire, ExitStack() as stack:
        streams = {kind: stack.enter_context(wire.listening(kind)) for kind in STREAMS}
        server.process.send_signal(stop)
        last = {kind: list(rest) for kind, rest in streams.items()}
        assert server.process.wait(TIMEOUT_SECONDS) == 0
        closed = {"jsonrpc": "2.0", "id": 7, "result": {"resultType": "complete"}}
        closed["result"]["_meta"] = {STREAM_ID: 7}
        assert last == {"listen": [closed], "events": [closed], "older": [], "sse": []}
        assert {line["level"] for line in server.log} == {"info"}
        assert server.log[-1]["message"] == "stopped"


def test_transport_sse_serves_both_and_only_durable_jobs_outlive_it(tmp_path):
    with serving(tmp_path, "--transport", "SSE") as server, Wire(server, server.token()) as wire:
        for durable in (True, False):
            wire.tool("schedule_cron", prompt=f"{durable}", **NEVER_SOON | {"durable": durable})
    with serving(tmp_path, port=server.port) as server, Wire(server, server.token()) as wire:
        assert [job["prompt"] for job in wire.tool("list_cron")["jobs"]] == ["True"]


def test_on_postgresql_a_job_must_be_durable(postgres_url):
    with serving(postgres_url) as server, Wire(server, server.token()) as wire:
        refusal = wire.refusal("schedule_timer", prompt="Tea", after="1h", durable=False)
        assert refusal.startswith("not_allowed: ")
        assert "durable=true" in refusal
        assert wire.tool("list_cron")["jobs"] == []
        assert wire.tool("schedule_timer", prompt="Tea", after="1h", durable=True)["created"]


def test_a_port_in_use_is_explained(server, tmp_path):
    flags = ["--transport", "http", "--store", tmp_path, "--port", str(server.port)]
    done = subprocess.run([MCP_CRON, "serve", *flags], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "already in use" in done.stderr
