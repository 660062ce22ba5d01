"""What an identity's runners have used in the last 24 hours, such as turns or dollars."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from math import ceil
from threading import Lock
from time import time
from typing import Annotated, NamedTuple
from uuid import uuid4

from pydantic import Field

from mcp_cron.errors import CronError
from mcp_cron.stores.base import KeyValueStore
from mcp_cron.stores.tables import Kind, Table, damaged_records

DAY_SECONDS = 24 * 60 * 60

# One runner's amounts, by `UNTIL` or `UNTIL SUBJECT`.
Amounts = dict[
    Annotated[str, Field(pattern=r"^[0-9]{1,12}( .+)?$")],
    Annotated[float, Field(ge=0, allow_inf_nan=False)],
]


class Use(NamedTuple):
    """An amount that counts towards a limit for 24 hours."""

    until: int  # the minute in which it stops counting
    subject: str
    amount: float


def use_at(moment: float, amount: float, subject: str = "") -> Use:
    """The use that begins at this moment, in seconds since 1970."""
    return Use(60 * ceil((moment + DAY_SECONDS) / 60), subject, amount)


def reached_until(uses: Iterable[Use], limit: float) -> int | None:
    """When the sum of these uses will be under the limit again, if it is not now."""
    for use in sorted(uses, reverse=True):
        limit -= use.amount
        if round(limit, 9) <= 0:
            return use.until
    return None


def _current_uses(amounts: Amounts, now: float) -> list[Use]:
    """The uses that still count.

    Leaves out uses from far in the future too, which were made under a wrong clock.
    """
    parts = ((*key.partition(" "), amount) for key, amount in amounts.items())
    uses = (Use(int(until), subject, amount) for until, _, subject, amount in parts)
    return [use for use in uses if now < use.until < now + 2 * DAY_SECONDS]


def _has_expired(amounts: Amounts, now: float) -> bool:
    return not _current_uses(amounts, now)


TURNS: Kind[Amounts] = Kind("turns", Amounts, has_expired=_has_expired)
TURNS_OF_JOBS: Kind[Amounts] = Kind("turns-of-jobs", Amounts, False, _has_expired)
DOLLARS: Kind[Amounts] = Kind("dollars", Amounts, has_expired=_has_expired)


class Tally:
    """Adds up one kind of use, over all of an identity's runners.

    Each runner writes a record of its own, since a table cannot add atomically.
    """

    def __init__(
        self,
        key_values: KeyValueStore,
        kind: Kind[Amounts],
        key: str,
        clock: Callable[[], float] = time,
    ) -> None:
        self._key_values = key_values
        self._kind = kind
        self._table = Table(key_values, kind, clock)
        self._prefix = key
        self._own_key = f"{key}-{uuid4().hex}"
        self._own: Amounts = {}
        self._clock = clock
        self._mutex = Lock()

    def use(self, amount: float, subject: str = "") -> Use:
        """A use that begins now. It is not counted."""
        return use_at(self._clock(), amount, subject)

    def add(self, amount: float, subject: str = "") -> Use:
        """Count a use that begins now."""
        use = self.use(amount, subject)
        self._write(use)
        return use

    def take_back(self, use: Use) -> None:
        """Stop counting a use that this tally added."""
        self._write(use._replace(amount=-use.amount))

    def _write(self, new: Use) -> None:
        with self._mutex, suppress(CronError):  # the next write makes up for a fault
            is_first = not self._own
            own: Amounts = {}
            for use in (*_current_uses(self._own, self._clock()), new):
                key = f"{use.until} {use.subject}".rstrip()
                own[key] = own.get(key, 0) + use.amount
            self._own = {key: amount for key, amount in own.items() if amount > 0}
            self._table.put(self._own_key, self._own)
            if is_first:
                self.uses()  # removes what earlier runners have left

    def uses(self) -> list[Use]:
        """Those that count now, as far as their records can be read."""
        records = self._table.items(self._prefix) | {self._own_key: self._own}
        now = self._clock()
        return [use for amounts in records.values() for use in _current_uses(amounts, now)]

    def is_incomplete(self) -> bool:
        """Whether `uses` has met a damaged record, whose amounts may still count.

        After a day they cannot, so the record is deleted, as any other is that has expired.
        """
        incomplete = False
        for damage in damaged_records(self._key_values):
            if damage.kind == self._kind.name and damage.key.startswith(self._prefix):
                if self._clock() < damage.found_at + DAY_SECONDS:
                    incomplete = True
                else:
                    self._table.delete(damage.key)
        return incomplete
