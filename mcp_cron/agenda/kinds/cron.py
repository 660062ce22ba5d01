"""Due whenever a cron expression matches the wall time of a zone."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, Self

from mcp_cron.agenda.argument_values import (
    check_storable,
    describe_once,
    in_the_past,
    time_or_duration,
)
from mcp_cron.agenda.fields import Instant
from mcp_cron.agenda.kinds.base import Schedule
from mcp_cron.errors import CronError
from mcp_cron.timing.cron.schedule import CronSchedule, cron_schedule
from mcp_cron.timing.holidays import Holidays
from mcp_cron.timing.slots import NO_SLOTS, Slots, Within
from mcp_cron.timing.times import floor_second, format_local, format_utc
from mcp_cron.timing.wall_schedule import RepeatedTime
from mcp_cron.timing.zones import ZONE_DATA

if TYPE_CHECKING:
    from mcp_cron.agenda.records import Job


@dataclass(frozen=True, slots=True, kw_only=True)
class Cron(Schedule):
    """A schedule by a cron expression."""

    ARGUMENTS = frozenset({"cron", "timezone", "recurring", "repeated_time", "starts_at"})
    IS_TRIGGER = False

    kind: Literal["cron"]
    cron: str | None = None
    recurring: bool = True
    repeated_time: RepeatedTime = "both"
    starts_at_utc: Instant | None = None

    @property
    def _calendar(self) -> CronSchedule:
        return cron_schedule(self.cron or "", self.timezone or "", self.repeated_time)

    @property
    def _slots(self) -> Slots:
        return Within(self._calendar, self.starts_at_utc) if self.starts_at_utc else self._calendar

    @property
    def zone_data(self) -> str:
        return ZONE_DATA

    def with_arguments(self, given: Mapping[str, Any], now: datetime) -> Self:
        fields = dict(given)
        if "cron" in fields:
            fields["cron"] = " ".join(fields["cron"].split())
        if "starts_at" in fields:
            fields["starts_at_utc"] = None
        if text := fields.pop("starts_at", None):
            start = time_or_duration(text, fields.get("timezone", self.timezone), "starts_at", now)
            check_storable(start, "starts_at")
            fields["starts_at_utc"] = start
        return replace(self, **fields)

    def check(self, job: "Job") -> None:
        self.check_computable()

    def check_computable(self) -> None:
        _ = self._calendar

    def describe(self, next_slot: datetime | None) -> str:
        if next_slot and not self.recurring:
            return describe_once(next_slot, self.timezone)
        words, start = self._calendar.describe(), self.starts_at_utc
        return f"{words}, from {format_local(start, self.timezone or 'UTC')}" if start else words

    def view(self) -> dict[str, Any]:
        start = self.starts_at_utc and format_utc(self.starts_at_utc)
        return {"cron": self.cron, "repeated_time": self.repeated_time, "starts_at_utc": start}

    def warnings(self, now: datetime) -> list[str]:
        return self._calendar.warnings(max(now, self.starts_at_utc or now))

    def around(self, holidays: Holidays) -> "Cron":
        if not self._calendar.seeks_working_days:
            return self
        return _AroundHolidays(**asdict(self), holidays=holidays)

    def first_slot(self, now: datetime, last_slot: datetime | None) -> datetime:
        if (slot := self._slots.after(max(floor_second(now), last_slot or now))) is None:
            raise CronError("invalid_cron", "That expression has no match in the future.")
        if not self.recurring and slot - now > timedelta(weeks=1):
            # Most likely meant for a time that has just gone, not for next year's.
            for just_gone in self._slots.latest(now - timedelta(days=1), now, 1):
                what = "The time that this expression names"
                raise in_the_past(what, just_gone, self.timezone, now)
        return slot

    def slot_after(self, moment: datetime, next_slot: datetime | None) -> datetime | None:
        return self._slots.after(moment)

    def slots_after(self, slot: datetime) -> Slots:
        return self._slots if self.recurring else NO_SLOTS

    def shortest_gap(self) -> timedelta | None:
        return self._calendar.shortest_gap() if self.recurring else None

    def as_given(self) -> Hashable:
        return replace(self, cron=(self.cron or "").lower())


@dataclass(frozen=True, slots=True, kw_only=True)
class _AroundHolidays(Cron):
    """A schedule whose `W` takes holidays as it takes a weekend. It is never stored."""

    holidays: Holidays

    @property
    def _calendar(self) -> CronSchedule:
        zone = self.timezone or ""
        return cron_schedule(self.cron or "", zone, self.repeated_time, self.holidays)
