"""The life of an event, from its claim to its record."""

import pytest


@pytest.fixture
def job(desk):
    return desk.cron("0 9 1 1 *", name="yearly")


@pytest.fixture
def event(desk, job):
    desk.fire_cron(job_id=job["id"])
    return desk.claim(lease_seconds=60)


def refused_ack(desk, event, outcome, **given):
    return desk.refusal("ack_event", event_id=event["event_id"], outcome=outcome, **given).code


def test_an_event_has_no_message_and_takes_no_report_until_claimed(desk, job):
    queued = desk.fire_cron(job_id="yearly")["event"]
    assert (queued["attempt"], queued["message"]) == (0, None)
    assert refused_ack(desk, queued, "done") == "conflict"
    assert desk.job(job)["next_run_at_utc"] == job["next_run_at_utc"]


def test_the_message_is_the_prompt_and_what_the_turn_needs_to_know(job, event):
    assert event["message"].startswith("[Scheduled] Check the build\n\n")
    assert job["id"] in event["message"]
    assert "repeat" not in event["message"]
    assert "late" not in event["message"]


def test_a_lease_that_runs_out_brings_the_same_event_back_as_a_repeat(desk, event):
    desk.wait("59s")
    assert desk.claim_events(event_id=event["event_id"])["events"] == []
    desk.wait("1s")
    again = desk.claim()
    assert (again["event_id"], again["attempt"]) == (event["event_id"], 2)
    assert "repeat" in again["message"]


def test_the_third_lease_that_runs_out_is_the_last_but_a_late_ending_counts(desk, event):
    for _ in range(2):
        desk.wait("1m")
        desk.claim(lease_seconds=60)
    desk.wait("1m")
    assert desk.history() == [("08:00", "dead", 0)]
    assert desk.ack(event, result="at last") == "done"
    assert desk.runs()[0]["result"] == "at last"


def test_retries_back_off_and_the_fifth_is_the_last(desk, event):
    for seconds in (30, 60, 300, 900):
        assert desk.ack(event, "retry") == desk.ack(event, "retry") == "waiting"
        desk.wait(f"{seconds - 1}s")
        assert desk.claim_all() == []
        desk.wait("1s")
        assert desk.ack(event, "retry") == "waiting"
        event = desk.claim()
    assert desk.ack(event, "retry") == desk.ack(event, "retry") == "dead"


def test_a_release_is_back_at_once_and_never_kills(desk, event):
    for _ in range(10):
        desk.ack(event, "release")
        assert refused_ack(desk, event, "working", attempt=event["attempt"]) == "conflict"
        event = desk.claim()
    assert event["attempt"] == 11


@pytest.mark.parametrize("outcome", ["working", "retry", "release"])
def test_only_the_current_attempt_may_hold_on_or_hand_back(desk, event, outcome):
    assert refused_ack(desk, event, outcome) == "conflict"
    desk.wait("1m")
    desk.claim()
    assert refused_ack(desk, event, outcome, attempt=1) == "conflict"


def test_the_first_ending_wins_however_late(desk, event):
    desk.wait("1m")
    second = desk.claim()
    assert desk.ack(event, "failed", result="first") == "failed"
    assert desk.ack(second, "done", result="second") == desk.ack(second, "working") == "failed"
    assert desk.runs()[0]["result"] == "first"


def test_delivered_gives_way_to_a_real_ending(desk, event):
    assert desk.ack(event, "delivered") == "delivered"
    assert desk.ack(event, "blocked") == desk.ack(event, "delivered") == "blocked"


def test_working_renews_even_a_lease_that_ran_out_and_leaves_a_checkpoint(desk, event):
    for _ in range(4):
        desk.wait("70s")
        assert desk.ack(event, "working", result="step 3 of 5") == "running"
        assert desk.claim_all() == []
    desk.ack(event, "working")
    desk.wait("1m")
    again = desk.claim()
    assert again["checkpoint"] == "step 3 of 5"
    assert "step 3 of 5" in again["message"]


def test_a_long_result_is_cut_visibly(desk, event):
    desk.ack(event, result="é" * 5000)
    result = desk.runs()[0]["result"]
    assert len(result.encode()) <= 4096
    assert result.endswith("[cut: too long]")


def test_events_are_claimed_by_priority_then_oldest_slot(desk):
    for name, priority in [("a", "low"), ("b", "normal"), ("c", "high"), ("d", "normal")]:
        desk.timer(name=name, priority=priority, after="1s", durable=name != "b")
        desk.wait("1s")
    assert [event["name"] for event in desk.claim_all()] == ["c", "b", "d", "a"]


@pytest.mark.parametrize(
    ("consumer", "gets"),
    [
        ({}, {"anywhere", "foreground"}),
        ({"workspace": "/a"}, {"anywhere", "foreground", "in a"}),
        ({"workspace": "/b"}, {"anywhere", "foreground"}),
        ({"runner": True}, {"anywhere", "background", "in a"}),
        ({"identity": "other", "runner": True}, set()),
    ],
)
def test_each_consumer_gets_only_its_own(desk, consumer, gets):
    desk.cron(name="anywhere")
    desk.cron(name="foreground", deliver="foreground")
    desk.cron(name="background", deliver="background")
    desk.seen_by(workspace="/a").cron(name="in a")
    desk.wait("1h")
    assert desk.seen_by(**consumer).list_cron()["waiting"] == len(gets)
    assert {event["name"] for event in desk.seen_by(**consumer).claim_all()} == gets


def test_cancel_drops_unclaimed_events_even_of_a_job_that_is_gone(desk):
    job = desk.timer(after="1m", name="once")
    desk.wait("1m")
    reply = desk.cancel_cron(job_id="once")
    assert (reply["job_id"], reply["dropped_events"]) == (job["id"], 1)
    assert desk.history() == [("08:01", "cancelled", 0)]
    assert desk.refusal("cancel_cron", job_id="once").code == "not_found"


@pytest.mark.parametrize(
    ("outcome", "status"),
    [("done", "done"), ("retry", "cancelled"), ("release", "cancelled"), ("working", "cancelled")],
)
def test_a_running_event_that_is_cancelled_is_told_and_never_comes_back(
    desk, job, event, outcome, status
):
    assert desk.cancel_cron(job_id=job["id"])["dropped_events"] == 0
    assert desk.ack(event, outcome) == status
    desk.wait("1h")
    assert desk.history() == [("08:00", status, 0)]
    assert not desk.agenda.events
