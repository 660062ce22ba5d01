"""Taking days back, triggers that wait them out, and working days around holidays."""

from datetime import datetime

import pytest

from mcp_cron.runs.triggers import receive_webhook
from mcp_cron.timing.zones import zone_named

AWAY = "2026-06-01..2026-06-12"


def webhook(tools, **options):
    job = tools.schedule_trigger(prompt="x", durable=True, source="webhook", name="hook")["job"]
    return tools.update_cron(job_id=job["id"], **options)["job"]


def call(tools, job, body):
    def receive(agenda, now):
        receive_webhook(agenda, agenda.jobs[job["id"]], body, None, now, tools.service.limits)

    tools.store.update("default", receive)


def days(reply):
    return [time[:10] for time in reply["next_runs_utc"]]


@pytest.mark.parametrize(
    ("unskip", "left"),
    [
        ("2026-06-08..2026-06-30", "2026-06-01..2026-06-07,holidays:US"),
        ("tomorrow", "2026-06-01,2026-06-03..2026-06-12,holidays:US"),
        ("Holidays:us", AWAY),
        (f"{AWAY}, holidays:US", None),
    ],
)
def test_unskip_takes_back_only_what_it_names(tools, unskip, left):
    job = tools.cron(skip=f"{AWAY},holidays:US")
    assert tools.update_cron(job_id=job["id"], unskip=unskip)["job"].get("skip") == left


def test_unskip_next_gives_back_one_run(tools):
    job = tools.cron(skip="next")
    tools.update_cron(job_id=job["id"], skip="next")
    assert days(tools.update_cron(job_id=job["id"], unskip="next"))[0] == "2026-06-02"
    assert days(tools.update_cron(job_id=job["id"], unskip="next"))[0] == "2026-06-01"


@pytest.mark.parametrize("unskip", ["next", "2026-07-02", "holidays:DE"])
def test_unskip_of_what_is_not_skipped_says_what_is(tools, unskip):
    job = tools.cron(skip="holidays:US")
    error = tools.refusal("update_cron", job_id=job["id"], unskip=unskip)
    assert "it skips holidays:US" in error.message


def test_unskip_revives_no_run_that_has_passed(tools):
    tools.cron(skip=AWAY, misfire="all")
    tools.clock.now = tools.clock.now.replace(day=4)  # with no scheduler running
    tools.update_cron(job_id="*", unskip=AWAY)
    assert tools.claim_all() == []
    assert tools.history() == [("09:00", "skipped", 2)]


def test_days_that_are_over_are_refused(tools):
    job = tools.cron()
    for job_id in (job["id"], "*"):
        error = tools.refusal("update_cron", job_id=job_id, skip="next,2025-08-05..2025-08-16")
        assert (error.code, "2025-08-05" in error.message) == ("in_the_past", True)
    timer = {"prompt": "x", "durable": True, "every": "1d", "skip": "2026-05-31"}
    assert tools.refusal("schedule_timer", **timer).code == "in_the_past"
    tools.update_cron(job_id="*", skip="2026-05-25..2026-06-01")


def test_a_triggers_events_wait_until_the_days_are_over(tools):
    job = webhook(tools, skip=AWAY, timezone="Asia/Tokyo", max_delay="1h")
    call(tools, job, "first")
    call(tools, job, "second")
    assert {run["reason_code"] for run in tools.runs()} == {"days_off"}
    tools.jump("2026-06-12T14:59:59Z")
    assert tools.claim_all() == []
    tools.wait("10m")
    assert [event["payload"] for event in tools.claim_all()] == ["first", "second"]


@pytest.mark.parametrize("options", [{}, {"max_runs": 1}, {"max_delay": "1h"}])
def test_coming_back_early_frees_a_triggers_events(tools, options):
    call(tools, webhook(tools, skip=AWAY, **options), "waiting")
    tools.wait("3d")
    tools.update_cron(job_id="*", unskip="2026-06-10")
    assert tools.claim_all() == []
    tools.update_cron(job_id="*", unskip="2026-06-04..2026-06-12")
    tools.wait("1m")
    assert tools.claim()["payload"] == "waiting"


def test_days_off_hold_what_waits_already_but_not_a_run_by_hand(tools):
    job = webhook(tools, priority="high")
    call(tools, job, "waiting")
    tools.update_cron(job_id="*", skip=f"next,{AWAY}")
    tools.fire_cron(job_id="hook")
    assert [event["payload"] for event in tools.claim_all()] == [None]
    assert "no next run" in tools.refusal("update_cron", job_id="hook", skip="next").message


def test_a_job_with_no_zone_takes_its_days_in_the_users(tools, monkeypatch):
    monkeypatch.setattr("mcp_cron.agenda.caller.machine_zone", lambda: zone_named("Asia/Tokyo"))
    job = webhook(tools, priority="high")
    tools.seen_by(local=True).update_cron(job_id="*", skip="today")
    assert tools.job(job)["timezone"] == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 9 LW 5 *", ["2027-05-28", "2028-05-31"]),  # Memorial Day is the 31st in 2027
        ("0 9 15W 2 *", ["2027-02-16", "2028-02-15"]),
        ("0 9 1W 1 *", ["2027-01-04", "2028-01-03"]),
    ],
)
def test_a_working_day_moves_off_a_holiday(tools, cron, expected):
    job = tools.cron(cron)
    assert days(tools.update_cron(job_id=job["id"], skip="holidays:US"))[:2] == expected
    tools.wait("800d")
    [event] = tools.claim_all()
    assert (event["slot_at_utc"][:10], event["missed"]) == (expected[0], 1)


@pytest.mark.parametrize(
    ("cron", "before", "change", "now", "expected"),
    [
        ("0 9 LW 5 *", {}, "skip", "2027-05-29", ["2027-05-28", "2028-05-31"]),
        (
            "0 9 15W 2 *",
            {"skip": "holidays:US"},
            "unskip",
            "2027-02-15",
            ["2027-02-15", "2028-02-15"],
        ),
    ],
)
def test_a_working_day_that_moves_into_the_past_runs_at_once(
    tools, cron, before, change, now, expected
):
    job = tools.cron(cron, **before)
    tools.clock.now = datetime.fromisoformat(f"{now}T20:00Z")
    tools.update_cron(job_id=job["id"], **{change: "holidays:US"})
    tools.sweep()
    [event] = tools.claim_all()
    assert [event["slot_at_utc"][:10], tools.job(job)["next_run_at_utc"][:10]] == expected


def test_a_working_day_moves_back_with_its_calendar_gone(tools):
    job = tools.cron("0 9 LW 5 *", skip="holidays:US")
    assert job["next_run_at_utc"][:10] == "2027-05-28"
    assert days(tools.update_cron(job_id=job["id"], unskip="holidays:US"))[0] == "2027-05-31"


@pytest.mark.parametrize(("code", "region"), [("GB", "ENG"), ("CH", "ZH")])
def test_a_country_that_alone_lacks_usual_holidays_needs_a_region(tools, code, region):
    job = tools.cron(skip="holidays:US,holidays:DE")
    for job_id in (job["id"], "*"):
        error = tools.refusal("update_cron", job_id=job_id, skip=f"holidays:{code}")
        assert region in error.message
    assert tools.update_cron(job_id="*", skip=f"holidays:{code}-{region}")["warnings"] == []


def test_one_holiday_is_taken_back_and_skipped_again(tools):
    job = tools.cron("0 9 25 6,12 *", skip="holidays:US")
    reply = tools.update_cron(job_id=job["id"], unskip="2026-12-25")
    assert reply["job"]["skip"] == "holidays:US,except:2026-12-25"
    assert days(reply) == ["2026-06-25", "2026-12-25", "2027-06-25"]
    for change in ({"skip": "2026-12-25"}, {"unskip": "2026-12-25"}):
        assert "2026-12-25" not in days(tools.update_cron(job_id=job["id"], **change))
    tools.update_cron(job_id="*", unskip="2026-12-25")
    assert "skip" not in tools.update_cron(job_id=job["id"], unskip="holidays:US")["job"]


def test_a_range_takes_back_no_holiday(tools):
    job = tools.cron(skip="holidays:US")
    error = tools.refusal("update_cron", job_id=job["id"], unskip="2026-12-20..2026-12-31")
    assert "name its date alone" in error.message


@pytest.mark.parametrize(
    ("cron", "skip", "moves"),
    [
        ("0 9 LW * *", "holidays:US", True),
        ("0 9 15W * *", "holidays:US", True),
        ("0 9 LW * *", "2027-05-31", False),
        ("0 9 L * *", "holidays:US", False),
    ],
)
def test_the_description_says_whether_a_holiday_moves_the_run(tools, cron, skip, moves):
    description = tools.cron(cron, skip=skip)["description"]
    assert description.endswith("(a holiday does not count as a weekday)") == moves


def test_a_working_day_moves_back_to_a_holiday_that_is_taken_back(tools):
    job = tools.cron("0 9 LW 5 *", skip="holidays:US")
    assert days(tools.update_cron(job_id=job["id"], unskip="2027-05-31"))[0] == "2027-05-31"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", ["2027-05-28", "2027-06-30", "2027-07-30"]),
        ("YEARLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", ["2027-12-30", "2028-12-29", "2029-12-31"]),
        ("WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1", ["2027-05-24", "2027-06-01", "2027-06-07"]),
        ("MONTHLY;BYDAY=MO;BYSETPOS=-1", ["2027-06-28", "2027-07-26", "2027-08-30"]),
    ],
)
def test_a_rule_that_counts_weekdays_does_not_count_holidays(tools, rule, expected):
    job = tools.timer(rrule=f"FREQ={rule}", at="2027-05-24 09:00", timezone="UTC")
    assert days(tools.update_cron(job_id=job["id"], skip="holidays:US")) == expected


def test_a_weekly_run_that_moves_into_next_month_revives_no_earlier_one(tools):
    tools.clock.now = datetime.fromisoformat("2027-05-26T12:00Z")
    rule = "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1"
    job = tools.timer(rrule=rule, at="2027-05-03 09:00", timezone="UTC")
    assert days(tools.update_cron(job_id=job["id"], skip="holidays:US"))[0] == "2027-06-01"


def test_a_change_to_every_job_says_what_became_of_each(tools):
    tools.cron(name="daily")
    tools.timer(after="1h", name="once")
    webhook(tools, paused=True)
    reply = tools.update_cron(job_id="*", skip="2026-06-01")
    assert [(it["title"], it["changed"], it["outcome"]) for it in reply["outcomes"]] == [
        ("daily", True, "It skips Mon 2026-06-01. Next: Tue 2026-06-02 09:00 UTC."),
        ("hook", True, "Its events wait out Mon 2026-06-01. It stays paused."),
        (
            "once",
            False,
            "Unchanged. With `skip`, the job would have no run left. To do without it, cancel it. "
            "Next: Mon 2026-06-01 09:00 UTC.",
        ),
    ]
    assert all(it["title"] in reply["note"] for it in reply["outcomes"])


def test_cancelling_names_the_jobs_that_end_with_it(tools):
    tools.cron(name="draft")
    for name, leader in (("check", "draft"), ("publish", "check")):
        tools.schedule_trigger(prompt="x", durable=True, source="job", follows=leader, name=name)
    assert "'check' and 'publish'" in tools.cancel_cron(job_id="draft")["note"]


def test_a_job_that_ends_before_its_next_slot_shows_none(tools):
    job = tools.cron(expires_at="20h")
    tools.update_cron(job_id=job["id"], paused=True)
    tools.wait("2h")
    reply = tools.update_cron(job_id=job["id"], paused=False)
    assert reply["job"]["next_run_at_utc"] is None
    assert "will not run again" in " ".join(reply["warnings"])
