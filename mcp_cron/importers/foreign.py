"""What the jobs of all other schedulers have in common."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, Any, Self
from uuid import NAMESPACE_URL, uuid5

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from mcp_cron.core.agenda import EPOCH
from mcp_cron.core.arguments import Number, ScheduleCron, ScheduleTimer
from mcp_cron.core.kinds.timer import Timer
from mcp_cron.core.reasons import because
from mcp_cron.core.records import Job
from mcp_cron.core.rules.job_builder import check_interval, check_will_fire, draft, touch
from mcp_cron.core.schedules import due_at_slot, slot_after
from mcp_cron.errors import CronError
from mcp_cron.importers.native import flatten
from mcp_cron.importers.reading import Reading
from mcp_cron.stores.codec import first_problem
from mcp_cron.timing.times import ceil_second, floor_second

HELD = because("imported")
SETTINGS_IN_ID = (
    *("kind", "workspace", "recurring", "durable", "timezone", "repeated_time", "every", "path"),
    *("max_runs", "misfire", "max_delay", "overlap", "jitter", "priority", "deliver", "remember"),
)

YEAR_8000 = 190_288_396_800_000

Milliseconds = Annotated[float, Field(ge=0, lt=YEAR_8000, allow_inf_nan=False), Number]


class Shape(BaseModel):
    """Part of another program's JSON. Keys that are not declared are ignored."""

    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)

    @classmethod
    def parse(cls, given: Any) -> Self:
        if not isinstance(given, dict):
            raise CronError("invalid_argument", "It is not a JSON object.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise CronError("invalid_argument", f"{first_problem(error)}.") from None


def moment(milliseconds: float) -> datetime:
    return EPOCH + timedelta(milliseconds=milliseconds)


def take_cron(
    reading: Reading, given: dict[str, Any], *, since: datetime | None = None, enabled: bool = True
) -> None:
    """`given` holds arguments of `schedule_cron`. It is due at the first match after `since`."""
    zone = (given.get("timezone") or "").strip() or reading.default_zone()
    request = ScheduleCron.parse({"recurring": True, **given, "timezone": zone, "durable": True})
    job = draft(request, reading.caller, reading.now)
    _take(reading, job, slot_after(job, floor_second(since or reading.now)), enabled)


def take_timer(
    reading: Reading, given: dict[str, Any], *, anchor: datetime | None = None, enabled: bool = True
) -> None:
    """`given` holds arguments of `schedule_timer`. Periods count from `anchor`, if any."""
    job = draft(ScheduleTimer.parse(given | {"durable": True}), reading.caller, reading.now)
    now = ceil_second(reading.now)
    if anchor and isinstance(job.schedule, Timer):
        anchor = ceil_second(anchor)
        job = replace(job, schedule=replace(job.schedule, at_utc=anchor))
    _take(reading, job, anchor if anchor and anchor > now else slot_after(job, now), enabled)


def _take(reading: Reading, job: Job, slot: datetime | None, enabled: bool) -> None:
    check_interval(job, reading.limits)
    job = touch(replace(job, id=_id_for(job)), reading.now, reading.limits)
    reason = HELD if enabled else because("switched_off")
    job = due_at_slot(job, slot, state="paused", state_reason=reason)
    check_will_fire(job, reading.now)
    reading.take(job)


def _id_for(job: Job) -> str:
    """By this id a job is known again, even after it has been edited here. Earlier versions
    made the same ids, so the formula must not change."""
    flat = flatten(job) | {"overlap": job.overlap_rule}
    times = (
        flat.get("after") or getattr(job.schedule, "at_utc", None),
        job.policy.expires_after or job.policy.expires_at_utc,
    )
    settings = tuple(map(flat.get, SETTINGS_IN_ID))
    rule = flat.get("cron") or flat.get("rrule", "")
    parts = ((job.name or "").casefold(), rule.lower(), *times, settings)
    key = f"mcp-cron:import:{job.identity!r}:{job.prompt!r}:{list(map(str, parts))}"
    return str(uuid5(NAMESPACE_URL, key))
