"""The format of `state.json`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal
from uuid import uuid4

from pydantic import ValidationError, with_config
from pydantic_core import from_json, to_json

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.fields import STORED
from mcp_cron.core.records import Event, Job, Run
from mcp_cron.errors import CronError
from mcp_cron.stores.codec import Record, adapter, encode_record, first_problem
from mcp_cron.stores.errors import too_new
from mcp_cron.stores.folder.prompts import SharedPrompts
from mcp_cron.stores.format1 import upgrade_state
from mcp_cron.stores.snapshot_store import Page, Snapshot
from mcp_cron.text import quoted

VERSION: Final = 2
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
HEAD_BYTES = 64  # enough to hold the revision
LAYOUT = (
    b'{"version": %d, "revision": "%%s",\n'
    b'"jobs": [\n%%s\n],\n"outbox": [\n%%s\n],\n"runs": [\n%%s\n]}\n'
) % VERSION
OUR_HEAD = LAYOUT[: LAYOUT.index(b"%s")]
BETWEEN_RECORDS = b",\n"

# Keyed by the record's address, which is safe because each entry keeps its record alive.
Lines = dict[int, tuple[Record, bytes]]


@with_config(STORED)
@dataclass(frozen=True, kw_only=True)
class StateFile:
    version: Literal[2]
    revision: str | None = None  # new at every write
    jobs: list[Job]
    outbox: list[Event]
    runs: list[Run] = field(default_factory=list)


class SnapshotCodec:
    """Writes a record a line and remembers the lines, so that a write, or the reading of another
    process's, converts only the records that have changed. With 1,000 jobs and their events,
    that reads eight times as fast as parsing the whole file."""

    def __init__(self) -> None:
        self._lines: Lines = {}
        self._prompts = SharedPrompts()

    def encode(self, snapshot: Snapshot) -> bytes:
        known, lines = self._lines, {}

        def section(records: Iterable[Record]) -> bytes:
            entries = {
                id(record): known.get(id(record)) or (record, encode_record(record))
                for record in records
            }
            lines.update(entries)
            return BETWEEN_RECORDS.join([line for _, line in entries.values()])

        agendas = [page.agenda for page in snapshot.values()]
        jobs: dict[str, Job] = {}
        for agenda in agendas:
            jobs |= agenda.jobs
        events = self._prompts.left_out((it for agenda in agendas for it in agenda.events), jobs)
        content = LAYOUT % (
            uuid4().hex.encode(),
            section(jobs.values()),
            section(events),
            section(run for agenda in agendas for run in agenda.runs),
        )
        self._lines = lines
        return content

    def decode(self, content: bytes, file: object) -> Snapshot:
        """Read a snapshot, all or nothing. `file` names it in a refusal."""
        try:
            state = self._by_lines(content)
        except ValueError:  # laid out by someone else, or damaged
            state = _as_a_whole(content, file)
        try:
            events = self._prompts.filled_in(state.outbox, {job.id: job for job in state.jobs})
        except LookupError as error:
            raise unreadable(file, str(error)) from None
        return _by_identity(replace(state, outbox=events), file)

    def _by_lines(self, content: bytes) -> StateFile:
        lines: Lines = {}

        def records(section: bytes, shape: type) -> list[Any]:
            known = {line: record for record, line in self._lines.values() if type(record) is shape}
            parse = adapter(shape).validate_json
            texts = section.split(BETWEEN_RECORDS) if section else []
            found = [known.get(line) or parse(line) for line in texts]
            lines.update(zip(map(id, found), zip(found, texts, strict=True), strict=True))
            return found

        revision, *sections = _blanks_of_layout(content)
        if not revision.isalnum():
            raise ValueError("not a revision of ours")
        jobs, outbox, runs = map(records, sections, (Job, Event, Run))
        self._lines = lines
        return StateFile(version=VERSION, jobs=jobs, outbox=outbox, runs=runs)


def _blanks_of_layout(content: bytes) -> list[bytes]:
    blanks, start = [], 0
    for fixed in LAYOUT.split(b"%s"):
        end = content.index(fixed, start)
        blanks.append(content[start:end])
        start = end + len(fixed)
    if blanks[0] or start < len(content):
        raise ValueError("there is more than the layout")
    return blanks[1:]


def _as_a_whole(content: bytes, file: object) -> StateFile:
    text = content.removeprefix(BYTE_ORDER_MARK)
    if is_format_1(text):
        text = to_json(upgrade_state(from_json(text)))
    try:
        state: StateFile = adapter(StateFile).validate_json(text)
    except ValidationError as error:
        raise _refusal(error, content, file) from None
    return state


def _by_identity(state: StateFile, file: object) -> Snapshot:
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
    try:
        content.decode()
    except UnicodeDecodeError:
        return unreadable(file, "it is not UTF-8")
    return unreadable(file, first_problem(error))


def is_format_1(content: bytes) -> bool:
    with suppress(ValueError):  # validation says what is wrong
        document = from_json(content.removeprefix(BYTE_ORDER_MARK))
        return isinstance(document, dict) and document.get("version") == 1
    return False


def unreadable(file: object, fault: str) -> CronError:
    return CronError(
        "store_unreadable",
        f"{file} cannot be read: {fault}. It has been left untouched. Fix it by hand, or run "
        "`mcp-cron doctor --restore` to put back the previous snapshot.",
    )
