"""What every kind of schedule can say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast

from pydantic import with_config

from mcp_cron.agenda.fields import STORED
from mcp_cron.timing.holidays import Holidays
from mcp_cron.timing.slots import NO_SLOTS, Slots
from mcp_cron.timing.zones import zone_named

if TYPE_CHECKING:
    from mcp_cron.agenda.records import Job, Overlap

JobKind = Literal["cron", "timer", "file", "webhook", "job"]  # as callers see it


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Schedule(ABC):
    """When a job is due. The defaults suit a trigger, which has no slots of its own."""

    ARGUMENTS: ClassVar[frozenset[str]]  # those of `update_cron` that apply to this kind
    IS_TRIGGER: ClassVar[bool] = True
    DEFAULT_OVERLAP: ClassVar["Overlap"] = "merge"
    PAYLOAD_TITLE: ClassVar[str] = "The payload"

    kind: str
    timezone: str | None = None

    @property
    def shown_kind(self) -> JobKind:
        return cast(JobKind, self.kind)

    @property
    def recurring(self) -> bool:
        return True

    @property
    def zone_data(self) -> str | None:
        """The version of the zone data, if its slots depend on that."""
        return None

    def with_arguments(self, given: Mapping[str, Any], now: datetime) -> Self:
        """With a tool's arguments applied, each in its stored form."""
        return replace(self, **given)

    @abstractmethod
    def check(self, job: "Job") -> None:
        """Refuse settings that are incomplete, or that this kind cannot honour."""

    def check_computable(self) -> None:
        """Raise `CronError` if it cannot be computed here, as when its zone is unknown."""
        if self.timezone:
            zone_named(self.timezone)

    @abstractmethod
    def describe(self, next_slot: datetime | None) -> str:
        """The schedule in English."""

    @abstractmethod
    def view(self) -> dict[str, Any]:
        """What callers are shown of it, besides its kind and zone. Never a secret."""

    def warnings(self, now: datetime) -> list[str]:
        """What may surprise its author, such as a change of the clocks."""
        return []

    def around(self, holidays: Holidays) -> "Schedule":
        """The schedule as it runs with these holidays, which may move its slots."""
        return self

    def first_slot(self, now: datetime, last_slot: datetime | None) -> datetime | None:
        """The slot of a job that starts afresh. Refuses a time that has passed."""
        return None

    def slot_after(self, moment: datetime, next_slot: datetime | None) -> datetime | None:
        """Where a job goes on from this moment, if `next_slot` was to be its next."""
        return None

    def slots_after(self, slot: datetime) -> Slots:
        """The slots that follow one of its own."""
        return NO_SLOTS

    def shortest_gap(self) -> timedelta | None:
        """The least time between two slots, or None if it does not repeat by itself."""
        return None

    def as_given(self) -> Hashable:
        """A key that is equal for two requests for the same schedule in the same words."""
        return self

    def has_timing_of(self, other: Self) -> bool:
        """Whether an edit from one to the other leaves the coming slots as they are."""
        return self == other
