"""Jobs, open events and ended runs, as they are stored.

A *tick* orders what happens within one agenda. It counts microseconds since 1970, but never
repeats or goes back, whatever the clock does.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, with_config

from mcp_cron.timing.cron.schedule import RepeatedTime

Kind = Literal["cron", "timer", "file", "webhook"]
Misfire = Literal["earliest", "latest", "all"]
Overlap = Literal["merge", "allow", "skip", "replace"]
Priority = Literal["high", "normal", "low"]
Deliver = Literal["any", "foreground", "background"]
Outcome = Literal["done", "failed", "blocked", "delivered", "working", "retry", "release"]
Ending = Literal[
    "delivered", "done", "failed", "blocked", "skipped", "cancelled", "dead", "expired"
]
Status = Literal["waiting", "running", Ending]

FAILURES = frozenset({"failed", "blocked", "dead"})
TRIGGERS = frozenset({"file", "webhook"})


def _whole_utc_seconds(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise ValueError("a time needs an offset, as in 2026-06-01T01:00:00Z")
    if not 1900 <= moment.year <= 9000:
        raise ValueError("the year must be between 1900 and 9000")
    moment = moment.astimezone(UTC)
    return moment.replace(microsecond=0) if moment.microsecond else moment


Instant = Annotated[datetime, AfterValidator(_whole_utc_seconds)]
# An edited file must not be able to break the arithmetic that is done with these.
Count = Annotated[int, Field(ge=0)]
Seconds = Annotated[int, Field(ge=0, le=2**32)]
STORED = ConfigDict(extra="forbid", strict=True)


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """A prompt and the rule for when it is due."""

    id: str
    identity: str
    kind: Kind = "cron"
    name: str | None = None
    prompt: str
    workspace: str | None = None
    recurring: bool
    durable: bool

    cron: str | None = None
    timezone: str | None = None
    repeated_time: RepeatedTime = "both"
    at_utc: Instant | None = None
    every: str | None = None
    path: str | None = None
    secret: str | None = None  # whole, because a signature cannot be checked against a hash

    max_runs: int | None = None
    expires_at_utc: Instant | None = None
    misfire: Misfire = "earliest"
    max_delay: str | None = None
    overlap: Overlap | None = None
    jitter: str | None = None
    priority: Priority = "normal"
    deliver: Deliver = "any"
    remember: bool = False

    # Relative times as they were given, by which the same request is known again.
    after: str | None = None
    expires_after: str | None = None

    state: Literal["active", "paused"] = "active"
    state_reason: str | None = None
    stalled: bool = False  # due, but the outbox has no room
    created_at_utc: Instant | None = None
    created_by: str | None = None
    updated_at_utc: Instant | None = None
    max_age_at_utc: Instant | None = None
    zone_data: str | None = None  # the tzdata version that `next_run_at_utc` was worked out with
    next_run_at_utc: Instant | None  # the next slot plus the jitter
    last_slot_at_utc: Instant | None
    run_count: int = 0
    last_status: Ending | None = None
    last_result: str | None = None
    failures: int = 0  # in a row

    # File changes that are being gathered into the next event.
    changed_paths: str | None = None
    changed_since_utc: Instant | None = None
    changed_during_run: bool = False
    changes_seen_tick: int = 0  # files that changed later than this have not been reported
    echoes: int = 0  # runs in a row that were set off during the one before

    @property
    def overlap_rule(self) -> Overlap:
        alongside = self.kind == "webhook" or self.misfire == "all"
        return self.overlap or ("allow" if alongside else "merge")

    @property
    def ends_at(self) -> datetime | None:
        if self.expires_at_utc and self.max_age_at_utc:
            return min(self.expires_at_utc, self.max_age_at_utc)
        return self.expires_at_utc or self.max_age_at_utc


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """One slot's work, while it is open. It carries all it needs, since its job may be gone."""

    event_id: str
    job_id: str
    identity: str
    kind: Kind = "cron"
    name: str | None = None
    prompt: str
    workspace: str | None = None
    timezone: str | None = None
    durable: bool = True
    priority: Priority = "normal"
    deliver: Deliver = "any"
    remember: bool = False

    slot_at_utc: Instant
    jitter_seconds: Seconds = 0
    skip_at_utc: Instant | None = None  # when `max_delay` runs out
    missed: int = 0
    merged_slots: tuple[Instant, ...] = ()  # the latest, to take over if this one is skipped
    manual: bool = False  # made by `fire_cron`
    replay_of: str | None = None
    delivery_key: str | None = None
    payload: str | None = None
    previous_result: str | None = None
    checkpoint: str | None = None
    log: str | None = None

    created_tick: int = 0
    entered_tick: int = 0  # its latest entry into the inbox
    in_inbox: bool = False
    behind: bool = False  # waits for the job's earlier events to end
    cancelled: str | None = None  # why, for one that was cancelled while it ran

    attempt: int
    claimed_at_utc: Instant | None = None
    lease_seconds: Seconds = 0
    lease_until_utc: Instant | None = None
    handed_back: bool = False  # this attempt has said `retry` or `release`
    retry_at_utc: Instant | None = None
    reason: str | None = None  # why the last attempt did not end it
    retries: Count = 0
    lapses: int = 0

    @property
    def leased(self) -> bool:
        return self.lease_until_utc is not None


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """What became of a slot."""

    event_id: str
    job_id: str
    identity: str
    name: str | None = None
    prompt: str  # shortened
    durable: bool = True
    slot_at_utc: Instant
    status: Ending
    reason: str | None = None
    attempts: int = 0
    missed: int = 0
    claimed_at_utc: Instant | None = None
    ended_at_utc: Instant
    result: str | None = None
    log: str | None = None
    delivery_key: str | None = None
    created_tick: int = 0
    entered_tick: int = 0  # its last entry into the inbox, if it made one
    ended_tick: int = 0
    event: Event | None = None  # kept while the run can be replayed
