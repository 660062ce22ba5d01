"""The `since` and `until` of a listing."""

from datetime import datetime, timedelta

from mcp_cron.errors import CronError
from mcp_cron.text import quoted
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.times import (
    bare_date,
    floor_second,
    format_utc,
    looks_like_time,
    parse_time,
)
from mcp_cron.timing.zones import zone_named

SECOND = timedelta(seconds=1)


def parse_past_range(
    since: str | None, until: str | None, timezone: str | None, now: datetime
) -> tuple[datetime | None, datetime | None]:
    """Each is a time, or a duration ago. A bare date includes the whole day."""
    if timezone:
        zone_named(timezone)
    start = _bound(since, timezone, now, "since") if since else None
    end = _bound(until, timezone, now, "until") if until else None
    if start and end and start > end:
        raise CronError(
            "invalid_argument",
            f"since {quoted(since)} is {format_utc(start)}, which is after until {quoted(until)}, "
            f"{format_utc(end)}.",
            mend={"since": until, "until": since},
        )
    return start, end


def _bound(text: str, timezone: str | None, now: datetime, argument: str) -> datetime:
    if day := bare_date(text):
        if argument == "until":
            return parse_time(f"{day + timedelta(days=1)} 00:00", timezone, argument) - SECOND
        return parse_time(f"{day} 00:00", timezone, argument)
    if looks_like_time(text):
        return parse_time(text, timezone, argument)
    duration = text.lower().removesuffix("ago").strip()
    return floor_second(now) - parse_duration(duration or text, argument)
