"""Allowing exactly the calls that a person approved, for one turn.

A turn's environment lists their digests. Whatever answers the host's permission requests
compares each request with that list, which the turn cannot edit as it could a file.
"""

import json
import os
import re
from collections.abc import Iterable
from hashlib import sha256

from mcp_cron.core.turn_records import Denied
from mcp_cron.errors import CronError

VARIABLE = "MCP_CRON_APPROVED_CALLS"
# One command, with nothing that a shell or a host's rules would take for syntax or a wildcard.
SIMPLE_COMMAND = re.compile(r"""[\w ./:=@,+'"-]+""")


def environment(host: str, calls: Iterable[Denied]) -> dict[str, str]:
    digests = (_digest(call["tool"], known_input(host, call)) for call in calls)
    return {VARIABLE: " ".join(digests)}


def is_approved(tool: str, arguments: object) -> bool:
    approved = os.environ.get(VARIABLE, "").split()
    return isinstance(arguments, dict) and _digest(tool, arguments) in approved


def known_input(host: str, call: Denied) -> dict[str, object]:
    if call["input"] is None:
        raise cannot_allow(host, call, "its input is not on record")
    return call["input"]


def simple_command(call: Denied) -> str | None:
    command = (call["input"] or {}).get("command")
    return command if isinstance(command, str) and SIMPLE_COMMAND.fullmatch(command) else None


def cannot_allow(host: str, call: Denied, why: str) -> CronError:
    message = f"{host} cannot be told to allow exactly that call of {call['tool']}: {why}."
    return CronError("not_allowed", message)


def _digest(tool: str, arguments: dict[str, object]) -> str:
    if "command" in arguments:  # a model words its description anew each time
        arguments = {name: value for name, value in arguments.items() if name != "description"}
    return sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()
