"""What an identity's runners have used in the last 24 hours, such as turns or dollars."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from math import ceil
from threading import Lock
from time import time
from typing import NamedTuple
from uuid import uuid4

from mcp_cron.errors import CronError
from mcp_cron.stores.base import Document, KeyValueStore

DAY_SECONDS = 24 * 60 * 60


class Use(NamedTuple):
    until: int  # the minute in which it stops counting
    subject: str
    amount: float


class Tally:
    """Each runner has a document of its own, since the key-value store cannot add atomically,
    and reads the identity's. A document's keys are `UNTIL` or `UNTIL SUBJECT`."""

    def __init__(
        self, key_values: KeyValueStore, kind: str, key: str, clock: Callable[[], float] = time
    ) -> None:
        self._key_values = key_values
        self._kind = kind
        self._prefix = key
        self._own_key = f"{key}-{uuid4().hex}"
        self._own: Document = {}
        self._clock = clock
        self._mutex = Lock()

    def use(self, amount: float, subject: str = "") -> Use:
        """One that begins now."""
        return Use(60 * ceil((self._clock() + DAY_SECONDS) / 60), subject, amount)

    def add(self, amount: float, subject: str = "") -> Use:
        self._write(use := self.use(amount, subject))
        return use

    def take_back(self, use: Use) -> None:
        self._write(use._replace(amount=-use.amount))

    def _write(self, new: Use) -> None:
        with self._mutex, suppress(CronError):  # the next write makes up for a fault
            is_first = not self._own
            own: Document = {}
            for use in (*self._current(self._own), new):
                key = f"{use.until} {use.subject}".rstrip()
                own[key] = own.get(key, 0) + use.amount
            self._own = {key: amount for key, amount in own.items() if amount > 0}
            self._key_values.put(self._kind, self._own_key, self._own, synced=False)
            if is_first:
                self.uses()  # removes what earlier runners have left

    def uses(self) -> list[Use]:
        uses = self._current(self._own)
        for key, document in self._key_values.items(self._kind, self._prefix).items():
            if key != self._own_key:
                uses += (theirs := self._current(document))
                if not theirs:
                    self._key_values.delete(self._kind, key)
        return uses

    def _current(self, document: Document) -> list[Use]:
        """A use from far in the future was made under a wrong clock."""
        now = self._clock()
        parts = ((*key.partition(" "), amount) for key, amount in document.items())
        uses = (Use(int(until), subject, amount) for until, _, subject, amount in parts)
        return [use for use in uses if now < use.until < now + 2 * DAY_SECONDS]


def reached_until(uses: Iterable[Use], limit: float) -> int | None:
    """When their sum will be under the limit again, if it is not now."""
    for use in sorted(uses, reverse=True):
        limit -= use.amount
        if round(limit, 9) <= 0:
            return use.until
    return None
