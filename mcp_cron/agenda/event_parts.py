"""The parts of an open event. `Event` itself, with what follows from them, is in records.py.

A part that holds only its defaults is left out when the event is stored.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import with_config

from mcp_cron.agenda.fields import STORED, Count, Instant, Seconds
from mcp_cron.agenda.turn_records import Conversation, Denied, OwnReport, Usage

Purpose = Literal[
    "slot",  # a time of the job's schedule has come
    "trigger",  # a file has changed, a webhook was called, or the job that it follows is done
    "manual",  # `fire_cron` runs the job now
    "try",  # a person runs the job and attends it. It has one attempt, and waits for no runner
    "replay",  # the job runs again, with the payload of an earlier run
    "reply",  # a person answers a run, and its turn goes on. The replay of a reply is one too
]


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class UserReply:
    """A reply to a run."""

    to: str
    """The id of the run that is answered."""

    text: str
    """What the person wrote."""

    result: str | None = None
    """That run's result, for a turn that has to start afresh."""

    continues: bool = False
    """Whether that run had a conversation."""

    machine: str | None = None
    """The machine that has an approval for it on record. Only a runner there may take it."""


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
    """What led to an event, beside its job."""

    replay_of: str | None = None
    """The id of the run that it repeats."""

    reply: UserReply | None = None
    """The answer to a run that it carries."""

    delivery_key: str | None = None
    """The id by which a webhook's delivery is known if it comes again."""

    depth: Count = 0
    """How many turns, each firing the next, led to it."""


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Scheduling:
    """How the job's policy and pause bear on an event."""

    jitter_seconds: Seconds = 0
    """How long after its slot it was due."""

    skip_at_utc: Instant | None = None
    """When its job's `max_delay` runs out."""

    missed: int = 0
    """How many other slots it stands for."""

    merged_slots: tuple[Instant, ...] = ()
    """The latest of those slots, one of which takes over if it is skipped as too late."""

    uncounted: bool = False
    """Whether it has yet to count towards `max_runs`, because a check may still skip it."""

    pause: Literal["with_all", "for_good"] | None = None
    """The pause that holds it although its job has ended. Resuming all jobs lifts `with_all`.
    Nothing can lift `for_good`, so the event is cancelled as soon as nobody holds it."""


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Inputs:
    """What an event's turn is given beside the prompt."""

    payload: str | None = None
    """A webhook's body, the paths that changed, or the result of the job that it follows."""

    payload_type: str | None = None
    """The name that a webhook's sender gave its event."""

    previous_result: str | None = None
    """The job's last result, if the job remembers it."""

    memory: str | None = None
    """A copy of the job's memory."""

    checkpoint: str | None = None
    """What an earlier attempt left for the next."""

    check_output: str | None = None
    """The output of its check once that has passed, which may be empty."""

    digest: str | None = None
    """A hash of that output, if the check passes only when the output has changed."""


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Claims:
    """An event's latest claim, and how its earlier ones ended."""

    claimed_at_utc: Instant | None = None
    """When it was last claimed."""

    by_runner: bool = False
    """Whether a runner made that claim, rather than a conversation."""

    runner_sends_results: bool = False
    """Whether that runner also sends the results of jobs that do not ask for it."""

    own_reports: tuple[OwnReport, ...] = ()
    """What that runner's turn has told `ack_event`. It counts once the turn has ended."""

    lease_seconds: Seconds = 0
    """For how long each renewal extends the lease."""

    memory_edits: Count = 0
    """The job's count of the same name at that claim. Once the two differ, the turn has seen a
    memory that was cleared since, and its own notes are not kept."""

    retries: Count = 0
    """How many attempts asked to be retried."""

    retry_at_utc: Instant | None = None
    """When the delay before the next retry is over."""

    expired_leases: int = 0
    """How many leases ran out with no report."""

    runner_stops: Count = 0
    """How many attempts a runner released because it could not go on."""


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """What an event's turns have done so far. Its run takes this over."""

    interrupted: bool = False
    """Whether a turn began, and stopped without ending the event."""

    log: str | None = None
    """The file that holds the latest turn's output."""

    usage: Usage | None = None
    """What all its turns have used."""

    usage_attempt: int = 0
    """The latest attempt that `usage` counts."""

    conversation: Conversation | None = None
    """The conversation of the latest turn."""

    branch: str | None = None
    """The branch that holds the work, if the turn had a worktree."""

    worktree: str | None = None
    """The folder of that worktree, if it was kept."""

    base: str | None = None
    """The commit that the worktree began at."""

    base_branch: str | None = None
    """The user's branch that the work is for, if the base was one."""

    changed: tuple[str, ...] = ()
    """The paths that differ from that commit."""

    approved: tuple[Denied, ...] = ()
    """The calls that a person approved for it."""

    reminders: tuple[str, ...] = ()
    """The ids of the reminders that its turns have set."""
