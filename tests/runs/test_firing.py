"""What becomes of slots: lateness, overlap, the end of a job, and clocks that jump."""

from datetime import timedelta

import pytest

from mcp_cron.timing.durations import parse_duration
from tests.support.tools import ToolCaller

HOURLY = "0 * * * *"


def test_one_step_makes_the_event_and_advances_the_job(tools):
    job = tools.cron()
    tools.wait("59m59s")
    assert tools.runs() == []
    tools.wait("1s")
    assert tools.history() == [("09:00", "waiting", 0)]
    job = tools.job(job)
    assert (job["last_slot_at_utc"], job["run_count"]) == ("2026-06-01T09:00:00Z", 1)
    assert job["next_run_at_utc"] == "2026-06-02T09:00:00Z"


def test_a_claim_fires_what_is_due_with_no_sweep(tools):
    tools.cron()
    tools.clock.now += parse_duration("1h")
    assert tools.claim()["slot_at_utc"] == "2026-06-01T09:00:00Z"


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
    tools, passes, options, history
):
    tools.cron(HOURLY, **options)
    getattr(tools, passes)("4h30m")
    assert tools.history() == history


def test_after_a_weekend_each_job_follows_its_own_rule(tools):
    tools.jump("2026-06-05T17:00:00Z")
    backup, standup = tools.cron("0 3 * * *"), tools.cron("0 9 * * *", max_delay="1m")
    tools.jump("2026-06-08T09:30:00Z")
    event = tools.claim(max_events=2)
    assert (event["job_id"], event["missed"]) == (backup["id"], 2)
    assert "2 days 6 hours 30 minutes late" in event["message"]
    [skipped] = tools.runs(job_id=standup["id"])
    assert (skipped["status"], skipped["missed"]) == ("skipped", 2)
    assert "max_delay" in skipped["reason"]


@pytest.mark.parametrize("schedule", [{"cron": "* * * * *"}, {"every": "1m"}])
def test_a_year_away_is_counted_exactly_and_only_the_latest_hundred_run(tools, schedule):
    (tools.cron if "cron" in schedule else tools.timer)(**schedule, misfire="all")
    tools.jump("365d")
    [skipped] = tools.runs(status="skipped")
    assert skipped["missed"] + 1 == 365 * 1440 - 100
    assert tools.claim_all()[-1]["slot_at_utc"] == "2027-06-01T08:00:00Z"


def test_a_busy_agent_finds_one_event_waiting_behind_its_turn(tools):
    tools.cron("*/5 * * * *")
    tools.wait("5m")
    running = tools.claim(lease_seconds=86_400)
    tools.wait("2h")
    assert tools.history() == [("08:05", "running", 0), ("08:10", "waiting", 23)]
    assert tools.claim_all() == []
    tools.ack(running)
    assert "23 missed slots" in tools.claim()["message"]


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
def test_overlap(tools, overlap, history, claimable):
    tools.cron(HOURLY, overlap=overlap)
    tools.wait("1h")
    tools.claim(lease_seconds=86_400)
    tools.wait("2h")
    assert tools.history() == history
    assert len(tools.claim_all()) == claimable


def test_all_with_merge_runs_every_slot_one_after_another(tools):
    tools.cron(HOURLY, misfire="all", overlap="merge")
    tools.jump("3h")
    for hour in ("09", "10", "11"):
        [event] = tools.claim_all()
        assert event["slot_at_utc"][11:13] == hour
        tools.ack(event)


def test_skips_with_a_run_between_them_have_a_record_each(tools):
    tools.cron(HOURLY, max_delay="1m")
    tools.wait("2h")
    tools.ack(tools.claim())
    tools.wait("2h30m")
    assert tools.history() == [
        ("09:00", "skipped", 0),
        ("10:00", "done", 0),
        ("11:00", "skipped", 1),
    ]


def test_max_delay_spares_what_was_claimed_in_time_or_fired_by_hand(tools):
    job = tools.cron(max_delay="1m")
    tools.wait("1h")
    tools.ack(tools.claim(), "release")
    tools.fire_cron(job_id=job["id"])
    tools.wait("1h")
    assert len(tools.claim_all()) == 2


def test_only_a_run_by_hand_is_told_that_it_is_outside_the_schedule(tools):
    job = tools.cron()
    tools.fire_cron(job_id=job["id"])
    by_hand = tools.claim()
    tools.ack(by_hand)
    tools.wait("1h")
    assert "outside the job's schedule" in by_hand["message"]
    assert "outside the job's schedule" not in tools.claim()["message"]


def test_a_run_by_hand_that_stands_for_a_slot_is_no_extra_run(tools):
    tools.fire_cron(job_id=tools.cron()["id"])
    tools.wait("70m")
    [event] = tools.claim_all()
    assert "1 missed slot" in event["message"]
    assert "extra run" not in event["message"]


def test_jitter_delays_the_run_and_leaves_the_slot(tools):
    jobs = [tools.cron(prompt=f"job {n}", jitter="10m", max_delay="5s") for n in range(20)]
    times = sorted(job["next_run_at_utc"] for job in jobs)
    assert "2026-06-01T09:00:00Z" <= times[0] < times[-1] <= "2026-06-01T09:10:00Z"
    tools.jump(times[-1])
    event = tools.claim_all()[-1]
    assert event["slot_at_utc"] == "2026-06-01T09:00:00Z"
    assert " late" not in event["message"]
    assert tools.jobs()[-1]["next_run_at_utc"] == times[-1].replace("06-01", "06-02")


def test_max_runs_counts_only_the_events_that_the_schedule_makes(tools):
    job = tools.cron(HOURLY, max_runs=2)
    tools.run(job)
    tools.wait("3h")
    tools.ack(tools.claim())
    assert tools.job(job)["run_count"] == 1
    tools.wait("1h")
    assert tools.jobs() == []
    assert tools.claim()["slot_at_utc"] == "2026-06-01T12:00:00Z"


def test_an_expired_job_leaves_a_record_and_its_open_event(tools):
    reply = tools.schedule_timer(prompt="x", durable=True, every="1h", expires_at="2h30m")
    assert len(reply["next_runs_utc"]) == 2
    tools.wait("1d")
    assert tools.jobs() == []
    assert tools.history() == [("09:00", "waiting", 1), ("10:00", "expired", 0)]


def test_a_paused_job_expires_too(tools):
    tools.update_cron(job_id=tools.cron(HOURLY, expires_at="2h30m")["id"], paused=True)
    tools.wait("1d")
    assert tools.history() == [("09:00", "skipped", 1), ("10:30", "expired", 0)]


def test_max_age_ends_what_recurs_and_an_update_renews_it():
    tools = ToolCaller(max_age=parse_duration("3d"))
    job, once = tools.cron(expires_at="30d"), tools.timer(after="10d")
    assert job["expires_at_utc"] == "2026-06-04T08:00:00Z"
    tools.wait("1d")
    renewed = tools.update_cron(job_id=job["id"], priority="low")["job"]
    assert renewed["expires_at_utc"] == "2026-06-05T08:00:00Z"
    tools.wait("5d")
    assert tools.jobs() == [once]
    assert "--max-age" in tools.runs(status="expired")[0]["reason"]


def test_max_age_also_holds_a_job_that_another_process_made(tools):
    tools.cron()
    strict = ToolCaller(tools.store, tools.clock, max_age=parse_duration("3d"))
    strict.wait("5d")
    assert tools.jobs() == []


def test_a_full_outbox_holds_a_job_back_until_there_is_room():
    tools = ToolCaller(max_events=1)
    tools.cron("30 8 * * *")
    job = tools.cron("0 9 * * *")
    tools.wait("2h")
    held = tools.job(job)
    assert (held["state"], held["next_run_at_utc"]) == ("active", "2026-06-01T09:00:00Z")
    assert "full" in held["state_reason"]
    assert tools.refusal("fire_cron", job_id=job["id"]).code == "limit_reached"
    tools.ack(tools.claim())
    tools.wait("1s")
    assert tools.job(job)["state_reason"] is None
    assert tools.claim()["slot_at_utc"] == "2026-06-01T09:00:00Z"


def test_one_job_fills_only_its_share_of_the_outbox(tools):
    greedy, other = tools.timer(every="1s", overlap="allow"), tools.timer(after="3m")
    tools.wait("3m")
    assert "full" in tools.job(greedy)["state_reason"]
    assert (len(tools.runs(job_id=greedy["id"])), len(tools.runs(job_id=other["id"]))) == (100, 1)


def test_a_small_step_back_fires_nothing_twice(tools):
    job = tools.cron()
    tools.wait("1h")
    tools.ack(tools.claim())
    tools.step_back(minutes=10)
    tools.update_cron(job_id=job["id"], cron="0 9 * * 1-5")
    tools.wait("1h")
    assert tools.history() == [("09:00", "done", 0)]


def test_after_a_wrong_clock_jobs_and_leases_start_again_from_now(tools):
    cron, timer = tools.cron(), tools.timer(every="2h")
    tools.jump("365d")
    tools.claim_all(lease_seconds=60)
    tools.step_back(days=365)
    assert tools.job(cron)["next_run_at_utc"] == "2026-06-01T09:00:00Z"
    assert tools.job(timer)["next_run_at_utc"] == "2026-06-01T10:00:00Z"
    tools.wait("1m")
    assert [event["attempt"] for event in tools.claim_all()] == [2, 2]


def test_a_lease_that_starts_again_is_no_shorter_than_was_asked(tools):
    tools.timer(after="1h")
    tools.jump("365d")
    tools.claim(lease_seconds=1)
    tools.step_back(days=365, seconds=0.1)
    tools.clock.now += timedelta(seconds=0.9)
    assert tools.claim_all() == []


def test_events_in_memory_count_toward_the_outbox_when_a_durable_job_falls_due():
    tools = ToolCaller(max_events=1)
    tools.timer(after="1m", durable=False)
    job = tools.timer(after="2m")
    tools.wait("3m")
    assert len(tools.agenda.events) == 1
    assert "full" in tools.job(job)["state_reason"]
