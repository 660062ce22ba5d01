"""Days to skip, holidays among them, and what is left of a schedule without them."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from mcp_cron.errors import CronError
from mcp_cron.text import quoted
from mcp_cron.timing.clock_changes import DAY, first_instant_showing, to_datetime, to_day
from mcp_cron.timing.holidays import Holidays, calendar_named, why_region_is_needed
from mcp_cron.timing.slots import SECOND, Slots
from mcp_cron.timing.times import format_date, parse_date
from mcp_cron.timing.words import listed

MOST_TERMS = 200
MOST_CALENDARS = 5
_LONGEST_TEXT = 5000
_LAST_YEAR = 8000
# A schedule whose slots meet so many holidays in a row is taken to have no other days.
_MOST_HOLIDAYS_IN_A_ROW = 40
_ONE_DAY = timedelta(days=1)
_DAYS_AHEAD = {"today": 0, "tomorrow": 1}
_FORMS = "It takes 2030-01-11, 2030-01-11..2030-01-22, holidays:US and next, with commas between."
Range = tuple[date, date]  # both ends included
Span = tuple[datetime, datetime]  # leaves out its start and includes its end, as in `Slots`


class Days(NamedTuple):
    """Ranges of dates and calendars of holidays. `str` gives what `skipped_days` reads."""

    ranges: tuple[Range, ...] = ()  # in order, and apart
    calendars: tuple[str, ...] = ()
    worked: tuple[date, ...] = ()  # the holidays that were taken back, in order

    @property
    def holidays(self) -> Holidays | None:
        return Holidays(self.calendars, self.worked) if self.calendars else None

    @property
    def has_stray_exception(self) -> bool:
        """Whether a holiday is taken back although no holidays are skipped."""
        return bool(self.worked and not self.calendars)

    def __str__(self) -> str:
        ranges = [
            str(first) if first == last else f"{first}..{last}" for first, last in self.ranges
        ]
        calendars = [f"holidays:{code}" for code in self.calendars]
        return ",".join(ranges + calendars + [f"except:{day}" for day in self.worked])

    def describe(self) -> str:
        ranges = [
            format_date(first) + ("" if first == last else f" to {format_date(last)}")
            for first, last in self.ranges
        ]
        if len(ranges) > 5:
            ranges[4:] = [f"{len(ranges) - 4} more dates or ranges"]
        words = listed(ranges + [f"{code} holidays" for code in self.calendars])
        return f"{words} except {listed(map(format_date, self.worked))}" if self.worked else words

    def joined(self, other: "Days") -> "Days":
        """The days of both. Too many ranges or calendars are a `CronError`."""
        skipped_again = {first for first, last in other.ranges if first == last}
        days = Days(
            tuple(_merged(self.ranges + other.ranges)),
            tuple(sorted({*self.calendars, *other.calendars})),
            tuple(sorted({*self.worked} - skipped_again | {*other.worked})),
        )
        if len(days.ranges + days.worked) > MOST_TERMS or len(days.calendars) > MOST_CALENDARS:
            raise _too_many()
        return days

    def without(self, other: "Days") -> "Days":
        """These days, less the other's dates and calendars."""
        ranges = self.ranges
        for start, end in other.ranges:
            before = [
                (first, min(last, start - _ONE_DAY)) for first, last in ranges if first < start
            ]
            after = [(max(first, end + _ONE_DAY), last) for first, last in ranges if last > end]
            ranges = (*before, *after)
        calendars = tuple(code for code in self.calendars if code not in other.calendars)
        worked = tuple(day for day in self.worked if calendars and day not in other.worked)
        return Days(ranges, calendars, worked)

    def holidays_among(self, dates: Iterable[date]) -> tuple[date, ...]:
        """Those of the dates that are skipped only because they are holidays."""
        without_holidays = Days(self.ranges)
        return tuple(
            day
            for day in dates
            if self.between(day, day) and not without_holidays.between(day, day)
        )

    def since(self, day: date) -> "Days":
        """These days, less the ranges that end before that one."""
        return self._replace(
            ranges=tuple(span for span in self.ranges if span[1] >= day),
            # A rule may count the working days of a whole year.
            worked=tuple(it for it in self.worked if it.year >= day.year),
        )

    def between(self, first: date, last: date) -> list[Range]:
        """The ranges and holidays that touch these days, in order and apart."""
        found = [span for span in self.ranges if span[0] <= last and first <= span[1]]
        if holidays := self.holidays:
            for year in range(first.year, last.year + 1):
                found += [(day, day) for day in holidays.in_year(year) if first <= day <= last]
        return _merged(found)


@lru_cache(maxsize=2048)
def skipped_days(text: str, today: date | None = None) -> Days:
    """Read the days of a `skip` argument. `today` gives a meaning to that word and `tomorrow`."""
    if len(text) > _LONGEST_TEXT:
        raise _too_many()
    if not (terms := _terms(text)):
        raise CronError("invalid_argument", f"`skip` names nothing. {_FORMS}")
    ranges, calendars, worked = [], [], []
    for term in terms:
        word, _, code = term.partition(":")
        if word.strip().lower() in ("holidays", "holiday"):
            calendars.append(calendar_named(code.strip()))
        elif word.strip().lower() == "except":
            worked.append(_day(code.strip(), today))
        elif term.lower() != "next":
            ranges.append(_range(term, today))
    return Days().joined(Days(tuple(ranges), tuple(calendars), tuple(worked)))


def single_dates(text: str, today: date | None) -> list[date]:
    """The dates that a `skip` argument names one by one, and not as a range."""
    terms = (term for term in _terms(text) if ".." not in term)
    return [day for term in terms for day, _ in skipped_days(term, today).ranges]


def check_not_over(text: str, today: date) -> None:
    """Refuse a date or a range that has passed, since its year or month is likely a slip."""
    for term in _terms(text):
        for _, last in skipped_days(term, today).ranges:
            if last < today:
                raise CronError(
                    "in_the_past",
                    f"`skip` {quoted(term)} is over: today is {format_date(today)}. Check the year "
                    "and the month.",
                )


def regions_needed(calendars: Collection[str], year: int) -> dict[str, str]:
    """The countries among these whose holidays are incomplete with no region, each with why."""
    with_region = {code.partition("-")[0] for code in calendars if "-" in code}
    found = {
        code: why_region_is_needed(code, year) for code in calendars if code not in with_region
    }
    return {code: why for code, why in found.items() if why}


def check_regions(days: Days, year: int, before: Collection[str] = ()) -> None:
    """Refuse a country that needs a region, unless it is among the calendars from `before`."""
    for code, why in regions_needed(days.calendars, year).items():
        if code not in before:
            raise CronError("invalid_argument", why)


def says_next(text: str) -> bool:
    """Whether a `skip` argument asks to skip the next run."""
    return "next" in _terms(text.lower())


def _terms(text: str) -> list[str]:
    return [term.strip() for term in re.split("[,\n]", text) if term.strip()]


def _day(text: str, today: date | None) -> date:
    if (days_ahead := _DAYS_AHEAD.get(text.strip().lower())) is None:
        return parse_date(text, "skip")
    if today is None:
        raise CronError("invalid_argument", f"`skip` {quoted(text)} needs `timezone`.")
    return today + days_ahead * _ONE_DAY


def _range(term: str, today: date | None) -> Range:
    start, dots, end = term.partition("..")
    try:
        first, last = _day(start, today), _day(end if dots else start, today)
    except CronError as error:
        raise CronError(error.code, f"{error.message} {_FORMS}") from None
    if first > last:
        raise CronError("invalid_argument", f"`skip` {quoted(term)} ends before it begins.")
    if last.year > _LAST_YEAR:
        raise CronError("invalid_argument", f"`skip` must end before the year {_LAST_YEAR}.")
    return first, last


def _too_many() -> CronError:
    return CronError(
        "invalid_argument",
        f"`skip` holds at most {MOST_TERMS} dates or ranges and {MOST_CALENDARS} holiday "
        f"calendars, in {_LONGEST_TEXT:,} characters.",
    )


def _merged(ranges: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + _ONE_DAY:
            merged[-1] = merged[-1][0], max(merged[-1][1], last)
        else:
            merged.append((first, last))
    return merged


@dataclass(frozen=True)
class Skipped:
    """The time in which slots are skipped: some days of a zone, and all up to `through`."""

    days: Days
    zone: ZoneInfo
    through: datetime | None = None

    def spans(self, after: datetime, until: datetime) -> Iterator[Span]:
        """The skipped parts of a span, in order."""
        if self.through and after < self.through:
            yield after, min(self.through, until)
            after = self.through
        if after >= until:
            return
        for first, last in self.days.between(self._date(after) - _ONE_DAY, self._date(until)):
            start, end = max(after, self._end_of(first - _ONE_DAY)), min(until, self._end_of(last))
            if start < end:
                yield start, end

    def first_free(self, slot: datetime | None, later: Slots) -> datetime | None:
        """This slot or, if it is skipped, the first of the `later` ones that is not."""
        if slot and self.through and slot <= self.through:
            slot = later.after(self.through)
        for _ in range(len(self.days.ranges) + _MOST_HOLIDAYS_IN_A_ROW):
            if slot is None or not (found := self.days.between(*[self._date(slot)] * 2)):
                return slot
            slot = later.after(max(slot, self._end_of(found[0][1])))
        return None

    def over_at(self, moment: datetime) -> datetime | None:
        """When the skipped days are over, if this moment lies in them."""
        first = day = self._date(moment)
        while found := self.days.between(day, day):
            day = found[0][1] + _ONE_DAY
        return None if day == first else self._end_of(day - _ONE_DAY) + SECOND

    def _date(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def _end_of(self, day: date) -> datetime:
        return to_datetime(first_instant_showing(self.zone, (to_day(day) + 1) * DAY)) - SECOND


@dataclass(frozen=True)
class Without:
    """The `Slots` that are not skipped. Its cost grows with the skipped days, not the slots."""

    slots: Slots
    skipped: Skipped

    def after(self, moment: datetime) -> datetime | None:
        return self.skipped.first_free(self.slots.after(moment), self.slots)

    def count(self, after: datetime, until: datetime) -> int:
        left_out = sum(self.slots.count(*span) for span in self.skipped.spans(after, until))
        return self.slots.count(after, until) - left_out

    def latest(self, after: datetime, until: datetime, limit: int) -> list[datetime]:
        found: list[datetime] = []
        for start, end in reversed([(after, after), *self.skipped.spans(after, until)]):
            if len(found) < limit:
                found[:0] = self.slots.latest(end, until, limit - len(found))
            until = start
        return found
