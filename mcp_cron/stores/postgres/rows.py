"""From rows to an agenda, and from a changed agenda to the rows that must be written."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import uuid4

from pydantic import ValidationError

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.next_wake import summarise
from mcp_cron.core.records import Event, Job, Run
from mcp_cron.errors import CronError
from mcp_cron.stores.codec import adapter, first_problem
from mcp_cron.stores.format1 import upgrade_event, upgrade_job, upgrade_run
from mcp_cron.stores.postgres.cache import Versioned
from mcp_cron.text import quoted

Stored = TypeVar("Stored", Job, Event, Run)
SHAPES: dict[str, type] = {"job": Job, "event": Event, "run": Run}
UPGRADES = {"job": upgrade_job, "event": upgrade_event, "run": upgrade_run}


def decode_agenda(identity: str, rows: Iterable[Sequence[str]], location: str) -> Agenda:
    """All or nothing. A row is its kind, its id and its JSON."""
    records: dict[str, list[Any]] = {kind: [] for kind in SHAPES}
    for kind, key, text in rows:
        try:
            record = _decode(kind, text)
        except ValidationError as error:
            raise _unreadable(location, identity, kind, key, first_problem(error)) from None
        own_key = record.id if kind == "job" else record.event_id
        if (record.identity, own_key, record.durable) != (identity, key, True):
            problem = "its record must be durable, and have the row's identity and id"
            raise _unreadable(location, identity, kind, key, problem)
        records[kind].append(record)
    return Agenda(*records.values())


def _decode(kind: str, text: str) -> Any:
    """A row of format 1 stays as it is until its record next changes."""
    validate = adapter(SHAPES[kind]).validator.validate_json
    try:
        return validate(text)
    except ValidationError:
        if not isinstance(old := json.loads(text), dict) or "turn" in old:
            raise
        return validate(json.dumps(UPGRADES[kind](old)))


def _unreadable(location: str, identity: str, kind: str, key: str, problem: str) -> CronError:
    return CronError(
        "store_unreadable",
        f"The {kind} {quoted(key)} of identity {quoted(identity)} in {location} cannot be read: "
        f"{problem}. It has been left untouched. Mend or delete its row in mcp_cron.records.",
    )


@dataclass(frozen=True)
class Change:
    """What turns one versioned of an agenda into the next. The database gets it as JSON."""

    identity: str
    base: str | None
    revision: str | None
    summary: dict[str, Any]
    jobs: list[Job]
    events: list[Event]
    runs: list[Run]
    dropped: list[tuple[str, str]]  # kind and id


def change_between(identity: str, before: Versioned, after: Agenda) -> Change:
    old = before.agenda
    return Change(
        identity=identity,
        base=before.revision,
        revision=before.revision if after == old else str(uuid4()),
        summary=summarise(after)._asdict(),
        jobs=_written(old.jobs, after.jobs),
        events=_written(old.events.by_id, after.events.by_id),
        runs=_written(old.runs.by_id, after.runs.by_id),
        dropped=[
            *(("job", key) for key in old.jobs.keys() - after.jobs.keys()),
            *(("event", key) for key in old.events.by_id.keys() - after.events.by_id.keys()),
            *(("run", key) for key in old.runs.by_id.keys() - after.runs.by_id.keys()),
        ],
    )


def _written(before: Mapping[str, Stored], after: Mapping[str, Stored]) -> list[Stored]:
    return [record for key, record in after.items() if record is not before.get(key)]


def encode_changes(changes: list[Change]) -> str:
    return adapter(list[Change]).dump_json(changes, exclude_defaults=True).decode()
