"""Three HTTP servers on one database, under load, while each part fails in turn."""

from collections import Counter
from contextlib import ExitStack
from datetime import datetime, timedelta

import anyio
import psutil
import pytest
from anyio import to_thread

from tests.support.http import serving
from tests.support.postgres import sql
from tests.support.stdio import NEVER_SOON, eventually

pytestmark = pytest.mark.anyio

IDENTITIES = ["ada", "bob", "cy"]
JOBS = ["first", "second", "third"]  # of each identity, and each is due every second
LEASE_SECONDS = 5

# The database's own account of what was written, since an agenda forgets its older runs.
AUDIT = """
    CREATE TABLE audit (kind text, job_id text, slot timestamptz, status text);
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO audit VALUES (NEW.kind, NEW.record ->> 'job_id',
            (NEW.record ->> 'slot_at_utc')::timestamptz, NEW.record ->> 'status');
        RETURN NULL;
    END $$;
    CREATE TRIGGER audit AFTER INSERT ON mcp_cron.records
        FOR EACH ROW WHEN (NEW.kind <> 'job') EXECUTE FUNCTION audit();
"""


class Crowd:
    """A consumer for each identity on each server. None ever reconnects."""

    def __init__(self, tokens):
        self.tokens = tokens
        self.deliveries = []  # the server, and the event that it handed out

    async def consume(self, server, token, task_status):
        try:
            async with server.connected(token) as tools:
                task_status.started()
                while True:
                    await self._take_some(server, tools.client)
        except Exception:
            if server.process.poll() is None:
                raise

    async def _take_some(self, server, client):
        claim = {"max_events": 3, "wait_seconds": 20, "lease_seconds": LEASE_SECONDS}
        events = (await insist(client, "claim_events", claim))["events"]
        self.deliveries += [(server, event) for event in events]
        for event in events:
            await insist(client, "ack_event", {"event_id": event["event_id"], "outcome": "done"})

    async def served_by(self, *servers):
        """Wait until each hands out a slot that is still to come, and every job has had one."""
        [(now,)] = sql(servers[0].store, "SELECT now()")

        async def all_served():
            new = [(server, event) for server, event in self.deliveries if slot_of(event) > now]
            jobs = {event["job_id"] for _, event in new}
            everyone = {server for server, _ in new} >= set(servers)
            return everyone and len(jobs) == len(IDENTITIES) * len(JOBS)

        await eventually(all_served, 120)


async def insist(client, tool, arguments):
    """Repeat a call while the store is unavailable, as its refusal says to."""
    while (result := await client.call_tool(tool, arguments)).is_error:
        refusal = result.content[0].text
        if tool == "ack_event" and refusal.startswith("not_found: "):
            return None  # it was held up for so long that the run has left the history
        assert refusal.startswith("store_unavailable: ")
        await anyio.sleep(0.2)
    return result.structured_content


def slot_of(event):
    return datetime.fromisoformat(event["slot_at_utc"])


async def health_becomes(status, *servers):
    async def agreed():
        for server in servers:
            async with server.http() as http:
                if (await http.get("/healthz")).status_code != status:
                    return False
        return True

    await eventually(agreed)


@pytest.fixture
def servers(postgres_url):
    with ExitStack() as running:
        yield [running.enter_context(serving(postgres_url)) for _ in range(3)]


async def test_no_slot_is_lost_or_made_twice(postgres_server, postgres_url, servers):
    killed, frozen, spared = servers
    crowd = Crowd([spared.token(identity) for identity in IDENTITIES])
    sql(postgres_url, AUDIT)
    async with anyio.create_task_group() as tasks:
        for server in servers:
            for token in crowd.tokens:
                await tasks.start(crowd.consume, server, token)
        first_slots = await schedule(spared, crowd.tokens)
        await crowd.served_by(*servers)

        killed.process.kill()
        killed.process.wait()
        await crowd.served_by(frozen, spared)

        psutil.Process(frozen.process.pid).suspend()
        await crowd.served_by(spared)

        async with spared.connected(crowd.tokens[0]) as tools:
            await to_thread.run_sync(postgres_server.stop, "immediate")
            try:
                refusal = await tools.refusal("schedule_cron", prompt="Check", **NEVER_SOON)
                assert refusal.startswith("store_unavailable: ")
                await health_becomes(503, spared)
                await anyio.sleep(2)  # so that slots fall due in the outage
            finally:
                await to_thread.run_sync(postgres_server.start)
            await crowd.served_by(spared)
            assert len((await tools.list_cron())["jobs"]) == len(JOBS)

        # It wakes with an old cache, dead connections and claims whose time has passed.
        psutil.Process(frozen.process.pid).resume()
        await crowd.served_by(frozen, spared)
        await health_becomes(200, frozen, spared)

        [(end,)] = sql(postgres_url, "SELECT now()")
        await all_ended(postgres_url, end)
        tasks.cancel_scope.cancel()

    slots = Counter(
        (job_id, first + timedelta(seconds=second))
        for job_id, first in first_slots.items()
        for second in range((end - first) // timedelta(seconds=1) + 1)
    )
    written = "SELECT job_id, slot FROM audit WHERE kind = %s AND slot <= %s"
    assert Counter(sql(postgres_url, written, ["event", end])) == slots
    assert Counter(sql(postgres_url, written, ["run", end])) == slots
    handed_out = Counter((e["job_id"], slot_of(e), e["attempt"]) for _, e in crowd.deliveries)
    assert {(job_id, slot) for job_id, slot, _ in handed_out} >= slots.keys()
    assert set(handed_out.values()) == {1}
    for server in (frozen, spared):
        assert server.stop() == 0
        assert "Traceback" not in server.log_text


async def schedule(server, tokens):
    """Each job's first slot, by its id."""
    first_slots = {}
    for token in tokens:
        async with server.connected(token) as tools:
            for name in JOBS:
                made = await tools.schedule_timer(
                    prompt=name, every="1s", misfire="all", durable=True
                )
                first_slots[made["job"]["id"]] = datetime.fromisoformat(made["next_runs_utc"][0])
    return first_slots


async def all_ended(url, end):
    unfinished = """
        SELECT id FROM mcp_cron.jobs WHERE next_run_at <= %(end)s
        UNION SELECT event_id FROM mcp_cron.events WHERE slot_at <= %(end)s
    """

    async def none_left():
        return not await to_thread.run_sync(sql, url, unfinished, {"end": end})

    await eventually(none_left, 120)


async def test_equal_servers_share_tokens_jobs_and_webhooks(servers):
    one, two, three = servers
    token = one.token()
    async with one.connected(token) as planner, two.connected(token, "sse") as worker:
        hook = await planner.schedule_trigger(prompt="Triage", durable=True, source="webhook")
        refusal = await planner.refusal("schedule_timer", prompt="Soon", after="1h", durable=False)
        assert refusal.startswith("not_allowed: ")

        path, secret, body = hook["webhook_path"], hook["webhook_secret"], b"no\0t \xff text"
        calls = [
            server.request("POST", path, secret, {"Idempotency-Key": "once"}, content=body).json()
            for server in (three, one)
        ]
        [event] = (await worker.claim_events(max_events=5))["events"]
        assert calls == [{"event_id": event["event_id"]}] * 2
    one.revoke(token)
    assert [server.request("POST", "/mcp", token).status_code for server in servers] == [401] * 3
