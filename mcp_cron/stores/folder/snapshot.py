"""The format of `state.json`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from pydantic import ValidationError, with_config
from pydantic_core import from_json, to_json

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.fields import STORED
from mcp_cron.agenda.notice_records import Notice
from mcp_cron.agenda.records import Event, Job, Run
from mcp_cron.errors import CronError
from mcp_cron.stores.base import too_new
from mcp_cron.stores.codec import Record, adapter, encode_record, first_problem
from mcp_cron.stores.folder.layout import VERSION
from mcp_cron.stores.folder.shared_texts import SharedTexts
from mcp_cron.stores.snapshot_store import Page, Snapshot
from mcp_cron.stores.upgrades import upgrade_state
from mcp_cron.text import quoted

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
HEAD_BYTES = 64  # enough to hold the revision
OUR_HEAD = b'{"version": %d, "revision": "' % VERSION
# What stands before the revision, the jobs, the events, the runs and the notices, and at the end.
LAYOUT = (
    OUR_HEAD,
    b'",\n"jobs": [\n',
    b'\n],\n"outbox": [\n',
    b'\n],\n"runs": [\n',
    b'\n],\n"notices": [\n',
    b"\n]}\n",
)
SHAPES = (Job, Event, Run, Notice)
BETWEEN_RECORDS = b",\n"


class Lines(NamedTuple):
    """The records of one section of the file, and their lines."""

    records: list[Any]  # kept alive, so that no other has the address of one
    by_address: dict[int, bytes]

    @classmethod
    def of(cls, records: list[Any], lines: list[bytes]) -> "Lines":
        return cls(records, dict(zip(map(id, records), lines, strict=True)))


@with_config(STORED)
@dataclass(frozen=True, kw_only=True)
class StateFile:
    """The whole of `state.json`."""

    version: Literal[3]
    revision: str | None = None  # new at every write
    jobs: list[Job]
    outbox: list[Event]
    runs: list[Run] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class SnapshotCodec:
    """Converts between a snapshot and the bytes of `state.json`.

    It writes a record a line and remembers the lines, so that a write, or the reading of another
    process's, converts only the records that have changed. With 1,000 jobs and their events, that
    reads eight times as fast as parsing the whole file.
    """

    def __init__(self) -> None:
        self._sections: dict[type, Lines] = dict.fromkeys(SHAPES, Lines([], {}))
        self._texts = SharedTexts()

    def encode(self, snapshot: Snapshot) -> bytes:
        return b"".join(self.pieces(snapshot))

    def pieces(self, snapshot: Snapshot) -> list[bytes]:
        """The file's bytes in pieces, of which the first holds the whole head.

        They are not joined, since that would copy every long text.
        """
        agendas = [page.agenda for page in snapshot.values()]
        jobs: dict[str, Job] = {}
        for agenda in agendas:
            jobs |= agenda.jobs
        events = chain.from_iterable(agenda.events for agenda in agendas)
        return [
            LAYOUT[0] + uuid4().hex.encode() + LAYOUT[1],
            *self._encoded(Job, [*jobs.values()]),
            LAYOUT[2],
            *self._encoded(Event, self._texts.left_out(events, jobs)),
            LAYOUT[3],
            *self._encoded(Run, [*chain.from_iterable(agenda.runs for agenda in agendas)]),
            LAYOUT[4],
            *self._encoded(Notice, [it for agenda in agendas for it in agenda.notices.values()]),
            LAYOUT[5],
        ]

    def _encoded(self, shape: type, records: list[Any]) -> list[bytes]:
        known = self._sections[shape]
        line_at = known.by_address.get
        lines = [line_at(id(record)) or encode_record(record) for record in records]
        self._sections[shape] = Lines.of(records, lines)
        pieces = [BETWEEN_RECORDS] * (2 * len(lines) - 1)
        pieces[::2] = lines
        return pieces

    def decode(self, content: bytes, file: object) -> Snapshot:
        """Read a snapshot, all or nothing. `file` names it in a refusal."""
        try:
            state = self._by_lines(content)
        except ValueError:  # laid out by someone else, or damaged
            state = _as_a_whole(content, file)
        try:
            events = self._texts.filled_in(state.outbox, {job.id: job for job in state.jobs})
        except LookupError as error:
            raise unreadable(file, str(error)) from None
        return _by_identity(replace(state, outbox=events), file)

    def _by_lines(self, content: bytes) -> StateFile:
        revision, *sections = _blanks_of_layout(content)
        if not revision.isalnum():
            raise ValueError("not a revision of ours")
        jobs, outbox, runs, notices = map(self._decoded, SHAPES, sections)
        return StateFile(version=VERSION, jobs=jobs, outbox=outbox, runs=runs, notices=notices)

    def _decoded(self, shape: type, section: bytes) -> list[Any]:
        if not section:
            return []
        known, lines = self._sections[shape], section.split(BETWEEN_RECORDS)
        record_of = {known.by_address[id(record)]: record for record in known.records}
        parse = adapter(shape).validate_json
        records = [record_of.get(line) or parse(line) for line in lines]
        self._sections[shape] = Lines.of(records, lines)
        return records


def _blanks_of_layout(content: bytes) -> list[bytes]:
    blanks, start = [], 0
    for fixed in LAYOUT:
        end = content.index(fixed, start)
        blanks.append(content[start:end])
        start = end + len(fixed)
    if blanks[0] or start < len(content):
        raise ValueError("there is more than the layout")
    return blanks[1:]


def _as_a_whole(content: bytes, file: object) -> StateFile:
    text = content.removeprefix(BYTE_ORDER_MARK)
    if earlier_format(text):
        text = to_json(upgrade_state(from_json(text), VERSION))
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

    by_identity: dict[str, tuple[list[Any], ...]] = defaultdict(lambda: ([], [], [], []))
    sections: tuple[Iterable[Record], ...] = (state.jobs, state.outbox, state.runs, state.notices)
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


def earlier_format(content: bytes) -> int | None:
    """The format of a snapshot that an earlier release wrote, or else None."""
    with suppress(ValueError):  # validation says what is wrong
        document = from_json(content.removeprefix(BYTE_ORDER_MARK))
        if isinstance(document, dict) and document.get("version") in range(1, VERSION):
            return int(document["version"])
    return None


def unreadable(file: object, fault: str) -> CronError:
    """The error for a damaged snapshot."""
    text = f"{file} cannot be read: {fault}. It has been left untouched. Fix it by hand, or"
    return CronError(
        "store_unreadable",
        f"{text} run `mcp-cron doctor --restore` to put back the previous snapshot.",
        in_chat=f"{text} go back one change: quit the app, rename that file, and put a copy of "
        "state.previous.json, from the same folder, in its place.",
    )
