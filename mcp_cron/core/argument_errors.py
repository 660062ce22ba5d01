"""From pydantic's account of a bad call to its causes, and to what the caller likely meant."""

import json
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from mcp_cron.errors import CronError
from mcp_cron.text import quoted

FAULTS_NAMED = 5
# What other schedulers call our arguments and values.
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
OTHER_VALUES: dict[tuple[str, str], dict[str, object]] = {
    ("misfire", "skip"): {"misfire": None, "max_delay": "1m"},
    ("priority", "urgent"): {"priority": "high"},
    ("outcome", "error"): {"outcome": "failed"},
    ("outcome", "denied"): {"outcome": "blocked"},
    ("status", "error"): {"status": "failed"},
}

Fault = Mapping[str, Any]


def refusal_of(
    error: ValidationError, fields: Mapping[str, FieldInfo], given: Collection[str]
) -> CronError:
    causes: list[str] = []
    mend: dict[str, object] = {}
    for fault in error.errors(include_url=False)[:FAULTS_NAMED]:
        name = str(fault["loc"][0]) if fault["loc"] else ""
        if name not in fields:
            meant = _name_meant(name, fields)
            hint = f"Is it `{meant}`?" if meant else f"Known: {', '.join(fields)}."
            causes.append(f"{quoted(name)} is not an argument. {hint}")
            mend |= {meant: fault["input"]} if meant and meant not in given else {}
        elif fault["type"] == "missing" or fault["input"] is None:
            causes.append(f"`{name}` is required. {fields[name].description or ''}".strip())
            mend.setdefault(name, None)
        else:
            problem = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
            causes.append(f"`{name}` {problem} (got {quoted(fault['input'])}).")
            mend |= _value_meant(name, fault)
    return CronError("invalid_argument", " ".join(causes), mend=mend)


def _name_meant(name: str, known: Collection[str]) -> str | None:
    plain = name[:50].lower()
    if OTHER_NAMES.get(plain) in known:
        return OTHER_NAMES[plain]
    return next(iter(get_close_matches(plain, known, 1)), None)


def _value_meant(name: str, fault: Fault) -> Mapping[str, object]:
    match fault["type"], fault["input"]:
        case "less_than_equal", _:
            return {name: fault["ctx"]["le"]}
        case "literal_error", str(word):
            choices = fault["ctx"]["expected"].split("'")[1::2]
            closest = next(iter(get_close_matches(word[:50], choices, 1)), None)
            return OTHER_VALUES.get((name, word), {name: closest})
        case "string_type", list(names) if name == "clear":
            return {name: ",".join(map(str, names))}
        case "string_type", value if name == "result":
            return {name: json.dumps(value)}
    return {name: None}
