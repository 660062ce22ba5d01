"""What becomes of slots: lateness, overlap, the end of a job, and clocks that jump."""

from datetime import timedelta

import pytest

from mcp_cron.core.durations import parse_duration
from tests.support.desk import Desk

HOURLY = "0 * * * *"


def test_one_step_makes_the_event_and_advances_the_job(desk):
    job = desk.cron()
    desk.wait("59m59s")
    assert desk.runs() == []
    desk.wait("1s")
    assert desk.history() == [("09:00", "waiting", 0)]
    job = desk.job(job)
    assert (job["last_slot_at_utc"], job["run_count"]) == ("2026-06-01T09:00:00Z", 1)
    assert job["next_run_at_utc"] == "2026-06-02T09:00:00Z"


def test_a_claim_fires_what_is_due_with_no_sweep(desk):
    desk.cron()
    desk.clock.now += parse_duration("1h")
    assert desk.claim()["slot_at_utc"] == "2026-06-01T09:00:00Z"


@pytest.mark.parametrize("passes", ["jump", "wait"])
@pytest.mark.parametrize(
    ("options", "history"),
    [
        ({}, [("09:00", "waiting", 3)]),
        ({"misfire": "latest"}, [("12:00", "waiting", 3)]),
        ({"misfire": "all"}, [(f"{hour:02}:00", "waiting", 0) for hour in (9, 10, 11, 12)]),
        ({"max_delay": "1m"}, [("09:00", "skipped", 3)]),
        ({"max_delay": "2h"}, [("09:00", "skipped", 1), ("11:00", "waiting", 1)]),
        (
            {"max_delay": "2h", "misfire": "all"},
            [("09:00", "skipped", 1), ("11:00", "waiting", 0), ("12:00", "waiting", 0)],
        ),
    ],
)
def test_overdue_slots_fare_alike_whether_the_server_or_the_agent_was_away(
    desk, passes, options, history
):
    desk.cron(HOURLY, **options)
    getattr(desk, passes)("4h30m")
    assert desk.history() == history


def test_after_a_weekend_each_job_follows_its_own_rule(desk):
    desk.jump("2026-06-05T17:00:00Z")
    backup, standup = desk.cron("0 3 * * *"), desk.cron("0 9 * * *", max_delay="1m")
    desk.jump("2026-06-08T09:30:00Z")
    event = desk.claim(max_events=2)
    assert (event["job_id"], event["missed"]) == (backup["id"], 2)
    assert "2 days 6 hours 30 minutes late" in event["message"]
    [skipped] = desk.runs(job_id=standup["id"])
    assert (skipped["status"], skipped["missed"]) == ("skipped", 2)
    assert "max_delay" in skipped["reason"]


@pytest.mark.parametrize("schedule", [{"cron": "* * * * *"}, {"every": "1m"}])
def test_a_year_away_is_counted_exactly_and_only_the_latest_hundred_run(desk, schedule):
    (desk.cron if "cron" in schedule else desk.timer)(**schedule, misfire="all")
    desk.jump("365d")
    [skipped] = desk.runs(status="skipped")
    assert skipped["missed"] + 1 == 365 * 1440 - 100
    assert desk.claim_all()[-1]["slot_at_utc"] == "2027-06-01T08:00:00Z"


def test_a_busy_agent_finds_one_event_waiting_behind_its_turn(desk):
    desk.cron("*/5 * * * *")
    desk.wait("5m")
    running = desk.claim(lease_seconds=86_400)
    desk.wait("2h")
    assert desk.history() == [("08:05", "running", 0), ("08:10", "waiting", 23)]
    assert desk.claim_all() == []
    desk.ack(running)
    assert "23 missed slots" in desk.claim()["message"]


@pytest.mark.parametrize(
    ("overlap", "history", "claimable"),
    [
        ("allow", [("09:00", "running", 0), ("10:00", "waiting", 0), ("11:00", "waiting", 0)], 2),
        ("skip", [("09:00", "running", 0), ("10:00", "skipped", 1)], 0),
        (
            "replace",
            [("09:00", "cancelled", 0), ("10:00", "cancelled", 0), ("11:00", "waiting", 0)],
            1,
        ),
    ],
)
def test_overlap(desk, overlap, history, claimable):
    desk.cron(HOURLY, overlap=overlap)
    desk.wait("1h")
    desk.claim(lease_seconds=86_400)
    desk.wait("2h")
    assert desk.history() == history
    assert len(desk.claim_all()) == claimable


def test_all_with_merge_runs_every_slot_one_after_another(desk):
    desk.cron(HOURLY, misfire="all", overlap="merge")
    desk.jump("3h")
    for hour in ("09", "10", "11"):
        [event] = desk.claim_all()
        assert event["slot_at_utc"][11:13] == hour
        desk.ack(event)


def test_skips_with_a_run_between_them_have_a_record_each(desk):
    desk.cron(HOURLY, max_delay="1m")
    desk.wait("2h")
    desk.ack(desk.claim())
    desk.wait("2h30m")
    assert desk.history() == [
        ("09:00", "skipped", 0),
        ("10:00", "done", 0),
        ("11:00", "skipped", 1),
    ]


def test_max_delay_spares_what_was_claimed_in_time_or_fired_by_hand(desk):
    job = desk.cron(max_delay="1m")
    desk.wait("1h")
    desk.ack(desk.claim(), "release")
    desk.fire_cron(job_id=job["id"])
    desk.wait("1h")
    assert len(desk.claim_all()) == 2


def test_jitter_delays_the_run_and_leaves_the_slot(desk):
    jobs = [desk.cron(prompt=f"job {n}", jitter="10m", max_delay="5s") for n in range(20)]
    times = sorted(job["next_run_at_utc"] for job in jobs)
    assert "2026-06-01T09:00:00Z" <= times[0] < times[-1] <= "2026-06-01T09:10:00Z"
    desk.jump(times[-1])
    event = desk.claim_all()[-1]
    assert event["slot_at_utc"] == "2026-06-01T09:00:00Z"
    assert " late" not in event["message"]
    assert desk.jobs()[-1]["next_run_at_utc"] == times[-1].replace("06-01", "06-02")


def test_max_runs_counts_only_the_events_that_the_schedule_makes(desk):
    job = desk.cron(HOURLY, max_runs=2)
    desk.run(job)
    desk.wait("3h")
    desk.ack(desk.claim())
    assert desk.job(job)["run_count"] == 1
    desk.wait("1h")
    assert desk.jobs() == []
    assert desk.claim()["slot_at_utc"] == "2026-06-01T12:00:00Z"


def test_an_expired_job_leaves_a_record_and_its_open_event(desk):
    reply = desk.schedule_timer(prompt="x", durable=True, every="1h", expires_at="2h30m")
    assert len(reply["next_runs_utc"]) == 2
    desk.wait("1d")
    assert desk.jobs() == []
    assert desk.history() == [("09:00", "waiting", 1), ("10:00", "expired", 0)]


def test_a_paused_job_expires_too(desk):
    desk.update_cron(job_id=desk.cron(HOURLY, expires_at="2h30m")["id"], paused=True)
    desk.wait("1d")
    assert desk.history() == [("09:00", "skipped", 1), ("10:30", "expired", 0)]


def test_max_age_ends_what_recurs_and_an_update_renews_it():
    desk = Desk(max_age=parse_duration("3d"))
    job, once = desk.cron(expires_at="30d"), desk.timer(after="10d")
    assert job["expires_at_utc"] == "2026-06-04T08:00:00Z"
    desk.wait("1d")
    renewed = desk.update_cron(job_id=job["id"], priority="low")["job"]
    assert renewed["expires_at_utc"] == "2026-06-05T08:00:00Z"
    desk.wait("5d")
    assert desk.jobs() == [once]
    assert "--max-age" in desk.runs(status="expired")[0]["reason"]


def test_max_age_also_holds_a_job_that_another_process_made(desk):
    desk.cron()
    strict = Desk(desk.store, desk.clock, max_age=parse_duration("3d"))
    strict.wait("5d")
    assert desk.jobs() == []


def test_a_full_outbox_holds_a_job_back_until_there_is_room():
    desk = Desk(max_events=1)
    desk.cron("30 8 * * *")
    job = desk.cron("0 9 * * *")
    desk.wait("2h")
    held = desk.job(job)
    assert (held["state"], held["next_run_at_utc"]) == ("active", "2026-06-01T09:00:00Z")
    assert "full" in held["state_reason"]
    assert desk.refusal("fire_cron", job_id=job["id"]).code == "limit_reached"
    desk.ack(desk.claim())
    desk.wait("1s")
    assert desk.job(job)["state_reason"] is None
    assert desk.claim()["slot_at_utc"] == "2026-06-01T09:00:00Z"


def test_one_job_fills_only_its_share_of_the_outbox(desk):
    greedy, other = desk.timer(every="1s", overlap="allow"), desk.timer(after="3m")
    desk.wait("3m")
    assert "full" in desk.job(greedy)["state_reason"]
    assert (len(desk.runs(job_id=greedy["id"])), len(desk.runs(job_id=other["id"]))) == (100, 1)


def test_a_small_step_back_fires_nothing_twice(desk):
    job = desk.cron()
    desk.wait("1h")
    desk.ack(desk.claim())
    desk.step_back(minutes=10)
    desk.update_cron(job_id=job["id"], cron="0 9 * * 1-5")
    desk.wait("1h")
    assert desk.history() == [("09:00", "done", 0)]


def test_after_a_wrong_clock_jobs_and_leases_start_again_from_now(desk):
    cron, timer = desk.cron(), desk.timer(every="2h")
    desk.jump("365d")
    desk.claim_all(lease_seconds=60)
    desk.step_back(days=365)
    assert desk.job(cron)["next_run_at_utc"] == "2026-06-01T09:00:00Z"
    assert desk.job(timer)["next_run_at_utc"] == "2026-06-01T10:00:00Z"
    desk.wait("1m")
    assert [event["attempt"] for event in desk.claim_all()] == [2, 2]


def test_a_lease_that_starts_again_is_no_shorter_than_was_asked(desk):
    desk.timer(after="1h")
    desk.jump("365d")
    desk.claim(lease_seconds=1)
    desk.step_back(days=365, seconds=0.1)
    desk.clock.now += timedelta(seconds=0.9)
    assert desk.claim_all() == []


def test_events_in_memory_count_toward_the_outbox_when_a_durable_job_falls_due():
    desk = Desk(max_events=1)
    desk.timer(after="1m", durable=False)
    job = desk.timer(after="2m")
    desk.wait("3m")
    assert len(desk.agenda.events) == 1
    assert "full" in desk.job(job)["state_reason"]
