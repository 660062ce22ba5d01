"""A refusal's "call that works": the caller's own call, corrected and tried out.

A model will make the call that it is shown, so there is one only if it means what was asked for.
"""

import json
from collections.abc import Mapping

from mcp_cron.core.caller import Caller
from mcp_cron.errors import Call, CronError
from mcp_cron.server.tools import TOOLS
from mcp_cron.service import notes
from mcp_cron.service.service import Service
from mcp_cron.timing.machine_zone import machine_zone

MOST_CORRECTIONS = 6
LONGEST_SHOWN = 500
# For required arguments that were left out. Only the caller can fill in a placeholder.
FILLERS = {
    "durable": True,
    "prompt": "<what to do>",
    "job_id": notes.ANY_JOB,
    "event_id": "<from claim_events>",
}
ASK_FOR_THE_ZONE = "Ask the user for their zone if it is unknown."
MACHINE_ZONE = "The zone below is this machine's: change it if the user's is another."


def refusal_text(service: Service, caller: Caller, refused: Call, error: CronError) -> str:
    """The error, any others that lay behind it, and if possible a call that has none of them."""
    if error.may_pass:
        return str(error)
    dry_run = service.dry_run()
    faults, call = _correct(dry_run, caller, refused, error)
    note = ""
    lacks_zone = any("`timezone`" in fault.message for fault in faults)
    if call is None and lacks_zone and (zoned := _with_machine_zone(refused, caller)):
        fault = _try(dry_run, caller, zoned)
        call = _correct(dry_run, caller, zoned, fault)[1] if fault else zoned
        note = f" {MACHINE_ZONE}" if call and "timezone" in call.arguments else ""
    causes = " Also: ".join(dict.fromkeys(fault.message for fault in faults))
    if call is None:
        advice = f" {ASK_FOR_THE_ZONE}" if faults[-1].code == "invalid_timezone" else ""
        return f"{error.code}: {causes}{advice}"
    shown = {
        name: f"<the same {name}>" if len(str(value)) > LONGEST_SHOWN else value
        for name, value in call.arguments.items()
    }
    arguments = json.dumps(shown, ensure_ascii=False)
    return f"{error.code}: {causes}{note} A call that works: {call.tool} {arguments}"


def _correct(
    dry_run: Service, caller: Caller, refused: Call, error: CronError
) -> tuple[list[CronError], Call | None]:
    faults, call = [error], refused
    for _ in range(MOST_CORRECTIONS):
        corrected = _corrected(call, faults[-1])
        if corrected is None or corrected == call:
            break
        call = corrected
        if (fault := _try(dry_run, caller, call)) is None:
            return faults, call
        faults.append(fault)
    return faults, None


def _try(dry_run: Service, caller: Caller, call: Call) -> CronError | None:
    tool = TOOLS[call.tool]
    try:
        tool.use_case(dry_run, caller, tool.arguments.parse(call.arguments))
    except CronError as fault:
        lacks_id = any(call.arguments.get(name) == FILLERS[name] for name in ("job_id", "event_id"))
        return None if fault.may_pass or (fault.code == "not_found" and lacks_id) else fault
    return None


def _corrected(call: Call, fault: CronError) -> Call | None:
    if fault.instead is None:
        fields = TOOLS[call.tool].arguments.model_fields
        mend = {
            name: value for name, value in fault.mend.items() if name in fields or value is None
        }
        return _completed(call.tool, {**call.arguments, **mend}) if mend else None
    if fault.instead.tool != "schedule_timer":
        return fault.instead
    # The same job as a timer. An edit cannot become one, and a timer with `every` recurs.
    if call.tool != "schedule_cron" or call.arguments.get("recurring") is False:
        return None
    own = {**call.arguments, "cron": None, "recurring": None, "repeated_time": None}
    return _completed("schedule_timer", own | dict(fault.instead.arguments))


def _completed(tool: str, arguments: Mapping[str, object]) -> Call:
    kept = {name: value for name, value in arguments.items() if value is not None}
    fillers = dict(FILLERS)
    if "*" in str(kept.get("cron")).split()[2:4]:  # with a day and a month, it may be for once
        fillers["recurring"] = True
    for name, field in TOOLS[tool].arguments.model_fields.items():
        if field.is_required() and name in fillers:
            kept.setdefault(name, fillers[name])
    return Call(tool, kept)


def _with_machine_zone(call: Call, caller: Caller) -> Call | None:
    takes_zone = "timezone" in TOOLS[call.tool].arguments.model_fields
    if (
        takes_zone
        and caller.local
        and not call.arguments.get("timezone")
        and (zone := machine_zone())
    ):
        return Call(call.tool, {**call.arguments, "timezone": zone.key})
    return None
