import pytest

from tests.support.http import WAYS_IN

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("way", WAYS_IN)
async def test_a_job_is_scheduled_claimed_and_acknowledged(server, token, identity, way):
    async with server.connected(token, way) as tools:
        job = (await tools.schedule_timer(prompt="Tea", after="1s", durable=True))["job"]
        [event] = (await tools.claim_events(wait_seconds=50))["events"]
        report = await tools.ack_event(event_id=event["event_id"], outcome="done")
    assert (job["identity"], job["workspace"]) == (identity, None)
    assert (event["job_id"], report["status"]) == (job["id"], "done")
