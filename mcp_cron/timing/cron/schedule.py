"""A cron expression in a zone: its times, and its description in English."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

from mcp_cron.errors import CronError
from mcp_cron.text import quoted
from mcp_cron.timing.clock_changes import DAY
from mcp_cron.timing.cron.days import LAST, Days
from mcp_cron.timing.cron.syntax import Fields, parse_cron
from mcp_cron.timing.holidays import Holidays
from mcp_cron.timing.wall_schedule import RepeatedTime, WallSchedule
from mcp_cron.timing.words import WEEKDAYS, numeral, ordinal
from mcp_cron.timing.zones import zone_named

_MOST_RUNS = 100_000


class Pattern:
    """The `WallPattern` of a cron expression.

    Wall times are seconds since 1970. A span includes its `start` but not its `end`.
    """

    def __init__(self, fields: Fields, holidays: Holidays | None = None) -> None:
        rules = (it._replace(holidays=holidays) if it.working else it for it in fields.day_rules)
        self._days = Days(tuple(rules), fields.months)
        self._hours = fields.hours
        self._minutes = fields.minutes
        self._per_day = len(fields.hours) * len(fields.minutes)
        self.covers_every_hour = len(fields.hours) == 24

    def first_from(self, start: int) -> int:
        day, gone = self._place(start)
        if gone == self._per_day:
            day, gone = day + 1, 0
        found = self._days.first_from(day)
        return found * DAY + self._time_of_day(gone if found == day else 0)

    def count(self, start: int, end: int) -> int:
        if start >= end:
            return 0
        (first, before_start), (last, before_end) = self._place(start), self._place(end)
        if first == last and before_start == before_end:
            return 0
        mask = self._days.mask(first, last + 1)
        too_early = before_start if mask & 1 else 0
        too_late = self._per_day - before_end if mask >> (last - first) else 0
        return mask.bit_count() * self._per_day - too_early - too_late

    def backwards(self, start: int, end: int) -> Iterator[int]:
        if start >= end:
            return
        (first, before_start), (last, before_end) = self._place(start), self._place(end)
        for day in self._days.backwards(first, last + 1):
            low = before_start if day == first else 0
            high = before_end if day == last else self._per_day
            for index in reversed(range(low, high)):
                yield day * DAY + self._time_of_day(index)

    def shortest_gap(self) -> int:
        minutes_span = (self._minutes[-1] - self._minutes[0]) * 60
        day_span = self._time_of_day(self._per_day - 1) - self._time_of_day(0)
        gaps = [self._days.shortest_gap() * DAY - day_span]
        gaps += [(later - hour) * 3600 - minutes_span for hour, later in pairwise(self._hours)]
        gaps += [(later - minute) * 60 for minute, later in pairwise(self._minutes)]
        return min(gaps)

    def _place(self, wall: int) -> tuple[int, int]:
        """The day of a wall time, and how many of the times of day come before it."""
        day, second = divmod(wall, DAY)
        hour, minute = divmod((second + 59) // 60, 60)
        hours_gone = bisect_left(self._hours, hour)
        minutes_gone = bisect_left(self._minutes, minute) if hour in self._hours else 0
        return day, hours_gone * len(self._minutes) + minutes_gone

    def _time_of_day(self, index: int) -> int:
        hour, minute = divmod(index, len(self._minutes))
        return self._hours[hour] * 3600 + self._minutes[minute] * 60


@lru_cache(maxsize=4096)
def describe(fields: Fields, timezone: str) -> str:
    """The schedule in English, with its zone."""
    from cronsim.explain import explain

    minute, hour, day, month, weekday = fields.plain
    # cronsim joins the two day fields with "and", takes an L in a list for a number, and has no
    # words for W. So it is asked about each choice alone, and about L in place of a W.
    terms = day.split(",")
    special = [term for term in dict.fromkeys(terms) if term[-1] in "LW"]
    numbered = ",".join(term for term in terms if term not in ("*", *special))
    choices = [(f"{numbered} {month} *", "L")] if numbered else []
    choices += [(f"L {month} *", term) for term in special]
    choices += [(f"* {month} {weekday}", "L")] if weekday != "*" or not choices else []
    phrases: list[str] = []
    for days, term in choices:
        phrase = explain(f"* * {days}" if phrases else f"{minute} {hour} {days}")
        phrase = phrase.replace("the last day", _special_day(term))
        phrases.append(phrase.removeprefix("Every minute ") if phrases else phrase)
    return f"{' or '.join(phrases)} ({timezone})"


def _special_day(term: str) -> str:
    if term.startswith("L"):
        return "the last weekday" if term == "LW" else "the last day"
    return f"the weekday nearest the {numeral(int(term[:-1]))}"


def day_fields_warning(fields: Fields) -> str | None:
    """A warning if both day fields are set, since a day then needs to match only one."""
    minute, hour, day, month, weekday = fields.plain
    if "*" in (day, weekday):
        return None
    warning = (
        "Both day fields are set, so it runs on every day that matches either one, "
        "not only on days that match both."
    )
    nth = _week_of_month(fields)
    if nth is None or not re.fullmatch("[0-7]", weekday):
        return f"{warning} To use only one, set the other to *; 1#1 is a month's first Monday."
    suffix = "L" if nth == LAST else f"#{nth}"
    return (
        f"{warning} For only the {ordinal(nth)} {WEEKDAYS[int(weekday) % 7]} of the month, "
        f"use '{minute} {hour} * {month} {weekday}{suffix}'."
    )


def _week_of_month(fields: Fields) -> int | None:
    """Which week the days of the month spell out, as `8-14` does the second."""
    days = sorted(rule.day for rule in fields.day_rules if rule.day and not rule.working)
    for nth in range(1, 6):
        if days == list(range(7 * nth - 6, min(7 * nth, 31) + 1)):
            return nth
    return LAST if days == list(range(25, 32)) else None


class CronSchedule(WallSchedule):
    """The slots of an expression in a zone. Get one from `cron_schedule`."""

    def __init__(
        self, cron: str, timezone: str, repeated_time: RepeatedTime, holidays: Holidays | None
    ) -> None:
        self._fields = parse_cron(cron)
        super().__init__(Pattern(self._fields, holidays), zone_named(timezone), repeated_time)
        self.seeks_working_days = any(rule.working for rule in self._fields.day_rules)

    def describe(self) -> str:
        return describe(self._fields, self._zone.key)

    def warnings(self, now: datetime) -> list[str]:
        """What may surprise the author: two day fields, and clock changes in the next year."""
        day_fields = day_fields_warning(self._fields)
        return ([day_fields] if day_fields else []) + super().warnings(now)


@lru_cache(maxsize=8192)
def cron_schedule(
    cron: str, timezone: str, repeated_time: RepeatedTime = "both", holidays: Holidays | None = None
) -> CronSchedule:
    """Check an expression and a zone, and give their schedule. `W` avoids the `holidays`."""
    if repeated_time not in ("both", "first"):
        raise CronError(
            "invalid_argument",
            f"repeated_time {quoted(str(repeated_time))} must be 'both' or 'first'.",
        )
    return CronSchedule(cron, timezone, repeated_time, holidays)


def next_runs(
    cron: str,
    timezone: str,
    after: datetime,
    count: int = 1,
    repeated_time: RepeatedTime = "both",
) -> list[datetime]:
    """The next `count` times, in UTC, at which `cron` is due in `timezone`.

    They are strictly later than `after`, which must be aware. `repeated_time` says whether a
    wall time that a clock change repeats is due in `"both"` passes or only the `"first"`. The
    list is shorter only where it would pass the year 9998. Raises `CronError` for bad input.
    """
    for name, text in (("cron", cron), ("timezone", timezone), ("repeated_time", repeated_time)):
        if not isinstance(text, str):
            raise CronError("invalid_argument", f"{name} must be a str, not {type(text).__name__}.")
    schedule = cron_schedule(cron, timezone, repeated_time)
    if not isinstance(after, datetime) or after.utcoffset() is None:
        raise CronError(
            "invalid_argument", "after must be a datetime with a zone, such as datetime.now(UTC)."
        )
    if type(count) is not int or not 1 <= count <= _MOST_RUNS:
        raise CronError("invalid_argument", f"count must be a whole number from 1 to {_MOST_RUNS}.")
    runs: list[datetime] = []
    while len(runs) < count and (slot := schedule.after(runs[-1] if runs else after)):
        runs.append(slot)
    return runs
