"""Records, replays, remembered results, and the pause after a row of failures."""

import pytest


@pytest.fixture
def job(desk):
    return desk.cron("0 9 1 1 *")


@pytest.mark.parametrize("outcome", ["failed", "blocked", "delivered"])
def test_a_replay_is_a_new_event_with_the_old_prompt_even_when_the_job_is_gone(desk, outcome):
    job = desk.cron(prompt="long " * 1000)
    first = desk.run(job, outcome)
    desk.cancel_cron(job_id=job["id"])
    desk.fire_cron(event_id=first["event_id"])
    replay = desk.claim()
    assert (replay["replay_of"], replay["prompt"]) == (first["event_id"], job["prompt"])
    assert (replay["attempt"], replay["event_id"] == first["event_id"]) == (1, False)


def test_what_is_done_or_open_is_not_replayed(desk, job):
    done, queued = desk.run(job), desk.fire_cron(job_id=job["id"])["event"]
    for event in (done, queued):
        assert desk.refusal("fire_cron", event_id=event["event_id"]).code == "conflict"
    assert desk.refusal("fire_cron", event_id="unknown").code == "not_found"
    assert desk.refusal("fire_cron").code == "invalid_argument"


def test_ten_failures_in_a_row_pause_the_job_and_resuming_starts_the_count_again(desk, job):
    for outcome in ["failed"] * 9 + ["done"] + ["failed"] * 9 + ["delivered"] + ["blocked"] * 9:
        desk.run(job, outcome)
    assert desk.job(job)["state"] == "active"
    desk.run(job, "failed", result="gh: not logged in")
    assert desk.job(job)["state"] == "paused"
    assert "10 runs in a row" in desk.job(job)["state_reason"]
    assert "gh: not logged in" in desk.job(job)["state_reason"]
    desk.update_cron(job_id=job["id"], paused=False)
    desk.run(job, "failed")
    assert (desk.job(job)["state"], desk.job(job)["state_reason"]) == ("active", None)


def test_failures_reported_after_delivery_count_too(desk, job):
    for _ in range(10):
        desk.ack(desk.run(job, "delivered"), "failed")
    assert desk.job(job)["state"] == "paused"


def test_a_job_keeps_twenty_runs_and_its_failures_go_last(desk, job):
    failed = desk.run(job, "failed")
    done = [desk.run(job) for _ in range(30)]
    kept = [event["event_id"] for event in [failed, *done[-19:]]]
    assert [run["event_id"] for run in reversed(desk.runs())] == kept


def test_a_success_after_many_failures_is_on_record(desk, job):
    for _ in range(25):
        desk.run(job, "failed")
    desk.run(job)
    assert [run["status"] for run in desk.runs()] == ["done"] + ["failed"] * 19


def test_an_identity_keeps_five_hundred_runs_and_the_latest_fifty_failures(desk):
    jobs = [desk.cron(prompt=f"job {n}") for n in range(60)]
    failed = [desk.run(job, "failed") for job in jobs]
    assert desk.refusal("fire_cron", event_id=failed[9]["event_id"]).code == "conflict"
    for job in jobs * 9:
        desk.run(job)
    assert (len(desk.runs()), len(desk.runs(status="failed"))) == (500, 50)
    assert desk.fire_cron(event_id=failed[10]["event_id"])


def test_the_last_result_is_handed_on_only_when_remembered(desk, job):
    desk.run(job, result="3 open")
    assert desk.run(job, result="4 open")["previous_result"] is None
    desk.update_cron(job_id=job["id"], remember=True)
    assert desk.run(job, "failed", result="no network")["previous_result"] == "4 open"
    assert "4 open" in desk.run(job)["message"]


def test_a_result_reaches_the_event_that_waited_behind_it(desk):
    desk.timer(every="1m", remember=True, max_runs=2)
    desk.wait("1m")
    first = desk.claim()
    desk.wait("1m")
    desk.ack(first, result="3 open")
    assert desk.claim()["previous_result"] == "3 open"
