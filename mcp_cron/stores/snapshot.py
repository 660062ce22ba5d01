"""The format of `state.json`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

from pydantic import ValidationError, with_config

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.records import STORED, Event, Job, Run
from mcp_cron.core.text import quoted
from mcp_cron.errors import CronError
from mcp_cron.stores.codec import Record, adapter, encode_record, first_problem
from mcp_cron.stores.faults import too_new
from mcp_cron.stores.whole import Page, Snapshot

VERSION = 1
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
HEAD_BYTES = 64  # enough to hold the revision


@with_config(STORED)
@dataclass(frozen=True, kw_only=True)
class StateFile:
    version: Literal[1]
    revision: str | None = None  # new at every write
    jobs: list[Job]
    outbox: list[Event]
    runs: list[Run] = field(default_factory=list)


class Encoder:
    """Writes a record a line, and encodes only those that the last snapshot did not have."""

    def __init__(self) -> None:
        # Keyed by address, which is safe because each entry keeps its record alive.
        self._lines: dict[int, tuple[Record, bytes]] = {}

    def encode(self, snapshot: Snapshot) -> bytes:
        known, lines = self._lines, {}

        def section(groups: Iterable[Iterable[Record]]) -> bytes:
            entries = {
                id(record): known.get(id(record)) or (record, encode_record(record))
                for group in groups
                for record in group
            }
            lines.update(entries)
            return b",\n".join([line for _, line in entries.values()])

        agendas = [page.agenda for page in snapshot.values()]
        layout = (
            b'{"version": %d, "revision": "%s",\n'
            b'"jobs": [\n%s\n],\n"outbox": [\n%s\n],\n"runs": [\n%s\n]}\n'
        )
        content = layout % (
            VERSION,
            uuid4().hex.encode(),
            section(agenda.jobs.values() for agenda in agendas),
            section(agenda.events for agenda in agendas),
            section(agenda.runs for agenda in agendas),
        )
        self._lines = lines
        return content


def decode(content: bytes, file: object) -> Snapshot:
    """Read a snapshot, all or nothing. `file` names it in a refusal."""
    try:
        state: StateFile = adapter(StateFile).validate_json(content.removeprefix(BYTE_ORDER_MARK))
    except ValidationError as error:
        raise _refusal(error, content, file) from None
    entries: list[Event | Run] = [*state.outbox, *state.runs]
    # A rule sees one identity, so it can keep an event's id unique only there.
    event_ids = [(entry.identity, entry.event_id) for entry in entries]
    for ids in ([("", job.id) for job in state.jobs], event_ids):
        if len(set(ids)) < len(ids):
            _, duplicate = Counter(ids).most_common(1)[0][0]
            raise unreadable(file, f"it has a duplicate id, {quoted(duplicate)}")

    by_identity: dict[str, tuple[list[Any], ...]] = defaultdict(lambda: ([], [], []))
    sections: tuple[Iterable[Record], ...] = (state.jobs, state.outbox, state.runs)
    for position, records in enumerate(sections):
        for record in records:
            if not record.durable:
                raise unreadable(file, "a record has `durable: false`, which is never stored")
            by_identity[record.identity][position].append(record)
    return {identity: Page(Agenda(*records)) for identity, records in by_identity.items()}


def _refusal(error: ValidationError, content: bytes, file: object) -> CronError:
    for fault in error.errors(include_url=False):
        version = fault["input"]
        if fault["loc"] == ("version",) and type(version) is int and version > VERSION:
            return too_new(file, version, VERSION)
    if not content.strip():
        return unreadable(file, "it is empty")
    return unreadable(file, first_problem(error))


def unreadable(file: object, fault: str) -> CronError:
    return CronError(
        "store_unreadable",
        f"{file} cannot be read: {fault}. It has been left untouched. Mend it by hand, or run "
        "`mcp-cron doctor --restore` to put back the previous snapshot.",
    )
