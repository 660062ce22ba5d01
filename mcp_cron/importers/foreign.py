"""What the jobs of all other schedulers have in common."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, Any, Self
from uuid import NAMESPACE_URL, uuid5

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from mcp_cron.core.agenda import EPOCH
from mcp_cron.core.arguments import Number, ScheduleCron, ScheduleTimer
from mcp_cron.core.records import Job
from mcp_cron.core.rules.create import as_given
from mcp_cron.core.rules.job_builder import check_interval, check_will_fire, draft, touch
from mcp_cron.core.schedules import jitter_of, slot_after
from mcp_cron.errors import CronError
from mcp_cron.importers.reading import Reading
from mcp_cron.stores.codec import first_problem
from mcp_cron.timing.times import ceil_second, floor_second
from mcp_cron.timing.zones import ZONE_DATA

HELD = "imported, and its old scheduler may still run it. Stop it there, then resume it here."
SWITCHED_OFF = "it was switched off in its old scheduler."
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
    job = replace(draft(request, reading.caller, reading.now), zone_data=ZONE_DATA)
    _take(reading, job, slot_after(job, floor_second(since or reading.now)), enabled)


def take_timer(
    reading: Reading, given: dict[str, Any], *, anchor: datetime | None = None, enabled: bool = True
) -> None:
    """`given` holds arguments of `schedule_timer`. Periods count from `anchor`, if any."""
    job = draft(ScheduleTimer.parse(given | {"durable": True}), reading.caller, reading.now)
    if anchor:
        job = replace(job, at_utc=ceil_second(anchor))
    now = ceil_second(reading.now)
    _take(reading, job, job.at_utc if anchor and anchor > now else slot_after(job, now), enabled)


def _take(reading: Reading, job: Job, slot: datetime | None, enabled: bool) -> None:
    check_interval(job, reading.limits)
    # By this id the job is known again, even after it has been edited here.
    key = f"mcp-cron:import:{job.identity!r}:{job.prompt!r}:{list(map(str, as_given(job)))}"
    job = replace(job, id=str(uuid5(NAMESPACE_URL, key)))
    job = replace(
        touch(job, reading.now, reading.limits),
        next_run_at_utc=slot and slot + jitter_of(job),
        state="paused",
        state_reason=HELD if enabled else SWITCHED_OFF,
    )
    check_will_fire(job, reading.now)
    reading.take(job)
