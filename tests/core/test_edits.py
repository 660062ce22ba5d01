"""`update_cron`."""

from datetime import timedelta

import pytest

from tests.support.desk import Desk


def edit(desk, job, **changes):
    return desk.update_cron(job_id=job["id"], **changes)["job"]


def test_a_pause_holds_scheduled_events_and_resuming_makes_nothing_up(desk):
    job = desk.cron("0 * * * *")
    desk.wait("1h")
    assert edit(desk, job, paused=True)["next_run_at_utc"] is None
    desk.wait("3h30m")
    assert desk.claim_all() == []
    desk.run(job)
    assert edit(desk, job, paused=False)["next_run_at_utc"] == "2026-06-01T13:00:00Z"
    assert desk.history() == [
        ("09:00", "waiting", 0),
        ("10:00", "skipped", 2),
        ("12:30", "done", 0),
    ]
    assert desk.runs(status="skipped")[0]["reason"] == "the job was paused"
    assert len(desk.claim_all()) == 1


def test_a_one_shot_that_fell_due_while_paused_is_made_up(desk):
    job = edit(desk, desk.timer(after="1h"), paused=True)
    desk.wait("1d")
    edit(desk, job, paused=False)
    assert desk.claim()["slot_at_utc"] == "2026-06-01T09:00:00Z"


def test_a_new_prompt_reaches_unclaimed_events_only(desk):
    job = desk.cron()
    for _ in range(2):
        desk.fire_cron(job_id=job["id"])
    running = desk.claim()
    edit(desk, job, prompt="Reworded", priority="high")
    assert (desk.claim()["prompt"], running["prompt"]) == ("Reworded", "Check the build")


@pytest.mark.parametrize(
    ("make", "changes", "next_run"),
    [
        ({"cron": "0 9 * * *"}, {"cron": "30 10 * * *"}, "10:30"),
        ({"cron": "0 9 * * *"}, {"timezone": "america/new_york"}, "13:00"),
        ({"cron": "0 9 * * *", "jitter": "1h"}, {"clear": " Jitter, name"}, "09:00"),
        ({"every": "1h"}, {"prompt": "Reworded", "every": "1h", "recurring": True}, "09:00"),
        ({"every": "1h"}, {"every": "2h"}, "10:10"),
        ({"after": "5m", "every": "1h"}, {"every": "2h"}, "10:10"),
        ({"after": "1h"}, {"after": "3h"}, "11:10"),
        ({"after": "1h"}, {"every": "2h"}, "09:00"),
        ({"after": "1h"}, {"at": "2026-06-01 14:00", "timezone": "Europe/Berlin"}, "12:00"),
    ],
)
def test_the_next_run_follows_the_edit(desk, make, changes, next_run):
    job = (desk.cron if "cron" in make else desk.timer)(**make)
    desk.wait("10m")
    assert edit(desk, job, **changes)["next_run_at_utc"] == f"2026-06-01T{next_run}:00Z"


def test_clear_puts_options_back_to_their_defaults(desk):
    plain = desk.cron()
    options = {"name": "a", "max_runs": 3, "expires_at": "9d", "misfire": "all", "remember": True}
    assert edit(desk, plain, **options)["overlap"] == "allow"
    assert edit(desk, plain, clear=",".join(options)) == plain


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({}, "invalid_argument"),
        ({"durable": False}, "invalid_argument"),
        ({"every": "1h"}, "invalid_argument"),
        ({"rotate_secret": True}, "invalid_argument"),
        ({"clear": "prompt"}, "invalid_argument"),
        ({"clear": "jitter", "jitter": "1m"}, "invalid_argument"),
        ({"max_runs": 1}, "invalid_argument"),
        ({"expires_at": "1m"}, "invalid_argument"),
        ({"cron": "0 0 31 4 *", "prompt": "Reworded"}, "invalid_cron"),
        ({"name": "TAKEN"}, "conflict"),
        ({"job_id": "takne", "paused": True}, "not_found"),
    ],
)
def test_a_bad_edit_changes_nothing(desk, changes, code):
    job = desk.cron()
    desk.cron(name="taken")
    desk.wait("1h")
    assert desk.refusal("update_cron", **{"job_id": job["id"]} | changes).code == code


def test_an_interval_in_other_words_does_not_move_the_next_run(desk):
    job = desk.timer(every="1h")
    desk.wait("10m")
    assert edit(desk, job, every="60 minutes")["next_run_at_utc"] == "2026-06-01T09:00:00Z"
    assert edit(desk, job, every="2h")["next_run_at_utc"] == "2026-06-01T10:10:00Z"


def test_only_an_edit_from_outside_a_scheduled_turn_renews_max_age():
    desk = Desk(max_age=timedelta(hours=2))
    job = desk.timer(every="1h")
    desk.wait("1h")
    in_a_turn = desk.seen_by(in_scheduled_turn=True)
    assert edit(in_a_turn, job, prompt="Again")["expires_at_utc"] == "2026-06-01T10:00:00Z"
    assert edit(desk, job, prompt="Once more")["expires_at_utc"] == "2026-06-01T11:00:00Z"
