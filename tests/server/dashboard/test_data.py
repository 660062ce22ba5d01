"""What the page is told, on a scripted clock."""

import json
from datetime import datetime

import pytest

from mcp_cron.server.dashboard import data


def overview(desk, since=""):
    return data.overview(desk.service, desk.caller.identity, since)


def rows(view):
    return [row for shard in view["shards"].values() for row in shard]


def concerns(desk):
    return [concern["kind"] for concern in overview(desk)["summary"]["concerns"]]


def unattended(desk):
    return {group["needs"]: group["events"] for group in overview(desk)["summary"]["unattended"]}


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
def test_a_failure_needs_attention_while_it_is_the_last_word(desk, outcomes, expected):
    job = desk.cron()
    for outcome in outcomes:
        desk.run(job, outcome)

    assert concerns(desk) == expected


def test_a_failure_that_is_being_replayed_needs_none(desk):
    desk.fire_cron(event_id=desk.run(desk.cron(), "failed")["event_id"])
    assert concerns(desk) == []

    desk.ack(desk.claim(), "failed")
    assert concerns(desk) == ["failed"]


def test_an_ended_job_keeps_its_row_and_its_failure_for_a_week(desk):
    desk.timer(after="1m", name="once")
    desk.wait("1m")
    desk.ack(desk.claim(), "failed")
    desk.wait("6d")
    assert [(row["name"], row["state"]) for row in rows(overview(desk))] == [("once", "ended")]
    assert concerns(desk) == ["failed"]

    desk.wait("1d")
    assert concerns(desk) == []
    desk.wait("3d")
    assert rows(overview(desk)) == []


def test_waiting_events_are_grouped_by_what_would_take_them(desk):
    for options in ({}, {"deliver": "background"}, {"deliver": "foreground"}, {"durable": False}):
        desk.timer(after="1m", **options)
    desk.wait("1m")
    assert unattended(desk) == {"runner": 2, "conversation": 1, "client": 1}

    with desk.service.presence.attending(desk.caller):
        assert unattended(desk) == {"runner": 1}


def test_the_coming_week_of_a_frequent_job_is_one_bar(desk):
    desk.cron("0 9 * * 3", name="weekly")
    desk.timer(every="1s", name="constant")

    coming = {row["name"]: row["coming"] for row in rows(overview(desk))}

    assert coming["weekly"] == [(seconds("2026-06-03T09:00Z"),) * 2]
    assert coming["constant"] == [(seconds("2026-06-01T08:00:01Z"), seconds("2026-06-10T00:00Z"))]


def test_only_what_changed_is_sent_again(desk):
    desk.fill(1000)
    first = overview(desk)
    assert len(rows(first)) == 1000
    again = overview(desk, first["revision"])
    assert (again["summary"], again["shards"]) == (None, {})

    desk.cancel_cron(job_id="job-7")

    [(index, shard)] = overview(desk, first["revision"])["shards"].items()
    assert [row["name"] for row in first["shards"][index] if row not in shard] == ["job-7"]


def test_a_runner_that_arrives_is_a_change(desk):
    before = overview(desk)
    with desk.service.presence.attending(desk.seen_by(runner=True).caller):
        assert overview(desk, before["revision"])["summary"]["runner"]


def test_a_webhooks_secret_is_never_sent(desk):
    made = desk.schedule_trigger(prompt="Deploy", durable=True, source="webhook")
    desk.run(made["job"], "failed")

    sent = json.dumps([overview(desk), data.detail(desk.agenda, made["job"]["id"])])

    assert "Deploy" in sent
    assert made["webhook_secret"] not in sent
