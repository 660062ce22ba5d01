"""The instants at which a cron expression is due in a zone, across its clock changes."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Literal

from mcp_cron.errors import CronError
from mcp_cron.text import quoted
from mcp_cron.timing.clock_changes import DAY, Stretch, stretches, to_datetime, to_instant
from mcp_cron.timing.cron import wording
from mcp_cron.timing.cron.pattern import Pattern
from mcp_cron.timing.cron.syntax import parse_cron
from mcp_cron.timing.times import LAST_YEAR
from mcp_cron.timing.zones import zone_named

RepeatedTime = Literal["both", "first"]

_MOST_RUNS = 100_000
_YEAR = 366 * DAY
_LOOK_BACK = 100 * _YEAR
_START_OF_TIME = to_instant(datetime.min.replace(tzinfo=UTC))
_END_OF_TIME = to_instant(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC))


class CronSchedule:
    """The slots of an expression in a zone. Get one from `cron_schedule`.

    A `Pattern` says which wall times match; this class holds the rules that turn them into
    instants. The sentences of `describe` and `warnings` are in `wording`.
    """

    def __init__(self, cron: str, timezone: str, repeated_time: RepeatedTime) -> None:
        self._fields = parse_cron(cron)
        self._zone = zone_named(timezone)
        self._pattern = Pattern(self._fields)
        self._follows_clock = len(self._fields.hours) == 24
        self._both_passes = self._follows_clock or repeated_time == "both"
        self.expression = " ".join(cron.split())
        # An instant and the first slot from it on, which answers for every instant between.
        self._known = (1, 0, datetime.min.replace(tzinfo=UTC))
        # Jobs that share a schedule missed the same slots.
        self._count = lru_cache(maxsize=1)(self._count_afresh)

    def after(self, moment: datetime) -> datetime | None:
        """The first slot strictly after `moment`, or None if that is beyond the year 9998."""
        start = max(to_instant(moment) + 1, _START_OF_TIME)
        known_from, known_until, known = self._known
        if known_from <= start <= known_until:
            return known
        for stretch in stretches(self._zone, start, _END_OF_TIME):
            slot = self._first_in(stretch, start)
            if slot < min(stretch.end, _END_OF_TIME):
                found = to_datetime(slot)
                self._known = (start, slot, found)
                return found
        return None

    def count(self, after: datetime, until: datetime) -> int:
        """How many slots lie in (after, until]. It looks back a century at most."""
        return self._count(*_span(after, until))

    def latest(self, after: datetime, until: datetime, limit: int) -> list[datetime]:
        """The last `limit` of the slots that `count` counts, oldest first."""
        slots = islice(self._backwards(*_span(after, until)), limit)
        return [to_datetime(slot) for slot in slots][::-1]

    def shortest_gap(self) -> timedelta:
        """The least time between two slots, clock changes aside."""
        return timedelta(seconds=self._pattern.shortest_gap())

    def describe(self) -> str:
        return wording.describe(self._fields, self._zone.key)

    def warnings(self, now: datetime) -> list[str]:
        """What may surprise the author: two day fields, and clock changes in the next year."""
        start = to_instant(now) + 1
        found = [wording.day_fields_warning(self._fields)]
        if not self._follows_clock:
            coming = stretches(self._zone, start, min(start + _YEAR, _END_OF_TIME))
            found += [self._change_warning(stretch, start) for stretch in coming]
        return list(dict.fromkeys(filter(None, found)))

    def _first_in(self, stretch: Stretch, start: int) -> int:
        """The first slot from `start` on, were the stretch never to end."""
        if self._makes_up_for_gap(stretch, start):
            return stretch.start
        wall_start, _ = self._wall_span(stretch, start, stretch.end)
        return self._pattern.first_from(wall_start) - stretch.offset

    def _count_afresh(self, start: int, end: int) -> int:
        return sum(
            self._makes_up_for_gap(stretch, start)
            + self._pattern.count(*self._wall_span(stretch, start, end))
            for stretch in stretches(self._zone, start, end)
        )

    def _backwards(self, start: int, end: int) -> Iterator[int]:
        for stretch in stretches(self._zone, start, end, backwards=True):
            for wall in self._pattern.backwards(*self._wall_span(stretch, start, end)):
                yield wall - stretch.offset
            if self._makes_up_for_gap(stretch, start):
                yield stretch.start

    def _wall_span(self, stretch: Stretch, start: int, end: int) -> tuple[int, int]:
        """The wall times that can fire in a stretch, between the instants `start` and `end`."""
        opens = stretch.start if self._both_passes else max(stretch.start, stretch.repeats_until)
        return max(start, opens) + stretch.offset, min(end, stretch.end) + stretch.offset

    def _makes_up_for_gap(self, stretch: Stretch, start: int) -> bool:
        """Whether the stretch opens, not before `start`, with an extra slot for skipped times."""
        if not stretch.skipped or self._follows_clock or stretch.start < start:
            return False
        resumes = stretch.start + stretch.offset
        matches = self._pattern.count
        return bool(
            matches(resumes - stretch.skipped, resumes) and not matches(resumes, resumes + 1)
        )

    def _change_warning(self, stretch: Stretch, start: int) -> str | None:
        resumes = stretch.start + stretch.offset
        if stretch.skipped and stretch.start >= start:
            wall = self._pattern.first_from(resumes - stretch.skipped)
            if wall < resumes:
                return wording.gap_warning(self._zone.key, wall, resumes)
        wall = self._pattern.first_from(max(start, stretch.start) + stretch.offset)
        if wall < stretch.repeats_until + stretch.offset:
            return wording.repeat_warning(self._zone.key, wall, both_passes=self._both_passes)
        return None


def _span(after: datetime, until: datetime) -> tuple[int, int]:
    end = min(to_instant(until) + 1, _END_OF_TIME)
    return max(to_instant(after) + 1, end - _LOOK_BACK, _START_OF_TIME), end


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
