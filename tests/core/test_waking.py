"""Leases, after the machine has slept."""

from datetime import timedelta

from mcp_cron.core.arguments import ClaimEvents
from mcp_cron.scheduler import Scheduler


def test_only_a_holder_that_renews_is_given_time_and_only_once(tools):
    for prompt in ("renewed", "never renewed"):
        tools.fire_cron(job_id=tools.timer(prompt=prompt, every="30d")["id"])
    renewed, _ = tools.claim_all(lease_seconds=30)
    tools.jump("5s")
    tools.ack(renewed, "working")
    scheduler = Scheduler(tools.service)
    scheduler._round()

    def claimed_after(**time):
        tools.clock.now += timedelta(**time)
        events = scheduler.claim_now(tools.caller, ClaimEvents(max_events=2))["events"]
        return [event["prompt"] for event in events]

    assert claimed_after(hours=8) == ["never renewed"]
    assert claimed_after(seconds=14) == []
    assert claimed_after(seconds=1) == ["renewed"]
