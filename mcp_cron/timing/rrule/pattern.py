"""The wall times of a recurrence rule.

dateutil finds them. Left to itself it walks from the rule's start, and searches up to the year
9999 for a day that never comes. So it is asked about one year at a time, and years with the same
calendar share the answer.
"""

from bisect import bisect_left
from calendar import isleap
from collections.abc import Iterator, Sequence
from datetime import MAXYEAR, date
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from mcp_cron.timing.clock_changes import DAY, to_date, to_datetime, to_day, to_instant
from mcp_cron.timing.holidays import Holidays
from mcp_cron.timing.rrule.syntax import Rule, Weekday
from mcp_cron.timing.times import LAST_YEAR

SEARCH_YEARS = 100  # a rule with no time for so long is taken to have ended
_HOUR = 3600
_YEAR = 366 * DAY
_END_OF_TIME = to_day(date(LAST_YEAR, 1, 1)) * DAY
Times = Sequence[int]  # seconds since midnight, in order


class DayFilter(NamedTuple):
    """The parts of a yearly rule that matches the same days."""

    bymonth: tuple[int, ...]
    bymonthday: tuple[int, ...]
    byyearday: tuple[int, ...]
    byweekno: tuple[int, ...]
    byday: tuple[Weekday, ...]
    wkst: int

    @classmethod
    def of(cls, rule: Rule) -> "DayFilter":
        # With BYMONTH, a yearly rule too counts "the second Friday" within each month.
        months = rule.bymonth or (() if rule.freq == "YEARLY" else tuple(range(1, 13)))
        weekdays = rule.byday or tuple(map(Weekday, range(7)))
        return cls(months, rule.bymonthday, rule.byyearday, rule.byweekno, weekdays, rule.wkst)

    def between(self, start: int, end: int) -> list[int]:
        """The matching days from `start` up to `end`."""
        found = []
        while start < end:
            new_year, next_new_year, twin = _year(to_date(start).year)
            days = _days_in(self, twin)
            span = slice(bisect_left(days, start - new_year), bisect_left(days, end - new_year))
            found += [new_year + day for day in days[span]]
            start = next_new_year
        return found


@cache
def _year(year: int) -> tuple[int, int, int]:
    """Its first day, that of the next, and a year with the same weekdays and week numbers."""
    new_year = to_day(date(year, 1, 1))
    return new_year, new_year + 365 + isleap(year), _twins()[_calendar_of(year)]


def _calendar_of(year: int) -> tuple[int, bool, bool]:
    return date(year, 1, 1).weekday(), isleap(year), isleap(year - 1)


@cache
def _twins() -> dict[tuple[int, bool, bool], int]:
    return {_calendar_of(year): year for year in range(2001, 2029)}


@lru_cache(maxsize=4096)
def _days_in(parts: DayFilter, year: int) -> list[int]:
    """The matching days of a year, counted from 0 for 1 January."""
    from dateutil.rrule import YEARLY, rrule, weekday

    new_year = date(year, 1, 1)
    plain = [weekday(day) for day, nth in parts.byday if not nth]
    numbered = [weekday(day, nth) for day, nth in parts.byday if nth]
    found = {
        (time.date() - new_year).days
        # Given together, as in MO,1FR, dateutil wants a day to match both.
        for weekdays in filter(None, (plain, numbered))
        for time in rrule(
            YEARLY,
            dtstart=new_year,
            interval=MAXYEAR,
            wkst=parts.wkst,
            bymonth=parts.bymonth or None,
            bymonthday=parts.bymonthday or None,
            byyearday=parts.byyearday or None,
            byweekno=parts.byweekno or None,
            byweekday=weekdays,
        )
    }
    return sorted(found)


def completed(rule: Rule, start: int) -> Rule:
    """The rule with what it leaves unsaid taken from its start, as the RFC prescribes."""
    first = to_datetime(start)
    if not (rule.byday or rule.bymonthday or rule.byyearday or rule.byweekno):
        if rule.freq == "YEARLY":
            rule = rule._replace(bymonth=rule.bymonth or (first.month,), bymonthday=(first.day,))
        elif rule.freq == "MONTHLY":
            rule = rule._replace(bymonthday=(first.day,))
        elif rule.freq == "WEEKLY":
            rule = rule._replace(byday=(Weekday(first.weekday()),))
    return rule._replace(
        byhour=rule.byhour or (tuple(range(24)) if rule.freq == "HOURLY" else (first.hour,)),
        byminute=rule.byminute or (first.minute,),
        bysecond=rule.bysecond or (first.second,),
    )


class RulePattern:
    """The `WallPattern` of a recurrence rule.

    `rule` must be `completed`, and `start` is the wall time that it repeats from. BYSETPOS does not
    count the `holidays`.
    """

    def __init__(self, rule: Rule, start: int, holidays: Holidays | None = None) -> None:
        self._rule = rule
        self._holidays = holidays
        self._start = start
        self._filter = DayFilter.of(rule)
        self.covers_every_hour = len(rule.byhour) == 24 and (
            rule.freq != "HOURLY" or rule.interval == 1
        )
        self._in_hour = [
            minute * 60 + second for minute in rule.byminute for second in rule.bysecond
        ]
        self._times_from_hour = cache(self._times_from_hour_afresh)
        self._times_by_day = cache(self._times_by_day_afresh)
        # A wall time and the first match from it on, which answers for every time between.
        self._known: tuple[int, int, int | None] = (1, 0, None)

        self._end = _END_OF_TIME
        if rule.until and rule.until.is_wall_time:
            self._end = min(self._end, to_instant(rule.until.time) + 1)
        self.last_counted = self._nth(rule.times) if rule.times else None
        if self.last_counted is not None:
            self._end = self.last_counted + 1

    def first_from(self, start: int) -> int | None:
        known_from, known_until, known = self._known
        if not known_from <= start <= known_until:
            days = self._search(start)
            known = next((midnight + times[0] for midnight, times in days), None)
            self._known = (start, start + _YEAR if known is None else known, known)
        return known

    def count(self, start: int, end: int) -> int:
        return sum(len(times) for _, times in self._between(start, end))

    def backwards(self, start: int, end: int) -> Iterator[int]:
        for midnight, times in reversed(list(self._between(start, end))):
            yield from (midnight + time for time in reversed(times))

    def shortest_gap(self) -> int:
        return self._shortest_gap

    @cached_property
    def _shortest_gap(self) -> int:
        """The least gap among the times of its first four years, which hold a leap day."""
        first = self.first_from(self._start) or self._start
        days = list(self._between(first, first + 4 * _YEAR))
        gaps = [
            next_midnight + next_times[0] - midnight - times[-1]
            for (midnight, times), (next_midnight, next_times) in pairwise(days)
        ]
        for times in {id(times): times for _, times in days}.values():
            gaps += [later - time for time, later in pairwise(times)]
        return min(gaps, default=4 * _YEAR)

    def _nth(self, number: int) -> int | None:
        for midnight, times in self._search(self._start):
            if number <= len(times):
                return midnight + times[number - 1]
            number -= len(times)
        return None

    def _search(self, start: int) -> Iterator[tuple[int, Times]]:
        return self._between(start, max(start, self._start) + SEARCH_YEARS * _YEAR)

    def _between(self, start: int, end: int) -> Iterator[tuple[int, Times]]:
        """The midnight of each day that has matches in the span, with those matches."""
        start, end = max(start, self._start), min(end, self._end)
        if start >= end:
            return
        first, last = start // DAY, (end - 1) // DAY
        by_day = self._rule.freq in ("HOURLY", "DAILY")
        for day, times in (self._short_periods if by_day else self._long_periods)(first, last):
            if not first < day < last:
                low, high = (bisect_left(times, wall - day * DAY) for wall in (start, end))
                times = times[low:high]
            if times:
                yield day * DAY, times

    def _short_periods(self, first: int, last: int) -> Iterator[tuple[int, Times]]:
        interval, hourly = self._rule.interval, self._rule.freq == "HOURLY"
        first_day, first_hour = self._start // DAY, self._start // _HOUR
        for chunk in range(first, last + 1, 64):
            for day in self._filter.between(chunk, min(chunk + 64, last + 1)):
                if not hourly:
                    if (day - first_day) % interval == 0:
                        yield day, self._times_by_day(1)[0]
                elif (hour := (first_hour - day * 24) % interval) < 24:
                    yield day, self._times_from_hour(hour)

    def _long_periods(self, first: int, last: int) -> Iterator[tuple[int, Times]]:
        interval, period = self._rule.interval, self._period_of(first)
        period += (self._period_of(self._start // DAY) - period) % interval
        for number in range(period, self._period_of(last) + 1, interval):
            days = self._filter.between(self._first_day_of(number), self._first_day_of(number + 1))
            days = self._working_days(days)
            if any(times := self._times_by_day(len(days))):
                yield from zip(days, times, strict=True)

    def _working_days(self, days: list[int]) -> list[int]:
        """A period's days without its holidays, unless that leaves BYSETPOS none to pick."""
        if not self._holidays:
            return days
        years = {to_date(day).year for day in days[:1] + days[-1:]}
        off = {to_day(day) for year in years for day in self._holidays.in_year(year)}
        working = [day for day in days if day not in off]
        return working if any(self._times_by_day(len(working))) else days

    def _period_of(self, day: int) -> int:
        if self._rule.freq == "WEEKLY":
            return (day + 3 - self._rule.wkst) // 7  # 1970 began on a Thursday
        found = to_date(day)
        return found.year if self._rule.freq == "YEARLY" else found.year * 12 + found.month - 1

    def _first_day_of(self, period: int) -> int:
        if self._rule.freq == "WEEKLY":
            return period * 7 - 3 + self._rule.wkst
        year, month = (period, 0) if self._rule.freq == "YEARLY" else divmod(period, 12)
        return to_day(date(year, month + 1, 1))

    def _times_from_hour_afresh(self, first: int) -> Times:
        """An hourly rule's times on a day whose first period is this hour."""
        hours = [
            hour for hour in range(first, 24, self._rule.interval) if hour in self._rule.byhour
        ]
        chosen = [self._in_hour[index] for index in self._positions(len(self._in_hour))]
        return [hour * _HOUR + time for hour in hours for time in chosen]

    def _times_by_day_afresh(self, days: int) -> Sequence[Times]:
        """The times on each day of a period that has so many matching days."""
        times = [hour * _HOUR + time for hour in self._rule.byhour for time in self._in_hour]
        if not self._rule.bysetpos:
            return [times] * days
        chosen: list[list[int]] = [[] for _ in range(days)]
        for index in self._positions(days * len(times)):
            chosen[index // len(times)].append(times[index % len(times)])
        return chosen

    def _positions(self, size: int) -> Sequence[int]:
        """The indexes that BYSETPOS keeps of a period's times."""
        if not self._rule.bysetpos:
            return range(size)
        indexes = {nth - 1 if nth > 0 else size + nth for nth in self._rule.bysetpos}
        return sorted(index for index in indexes if 0 <= index < size)
