"""The days that a cron expression matches. A day here is a count of days since 1970.

croniter finds the next day. It is asked about one plain rule at a time, with no zone, since it
misreads some combinations; and the few rules that exist let all jobs share its answers. Counting
and looking back use a bit mask for each year, which costs the same for a year as for a day.
"""

from calendar import isleap, monthrange
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from functools import cache, lru_cache
from typing import NamedTuple

from mcp_cron.timing.clock_changes import to_date, to_day
from mcp_cron.timing.holidays import Holidays

LAST = -1

_CYCLE_START = to_day(date(2000, 1, 1))
_CYCLE_DAYS = 146097
_LAST_DAY = to_day(date.max)


class DayRule(NamedTuple):
    """One day of the month (or the `LAST`), or one weekday (0 is Sunday), or else every day."""

    day: int | None = None
    weekday: int | None = None
    nth: int | None = None
    """Narrows `weekday` to its nth, or `LAST`, in the month."""
    working: bool = False
    """Moves `day` to the nearest Monday to Friday within its month."""
    holidays: Holidays | None = None
    """The days that `working` avoids too."""

    def as_cron(self) -> str:
        """A cron expression for midnight on the rule's days."""
        if self.weekday is None:
            return f"0 0 {'L' if self.day == LAST else self.day or '*'} * *"
        if self.nth == LAST:
            return f"0 0 * * L{self.weekday}"
        return f"0 0 * * {self.weekday}" + (f"#{self.nth}" if self.nth else "")

    def days_of(self, year: int, month: int) -> Sequence[int]:
        """The days of that month that match, counted from 1."""
        days_since_monday, length = monthrange(year, month)
        days, nth = range(1, length + 1), self.day
        if self.weekday is not None:
            days, nth = days[(self.weekday - 1 - days_since_monday) % 7 :: 7], self.nth
        if nth is None:
            return days
        days = days[-1:] if nth == LAST else days[nth - 1 : nth]
        if self.working and days:
            return [min(self._working_days(year, month), key=lambda day: abs(day - days[0]))]
        return days

    def _working_days(self, year: int, month: int) -> list[int]:
        days = [date(year, month, day + 1) for day in range(monthrange(year, month)[1])]
        weekdays = [day for day in days if day.weekday() < 5]
        off = self.holidays.in_year(year) if self.holidays else set()
        return [day.day for day in weekdays if day not in off] or [day.day for day in weekdays]


class Days:
    """The days, in any of `months`, that match any of `rules`. There must be some."""

    def __init__(self, rules: tuple[DayRule, ...], months: tuple[int, ...]) -> None:
        self._rules = rules
        self._months = months
        # Holidays differ between years that are otherwise alike.
        has_holidays = any(rule.holidays for rule in rules)
        self._place_in_year = _place_in_own_year if has_holidays else _place_in_year
        self._masks: dict[int, int] = {}
        # The day last asked about and each rule's answer, which holds until that answer's day.
        self._known = (1, [0] * len(rules))

    def first_from(self, day: int) -> int:
        """The first matching day that is not before `day`."""
        while True:
            day = min(self._first_of_each_rule(day))
            found = _date_like(day)
            if found.month in self._months:
                return day
            month = next((m for m in self._months if m > found.month), self._months[0])
            day += (date(found.year + (month < found.month), month, 1) - found).days

    def mask(self, start: int, end: int) -> int:
        """A bit for each day from `start` up to `end`, lowest first, set where it matches."""
        mask, day = 0, start
        while day < end:
            year, days_gone, length = self._place_in_year(day)
            mask |= self._year_mask(year) >> days_gone << (day - start)
            day += length - days_gone
        return mask & ((1 << (end - start)) - 1)

    def backwards(self, start: int, end: int) -> Iterator[int]:
        """The matching days from `start` up to `end`, latest first."""
        mask = self.mask(start, end)
        while mask:
            highest = mask.bit_length() - 1
            yield start + highest
            mask ^= 1 << highest

    def shortest_gap(self) -> int:
        """The fewest days from one match to the next."""
        # Weekdays and leap years repeat after 28 years, so two such spans hold every gap.
        bits = f"{self.mask(0, 2 * 28 * 366):b}"
        return 1 if "11" in bits else 1 + min(map(len, bits.split("1")[1:-1]))

    def _first_of_each_rule(self, day: int) -> list[int]:
        asked, answers = self._known
        answers = [
            answer if asked <= day <= answer else _first_from(rule, day)
            for rule, answer in zip(self._rules, answers, strict=True)
        ]
        self._known = (day, answers)
        return answers

    def _year_mask(self, year: int) -> int:
        if year not in self._masks:
            mask = 0
            for rule in self._rules:
                mask |= _rule_mask(rule, year)
            self._masks[year] = mask & _months_mask(self._months, year)
        return self._masks[year]


def _date_like(day: int) -> date:
    """The day's twin in the years 2000 to 2399. The calendar repeats after 400 years."""
    return to_date(_CYCLE_START + (day - _CYCLE_START) % _CYCLE_DAYS)


@lru_cache(maxsize=8192)
def _first_from(rule: DayRule, day: int) -> int:
    if rule.working:  # croniter's W differs by version, and it has no LW
        mask = Days((rule,), tuple(range(1, 13))).mask(day, day + 366)
        return day + (mask & -mask).bit_length() - 1

    from croniter import croniter

    eve = _date_like(day - 1)
    found: datetime = croniter(rule.as_cron(), datetime.combine(eve, time())).get_next(datetime)
    return day - 1 + (found.date() - eve).days


@lru_cache(maxsize=1024)
def _place_in_year(day: int) -> tuple[int, int, int]:
    """A year with the same calendar as the day's, the days gone in it, and its length."""
    twin = _date_like(day)
    new_year = twin.replace(month=1, day=1)
    leap = isleap(twin.year)
    return _year_like(new_year.weekday(), leap), (twin - new_year).days, 365 + leap


def _place_in_own_year(day: int) -> tuple[int, int, int]:
    """As `_place_in_year`, but with the day's own year if a `date` can hold it."""
    year, days_gone, length = _place_in_year(day)
    if 0 <= day <= _LAST_DAY:
        year = to_date(day).year
    return year, days_gone, length


@cache
def _year_like(first_weekday: int, leap: bool) -> int:
    return next(
        year
        for year in range(2000, 2028)
        if (date(year, 1, 1).weekday(), isleap(year)) == (first_weekday, leap)
    )


@cache
def _rule_mask(rule: DayRule, year: int) -> int:
    return sum(
        sum(1 << (day - 1) for day in rule.days_of(year, month)) << _days_before(year, month)
        for month in range(1, 13)
    )


@lru_cache(maxsize=1024)
def _months_mask(months: tuple[int, ...], year: int) -> int:
    return sum(_month_mask(year, month) for month in months)


@cache
def _month_mask(year: int, month: int) -> int:
    return ((1 << monthrange(year, month)[1]) - 1) << _days_before(year, month)


def _days_before(year: int, month: int) -> int:
    return (date(year, month, 1) - date(year, 1, 1)).days
