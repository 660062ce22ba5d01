"""A job written out as arguments again, for files, exports and comparisons."""

from datetime import datetime
from typing import Any

from mcp_cron.agenda.arguments import Options
from mcp_cron.agenda.records import Job
from mcp_cron.agenda.turn_options import IN_FILES
from mcp_cron.errors import CronError
from mcp_cron.jobs.requests import TIMING
from mcp_cron.jobs.spec import JobSpec, default_of
from mcp_cron.timing.times import format_utc, from_wall_time, to_wall_time


def arguments_of(job: Job | JobSpec) -> dict[str, Any]:
    """The arguments that would make this job again, without defaults. Its times are absolute."""
    schedule = job.schedule
    values = {name: _held(schedule, name) for name in TIMING if name in schedule.ARGUMENTS}
    values.pop("after", None)  # `at` is when that ends
    if job.kind == "webhook":
        values["source"] = "webhook"
    for name in Options.model_fields:
        if name in IN_FILES:
            values[name] = getattr(job.turn, name)
        else:
            values[name] = _held(job.policy, name)
    values |= {"name": job.name, "prompt": job.turn.prompt}
    return {
        name: _as_text(value, schedule.timezone) if isinstance(value, datetime) else value
        for name, value in values.items()
        if value is not None and value != default_of(name)
    }


def differences(old: JobSpec, new: JobSpec) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each setting that differs, as a job file would say them."""
    before, after = _settings(old), _settings(new)
    return {
        name: (before.get(name), after.get(name))
        for name in before | after
        if before.get(name) != after.get(name)
    }


def skip_of(spec: JobSpec) -> str | None:
    """All that a job skips, as the argument would say it."""
    return ",".join(filter(None, [spec.policy.skip, *["next"] * spec.runs_to_skip])) or None


def _settings(spec: JobSpec) -> dict[str, Any]:
    return arguments_of(spec) | {
        "skip": skip_of(spec),
        "workspace": spec.turn.workspace,
        "paused": bool(spec.pause),
    }


def _held(part: object, argument: str) -> Any:
    """The value of the field in which a schedule or a policy keeps an argument."""
    names = (argument, f"{argument}_utc", f"{argument}_local")
    return next((getattr(part, name) for name in names if hasattr(part, name)), None)


def _as_text(moment: datetime, zone: str | None) -> str:
    """Write a time as a wall time, unless there is no zone or its clocks show that twice."""
    if moment.tzinfo:
        try:
            wall = to_wall_time(moment, zone or "")
            if from_wall_time(wall, zone or "") != moment:
                return format_utc(moment)
        except CronError:
            return format_utc(moment)
        moment = wall
    return moment.isoformat(" ", "seconds" if moment.second else "minutes")
