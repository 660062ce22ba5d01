"""Points in time, as people and programs write them."""

import re
from datetime import UTC, date, datetime, timedelta

from mcp_cron.errors import CronError
from mcp_cron.text import quoted
from mcp_cron.timing.clock_changes import first_instant_showing, to_datetime, to_instant
from mcp_cron.timing.words import MONTH_NUMBERS, MONTHS, WEEKDAY_NUMBERS, WEEKDAYS
from mcp_cron.timing.zones import zone_named

# A year short of what datetime holds at each end, so that every zone can show every time.
FIRST_YEAR, LAST_YEAR = 2, 9998

_LONGEST_TEXT = 200
_SPELLINGS = "Write it like '2030-03-01T09:00:00Z', or '2030-03-01 09:00' with `timezone`."

_YEAR = r"(?P<year>[0-9]{4})"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_MONTH_NAME = rf"(?P<month>{'|'.join(MONTH_NUMBERS)})\.?"
_WEEKDAY = rf"(?:(?P<weekday>{'|'.join(WEEKDAY_NUMBERS)}),? )?"
_THEN_CLOCK = r"(?:(?:t|,? at |,? )(?P<clock>.+))?"
_DATES = (
    rf"{_WEEKDAY}{_YEAR}[-/.](?P<month>[0-9]{{1,2}})[-/.]{_DAY}{_THEN_CLOCK}",
    rf"{_WEEKDAY}{_DAY}[ -]{_MONTH_NAME},?[ -]{_YEAR}{_THEN_CLOCK}",
    rf"{_WEEKDAY}{_MONTH_NAME} {_DAY},? {_YEAR}{_THEN_CLOCK}",
)
_CLOCK = (
    r"(?P<hour>[0-9]{1,2})"
    r"(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?P<zone>[a-z+-].*)?"
)
_OFFSET = r"z|utc|gmt|(?:utc|gmt)?([+-])([01]?[0-9]|2[0-3])(?::?([0-5][0-9]))?"
_YEAR_LAST = rf"([0-9]{{1,2}})[-/.]([0-9]{{1,2}})[-/.]{_YEAR}{_THEN_CLOCK}"


class _UnreadableError(Exception):
    """Why a text is not a time, worded to follow that text, and what was plainly meant."""

    def __init__(self, cause: str, meant: str | None = None) -> None:
        super().__init__(cause)
        self.meant = meant


def parse_time(text: str, timezone: str | None, argument: str = "at") -> datetime:
    """Read a time with an offset, or a wall time in `timezone`. Fractions round up.

    As with cron, a wall time that a clock change skips is the first instant after the gap. One
    that it repeats is the first pass.
    """
    try:
        day, clock = _read_date(_plain(text))
        seconds, round_up, written_zone = _read_clock(clock, day)
        wall = to_instant(datetime(day.year, day.month, day.day, tzinfo=UTC)) + seconds
        if written_zone and written_zone != (timezone or "").lower():
            return to_datetime(wall - _read_offset(written_zone) + round_up)
    except _UnreadableError as fault:
        mend = {argument: fault.meant} if fault.meant else None
        raise CronError(
            "invalid_argument", f"`{argument}` {quoted(text)} {fault}", mend=mend
        ) from None
    if not timezone:
        raise CronError(
            "invalid_argument",
            f"`{argument}` {quoted(text)} has no offset, and no `timezone` says whose clock it is "
            "on. Give one, such as 'America/New_York', or end the time with an "
            "offset, such as 'Z' or '-05:00'.",
        )
    return to_datetime(first_instant_showing(zone_named(timezone), wall) + round_up)


def looks_like_time(text: str) -> bool:
    """Whether `text` is an attempt at a point in time, valid or not, rather than a duration."""
    plain = _plain(text)
    numeric = re.search(r"[0-9]:[0-9]|[0-9][-/.][0-9]+[-/.][0-9]|[0-9] ?[ap]m\b", plain)
    return bool(numeric) or any(word in MONTH_NUMBERS for word in re.findall("[a-z]+", plain))


def with_midnight(text: str) -> str:
    """A bare date as the time at which it begins. Any other text is left as it is."""
    return f"{text} 00:00" if re.fullmatch(r"[0-9-]+", text.strip()) else text


def bare_date(text: str) -> date | None:
    """The day, if the text is a date with no time of day."""
    try:
        day, clock = _read_date(_plain(text))
    except _UnreadableError:
        return None
    return None if clock else day


def floor_second(moment: datetime) -> datetime:
    return moment.replace(microsecond=0) if moment.microsecond else moment


def ceil_second(moment: datetime) -> datetime:
    return floor_second(moment) + timedelta(seconds=1) if moment.microsecond else moment


def format_utc(moment: datetime) -> str:
    """Such as `2026-06-01T01:00:00Z`."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def format_local(moment: datetime, timezone: str) -> str:
    """Such as `Mon 2026-06-01 09:00 Asia/Shanghai`. A time shown twice has its offset too."""
    zone = zone_named(timezone)
    local = moment.astimezone(zone)
    clock = local.time().isoformat("seconds" if local.second else "minutes")
    repeated = local.utcoffset() != local.replace(fold=1 - local.fold).utcoffset()
    offset = f" (UTC{local.isoformat(timespec='seconds')[19:]})" if repeated else ""
    return f"{format_date(local)} {clock} {zone.key}{offset}"


def format_date(day: date) -> str:
    """Such as `Mon 2026-06-01`."""
    return f"{WEEKDAYS[day.isoweekday() % 7][:3]} {day.isoformat()[:10]}"


def _plain(text: str) -> str:
    return " ".join(text.lower().split()) if len(text) <= _LONGEST_TEXT else ""


def _read_date(plain: str) -> tuple[date, str]:
    """The date at the start of `plain`, and the rest."""
    found = next(filter(None, (re.fullmatch(pattern, plain) for pattern in _DATES)), None)
    if not found:
        raise _not_a_date(plain)
    clock = found["clock"] or ""

    year, month = int(found["year"]), MONTH_NUMBERS.get(found["month"]) or int(found["month"])
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise _UnreadableError(f"is outside the years {FIRST_YEAR} to {LAST_YEAR}. {_SPELLINGS}")
    if not 1 <= month <= 12:
        raise _UnreadableError(f"has month {month}; the order is year, month, day. {_SPELLINGS}")
    last = date(year + month // 12, month % 12 + 1, 1) - timedelta(days=1)
    if not 1 <= int(found["day"]) <= last.day:
        raise _UnreadableError(
            f"does not exist: {MONTHS[month - 1]} {year} has days 1 to {last.day}, "
            f"so its last is {last}.",
        )
    day = last.replace(day=int(found["day"]))
    if found["weekday"] and WEEKDAY_NUMBERS[found["weekday"]] != day.isoweekday() % 7:
        raise _UnreadableError(f"names the wrong weekday: that date is {format_date(day)}.")
    return day, clock


def _not_a_date(plain: str) -> _UnreadableError:
    found = re.fullmatch(_YEAR_LAST, plain)
    if not found:
        return _UnreadableError(f"is not a date with a year and a time of day. {_SPELLINGS}")
    first, second = int(found[1]), int(found[2])
    readings = [
        f"{found['year']}-{month:02}-{day:02} {(found['clock'] or '09:00').upper()}"
        for month, day in dict.fromkeys([(first, second), (second, first)])
        if 1 <= month <= 12
    ]
    advice = f"Write {' or '.join(map(quoted, readings))}." if readings else _SPELLINGS
    return _UnreadableError(
        f"has its year last, which is ambiguous: day or month could come first. {advice}",
        readings[0] if len(readings) == 1 and found["clock"] else None,
    )


def _read_clock(clock: str, day: date) -> tuple[int, bool, str | None]:
    """The whole seconds since midnight, whether more is left over, and what follows them."""
    found = re.fullmatch(_CLOCK, clock)
    if not found or not (found["minute"] or found["half"]):
        raise _UnreadableError(f"needs a time of day, such as '{day} 09:00'.")
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    # RFC 3339 allows a 60th second, for leap seconds.
    if hour not in (range(1, 13) if found["half"] else range(24)) or minute > 59 or second > 60:
        raise _UnreadableError(
            f"has no such time of day; they run from '{day} 00:00' to '{day} 23:59:59'."
        )
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    left_over = second == 60 or bool(int(found["fraction"] or 0))
    return hour * 3600 + minute * 60 + min(second, 59), left_over, found["zone"]


def _read_offset(written: str) -> int:
    found = re.fullmatch(_OFFSET, written)
    if not found:
        raise _UnreadableError(
            "does not end in an offset such as 'Z' or '-05:00'. A zone's name goes in `timezone`, "
            f"such as 'America/New_York'. {_SPELLINGS}"
        )
    sign, hours, minutes = found.groups("0")
    return (int(hours) * 3600 + int(minutes) * 60) * (-1 if sign == "-" else 1)
