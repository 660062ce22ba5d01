"""Reading what a consumer tells of a turn, which may be of any shape and size."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mcp_cron.agenda.limits import MEMORY_BYTES, PAYLOAD_BYTES
from mcp_cron.agenda.turn_records import STEPS_BYTES, TurnDetails
from mcp_cron.stores.codec import adapter
from mcp_cron.text import cut

LOG_PATH_BYTES = 1024
MOST_BYTES = {  # of each part, as JSON
    "log": 6 * LOG_PATH_BYTES + 2,
    "usage": 1024,
    "conversation": 1024,
    "afresh": 4,
    "denied": 144 * 1024,
    "approved": 144 * 1024,
    "branch": 1024,
    "worktree": 8 * 1024,
    "base": 128,
    "base_branch": 1024,
    "changed": 128 * 1024,
    "outage": 8 * 1024,
    "put_off": 8 * 1024,
    "steps": STEPS_BYTES,
    "check": 6 * PAYLOAD_BYTES + 1024,
    "quiet": len("true"),
    "cautions": 64 * 1024,
}
DEEPEST = 32  # a store cannot read back what is nested without end


def read_details(told: object) -> TurnDetails:
    """Read a turn's details from the form that `asdict` gives.

    A part that is wrong or too long is left out, since the report that it came with must still
    count.
    """
    parts = dict(told) if isinstance(told, Mapping) else {}
    if isinstance(log := parts.get("log"), str):
        parts["log"] = cut(log, LOG_PATH_BYTES)
    read: dict[str, Any] = {}
    if isinstance(memory := parts.get("memory"), str):
        read["memory"] = cut(memory, MEMORY_BYTES)
    for name, most in MOST_BYTES.items():
        if (part := parts.get(name)) and _is_flat(part, DEEPEST):
            with suppress(ValueError):
                if len(text := json.dumps(part)) <= most:
                    details = adapter(TurnDetails).validate_json(f'{{"{name}": {text}}}')
                    read[name] = getattr(details, name)
    return TurnDetails(**read)


def _is_flat(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_flat(item, levels - 1) for item in inner)
