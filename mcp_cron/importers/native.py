"""This product's own format: what `export` prints, and the jobs of a `state.json`."""

import json
from dataclasses import fields, replace
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from pydantic import ValidationError

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.arguments import LOOKS_LIKE_ID, UNSTORABLE, ScheduleTimer
from mcp_cron.core.records import TRIGGERS, Job
from mcp_cron.core.rules.job_builder import (
    LAST_YEAR,
    check_interval,
    check_settings,
    touch,
    with_first_run,
)
from mcp_cron.core.schedules import fault_of, jitter_of, next_slot
from mcp_cron.errors import CronError
from mcp_cron.importers.reading import Reading
from mcp_cron.stores.codec import adapter, first_problem
from mcp_cron.stores.folder.snapshot import VERSION
from mcp_cron.text import quoted

# These are about events, which stay behind.
IN_PROGRESS = {"stalled", "changed_paths", "changed_since_utc", "changed_during_run"}
MAY_BE_LEFT_OUT = {"durable": True, "next_run_at_utc": None, "last_slot_at_utc": None}


def export(agenda: Agenda) -> dict[str, Any]:
    def entry(job: Job) -> dict[str, Any]:
        kept = adapter(Job).dump_python(
            job, mode="json", exclude_none=True, exclude={"secret", *IN_PROGRESS}
        )
        return {**kept, "broken": True} if fault_of(job) else dict(kept)

    return {"version": VERSION, "jobs": [entry(agenda.jobs[key]) for key in sorted(agenda.jobs)]}


def read(entries: list[Any], reading: Reading) -> None:
    ids: set[str] = set()
    owners = {str(entry.get("identity")) for entry in entries if isinstance(entry, dict)}
    for number, entry in enumerate(entries, 1):
        with reading.at("entry", number):
            job = _parse(entry, reading.caller.identity)
            if job.id in ids:
                raise CronError("invalid_argument", f"Its id, {quoted(job.id)}, is a duplicate.")
            ids.add(job.id)
            if len(owners) > 1 and job.identity != reading.caller.identity:
                reading.warn(f"Taken over from another identity, {quoted(job.identity)}.")
            if not (fault := fault_of(job)):
                job = _checked(job, reading)
            elif entry.get("broken"):
                reading.warn(f"It was broken, and still is: {fault}")
            else:
                raise CronError("invalid_argument", fault)
            reading.take(_owned_by(job, reading.caller.identity))


def _parse(entry: Any, identity: str) -> Job:
    if not isinstance(entry, dict):
        raise CronError("invalid_argument", "It is not a JSON object.")
    record = {name: entry[name] for name in entry.keys() - {"broken", *IN_PROGRESS}}
    try:
        job: Job = adapter(Job).validate_json(
            json.dumps({"identity": identity, **MAY_BE_LEFT_OUT, **record}), strict=False
        )
    except ValidationError as error:
        raise CronError("invalid_argument", f"{first_problem(error)}.") from None
    for field in fields(job):
        if isinstance(value := getattr(job, field.name), str) and UNSTORABLE.search(value):
            raise CronError("invalid_argument", f"{field.name} must not hold a NUL character.")
    if not job.durable:
        raise CronError("invalid_argument", "A job that is not durable cannot be stored.")
    # The bounds that the tools put on these.
    bounded = ScheduleTimer.parse(
        {"prompt": job.prompt, "name": job.name, "max_runs": job.max_runs, "durable": True}
    )
    return replace(job, name=bounded.name)


def _checked(job: Job, reading: Reading) -> Job:
    check_settings(job)
    if bool(job.every) != (job.kind == "timer" and job.recurring):
        raise CronError("invalid_argument", "A recurring timer has every, and no other job does.")
    if any(time and time.year > LAST_YEAR for time in (job.at_utc, job.next_run_at_utc)):
        raise CronError("invalid_argument", f"It must be due before the year {LAST_YEAR}.")
    check_interval(job, reading.limits)
    if job.kind in TRIGGERS:
        job = replace(job, next_run_at_utc=None)
    elif job.next_run_at_utc is None:
        job = with_first_run(job, reading.now, reading.limits)
    return touch(job, reading.now, reading.limits) if reading.limits.max_age else job


def _owned_by(job: Job, identity: str) -> Job:
    if job.identity == identity and LOOKS_LIKE_ID.fullmatch(job.id):
        return job
    return with_own_id(replace(job, identity=identity))


def with_own_id(job: Job) -> Job:
    """An id is unique in a whole store, so each identity's copy of a job has its own."""
    copy = replace(job, id=str(uuid5(NAMESPACE_URL, f"mcp-cron:{job.identity!r}:{job.id}")))
    if fault_of(job) or (slot := next_slot(job)) is None:
        return copy
    return replace(copy, next_run_at_utc=slot + jitter_of(copy))
