"""What each tool takes. The descriptions are what a model reads, in every conversation, so
every word counts."""

import re
from collections.abc import Mapping
from math import ceil
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from mcp_cron.core import records
from mcp_cron.core.argument_errors import refusal_of
from mcp_cron.core.limits import (
    LONGEST_TASK_SECONDS,
    LONGEST_WAIT_SECONDS,
    MEMORY_BYTES,
    NAME_CHARACTERS,
    PROMPT_BYTES,
)
from mcp_cron.timing.cron import schedule as cron

LOOKS_LIKE_ID = re.compile(r"\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?", re.IGNORECASE)
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")


def _storable(text: str) -> str:
    if UNSTORABLE.search(text):
        raise ValueError("must not hold a NUL character or half of a surrogate pair")
    return text


def _prompt(text: str) -> str:
    if not text.strip():
        raise ValueError("must say what to do")
    if (size := len(text.encode())) > PROMPT_BYTES:
        raise ValueError(f"is {size:,} bytes, and the limit is {PROMPT_BYTES:,} (16 KiB)")
    return text


def _memory(text: str) -> str:
    if (size := len(text.encode())) > MEMORY_BYTES:
        raise ValueError(f"is {size:,} bytes, and the limit is {MEMORY_BYTES:,} (16 KiB)")
    return text


def _name(text: str) -> str:
    if len(text) > NAME_CHARACTERS or CONTROLS.search(text):
        raise ValueError(f"must be one line of at most {NAME_CHARACTERS} characters")
    if LOOKS_LIKE_ID.fullmatch(text):
        raise ValueError("must not look like an id")
    return text


def _label(text: str) -> str:
    if not re.fullmatch(r"\w[\w. -]{0,63}", text):
        raise ValueError("must be a name of up to 64 letters, digits, dots, dashes or spaces")
    return text


def _model(text: str) -> str:
    # It becomes an argument of the agent's command.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]{0,199}", text):
        raise ValueError("must be a model's plain name, such as haiku or provider/model")
    return text


def _number_as_text(value: object) -> object:
    # So that a bare number gets the parser's own explanation.
    return str(value) if isinstance(value, int | float) else value


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _rounded_up(value: object) -> object:
    return ceil(value) if isinstance(value, float) and 1 <= value < 1e9 else value


Folded = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Number = BeforeValidator(_not_a_flag)
Text = Annotated[str, AfterValidator(_storable)]
Word = Annotated[Text, AfterValidator(str.strip)]
When = Annotated[Word, BeforeValidator(_number_as_text)]
Prompt = Annotated[Text, AfterValidator(_prompt)]
Memory = Annotated[Text, AfterValidator(_memory)]
Name = Annotated[Word, AfterValidator(_name)]
Label = Annotated[Text, Folded, AfterValidator(_label)]  # of a profile, a check or a channel
Model = Annotated[Word, AfterValidator(_model)]
EventId = Annotated[Text, Folded]
Count = Annotated[int, Field(ge=1), Number]
RepeatedTime = Annotated[cron.RepeatedTime, Folded]

PROMPT = "What to do. Self-contained: the turn has none of this conversation."
DURABLE = "true: on disk. false: only in this server's memory, unreachable by runner and hooks."
JOB_ID = "Id or name."


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check a call's arguments. A blank optional one counts as absent."""
        fields = cls.model_fields
        present = {
            name: value
            for name, value in given.items()
            if name not in fields or fields[name].is_required() or not _is_blank(value)
        }
        try:
            return cls.model_validate(present)
        except ValidationError as error:
            raise refusal_of(error, fields, present) from None


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


class TriggerOptions(Arguments):
    """The options that `schedule_trigger` has too. The rest would make its schema long."""

    name: Name | None = Field(default=None, description="Unique; usable as job_id.")
    profile: Label | None = Field(
        default=None, description="Who runs it; list_cron has names. reminder: just tell the user."
    )
    check: Label | None = Field(default=None, description="Named check; if it says no, no turn.")
    notify_on: Annotated[records.NotifyOn, Folded] | None = Field(
        default=None, description="Which results are sent to the user."
    )
    channel: Label | None = Field(default=None, description="Named channel to send results to.")


class Options(TriggerOptions):
    """Each is a field of the same name in a part of `Job`, and a flag of `add`."""

    max_runs: Count | None = Field(default=None, description="End after this many runs.")
    expires_at: When | None = Field(
        default=None, description="End at this time, or after a duration."
    )
    misfire: Annotated[records.Misfire, Folded] | None = Field(
        default=None, description="Which overdue slots run. Default earliest."
    )
    max_delay: When | None = Field(
        default=None, description="Skip a run later than this. 1m: never catch up."
    )
    overlap: Annotated[records.Overlap, Folded] | None = Field(
        default=None, description="If the last run is still open. Default merge."
    )
    jitter: When | None = Field(default=None, description="Fixed delay of up to this duration.")
    skip: Word | None = Field(
        default=None, description="Leave out: 2027-01-11..2027-01-22,holidays:US,next"
    )
    priority: Annotated[records.Priority, Folded] | None = Field(
        default=None, description="Claim order."
    )
    deliver: Annotated[records.Deliver, Folded] | None = Field(
        default=None,
        description="foreground: open chats. background: the runner. conversation: this chat.",
    )
    remember: bool | None = Field(default=None, description="Give each run the last result.")
    model: Model | None = Field(default=None, description="Replaces the profile's model.")
    timeout: When | None = Field(default=None, description="End the turn after this duration.")


class ScheduleCron(Options):
    cron: Word = Field(
        description="minute hour day month weekday. 0 9 * * 1-5: weekdays at 9. "
        "L: last day; LW: last weekday; 1#1: first Monday."
    )
    prompt: Prompt = Field(description=PROMPT)
    timezone: Word = Field(
        description="The user's IANA zone, like America/New_York or Europe/Berlin. Ask if unknown."
    )
    recurring: bool = Field(description="false: once, at the next match.")
    durable: bool = Field(description=DURABLE)
    repeated_time: RepeatedTime | None = Field(
        default=None, description="When clocks go back, which passes fire. Default both."
    )
    starts_at: When | None = None


class ScheduleTimer(Options):
    prompt: Prompt = Field(description=PROMPT)
    durable: bool = Field(description=DURABLE)
    at: When | None = Field(
        default=None, description="RFC 3339; or with timezone, 2027-03-01 09:00, tomorrow 9am."
    )
    after: When | None = Field(default=None, description="Duration: 90s, 20m, 1h30m, 2d.")
    every: When | None = Field(default=None, description="Repeat at this interval.")
    rrule: Word | None = Field(
        default=None, description="Repeat from at, by RFC 5545: FREQ=WEEKLY;INTERVAL=2"
    )
    timezone: Word | None = Field(default=None, description="IANA zone.")
    repeated_time: RepeatedTime | None = None


class ScheduleTrigger(TriggerOptions):
    prompt: Prompt = Field(description=PROMPT)
    durable: bool = Field(description=DURABLE)
    source: Annotated[Literal["file", "webhook", "job"], Folded]
    path: Word | None = Field(default=None, description="File, folder or glob in the workspace.")
    follows: Word | None = Field(default=None, description="The job to run after.")


class UpdateCron(Options):
    job_id: Word = Field(description="Id or name. *: all, with paused or skip.")
    paused: bool | None = Field(default=None, description="true pauses, false resumes.")
    prompt: Prompt | None = None
    cron: Word | None = None
    timezone: Word | None = None
    recurring: bool | None = None
    repeated_time: RepeatedTime | None = None
    at: When | None = None
    after: When | None = None
    every: When | None = None
    rrule: Word | None = None
    starts_at: When | None = None
    path: Word | None = None
    follows: Word | None = None
    clear: Word | None = Field(default=None, description="Options to reset, comma-separated.")
    rotate_secret: bool | None = Field(default=None, description="New webhook secret.")


class ListCron(Arguments):
    job_id: Word | None = Field(default=None, description="Id or name: that job, in full.")
    since: When | None = Field(default=None, description="Only jobs due from this time or day.")
    until: When | None = None
    timezone: Word | None = None
    limit: Count = 50
    cursor: Word | None = Field(default=None, description="The last page's next_cursor.")


class CancelCron(Arguments):
    job_id: Word = Field(description=JOB_ID)


class FireCron(Arguments):
    job_id: Word | None = Field(default=None, description=JOB_ID)
    event_id: EventId | None = Field(
        default=None, description="Or a failed, blocked, dead or delivered run to replay."
    )
    reply: Prompt | None = Field(default=None, description="With event_id: answer that run.")


class ClaimEvents(Arguments):
    event_id: EventId | None = Field(default=None, description="Only this one.")
    max_events: Count = 1
    wait_seconds: Annotated[
        float,
        Field(ge=0, allow_inf_nan=False),
        Number,
        AfterValidator(lambda seconds: min(seconds, LONGEST_TASK_SECONDS)),
    ] = Field(
        default=0, description=f"Wait for one, up to {LONGEST_WAIT_SECONDS}; days as an MCP task."
    )
    lease_seconds: Annotated[int, Field(ge=1, le=86_400), Number, BeforeValidator(_rounded_up)] = (
        Field(default=900, description="Unreported by then, it is redelivered.")
    )


class AckEvent(Arguments):
    event_id: EventId
    outcome: Annotated[records.Outcome, Folded] = Field(
        description="blocked: a permission was denied. delivered: received only. "
        "working: renew the lease. retry: later. release: give back now."
    )
    result: Text | None = Field(
        default=None, description="What came of it, for the user; with working, a checkpoint."
    )
    memory: Memory | None = Field(default=None, description="Replaces the job's notes to itself.")
    attempt: Annotated[int, Number] | None = Field(
        default=None, description="From the claim. Needed for working, retry, release."
    )


class ListRuns(Arguments):
    job_id: Word | None = Field(default=None, description=JOB_ID)
    event_id: EventId | None = Field(default=None, description="That run, with its whole result.")
    status: Annotated[Literal[records.Status, "problems"], Folded] | None = Field(
        default=None, description="problems: failed, blocked and dead."
    )
    unread: bool | None = None
    since: When | None = Field(default=None, description="A time, or a duration ago.")
    until: When | None = None
    timezone: Word | None = None
    limit: Count = 20
    cursor: Word | None = Field(default=None, description="The last page's next_cursor.")


ARGUMENT_NAMES = {name for tool in (UpdateCron, ListRuns, ListCron) for name in tool.model_fields}
