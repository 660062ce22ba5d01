"""A cron expression in a zone."""

from datetime import datetime
from functools import lru_cache

from mcp_cron.errors import CronError
from mcp_cron.text import quoted
from mcp_cron.timing.cron import wording
from mcp_cron.timing.cron.pattern import Pattern
from mcp_cron.timing.cron.syntax import parse_cron
from mcp_cron.timing.wall_schedule import RepeatedTime, WallSchedule
from mcp_cron.timing.zones import zone_named

_MOST_RUNS = 100_000


class CronSchedule(WallSchedule):
    """The slots of an expression in a zone. Get one from `cron_schedule`."""

    def __init__(self, cron: str, timezone: str, repeated_time: RepeatedTime) -> None:
        self._fields = parse_cron(cron)
        super().__init__(Pattern(self._fields), zone_named(timezone), repeated_time)

    def describe(self) -> str:
        return wording.describe(self._fields, self._zone.key)

    def warnings(self, now: datetime) -> list[str]:
        """What may surprise the author: two day fields, and clock changes in the next year."""
        day_fields = wording.day_fields_warning(self._fields)
        return ([day_fields] if day_fields else []) + super().warnings(now)


@lru_cache(maxsize=8192)
def cron_schedule(cron: str, timezone: str, repeated_time: RepeatedTime = "both") -> CronSchedule:
    """Check an expression and a zone, and give their schedule."""
    if repeated_time not in ("both", "first"):
        raise CronError(
            "invalid_argument",
            f"repeated_time {quoted(str(repeated_time))} must be 'both' or 'first'.",
        )
    return CronSchedule(cron, timezone, repeated_time)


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
