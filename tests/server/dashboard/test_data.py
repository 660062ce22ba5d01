"""What the page is told, on a scripted clock."""

import json
from datetime import datetime

import pytest

from mcp_cron.server.dashboard import data


def overview(tools, since=""):
    return data.overview(tools.service, tools.caller.identity, since)


def rows(view):
    return [row for shard in view["shards"].values() for row in shard]


def concerns(tools):
    return [concern["kind"] for concern in overview(tools)["summary"]["concerns"]]


def unattended(tools):
    return {group["needs"]: group["events"] for group in overview(tools)["summary"]["unattended"]}


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (["done"], []),
        (["done", "failed"], ["failed"]),
        (["failed", "blocked"], ["blocked"]),
        (["failed", "done"], []),
        (["blocked", "delivered"], []),
        (["failed"] * 10, ["paused"]),
    ],
)
def test_a_failure_needs_attention_while_it_is_the_last_word(tools, outcomes, expected):
    job = tools.cron()
    for outcome in outcomes:
        tools.run(job, outcome)

    assert concerns(tools) == expected


def test_a_failure_that_is_being_replayed_needs_none(tools):
    tools.fire_cron(event_id=tools.run(tools.cron(), "failed")["event_id"])
    assert concerns(tools) == []

    tools.ack(tools.claim(), "failed")
    assert concerns(tools) == ["failed"]


def test_an_ended_job_keeps_its_row_and_its_failure_for_a_week(tools):
    tools.timer(after="1m", name="once")
    tools.wait("1m")
    tools.ack(tools.claim(), "failed")
    tools.wait("6d")
    assert [(row["name"], row["state"]) for row in rows(overview(tools))] == [("once", "ended")]
    assert concerns(tools) == ["failed"]

    tools.wait("1d")
    assert concerns(tools) == []
    tools.wait("3d")
    assert rows(overview(tools)) == []


def test_waiting_events_are_grouped_by_what_would_take_them(tools):
    for options in ({}, {"deliver": "background"}, {"deliver": "foreground"}, {"durable": False}):
        tools.timer(after="1m", **options)
    tools.wait("1m")
    assert unattended(tools) == {"runner": 2, "conversation": 1, "client": 1}

    with tools.service.presence.attending(tools.caller):
        assert unattended(tools) == {"runner": 1}


def test_the_coming_week_of_a_frequent_job_is_one_bar(tools):
    tools.cron("0 9 * * 3", name="weekly")
    tools.timer(every="1s", name="constant")

    coming = {row["name"]: row["coming"] for row in rows(overview(tools))}

    assert coming["weekly"] == [(seconds("2026-06-03T09:00Z"),) * 2]
    assert coming["constant"] == [(seconds("2026-06-01T08:00:01Z"), seconds("2026-06-10T00:00Z"))]


def test_only_what_changed_is_sent_again(tools):
    tools.fill(1000)
    first = overview(tools)
    assert len(rows(first)) == 1000
    again = overview(tools, first["revision"])
    assert (again["summary"], again["shards"]) == (None, {})

    tools.cancel_cron(job_id="job-7")

    [(index, shard)] = overview(tools, first["revision"])["shards"].items()
    assert [row["name"] for row in first["shards"][index] if row not in shard] == ["job-7"]


def test_a_runner_that_arrives_is_a_change(tools):
    before = overview(tools)
    with tools.service.presence.attending(tools.seen_by(runner=True).caller):
        assert overview(tools, before["revision"])["summary"]["runner"]


def test_a_webhooks_secret_is_never_sent(tools):
    made = tools.schedule_trigger(prompt="Deploy", durable=True, source="webhook")
    tools.run(made["job"], "failed")

    sent = json.dumps([overview(tools), data.detail(tools.agenda, made["job"]["id"])])

    assert "Deploy" in sent
    assert made["webhook_secret"] not in sent
