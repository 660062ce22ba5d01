"""A recurrence rule with a start and a zone, and its description in English."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

from mcp_cron.timing.clock_changes import DAY, to_datetime, to_instant
from mcp_cron.timing.holidays import Holidays
from mcp_cron.timing.rrule.pattern import SEARCH_YEARS, RulePattern, completed
from mcp_cron.timing.rrule.syntax import Rule, Weekday, parse_rule, refusal
from mcp_cron.timing.slots import Within
from mcp_cron.timing.times import FIRST_YEAR, LAST_YEAR, format_date
from mcp_cron.timing.wall_schedule import RepeatedTime, WallSchedule
from mcp_cron.timing.words import MONTHS, WEEKDAYS, listed, numeral, ordinal
from mcp_cron.timing.zones import zone_named

_UNITS = {"YEARLY": "year", "MONTHLY": "month", "WEEKLY": "week", "DAILY": "day", "HOURLY": "hour"}
_WORKING_WEEK = tuple(map(Weekday, range(5)))
_MOST_TIMES_LISTED = 8


def describe(rule: Rule) -> str:
    """The rule's days and times in English, without its start and end. It must be `completed`."""
    unit = _UNITS[rule.freq]
    every = f"Every {unit}" if rule.interval == 1 else f"Every {rule.interval:,} {unit}s"
    words = " ".join([every, *_days(rule), _times(rule)])
    if rule.bysetpos:
        words += f", but only the {_ordinals(rule.bysetpos)} of these in each {unit}"
    return words


def _ordinals(numbers: Iterable[int]) -> str:
    return listed(map(ordinal, sorted(numbers, key=lambda number: (number < 0, number))))


def _days(rule: Rule) -> list[str]:
    days = []
    if rule.bymonthday:
        noun = "day of the month" if min(rule.bymonthday) < 0 else ""
        numbers = _ordinals(rule.bymonthday) if noun else listed(map(numeral, rule.bymonthday))
        days.append(f"the {numbers} {noun}".strip())
    if rule.byyearday:
        days.append(f"the {_ordinals(rule.byyearday)} day of the year")
    if rule.byday:
        days.append(_weekdays(rule.byday))
    phrases = [f"on {' if it is '.join(days)}"] if days else []
    if rule.byweekno:
        phrases.append(f"{'in' if days else 'on each day of'} the {_ordinals(rule.byweekno)} week")
    if rule.bymonth:
        phrases.append(f"in {listed(MONTHS[month - 1] for month in rule.bymonth)}")
    return phrases


def _weekdays(weekdays: tuple[Weekday, ...]) -> str:
    if weekdays == _WORKING_WEEK:
        return "Monday to Friday"
    return listed(
        (f"the {ordinal(nth)} " if nth else "") + WEEKDAYS[(day + 1) % 7] for day, nth in weekdays
    )


def _times(rule: Rule) -> str:
    seconds = "" if rule.bysecond == (0,) else f" and second {listed(rule.bysecond)}"
    number = len(rule.byhour) * len(rule.byminute) * len(rule.bysecond)
    if rule.freq == "HOURLY" or number > _MOST_TIMES_LISTED:
        hours = f" of hour {listed(rule.byhour)}" if len(rule.byhour) < 24 else ""
        each = "" if hours or rule.freq == "HOURLY" else " of every hour"
        return f"at minute {listed(rule.byminute)}{seconds}{hours}{each}"
    times = (
        to_datetime(hour * 3600 + minute * 60 + second).strftime("%H:%M:%S" if seconds else "%H:%M")
        for hour in rule.byhour
        for minute in rule.byminute
        for second in rule.bysecond
    )
    return f"at {listed(times)}"


class RuleSchedule:
    """The slots of a recurrence rule in a zone. Get one from `rule_schedule`."""

    def __init__(
        self,
        text: str,
        at: datetime,
        timezone: str,
        repeated_time: RepeatedTime,
        holidays: Holidays | None,
    ) -> None:
        start = to_instant(at.replace(tzinfo=UTC))
        self._rule = rule = completed(parse_rule(text), start)
        self._zone = zone_named(timezone)
        self._pattern = RulePattern(rule, start, holidays)
        self.counts_working_days = rule.counts_working_days
        if (first := self._pattern.first_from(start)) is None:
            end = "its UNTIL" if rule.until else f"{SEARCH_YEARS} years later"
            raise refusal(text, f"it matches no time from {_wall_words(start)} to {end}.")
        if rule.times and self._pattern.last_counted is None:
            raise refusal(text, f"its COUNT is not reached in {SEARCH_YEARS} years. Leave it out.")
        self._first = first
        self._calendar = WallSchedule(self._pattern, self._zone, repeated_time)
        self.shortest_gap = self._calendar.shortest_gap
        # No zone is a day ahead, so a search need not look at the years before a distant start.
        last = rule.until.time if rule.until and not rule.until.is_wall_time else None
        self.slots = Within(self._calendar, to_datetime(first - DAY), last)

    def describe(self) -> str:
        words = f"{describe(self._rule)}, from {format_date(to_datetime(self._first))}"
        if self._pattern.last_counted is not None:
            times = "once" if self._rule.times == 1 else f"{self._rule.times:,} times"
            words += f", {times}, ending {_wall_words(self._pattern.last_counted)}"
        elif (until := self._rule.until) and FIRST_YEAR <= until.time.year <= LAST_YEAR:
            end = until.time if until.is_wall_time else until.time.astimezone(self._zone)
            words += f" until {format_date(end)} {end:%H:%M}"
        return f"{words} ({self._zone.key})"

    def warnings(self, now: datetime) -> list[str]:
        """What may surprise the author: clock changes, and months that lack the day."""
        found = self._calendar.warnings(now)
        days = self._rule.bymonthday
        if self._rule.freq == "MONTHLY" and days and min(days) > 28 and not self._rule.bymonth:
            found.append(
                f"A month with no day {min(days)} has no run. BYMONTHDAY=-1 is a month's last day."
            )
        return found


def _wall_words(wall: int) -> str:
    return f"{format_date(to_datetime(wall))} {to_datetime(wall):%H:%M}"


@lru_cache(maxsize=2048)
def rule_schedule(
    text: str,
    at: datetime,
    timezone: str,
    repeated_time: RepeatedTime = "both",
    holidays: Holidays | None = None,
) -> RuleSchedule:
    """Check a rule, and give its schedule. `at` is the wall time that it repeats from."""
    return RuleSchedule(text, at, timezone, repeated_time, holidays)
