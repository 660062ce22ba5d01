"""Due at the times of a recurrence rule. To callers it is a timer that has an `rrule`."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, Self

from mcp_cron.agenda.argument_values import check_storable, time_argument
from mcp_cron.agenda.fields import WallTime
from mcp_cron.agenda.kinds.base import JobKind, Schedule
from mcp_cron.agenda.kinds.timer import check_at_and_after
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.holidays import Holidays
from mcp_cron.timing.rrule.schedule import RuleSchedule, rule_schedule
from mcp_cron.timing.rrule.syntax import parse_rule, plain_rule
from mcp_cron.timing.slots import Slots
from mcp_cron.timing.times import (
    ceil_second,
    floor_second,
    format_utc,
    from_wall_time,
    parse_wall_time,
    to_wall_time,
)
from mcp_cron.timing.wall_schedule import RepeatedTime
from mcp_cron.timing.zones import ZONE_DATA

if TYPE_CHECKING:
    from mcp_cron.agenda.records import Job


@dataclass(frozen=True, slots=True, kw_only=True)
class Recurrence(Schedule):
    """A schedule by a recurrence rule."""

    ARGUMENTS = frozenset({"rrule", "at", "after", "every", "timezone", "repeated_time"})
    IS_TRIGGER = False

    kind: Literal["rrule"]
    rrule: str = ""
    at_local: WallTime | None = None  # a wall time, so that it keeps its hour in any zone
    at_given: bool = False  # if not, it depends on when the request was made
    repeated_time: RepeatedTime = "both"

    @property
    def shown_kind(self) -> JobKind:
        return "timer"

    @property
    def zone_data(self) -> str:
        return ZONE_DATA

    @property
    def _calendar(self) -> RuleSchedule:
        return self._calendar_around(None)

    def _calendar_around(self, holidays: Holidays | None) -> RuleSchedule:
        if self.at_local is None:
            raise CronError("invalid_argument", "The rule has no start. Give it `at`.")
        zone = self.timezone or ""
        return rule_schedule(self.rrule, self.at_local, zone, self.repeated_time, holidays)

    def with_arguments(self, given: Mapping[str, Any], now: datetime) -> Self:
        fields = dict(given)
        at, after = fields.pop("at", None), fields.pop("after", None)
        check_at_and_after(at, after)
        refuse_if("every" in fields, "Give `rrule` or `every`, not both.")
        if "rrule" in fields:
            parse_rule(fields["rrule"])
            fields["rrule"] = plain_rule(fields["rrule"])
        if not (zone := fields.get("timezone", self.timezone)):
            message = "`rrule` needs `timezone`, such as 'America/New_York', whose clock it is on."
            raise CronError("invalid_argument", message)
        if at:
            check_storable(time_argument(at, zone, "at", now), "at")
            fields |= {"at_local": parse_wall_time(at, zone, "at", now), "at_given": True}
        elif after:
            start = ceil_second(now) + parse_duration(after, "after")
            fields |= {"at_local": to_wall_time(start, zone), "at_given": True}
        elif self.at_local is None:
            minute = floor_second(now).replace(second=0) + timedelta(minutes=1)
            fields["at_local"] = to_wall_time(minute, zone)
        return replace(self, **fields)

    def check(self, job: "Job") -> None:
        self.check_computable()

    def check_computable(self) -> None:
        _ = self._calendar

    def describe(self, next_slot: datetime | None) -> str:
        return self._calendar.describe()

    def view(self) -> dict[str, Any]:
        try:
            at = self.at_local and format_utc(from_wall_time(self.at_local, self.timezone or ""))
        except CronError:  # its zone is unknown here
            at = None
        return {"rrule": self.rrule, "at_utc": at, "repeated_time": self.repeated_time}

    def warnings(self, now: datetime) -> list[str]:
        return self._calendar.warnings(now)

    def around(self, holidays: Holidays) -> "Recurrence":
        if not self._calendar.counts_working_days:
            return self
        return _AroundHolidays(**asdict(self), holidays=holidays)

    def first_slot(self, now: datetime, last_slot: datetime | None) -> datetime:
        if slot := self._calendar.slots.after(max(floor_second(now), last_slot or now)):
            return slot
        raise CronError("in_the_past", f"`rrule` has no time left. {self._calendar.describe()}.")

    def slot_after(self, moment: datetime, next_slot: datetime | None) -> datetime | None:
        return self._calendar.slots.after(moment)

    def slots_after(self, slot: datetime) -> Slots:
        return self._calendar.slots

    def shortest_gap(self) -> timedelta:
        return self._calendar.shortest_gap()

    def as_given(self) -> Hashable:
        return self if self.at_given else replace(self, at_local=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class _AroundHolidays(Recurrence):
    """A rule whose BYSETPOS takes holidays as it takes a weekend. It is never stored."""

    holidays: Holidays

    @property
    def _calendar(self) -> RuleSchedule:
        return self._calendar_around(self.holidays)
