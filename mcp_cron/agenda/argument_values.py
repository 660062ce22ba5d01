"""The values that the tools take, as people and models write them, and the refusals of bad ones."""

import re
from collections.abc import Collection, Mapping
from datetime import datetime
from difflib import get_close_matches
from math import ceil
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic.fields import FieldInfo

from mcp_cron.agenda.limits import MEMORY_BYTES, NAME_CHARACTERS, PROMPT_BYTES
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.text import quoted
from mcp_cron.timing import wall_schedule
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.times import (
    BareDate,
    ceil_second,
    format_local,
    format_utc,
    looks_like_time,
    parse_time,
)

LOOKS_LIKE_ID = re.compile(r"\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?", re.IGNORECASE)
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")
FAULTS_NAMED = 5
# What other schedulers call our arguments.
OTHER_NAMES = {
    "tz": "timezone",
    "id": "job_id",
    "name": "job_id",
    "message": "prompt",
    "task": "prompt",
    "expression": "cron",
    "schedule": "cron",
    "delay": "after",
    "interval": "every",
    "status": "outcome",
}
Fault = Mapping[str, Any]
FIRST_YEAR, LAST_YEAR = 1901, 8000
_BARE_DATES: dict[str, BareDate] = {
    "starts_at": "start",
    "since": "start",
    "expires_at": "end",
    "until": "end",
}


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
RoundedUp = BeforeValidator(_rounded_up)
RepeatedTime = Annotated[wall_schedule.RepeatedTime, Folded]


def refusal_of(error: ValidationError, fields: Mapping[str, FieldInfo]) -> CronError:
    """Turn a validation error into one refusal that names each faulty argument."""
    faults = error.errors(include_url=False)[:FAULTS_NAMED]
    return CronError("invalid_argument", " ".join(_explain(fault, fields) for fault in faults))


def _explain(fault: Fault, fields: Mapping[str, FieldInfo]) -> str:
    name = str(fault["loc"][0]) if fault["loc"] else ""
    if name not in fields:
        meant = name_meant(name, fields)
        hint = f"Is it `{meant}`?" if meant else f"Known: {', '.join(fields)}."
        return f"{quoted(name)} is not an argument. {hint}"
    if fault["type"] == "missing" or fault["input"] is None:
        return f"`{name}` is required. {fields[name].description or ''}".strip()
    problem = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"`{name}` {problem} (got {quoted(fault['input'])})."


def name_meant(name: str, known: Collection[str]) -> str | None:
    """The known name that an unknown one most likely stands for."""
    plain = name[:50].lower()
    if OTHER_NAMES.get(plain) in known:
        return OTHER_NAMES[plain]
    return next(iter(get_close_matches(plain, known, 1)), None)


def time_argument(text: str, zone: str | None, argument: str, now: datetime) -> datetime:
    """Read an argument as a time. A refusal also says what time it is now."""
    try:
        moment = parse_time(text, zone, argument, now, bare_date=_BARE_DATES.get(argument))
        if moment.year > LAST_YEAR:
            raise CronError(
                "invalid_argument", f"`{argument}` must be before the year {LAST_YEAR}."
            )
    except CronError as error:
        # A model may not know today's date.
        message = f"{error.message} {_the_time(now, zone)}"
        raise CronError(error.code, message) from None
    return moment


def time_or_duration(text: str, zone: str | None, argument: str, now: datetime) -> datetime:
    """A time, or the end of a duration from now."""
    if looks_like_time(text):
        return time_argument(text, zone, argument, now)
    return ceil_second(now) + parse_duration(text, argument)


def check_storable(start: datetime, argument: str) -> None:
    """Refuse a time that is too far in the past to be stored."""
    refuse_if(start.year < FIRST_YEAR, f"`{argument}` must be after the year {FIRST_YEAR - 1}.")


def in_the_past(what: str, moment: datetime, zone: str | None, now: datetime) -> CronError:
    """The refusal of a time that has passed, which says what time it is now."""
    return CronError(
        "in_the_past",
        f"{what}, {format_local(moment, zone or 'UTC')}, has passed. "
        f"{_the_time(now, zone)} Choose a later time.",
    )


def describe_once(slot: datetime, zone: str | None) -> str:
    return f"Once, on {format_local(slot, zone or 'UTC')}"


def _the_time(now: datetime, zone: str | None) -> str:
    return f"It is now {format_local(now, zone or 'UTC')} ({format_utc(now)})."
