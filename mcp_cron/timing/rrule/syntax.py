"""Reads a recurrence rule, or says what is wrong with it.

dateutil's own reader accepts rules that the RFC forbids, and then fails or searches for seconds.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from mcp_cron.errors import CronError
from mcp_cron.text import quoted

FREQUENCIES = ("YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY")
WEEKDAY_CODES = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")

_LONGEST_TEXT = 1000
_MOST_TIMES_A_DAY = 24 * 60
_EXAMPLE = "'FREQ=WEEKLY;INTERVAL=2;BYDAY=MO' is every second Monday."
# Where the lowest is negative, a value counts from the end, and there is no 0.
_RANGES = {
    "BYSECOND": (0, 59),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYSETPOS": (-366, 366),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", *_RANGES)
_ONLY_WITH = {
    "BYWEEKNO": ("YEARLY",),
    "BYYEARDAY": ("YEARLY", "HOURLY"),
    "BYMONTHDAY": ("YEARLY", "MONTHLY", "DAILY", "HOURLY"),
}


class Weekday(NamedTuple):
    """One term of BYDAY, such as MO or -1FR."""

    day: int  # 0 is Monday
    nth: int = 0  # 0 is each of them, and -1 the last


class Until(NamedTuple):
    """The end of a rule: a wall time in the job's zone, or else an instant in UTC."""

    time: datetime
    is_wall_time: bool


class Rule(NamedTuple):
    """The parts of a rule, under the RFC's names. Each list is in order, and empty if unset."""

    freq: str
    interval: int
    times: int | None  # COUNT
    until: Until | None
    wkst: int
    byday: tuple[Weekday, ...]
    bysecond: tuple[int, ...]
    byminute: tuple[int, ...]
    byhour: tuple[int, ...]
    bymonth: tuple[int, ...]
    bymonthday: tuple[int, ...]
    byyearday: tuple[int, ...]
    byweekno: tuple[int, ...]
    bysetpos: tuple[int, ...]

    @property
    def counts_working_days(self) -> bool:
        """Whether BYSETPOS picks among the days of a five-day week."""
        is_working_week = len(self.byday) == 5 and not any(day.nth for day in self.byday)
        return bool(self.bysetpos) and is_working_week and self.freq not in ("HOURLY", "DAILY")


def refusal(text: str, cause: str) -> CronError:
    return CronError("invalid_argument", f"`rrule` {quoted(text)}: {cause}")


def plain_rule(text: str) -> str:
    """The rule in one spelling: capitals, with no spaces and no `RRULE:`."""
    return "".join(text.upper().split()).removeprefix("RRULE:").strip(";")


@lru_cache(maxsize=2048)
def parse_rule(text: str) -> Rule:
    """Read a rule. One that is malformed, or that the RFC forbids, is a `CronError`."""
    try:
        parts = _parts(text)
        rule = Rule(
            freq=_frequency(parts.get("FREQ")),
            interval=_positive("INTERVAL", parts.get("INTERVAL", "1")),
            times=_positive("COUNT", parts["COUNT"]) if "COUNT" in parts else None,
            until=_until(parts["UNTIL"]) if "UNTIL" in parts else None,
            wkst=_week_start(parts.get("WKST", "MO")),
            byday=_weekdays(parts["BYDAY"]) if "BYDAY" in parts else (),
            **{name.lower(): _numbers(name, parts.get(name)) for name in _RANGES},
        )
        _check_together(rule, parts)
    except ValueError as fault:
        raise refusal(text, str(fault)) from None
    return rule


def _parts(text: str) -> dict[str, str]:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"it is over {_LONGEST_TEXT} characters.")
    plain = plain_rule(text)
    if "DTSTART" in plain or "EXDATE" in plain:
        raise ValueError("give the rule alone. Its start goes in `at`, and exceptions in `skip`.")
    parts: dict[str, str] = {}
    for part in filter(None, plain.split(";")):
        name, _, value = part.partition("=")
        if name not in _PARTS or not value:
            raise ValueError(
                f"{quoted(part)} is not NAME=VALUE, with one of {', '.join(_PARTS)}. {_EXAMPLE}"
            )
        if name in parts:
            raise ValueError(f"it has {name} twice.")
        parts[name] = value
    return parts


def _frequency(value: str | None) -> str:
    if value in ("MINUTELY", "SECONDLY"):
        raise ValueError("a rule is hourly or slower. For a shorter interval, use `every`.")
    if value is None or value not in FREQUENCIES:
        raise ValueError(f"it needs FREQ, one of {', '.join(FREQUENCIES)}. {_EXAMPLE}")
    return value


def _positive(name: str, value: str) -> int:
    if not re.fullmatch("0*[1-9][0-9]{0,8}", value):
        raise ValueError(f"{name} must be a whole number from 1 to 999999999.")
    return int(value)


def _until(value: str) -> Until:
    compact = value.replace("-", "").replace(":", "")
    if found := re.fullmatch("([0-9]{8})(?:(T[0-9]{6})(Z)?)?", compact):
        with suppress(ValueError):
            time = datetime.fromisoformat(found[1] + (found[2] or "T235959"))
            return Until(time.replace(tzinfo=UTC), is_wall_time=not found[3])
    raise ValueError("UNTIL must be a date that exists, such as 20301231 or 20301231T170000Z.")


def _week_start(value: str) -> int:
    if value not in WEEKDAY_CODES:
        raise ValueError(f"WKST takes one of {', '.join(WEEKDAY_CODES)}.")
    return WEEKDAY_CODES.index(value)


def _weekdays(value: str) -> tuple[Weekday, ...]:
    weekdays = set()
    for term in value.split(","):
        nth, code = term[:-2], term[-2:]
        if code not in WEEKDAY_CODES or not re.fullmatch("([+-]?0?[1-9][0-9]?)?", nth):
            raise ValueError(
                f"BYDAY takes {', '.join(WEEKDAY_CODES)}, 2FR for the second Friday or -1FR for "
                f"the last; not {quoted(term)}."
            )
        weekdays.add(Weekday(WEEKDAY_CODES.index(code), int(nth or 0)))
    return tuple(sorted(weekdays))


def _numbers(name: str, value: str | None) -> tuple[int, ...]:
    low, high = _RANGES[name]
    numbers = set()
    for term in value.split(",") if value else ():
        number = int(term) if re.fullmatch("[+-]?[0-9]{1,3}", term) else None
        if number is None or not low <= number <= high or (low < 0 and number == 0):
            takes = f"1 to {high}, or -1 to {low} from the end" if low < 0 else f"{low} to {high}"
            raise ValueError(f"{name} takes {takes}, with commas; not {quoted(term)}.")
        numbers.add(number)
    return tuple(sorted(numbers))


def _check_together(rule: Rule, parts: dict[str, str]) -> None:
    if rule.times and rule.until:
        raise ValueError("it takes COUNT or UNTIL, not both.")
    for name, frequencies in _ONLY_WITH.items():
        if name in parts and rule.freq not in frequencies:
            raise ValueError(f"{name} goes only with FREQ={' or '.join(frequencies)}.")
    if rule.bysetpos and sum(name.startswith("BY") for name in parts) == 1:
        raise ValueError("BYSETPOS chooses among the times of another BY part, and there is none.")
    if nth := max((abs(weekday.nth) for weekday in rule.byday), default=0):
        if rule.freq not in ("MONTHLY", "YEARLY") or rule.byweekno:
            raise ValueError("a number in BYDAY needs FREQ=MONTHLY, or YEARLY without BYWEEKNO.")
        if nth > (53 if rule.freq == "YEARLY" and not rule.bymonth else 5):
            raise ValueError("a month has at most 5 of each weekday, and a year 53.")
    hours = len(rule.byhour) or (24 if rule.freq == "HOURLY" else 1)
    if hours * (len(rule.byminute) or 1) * (len(rule.bysecond) or 1) > _MOST_TIMES_A_DAY:
        raise ValueError(f"it names over {_MOST_TIMES_A_DAY:,} times a day. Use `every`.")
