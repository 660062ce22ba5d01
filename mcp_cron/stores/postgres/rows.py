"""Between rows and agendas, and the cache that spares fetching an unchanged one."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from threading import Lock
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic import ValidationError

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.next_wake import summarise
from mcp_cron.agenda.notice_records import Notice
from mcp_cron.agenda.records import Event, Job, Run
from mcp_cron.agenda.window import mark_logged, staged_runs
from mcp_cron.errors import CronError
from mcp_cron.stores.codec import adapter, first_problem
from mcp_cron.stores.renewals import renewals_between, with_renewals
from mcp_cron.stores.run_log import Row
from mcp_cron.stores.upgrades import decode_row
from mcp_cron.text import quoted
from mcp_cron.timing.times import format_utc

CAPACITY_BYTES = 32 * 2**20
# An agenda that is heavier than this counts as this, so that a full one is not evicted by the
# next call of any other. Two such fit.
HEAVIEST_BYTES = CAPACITY_BYTES * 2 // 5
RECORD_BYTES = 1000  # in memory, besides its long texts
Key = tuple[str, str]  # a record's kind and id
SHAPES: dict[str, type] = {"job": Job, "event": Event, "run": Run, "notice": Notice}


class Versioned(NamedTuple):
    """An agenda as it was committed. One that was never written has no revision."""

    revision: str | None
    stored: Agenda  # as its records have it
    stamps: Mapping[Key, str]
    renewals: Mapping[str, str]  # as the database has them
    agenda: Agenda  # with the renewals

    @classmethod
    def of(cls, revision: str | None, stored: Agenda, stamps: Mapping[Key, str]) -> "Versioned":
        return cls(revision, stored, stamps, {}, stored)

    def stamps_by_id(self) -> dict[str, str]:
        return {key: stamp for (_, key), stamp in self.stamps.items()}

    def renewed(self, renewals: Mapping[str, str]) -> "Versioned":
        if renewals == self.renewals:
            return self
        times = {event_id: datetime.fromisoformat(time) for event_id, time in renewals.items()}
        return self._replace(renewals=renewals, agenda=with_renewals(self.stored, times))


def _weight(agenda: Agenda) -> int:
    return (
        RECORD_BYTES * (1 + len(agenda.jobs) + len(agenda.events) + len(agenda.runs))
        + RECORD_BYTES * len(agenda.notices)
        + sum([len(job.prompt) for job in agenda.jobs.values()])
        + sum([len(event.prompt) + len(event.inputs.payload or "") for event in agenda.events])
        + sum([len(run.result or "") for run in agenda.runs])
    )


class Cache:
    """Holds agendas up to a size in bytes, and drops the least recently used."""

    def __init__(self) -> None:
        self._room = CAPACITY_BYTES
        self._entries: OrderedDict[str, tuple[Versioned, int]] = OrderedDict()
        self._mutex = Lock()

    def get(self, identity: str) -> Versioned | None:
        with self._mutex:
            if identity not in self._entries:
                return None
            self._entries.move_to_end(identity)
            return self._entries[identity][0]

    def put(self, identity: str, versioned: Versioned) -> None:
        weight = min(_weight(versioned.agenda), HEAVIEST_BYTES)
        with self._mutex:
            self._room += self._entries.pop(identity, (None, 0))[1] - weight
            self._entries[identity] = versioned, weight
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1][1]


def decode_agenda(
    identity: str, rows: Iterable[tuple[str, str, str | None]], known: Agenda, location: str
) -> Agenda:
    """Make an agenda from its rows.

    All or nothing. A row is its kind, its id, and its JSON unless it is as in `known`.
    """
    records: dict[str, list[Any]] = {kind: [] for kind in SHAPES}
    sections = _sections(known)
    for kind, key, text in rows:
        if text is None:
            records[kind].append(sections[kind][key])
            continue
        try:
            record = decode_row(SHAPES[kind], text)
        except ValidationError as error:
            raise _unreadable(location, identity, kind, key, first_problem(error)) from None
        own_key = record.id if kind in ("job", "notice") else record.event_id
        if (record.identity, own_key, record.durable) != (identity, key, True):
            problem = "its record must be durable, and have the row's identity and id"
            raise _unreadable(location, identity, kind, key, problem)
        records[kind].append(record)
    return Agenda(*records.values())


def _unreadable(location: str, identity: str, kind: str, key: str, problem: str) -> CronError:
    return CronError(
        "store_unreadable",
        f"The {kind} {quoted(key)} of identity {quoted(identity)} in {location} cannot be read: "
        f"{problem}. It has been left untouched. Fix or delete its row in mcp_cron.records.",
    )


def _sections(agenda: Agenda) -> dict[str, Mapping[str, Any]]:
    return {
        "job": agenda.jobs,
        "event": agenda.events.by_id,
        "run": agenda.runs.by_id,
        "notice": agenda.notices,
    }


@dataclass(frozen=True, kw_only=True)
class RowChanges:
    """What turns one version of an agenda into the next. The database gets it as JSON."""

    identity: str
    base: str | None
    base_renewals: Mapping[str, str]
    revision: str | None
    renewals: Mapping[str, str]
    summary: dict[str, Any]
    jobs: list[Job]
    events: list[Event]
    runs: list[Run]
    notices: list[Notice]
    logged: list[dict[str, Any]]  # rows of the run log
    dropped: list[Key]


def change_between(identity: str, before: Versioned, draft: Agenda) -> tuple[RowChanges, Versioned]:
    """The change that makes the draft, and the resulting version, in which no run is staged."""
    logged = [Row.of(run)._asdict() for run in staged_runs(draft)]
    mark_logged(draft)
    written: dict[str, list[Any]] = {kind: [] for kind in SHAPES}
    if before.revision and (renewals := renewals_between(before.stored, draft)) is not None:
        after = before.renewed({key: format_utc(time) for key, time in renewals.items()})
    else:
        revision, old, stamps = str(uuid4()), _sections(before.stored), {}
        for kind, records in _sections(draft).items():
            for key, record in records.items():
                if record is old[kind].get(key):
                    stamps[kind, key] = before.stamps[kind, key]
                else:
                    stamps[kind, key] = revision
                    written[kind].append(record)
        after = Versioned.of(revision, draft, stamps)
    change = RowChanges(
        identity=identity,
        base=before.revision,
        base_renewals=before.renewals,
        revision=after.revision,
        renewals=after.renewals,
        summary=summarise(draft)._asdict(),
        jobs=written["job"],
        events=written["event"],
        runs=written["run"],
        notices=written["notice"],
        logged=logged,
        dropped=[key for key in before.stamps if key not in after.stamps],
    )
    return change, after


def encode_changes(changes: list[RowChanges]) -> str:
    return adapter(list[RowChanges]).dump_json(changes, exclude_defaults=True).decode()
