"""`--max-turns-per-day`: how many turns have started in the last 24 hours."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from math import ceil
from threading import Lock
from time import time
from uuid import uuid4

from mcp_cron.errors import CronError
from mcp_cron.stores.base import KeyValueStore

KIND = "turns"
DAY_SECONDS = 24 * 60 * 60


class TurnLimit:
    """Turns are counted by the minute in which they stop counting. Each runner has a document
    of its own, since the key-value store cannot add atomically, and sums the identity's."""

    def __init__(
        self, key_values: KeyValueStore, key: str, turns: int, clock: Callable[[], float] = time
    ):
        self.turns = turns
        self._key_values = key_values
        self._prefix = key
        self._own_key = f"{key}-{uuid4().hex}"
        self._own: Counter[int] = Counter()
        self._clock = clock
        self._mutex = Lock()

    def count_turn(self) -> None:
        with self._mutex, suppress(CronError):  # the next turn's write makes up for a fault
            self._own = self._current(self._own) + Counter([self._counts_until()])
            document = {str(until): count for until, count in self._own.items()}
            self._key_values.put(KIND, self._own_key, document, synced=False)

    def _counts_until(self) -> int:
        return 60 * ceil((self._clock() + DAY_SECONDS) / 60)

    def reached_until(self, starting: int = 0) -> float | None:
        """When the next turn may start, if that is not now. `starting` are not yet counted."""
        counts = self._current(self._own) + Counter({self._counts_until(): starting})
        for key, document in self._key_values.items(KIND, self._prefix).items():
            if key == self._own_key:
                continue
            theirs = self._current(Counter({int(until): n for until, n in document.items()}))
            if not theirs:
                self._key_values.delete(KIND, key)
            counts += theirs
        room = self.turns
        for until in sorted(counts, reverse=True):
            room -= counts[until]
            if room <= 0:
                return until
        return None

    def _current(self, counts: Counter[int]) -> Counter[int]:
        """A count from far in the future was made under a wrong clock."""
        now = self._clock()
        return Counter({t: n for t, n in counts.items() if now < t < now + 2 * DAY_SECONDS})
