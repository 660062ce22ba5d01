"""A whole job as the tools' flat arguments, and the request that such arguments make."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from mcp_cron.core.argument_types import Word
from mcp_cron.core.arguments import Options, ScheduleCron, ScheduleTimer, ScheduleTrigger
from mcp_cron.core.kinds import Kind
from mcp_cron.core.records import Job
from mcp_cron.core.rules.job_builder import ScheduleRequest, default_of
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.timing.times import format_utc, from_wall_time, to_wall_time


class TriggerWithOptions(ScheduleTrigger, Options):
    """The tool leaves the options to `update_cron`, to keep its schema short."""

    timezone: Word | None = None


REQUESTS: tuple[type[ScheduleRequest], ...] = (ScheduleCron, ScheduleTimer, TriggerWithOptions)
ARGUMENTS = list(dict.fromkeys(name for request in REQUESTS for name in request.model_fields))
# Those that say when, with the zone last.
TIMING = sorted(
    (name for name in ARGUMENTS if name not in (*Options.model_fields, "prompt", "durable")),
    key=lambda name: name == "timezone",
)
KIND_OF: dict[str, Kind] = {
    "cron": "cron",
    **dict.fromkeys(("at", "after", "every", "rrule"), "timer"),
    "path": "file",
    "follows": "job",
}


def request_for(given: Mapping[str, Any]) -> ScheduleRequest:
    """The job is durable and, with `cron`, recurring. A trigger's `source` may go unsaid."""
    first = {KIND_OF[name]: name for name in reversed(KIND_OF) if name in given}
    if len(first) > 1:
        other, one = list(first.values())[:2]
        raise CronError("invalid_argument", f"`{one}` and `{other}` cannot go together.")
    refuse_if(
        not first and "source" not in given,
        f"Say when it is due, with one of {', '.join(KIND_OF)} or source: webhook.",
    )
    kind, name = next(iter(first.items()), ("webhook", "source"))
    implied: dict[Kind, tuple[type[ScheduleRequest], dict[str, Any]]] = {
        "cron": (ScheduleCron, {"recurring": True}),
        "timer": (ScheduleTimer, {}),
    }
    model, defaults = implied.get(kind, (TriggerWithOptions, {"source": kind}))
    for stray in sorted(given.keys() & ARGUMENTS - model.model_fields.keys()):
        raise CronError("invalid_argument", f"`{stray}` does not go with `{name}`.")
    request = model.parse({"durable": True, **defaults, **given})
    refuse_if(not request.durable, "`durable` must be true: this job is kept in the store.")
    return request


def arguments_of(job: Job) -> dict[str, Any]:
    """What would make this job again, without the defaults. Its times are absolute."""
    schedule = job.schedule
    values = {name: _held(schedule, name) for name in TIMING if name in schedule.ARGUMENTS}
    values.pop("after", None)  # `at` is when that ends
    if job.kind == "webhook":
        values["source"] = "webhook"
    if values.get("recurring"):
        del values["recurring"]
    for name in Options.model_fields:
        part = job.turn if hasattr(job.turn, name) else job.policy
        values[name] = _held(part, name)
    values = {**values, "name": job.name, "prompt": job.prompt}
    return {
        name: _as_text(value, schedule.timezone) if isinstance(value, datetime) else value
        for name, value in values.items()
        if value is not None and value != default_of(name)
    }


def _held(part: object, argument: str) -> Any:
    fields = (argument, f"{argument}_utc", f"{argument}_local")
    return next((getattr(part, name) for name in fields if hasattr(part, name)), None)


def _as_text(moment: datetime, zone: str | None) -> str:
    """A wall time, unless the zone's clocks show it twice or there is no zone."""
    if moment.tzinfo:
        try:
            if from_wall_time(wall := to_wall_time(moment, zone or ""), zone or "") != moment:
                return format_utc(moment)
        except CronError:
            return format_utc(moment)
        moment = wall
    return moment.isoformat(" ", "seconds" if moment.second else "minutes")
