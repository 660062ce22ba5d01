"""Why a job, an event or a run is in its state.

Records hold a code, and programs compare codes. The words may change without changing behaviour.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import with_config

from mcp_cron.agenda.fields import STORED

ReasonCode = Literal[
    # A slot was skipped.
    "too_late",
    "too_many_overdue",
    "overlap_skip",
    "skip",
    "paused",
    "no_room",
    "rescheduled",
    "cancelled_before_firing",
    "expired_before_firing",
    "check",
    "check_ended_job",
    # An event was cancelled.
    "overlap_replace",
    "job_cancelled",
    "cancelled_by_its_turn",
    "try_stopped",
    "max_runs",
    "ended_while_paused",
    # An attempt did not end its event, or too many did not.
    "no_consumer",  # shown, and never stored
    "ceiling",  # likewise
    "days_off",
    "lease_expired",
    "retry",
    "outage",
    "put_off",
    "too_many_expired_leases",
    "too_many_retries",
    "too_many_stops",
    # A run failed before its turn.
    "check_failed",
    # A turn could not continue its conversation.
    "conversation_gone",
    # A job has stopped.
    "job_expired",
    "leader_ended",
    "too_many_failures",
    "file_loop",
    "imported",
    "switched_off",
    "outbox_full",
    "broken",
    # Only its words are known.
    "other",
]

WORDS: dict[ReasonCode, str] = {
    "too_late": "max_delay: nothing claimed it in time",
    "too_many_overdue": "misfire=all: only the latest {} overdue slots are run",
    "overlap_skip": "overlap=skip: the job's previous event was still open",
    "skip": "skip: the job was told to leave it out",
    "no_room": "the outbox, or this job's share of it, was full",
    "paused": "the job was paused",
    "rescheduled": "its schedule was changed",
    "cancelled_before_firing": "the job was cancelled before it could fire",
    "expired_before_firing": "the job expired while it was paused or stalled",
    "check": "{}",
    "check_ended_job": "{}, and the job has no later run",
    "max_runs": "max_runs: another run of the job was its last",
    "ended_while_paused": "the job ended while it was paused",
    "overlap_replace": "overlap=replace: a later slot took its place",
    "job_cancelled": "the job was cancelled",
    "try_stopped": "`mcp-cron try` stopped before the turn had ended",
    "cancelled_by_its_turn": "the job was cancelled by this turn",
    "no_consumer": "It waits for {}.",
    "ceiling": "{}",
    "days_off": "It waits until {}, when the days that its job skips are over.",
    "lease_expired": "Its lease ran out with no report.",
    "retry": "To be retried: {}",
    "outage": "{}",
    "put_off": "{}",
    "too_many_expired_leases": "Its lease ran out {} times with no report.",
    "too_many_retries": "It was to be retried {} times.",
    "too_many_stops": (
        "Its turn was cut short {} times. It may be what stops the runner, as by using up the "
        "memory. `mcp-cron doctor` checks the service."
    ),
    "check_failed": "Its check failed, so there was no turn.",
    "conversation_gone": "Its conversation was not found here, so the turn started afresh.",
    "job_expired": "The job has ended: it has no run before {}, {}.",
    "leader_ended": "The job has ended, because the one that it follows has.",
    "too_many_failures": "{} runs in a row failed. The last was {}: {}",
    "file_loop": (
        "{} runs in a row were each set off during the one before: its turn, or that of a job "
        "that it sets off, seems to edit what it watches, in a loop."
    ),
    "imported": (
        "imported, and its old scheduler may still run it. Stop it there, then resume it here."
    ),
    "switched_off": "it was switched off in its old scheduler.",
    "outbox_full": (
        "The outbox, or this job's share of it, is full. The job goes on when open events are "
        "acknowledged or cancelled."
    ),
    "broken": "{}",
    "other": "{}",
}


@with_config(STORED)
@dataclass(frozen=True, slots=True)
class Reason:
    """A code, and the values for the blanks in its words. `str` gives the words."""

    code: ReasonCode
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.values) != (blanks := WORDS[self.code].count("{}")):
            raise ValueError(f"the reason {self.code} takes {blanks} values")

    def __str__(self) -> str:
        return WORDS[self.code].format(*self.values)


def because(code: ReasonCode, *values: object) -> Reason:
    """The reason with this code, and these values for its blanks."""
    return Reason(code, tuple(map(str, values)))
