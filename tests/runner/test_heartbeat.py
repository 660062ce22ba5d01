"""Requests to `heartbeat_url`."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import anyio

from mcp_cron.runner import heartbeat


def test_it_is_requested_at_the_start_and_a_failure_shows_no_address(site, receiver):
    site.configure(f"heartbeat_url = 'http://127.0.0.1:{receiver.server_port}/secret'")
    receiver.status = 404
    said = site.once("true").stderr
    assert receiver.calls == 1
    assert "heartbeat_url failed: status 404" in said
    assert "secret" not in said
    assert list(site.troubles()) == ["heartbeat"]


def test_it_repeats_every_five_minutes_while_the_store_works(receiver, monkeypatch):
    clock, outage = SimpleNamespace(now=0), range(650, 1000)
    config = SimpleNamespace(heartbeat_url=f"http://127.0.0.1:{receiver.server_port}")
    backend = SimpleNamespace(source=AsyncMock(), store_error=lambda: clock.now in outage or None)
    requested_at = []

    async def run_for_25_minutes():
        over = anyio.Event()

        async def sleep(seconds):
            requested_at.extend([clock.now] * (receiver.calls - len(requested_at)))
            clock.now += seconds
            if clock.now >= 25 * 60:
                over.set()
                await anyio.Event().wait()

        monkeypatch.setattr(heartbeat, "time", lambda: clock.now)
        monkeypatch.setattr(anyio, "sleep", sleep)
        profiles = SimpleNamespace(config=config)
        async with heartbeat.sending_heartbeats(profiles, backend, AsyncMock()):
            await over.wait()

    anyio.run(run_for_25_minutes)
    assert requested_at == [0, 300, 600, 1000, 1300]
