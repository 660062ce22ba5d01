"""From pydantic's account of a bad call to its causes, and to what the caller likely meant."""

import json
import re
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher, get_close_matches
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
    faults = error.errors(include_url=False)
    causes, corrections = zip(
        *(_explain(it, fields, given) for it in faults[:FAULTS_NAMED]), strict=True
    )
    # To leave out what cannot be corrected would change what was asked for.
    mend: dict[str, object] = {}
    if all(corrections) and len(faults) <= FAULTS_NAMED:
        for correction in corrections:
            mend |= {name: value for name, value in correction.items() if mend.get(name) is None}
    return CronError("invalid_argument", " ".join(causes), mend=mend)


def _explain(
    fault: Fault, fields: Mapping[str, FieldInfo], given: Collection[str]
) -> tuple[str, dict[str, object]]:
    """One cause, and its correction if that is plain."""
    name = str(fault["loc"][0]) if fault["loc"] else ""
    if name not in fields:
        meant = name_meant(name, fields)
        hint = f"Is it `{meant}`?" if meant else f"Known: {', '.join(fields)}."
        renamed = meant and meant not in given and _is_same_word(name, meant)
        correction = {name: None, meant: fault["input"]} if meant and renamed else {}
        return f"{quoted(name)} is not an argument. {hint}", correction
    if fault["type"] == "missing" or fault["input"] is None:
        return f"`{name}` is required. {fields[name].description or ''}".strip(), {name: None}
    problem = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"`{name}` {problem} (got {quoted(fault['input'])}).", _value_meant(name, fault)


def _is_same_word(given: str, known: str) -> bool:
    """Another scheduler's name for it, or a slip of the pen. `unpaused` is neither."""
    plain = given[:50].lower()
    letters, known_letters = (re.sub("[^a-z]", "", word) for word in (plain, known))
    alike = letters[:2] == known_letters[:2] and abs(len(letters) - len(known_letters)) <= 1
    return OTHER_NAMES.get(plain) == known or (
        alike and SequenceMatcher(None, letters, known_letters).ratio() > 0.82
    )


def name_meant(name: str, known: Collection[str]) -> str | None:
    plain = name[:50].lower()
    if OTHER_NAMES.get(plain) in known:
        return OTHER_NAMES[plain]
    return next(iter(get_close_matches(plain, known, 1)), None)


def _value_meant(name: str, fault: Fault) -> dict[str, object]:
    match fault["type"], fault["input"]:
        case "less_than_equal", _:
            return {name: fault["ctx"]["le"]}
        case "literal_error", str(word):
            choices = fault["ctx"]["expected"].split("'")[1::2]
            same = next((choice for choice in choices if _is_same_word(word, choice)), None)
            return OTHER_VALUES.get((name, word), {name: same} if same else {})
        case "greater_than_equal", 0 if name in ("max_runs", "limit"):
            return {name: None}  # elsewhere, 0 means no limit
        case "string_type", list(names) if name == "clear":
            return {name: ",".join(map(str, names))}
        case "string_type", value if name == "result":
            return {name: json.dumps(value)}
    return {}
