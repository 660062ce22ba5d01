"""A refusal's "call that works": the caller's own call, put right and tried out."""

import json
from collections.abc import Mapping

from mcp_cron.core.limits import Caller
from mcp_cron.errors import Call, CronError
from mcp_cron.server.tools import TOOLS, Tool
from mcp_cron.service.service import Service

MOST_MENDS = 6
LONGEST_SHOWN = 500
CARRIED_OVER = ("prompt", "durable", "name")


def refusal_text(service: Service, caller: Caller, refused: Call, error: CronError) -> str:
    """The error, any others that lay behind it, and a call that has none of them."""
    if error.may_pass:
        return str(error)
    faults, call = _put_right(service.dry_run(), caller, refused, error)
    shown = {
        name: f"<the same {name}>" if len(str(value)) > LONGEST_SHOWN else value
        for name, value in call.arguments.items()
    }
    causes = " Also: ".join(dict.fromkeys(fault.message for fault in faults))
    arguments = json.dumps(shown, ensure_ascii=False)
    return f"{error.code}: {causes} A call that works: {call.tool} {arguments}"


def _put_right(
    dry_run: Service, caller: Caller, refused: Call, error: CronError
) -> tuple[list[CronError], Call]:
    faults, call = [error], refused
    for _ in range(MOST_MENDS):
        call = _mended(call, faults[-1])
        tool = TOOLS[call.tool]
        try:
            tool.use_case(dry_run, caller, tool.arguments.parse(call.arguments))
        except CronError as fault:
            if not (fault.may_pass or (fault.code == "not_found" and _names_no_id(call))):
                faults.append(fault)
                continue
        return faults, call
    return faults, Call(refused.tool, TOOLS[refused.tool].example)


def _mended(call: Call, fault: CronError) -> Call:
    if fault.instead is None:
        return _completed(TOOLS[call.tool], {**call.arguments, **fault.mend})
    tool = TOOLS[fault.instead.tool]
    carried = call.arguments.keys() & CARRIED_OVER & tool.arguments.model_fields.keys()
    own = {name: value for name, value in call.arguments.items() if name in carried}
    return _completed(tool, {**own, **fault.instead.arguments})


def _completed(tool: Tool, arguments: Mapping[str, object]) -> Call:
    fields = tool.arguments.model_fields
    kept = {
        name: value for name, value in arguments.items() if value is not None and name in fields
    }
    for name, field in fields.items():
        if field.is_required():
            kept.setdefault(name, tool.example[name])
    return Call(tool.name, kept)


def _names_no_id(call: Call) -> bool:
    """Whether it has a placeholder for an id, which only the caller can fill in."""
    example = TOOLS[call.tool].example
    return any(call.arguments.get(name) == example[name] for name in example if "_id" in name)
