from datetime import UTC, datetime

import pytest

from mcp_cron.timing.cron.schedule import cron_schedule

NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC)


def warnings(cron, zone="America/New_York", repeated_time="both", now=NEW_YEAR):
    return cron_schedule(cron, zone, repeated_time).warnings(now)


@pytest.mark.parametrize(
    ("cron", "english"),
    [
        ("0 9 * * mon-fri", "At 09:00 on Monday through Friday"),
        ("0 9-9 ? * *", "At 09:00 every day"),
        ("@weekly", "At 00:00 on Sunday"),
        ("0 17 * * L5", "At 17:00 on the last Friday of the month"),
        ("0 9 * * */3", "At 09:00 on Sunday, Wednesday, and Saturday"),
        ("0 9 13 * 5", "At 09:00 on the 13th day of every month or on Friday"),
        ("0 9 */2 * 6", "At 09:00 on every second day of month or on Saturday"),
        ("0 9 1,L 2 *", "At 09:00 on February 1 or on the last day of February"),
    ],
)
def test_a_schedule_in_english(cron, english):
    assert cron_schedule(cron, "europe/paris").describe() == f"{english} (Europe/Paris)"


@pytest.mark.parametrize(
    ("cron", "offer"),
    [
        ("0 9 1-7 * 1", "first Monday of the month, use '0 9 * * 1#1'"),
        ("0 9 15-21 * fri", "third Friday of the month, use '0 9 * * 5#3'"),
        ("0 9 25-31 * 7", "last Sunday of the month, use '0 9 * * 7L'"),
        ("0 9 13 * 5", "set the other to *"),
    ],
)
def test_both_day_fields_earn_a_warning_with_an_alternative(cron, offer):
    [warning] = warnings(cron)
    assert "either" in warning
    assert offer in warning


def test_a_skipped_time_earns_a_warning():
    assert warnings("30 2 * * *") == [
        "On Sun 2027-03-14 the clocks in America/New_York go forward and skip 02:30; "
        "it runs once, at 03:00, instead."
    ]


@pytest.mark.parametrize(
    ("repeated_time", "outcome"),
    [
        ("both", "it runs both times. Set `repeated_time` to first to run only once."),
        ("first", "it runs only the first time."),
    ],
)
def test_a_repeated_time_earns_a_warning(repeated_time, outcome):
    assert warnings("30 1 * * *", repeated_time=repeated_time) == [
        f"On Sun 2027-11-07 the clocks in America/New_York go back and repeat 01:30; {outcome}"
    ]


def test_a_clock_change_that_is_past_earns_no_warning():
    [warning] = warnings("30 2 * * *", now=datetime(2027, 3, 20, tzinfo=UTC))
    assert "2028-03-12" in warning


@pytest.mark.parametrize("cron", ["0 3 * * *", "30 * * * *", "30 1,2 * * 1-5", "0 9 1 * ?"])
def test_a_schedule_that_holds_no_surprise_has_no_warning(cron):
    assert warnings(cron) == []


def test_working_days_are_put_into_words():
    assert cron_schedule("0 9 2,22W,LW 1 *", "UTC").describe() == (
        "At 09:00 on January 2 or on the weekday nearest the 22nd of January "
        "or on the last weekday of January (UTC)"
    )
