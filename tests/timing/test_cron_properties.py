"""Random schedules agree with a brute-force walk."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from random import Random

import pytest

from mcp_cron.timing.cron.schedule import cron_schedule
from mcp_cron.timing.zones import zone_named
from tests.support.cron_walk import random_expression, walk

DAY = timedelta(days=1)
HOUR = timedelta(hours=1)

# Each with a year in which its clocks changed, most of them in an unusual way.
ZONES = {
    "Africa/Cairo": 2010,
    "Africa/Casablanca": 2022,
    "Africa/Sao_Tome": 2019,
    "America/Boa_Vista": 2000,
    "America/Havana": 2024,
    "America/New_York": 2090,
    "America/Nuuk": 2024,
    "America/Santiago": 2025,
    "America/St_Johns": 1988,
    "Antarctica/Casey": 2020,
    "Antarctica/Troll": 2027,
    "Asia/Gaza": 2040,
    "Asia/Jerusalem": 2023,
    "Asia/Pyongyang": 2015,
    "Asia/Tehran": 2021,
    "Australia/Lord_Howe": 2027,
    "Europe/Berlin": 2027,
    "Europe/Dublin": 2027,
    "Pacific/Apia": 2011,
    "Pacific/Chatham": 2027,
    "Pacific/Kwajalein": 1969,
}


def hours_with_a_clock_change(zone, year):
    hours = [datetime(year, 1, 1, tzinfo=UTC) + HOUR * n for n in range(365 * 24)]
    offsets = [hour.astimezone(zone).utcoffset() for hour in hours]
    return [hour for hour, (old, new) in zip(hours, pairwise(offsets), strict=False) if old != new]


def assert_agrees(schedule, after, until, slots, rng):
    assert schedule.count(after, until) == len(slots)
    limit = rng.choice([1, 3, 100])
    assert schedule.latest(after, until, limit) == slots[-limit:]
    for moment, slot in pairwise([after, *slots]):
        assert schedule.after(moment) == slot
    assert schedule.after([after, *slots][-1]) > until


@pytest.mark.parametrize(("name", "year"), ZONES.items())
def test_slots_around_a_clock_change(name, year):
    rng, zone = Random(name), zone_named(name)
    changes = hours_with_a_clock_change(zone, year)
    for _ in range(20):
        change = rng.choice(changes)
        expression = random_expression(rng, change.astimezone(zone).hour, rng.random() < 0.7)
        repeated_time = rng.choice(["both", "first"])
        after = change + rng.choice([-DAY, -HOUR, HOUR * 3]) * rng.random()
        until = after + rng.choice([HOUR * 4, DAY * 2]) * rng.random()
        slots = walk(expression, zone, after, until, repeated_time)
        assert_agrees(cron_schedule(expression.text, name, repeated_time), after, until, slots, rng)


@pytest.mark.parametrize("seed", range(10))
def test_days_over_several_years(seed):
    rng = Random(seed)
    for _ in range(10):
        expression = random_expression(rng)
        after = datetime(rng.choice([1899, 1969, 1999, 2027, 2099, 2399]), 1, 1, tzinfo=UTC)
        after += DAY * rng.randrange(365)
        days = [after + DAY * n for n in range(1, 800)]
        slots = [day for day in days if expression.matches_day(day)]
        schedule = cron_schedule(f"0 0 {expression.text.split(maxsplit=2)[2]}", "UTC")
        assert_agrees(schedule, after, days[-1], slots, rng)
        assert all(schedule.shortest_gap() <= later - slot for slot, later in pairwise(slots))


def test_every_expression_can_be_put_in_english():
    rng = Random(0)
    for _ in range(300):
        expression = random_expression(rng)
        english = cron_schedule(expression.text, "UTC").describe()
        assert english.startswith(("At ", "Every "))
        if expression.days and expression.weekdays and len(expression.days) < 31:
            assert " or " in english
