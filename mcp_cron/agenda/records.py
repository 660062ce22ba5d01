"""Jobs, open events and ended runs, as they are stored.

A *tick* orders what happens within one agenda. It counts microseconds since 1970, but never
repeats or goes back, whatever the clock does.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from pydantic import with_config

from mcp_cron.agenda.event_parts import Cause, Claims, Inputs, Purpose, Scheduling, Work
from mcp_cron.agenda.fields import STORED, Count, Instant, Tick
from mcp_cron.agenda.kinds import AnySchedule, JobKind
from mcp_cron.agenda.notice_records import SentMessage, Streak
from mcp_cron.agenda.reasons import Reason
from mcp_cron.agenda.turn_options import NotifyOn as NotifyOn
from mcp_cron.agenda.turn_options import Turn as Turn
from mcp_cron.agenda.turn_records import Conversation, Denied, Step, Usage

Misfire = Literal["earliest", "latest", "all"]
Overlap = Literal["merge", "allow", "skip", "replace"]
Outcome = Literal["done", "failed", "blocked", "delivered", "working", "retry", "release"]
Ending = Literal[
    "delivered", "done", "failed", "blocked", "skipped", "cancelled", "dead", "expired"
]
Status = Literal["waiting", "running", Ending]
# docs/architecture.md has the diagram.
EventState = Literal[
    "behind",  # waits for the job's earlier events to end
    "pending",  # becomes ready in the same step, unless its job is paused
    "ready",  # in the inbox
    "leased",  # a consumer holds it until `lease_until_utc`
    "cancelling",  # leased, but cancelled: the holder is told when it next reports
    "backoff",  # waits for `retry_at_utc`
]

FAILURES = frozenset({"failed", "blocked", "dead"})
QUIET_RESULTS = frozenset({"no_reply", "[silent]", "heartbeat_ok"})


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """Which of a job's slots become events."""

    max_runs: int | None = None
    expires_at_utc: Instant | None = None
    expires_after: str | None = None  # as it was given, so that the same request is known again
    misfire: Misfire = "earliest"
    max_delay: str | None = None
    overlap: Overlap | None = None
    jitter: str | None = None
    skip: str | None = None  # days; its `next` is the progress's `skip_through_utc`


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class FileProgress:
    """Which changes a file job has been told of."""

    start_tick: Tick = 0  # when it began to watch. A new start has a new index
    # The last one taken from each index. Unhashable, the default would be copied for each job read.
    batches: dict[str, int] = field(default_factory=dict, hash=False)
    reported_microsecond: int = 0  # the file time of the last reported change
    self_triggers: int = 0  # runs in a row that were set off only during the one before
    chain: dict[str, int] = field(default_factory=dict, hash=False)  # see runs/file_changes.py
    last_paths: tuple[str, ...] = ()  # the first few of those that were last handed on

    # What is being gathered into the next event.
    paths: str | None = None
    since_utc: Instant | None = None
    gathered_chain: dict[str, int] = field(default_factory=dict, hash=False)


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class CheckProgress:
    """The check that last ran for a job."""

    name: str
    has_passed: bool  # ever
    unknown_since_utc: Instant | None = None  # since when it has not been able to tell


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    """How far a job has come. The rules write this part; callers write the others."""

    state: Literal["active", "paused"] = "active"
    state_reason: Reason | None = None  # none if a person paused it
    paused_with_all: bool = False  # so that resuming all resumes it
    stalled: bool = False  # due, but the outbox has no room
    max_age_at_utc: Instant | None = None
    zone_data: str | None = None  # the tzdata version that `next_run_at_utc` was worked out with
    in_machine_zone: bool = False  # its zone was this machine's when it was made or last edited

    next_run_at_utc: Instant | None = None  # the next slot plus the jitter
    last_slot_at_utc: Instant | None = None
    skip_through_utc: Instant | None = None  # the slots up to this one are skipped
    run_count: int = 0  # those that its schedule made, which is what `max_runs` limits
    manual_runs: int = 0
    terms_version: int = 0  # how often its prompt, profile, model, check or workspace has changed
    last_status: Ending | None = None
    last_result: str | None = None
    memory: str | None = None
    memory_edits: Count = 0  # how often an edit has cleared or replaced it
    failures: int = 0  # in a row
    streak: Streak | None = None
    told_cautions: tuple[str, ...] = ()  # digests of the latest that a notice has told
    last_check: CheckProgress | None = None
    digest: str | None = None  # of the check's output, for the last run that succeeded
    files: FileProgress = FileProgress()


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """The file that a job was applied from, and what it said then."""

    file: str
    settings: dict[str, str] = field(default_factory=dict)  # see `JobFile.settings`
    paused: bool | None = None
    times: dict[str, str] = field(default_factory=dict)  # all that format 2 kept of the settings


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """An entry that a job was imported from, and what it said then."""

    entry: str = ""  # its id in its own scheduler or export, which a crontab's line lacks
    settings: str = ""  # see `importers.changes.fingerprints`


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """A turn, and the rules for when it is due."""

    id: str
    identity: str
    name: str | None = None
    durable: bool = True
    created_at_utc: Instant | None = None
    created_by: str | None = None
    updated_at_utc: Instant | None = None
    source: Source | None = None
    origin: Origin | None = None
    edited_exports: dict[str, str] | None = None  # by export, its fingerprints when last imported

    schedule: AnySchedule
    policy: Policy = Policy()
    turn: Turn
    progress: Progress = Progress()

    @property
    def kind(self) -> JobKind:
        return self.schedule.shown_kind

    @property
    def prompt(self) -> str:
        return self.turn.prompt

    @property
    def recurring(self) -> bool:
        return self.schedule.recurring

    @property
    def paused(self) -> bool:
        return self.progress.state == "paused"

    @property
    def overlap_rule(self) -> Overlap:
        """The `overlap` that applies: its own, or else the default for its kind and `misfire`."""
        usual = "allow" if self.policy.misfire == "all" else self.schedule.DEFAULT_OVERLAP
        return self.policy.overlap or usual

    @property
    def ends_at(self) -> datetime | None:
        """When it expires, by its own `expires_at` or by `--max-age`."""
        own, limit = self.policy.expires_at_utc, self.progress.max_age_at_utc
        return min(own, limit) if own and limit else own or limit

    def with_progress(self, **changes: Any) -> Self:
        return replace(self, progress=replace(self.progress, **changes))


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """One run's work, while it is open. It carries all it needs, since its job may be gone.

    What may happen to it follows from its `purpose` and from `has_begun`. Rules ask the properties
    below, and docs/architecture.md has them as a table.
    """

    event_id: str
    """Its id, which its run keeps. That of a slot is made from the job's id and the time."""

    purpose: Purpose
    """What it is for."""

    slot_at_utc: Instant
    """The time of its slot, or else when it was made."""

    # These are copies of the job's fields of the same names.
    job_id: str
    identity: str
    kind: JobKind = "cron"
    name: str | None = None
    timezone: str | None = None
    durable: bool = True
    recurring: bool = False
    turn: Turn

    next_turn: Turn | None = None
    """The job's turn, if that was edited during the present attempt. The next attempt gets it."""

    cause: Cause = Cause()
    scheduling: Scheduling = Scheduling()
    inputs: Inputs = Inputs()
    claims: Claims = Claims()
    work: Work = Work()

    state: EventState = "pending"
    """Whether it waits, can be claimed or is held."""

    reason: Reason | None = None
    """Why it was cancelled, or why the last attempt did not end it."""

    attempt: int
    """How many claims it has had, without those that were excused, as by an outage."""

    lease_until_utc: Instant | None = None
    """When its holder loses it."""

    notice_error: str | None = None
    """Why a reminder has not been sent."""

    created_tick: Tick = 0
    """When it was made."""

    entered_tick: Tick = 0
    """When it last entered the inbox."""

    @property
    def prompt(self) -> str:
        return self.turn.prompt

    @property
    def in_inbox(self) -> bool:
        return self.state == "ready"

    @property
    def leased(self) -> bool:
        return self.state in ("leased", "cancelling")

    @property
    def cancelled(self) -> bool:
        return self.state == "cancelling"

    @property
    def has_begun(self) -> bool:
        """Whether a turn has begun. One begins with its claim, or when its check has passed."""
        return self.work.interrupted or (self.leased and not self.needs_check)

    @property
    def is_automatic(self) -> bool:
        """Whether nobody asked for it. Only then do a pause, `max_runs` and `max_delay` apply."""
        return self.purpose in ("slot", "trigger")

    @property
    def starts_afresh(self) -> bool:
        """Whether it does the job from the start, rather than take up an earlier run."""
        return self.purpose not in ("replay", "reply")

    @property
    def needs_check(self) -> bool:
        """Whether the job's check has yet to say that it is worth a turn."""
        if self.turn.check is None:
            return False
        is_settled = self.work.interrupted or self.inputs.check_output is not None
        return self.starts_afresh and not is_settled

    @property
    def due_at(self) -> datetime:
        """When it was due: at its slot, or after the jitter or the days off that followed."""
        return self.slot_at_utc + timedelta(seconds=self.scheduling.jitter_seconds)

    @property
    def skip_at(self) -> datetime | None:
        """When it is skipped as too late, if it still can be."""
        skip_at = self.scheduling.skip_at_utc
        return None if skip_at is None or self.attempt or self.has_begun else skip_at

    @property
    def can_stand_for_later_slots(self) -> bool:
        """Whether a turn that is yet to come would do all that a later slot's would."""
        return self.starts_afresh and not self.attempt and self.inputs.check_output is None

    @property
    def can_give_way(self) -> bool:
        """Whether it may be merged into another event, and so leave no record of its own."""
        return self.is_automatic and not (self.attempt or self.has_begun)

    @property
    def follows_edits(self) -> bool:
        """Whether it runs the job as that is now. A reply keeps the turn of its run."""
        return self.purpose != "reply"

    @property
    def is_in_line(self) -> bool:
        """Whether its job's `overlap` applies to it."""
        return self.purpose != "reply" and not self.cancelled

    def with_scheduling(self, **changes: Any) -> Self:
        return replace(self, scheduling=replace(self.scheduling, **changes))

    def with_inputs(self, **changes: Any) -> Self:
        return replace(self, inputs=replace(self.inputs, **changes))

    def with_claims(self, **changes: Any) -> Self:
        return replace(self, claims=replace(self.claims, **changes))

    def with_work(self, **changes: Any) -> Self:
        return replace(self, work=replace(self.work, **changes))


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Details:
    """The large parts of a run. Once it is logged, only the run log has them."""

    result: str | None = None  # whole, if the run's own is cut
    event: Event | None = None  # its whole prompt, payload and reply
    steps: tuple[Step, ...] = ()


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """What became of a slot. Record or amend one with `window.stage`."""

    event_id: str
    job_id: str
    identity: str
    name: str | None = None
    prompt: str  # shortened, as are the next two
    payload: str | None = None
    reply: str | None = None
    durable: bool = True
    slot_at_utc: Instant
    status: Ending
    reason: Reason | None = None
    attempts: int = 0
    missed: int = 0
    claimed_at_utc: Instant | None = None
    ended_at_utc: Instant
    result: str | None = None  # cut at 4 KiB
    whole_bytes: int | None = None  # the size of the whole result, if it was cut
    found_quiet: bool = False  # by its runner, from the whole turn
    cautions: tuple[str, ...] = ()  # what its runner saw go wrong beside the outcome
    unread: bool = False  # a runner's result that has reached nobody
    notify_on: NotifyOn | None = None
    channel: str | None = None
    sent_to: tuple[SentMessage, ...] = ()
    notice_error: str | None = None  # why its notice has not reached an address
    profile: str | None = None
    reminders: tuple[str, ...] = ()
    digest: str | None = None
    usage: Usage | None = None  # of all its attempts
    usage_attempt: int = 0  # the latest that `usage` counts
    conversation: Conversation | None = None
    denied: tuple[Denied, ...] = ()
    approved: tuple[Denied, ...] = ()
    branch: str | None = None
    worktree: str | None = None
    base: str | None = None
    base_branch: str | None = None
    changed: tuple[str, ...] = ()
    replay_of: str | None = None
    reply_to: str | None = None
    dismissed: bool = False  # a person has taken it off the list of what needs attention
    superseded: bool = False  # a later run of its job has done its work, or failed in its place
    triggered: bool = False  # so it had its own input, and no later run makes up for it
    replayed_by: str | None = None  # the latest event that replays it
    replied_by: str | None = None  # the latest event that replies to it
    depth: Count = 0
    log: str | None = None
    delivery_key: str | None = None
    created_tick: Tick = 0
    entered_tick: Tick = 0  # its last entry into the inbox, if it made one
    ended_tick: Tick = 0
    logged: bool = False  # the run log has this version
    details: Details | None = None

    @property
    def whole_result(self) -> str | None:
        """The whole result if the run's details were read, and otherwise its start."""
        return (self.details.result if self.whole_bytes and self.details else None) or self.result

    @property
    def result_bytes(self) -> int | None:
        return None if self.result is None else self.whole_bytes or len(self.result.encode())

    @property
    def quiet(self) -> bool:
        """Whether it is done, and had nothing to say.

        A host that claims for itself says so with a result of one word.
        """
        is_one_word = (self.result or "").strip().lower() in QUIET_RESULTS
        return self.status == "done" and (self.found_quiet or is_one_word)


def event_of(entry: Event | Run) -> Event | None:
    """An open event itself, or the one that a run has kept, if its details are at hand."""
    if isinstance(entry, Event):
        return entry
    return entry.details.event if entry.details else None
