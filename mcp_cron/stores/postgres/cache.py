"""The agendas last used, so that an unchanged one is not fetched and parsed again."""

from collections import OrderedDict
from threading import Lock
from typing import NamedTuple

from mcp_cron.core.agenda import Agenda

CAPACITY_BYTES = 32 * 2**20
RECORD_BYTES = 1000  # in memory, besides its long texts


class Versioned(NamedTuple):
    """An agenda as it was committed. One that was never written has no revision."""

    revision: str | None
    agenda: Agenda


def _weight(agenda: Agenda) -> int:
    return (
        RECORD_BYTES * (1 + len(agenda.jobs) + len(agenda.events) + len(agenda.runs))
        + sum([len(job.prompt) for job in agenda.jobs.values()])
        + sum([len(event.prompt) + len(event.payload or "") for event in agenda.events])
        + sum([len(run.result or "") for run in agenda.runs])
    )


class Cache:
    def __init__(self, capacity: int = CAPACITY_BYTES) -> None:
        self._room = capacity
        self._entries: OrderedDict[str, tuple[Versioned, int]] = OrderedDict()
        self._mutex = Lock()

    def get(self, identity: str) -> Versioned | None:
        with self._mutex:
            if identity not in self._entries:
                return None
            self._entries.move_to_end(identity)
            return self._entries[identity][0]

    def put(self, identity: str, versioned: Versioned) -> None:
        weight = _weight(versioned.agenda)
        with self._mutex:
            self._room += self._entries.pop(identity, (None, 0))[1] - weight
            self._entries[identity] = versioned, weight
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1][1]
