"""Sequences of instants that can be searched and counted without walking through them."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol


class Slots(Hashable, Protocol):
    """Spans leave out their start and include their end."""

    def after(self, moment: datetime, /) -> datetime | None: ...

    def count(self, after: datetime, until: datetime, /) -> int: ...

    def latest(self, after: datetime, until: datetime, limit: int, /) -> list[datetime]: ...


@dataclass(frozen=True)
class Interval:
    """Slots a whole number of periods from the anchor, so that lateness never adds up."""

    anchor: datetime
    period: timedelta

    def _index(self, moment: datetime) -> int:
        return (moment - self.anchor) // self.period

    def after(self, moment: datetime) -> datetime:
        return self.anchor + (self._index(moment) + 1) * self.period

    def count(self, after: datetime, until: datetime) -> int:
        return max(0, self._index(until) - self._index(after))

    def latest(self, after: datetime, until: datetime, limit: int) -> list[datetime]:
        indexes = range(self._index(after) + 1, self._index(until) + 1)
        return [self.anchor + index * self.period for index in indexes[-limit:]]


class _NoSlots:
    def after(self, moment: datetime) -> None:
        return None

    def count(self, after: datetime, until: datetime) -> int:
        return 0

    def latest(self, after: datetime, until: datetime, limit: int) -> list[datetime]:
        return []


NO_SLOTS: Slots = _NoSlots()
