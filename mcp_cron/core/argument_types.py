"""The kinds of value that the tools take, as people and models really write them."""

import re
from math import ceil
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from mcp_cron.core.limits import MEMORY_BYTES, NAME_CHARACTERS, PROMPT_BYTES
from mcp_cron.timing import wall_schedule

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
RoundedUp = BeforeValidator(_rounded_up)
RepeatedTime = Annotated[wall_schedule.RepeatedTime, Folded]
