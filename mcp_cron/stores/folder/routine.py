"""`leases.json`: the routine changes since the snapshot was written.

A running turn renews its lease, and a check says "not yet", all day long. To write the snapshot
each time would wear the disk. The next real change takes these into the snapshot.

If the file is lost, no job or result is: a lease ends early, and the slots that were checked count
as missed.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError, with_config

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.fields import STORED, Instant
from mcp_cron.agenda.records import Event, Job, Run
from mcp_cron.stores.codec import adapter
from mcp_cron.stores.renewals import Renewals, renewals_between, with_renewals
from mcp_cron.stores.snapshot_store import Snapshot, with_drafts


class Move(NamedTuple):
    """How far checks have moved a job on."""

    was_next: Instant | None  # in the snapshot. If a person edits that, the edit counts
    next_run: Instant | None
    last_slot: Instant | None


@with_config(STORED)
@dataclass(frozen=True)
class Polls:
    """What checks that have not said yes have changed in an agenda."""

    moves: dict[str, Move] = field(default_factory=dict)  # by job id
    events: list[Event] = field(default_factory=list)  # whose check is yet to answer
    runs: list[Run] = field(default_factory=list)  # that a check has skipped

    def __bool__(self) -> bool:
        return bool(self.moves or self.events or self.runs)


class Routine(NamedTuple):
    """The content of the file. The changes are by identity."""

    head: str  # of the snapshot that they belong to, in hex. It holds the revision
    renewals: dict[str, Renewals]
    polls: dict[str, Polls] = {}  # noqa: RUF012


def _position(job: Job) -> tuple[Instant | None, Instant | None]:
    return job.progress.next_run_at_utc, job.progress.last_slot_at_utc


def polls_between(before: Agenda, after: Agenda) -> Polls:
    """The part of a change that polling explains."""
    return Polls(
        {
            job.id: Move(was.progress.next_run_at_utc, *_position(job))
            for job in after.jobs.values()
            if job.turn.check and _position(job) != _position(was := before.jobs.get(job.id, job))
        },
        [
            event
            for event in after.events
            if event.needs_check and event.purpose == "slot"
            if event is not before.events.get(event.event_id)
        ],
        [
            run
            for run in after.runs
            if run.reason and run.reason.code == "check"
            if run is not before.runs.get(run.event_id)
        ],
    )


def with_polls(agenda: Agenda, polls: Polls) -> Agenda:
    """The agenda as these polls have left it."""
    if not polls:
        return agenda
    jobs = [
        job.with_progress(next_run_at_utc=move.next_run, last_slot_at_utc=move.last_slot)
        for job_id, move in polls.moves.items()
        if (job := agenda.jobs.get(job_id)) and job.progress.next_run_at_utc == move.was_next
    ]
    polled = agenda.copy()
    polled.absorb(Agenda(jobs, polls.events, polls.runs))
    return polled


def encode_routine(stored: Snapshot, head: bytes, after: Snapshot) -> bytes | None:
    """The file that turns the stored snapshot into `after`, if all that differs is routine."""
    if stored.keys() != after.keys():
        return None
    routine = Routine(head.hex(), {}, {})
    for identity, page in after.items():
        if page is not stored[identity]:
            before = stored[identity].agenda
            polls = polls_between(before, page.agenda)
            if (renewals := renewals_between(with_polls(before, polls), page.agenda)) is None:
                return None
            routine.renewals[identity], routine.polls[identity] = renewals, polls
    return adapter(Routine).dump_json(routine, exclude_defaults=True)


def with_routine(stored: Snapshot, head: bytes, content: bytes | None) -> Snapshot:
    """The snapshot with the file's changes. One that is damaged, or another's, changes nothing."""
    if not (content and head.hex().encode() in content):  # which spares parsing a stale file
        return stored
    with suppress(ValidationError):
        routine: Routine = adapter(Routine).validate_json(content)
        drafts = {
            identity: with_renewals(
                with_polls(stored[identity].agenda, routine.polls.get(identity, Polls())), renewals
            )
            for identity, renewals in routine.renewals.items()
            if identity in stored
        }
        return with_drafts(stored, drafts)
    return stored
