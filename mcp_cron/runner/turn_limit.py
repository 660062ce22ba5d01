"""`--max-turns-per-day`: how many turns have started in the last 24 hours."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from math import ceil
from time import time
from uuid import uuid4

from mcp_cron.errors import CronError
from mcp_cron.stores.base import KeyValueStore

KIND = "turns"
DAY_SECONDS = 24 * 60 * 60


class TurnLimit:
    """Turns are counted by the minute in which they stop counting. Each runner has a document
    of its own, since the key_values cannot add atomically, and sums those of the whole identity."""

    def __init__(
        self, key_values: KeyValueStore, key: str, turns: int, clock: Callable[[], float] = time
    ):
        self.turns = turns
        self._key_values = key_values
        self._prefix = key
        self._own_key = f"{key}-{uuid4().hex}"
        self._own: Counter[int] = Counter()
        self._clock = clock

    def count_turn(self) -> None:
        self._own = self._current(self._own)
        self._own[60 * ceil((self._clock() + DAY_SECONDS) / 60)] += 1
        with suppress(CronError):  # the next turn's write makes up for it
            document = {str(until): count for until, count in self._own.items()}
            self._key_values.put(KIND, self._own_key, document, synced=False)

    def reached_until(self) -> float | None:
        """When the next turn may start, if that is not now."""
        counts = self._current(self._own)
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
