"""This product's own format: what `export` prints, and the jobs of a `state.json`."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from pydantic import ValidationError

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.argument_values import LAST_YEAR, LOOKS_LIKE_ID, UNSTORABLE
from mcp_cron.agenda.arguments import ScheduleTimer
from mcp_cron.agenda.kinds.timer import Timer
from mcp_cron.agenda.limits import MEMORY_BYTES
from mcp_cron.agenda.records import Job, Origin, Turn
from mcp_cron.agenda.schedules import fault_of, jitter_of, next_slot, slot_after, timetable
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.importers.changes import fingerprints
from mcp_cron.importers.reading import Reading
from mcp_cron.jobs.checks import check_interval, check_settings
from mcp_cron.jobs.creating import touch, with_first_run
from mcp_cron.jobs.skipping import skips_next, with_runs_skipped
from mcp_cron.stores import format1, format2
from mcp_cron.stores.codec import adapter, first_problem
from mcp_cron.text import hashed_key, quoted
from mcp_cron.timing.skips import says_next, skipped_days
from mcp_cron.timing.slots import SECOND

VERSION = 1  # of exports, whose jobs are flat


def export(agenda: Agenda) -> dict[str, Any]:
    """The document that `mcp-cron export` prints."""
    return {"version": VERSION, "jobs": [_entry(agenda.jobs[key]) for key in sorted(agenda.jobs)]}


def flatten(job: Job) -> dict[str, Any]:
    """A job as format 1 had it. Options that this version does not know stay under `turn`."""
    flat: dict[str, Any] = adapter(Job).dump_python(job, mode="json", exclude_none=True)
    for part in ("schedule", "policy", "progress"):
        flat |= flat.pop(part)
    flat |= {name: flat["turn"].pop(name) for name in Turn.model_fields if name in flat["turn"]}
    if not flat["turn"]:
        del flat["turn"]
    flat.pop("streak", None)  # what was told here is of no use elsewhere
    del flat["in_machine_zone"]
    if job.progress.state_reason:
        flat["state_reason"] = str(job.progress.state_reason)
    if not flat["manual_runs"]:
        del flat["manual_runs"]
    files = flat.pop("files")
    flat["changes_seen_tick"] = max(files["start_tick"], files["reported_microsecond"])
    flat["echoes"] = files["self_triggers"]
    return {"repeated_time": "both", **flat, "recurring": job.recurring}


def _entry(job: Job) -> dict[str, Any]:
    left_out = {"secret", "stalled", "edited_exports"}
    kept = {name: value for name, value in flatten(job).items() if name not in left_out}
    kept["exported"] = fingerprints(job)
    return kept | {"broken": True} if fault_of(job) else kept


def read(entries: list[Any], reading: Reading) -> None:
    """Add the jobs of an export or a snapshot to the import."""
    ids: set[str] = set()
    owners = {str(entry.get("identity")) for entry in entries if isinstance(entry, dict)}
    for number, entry in enumerate(entries, 1):
        with reading.at("entry", number):
            job = _parse(entry, reading.caller.identity)
            reading.note_export(_as_exported(entry))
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


def _as_exported(entry: dict[str, Any]) -> Origin | None:
    """Which export of its job the entry is, and what it said before anyone edited it."""
    if not isinstance(settings := entry.get("exported"), str):
        return None
    return Origin(entry=hashed_key(settings, entry.get("updated_at_utc")), settings=settings)


def _parse(entry: Any, identity: str) -> Job:
    if not isinstance(entry, dict):
        raise CronError("invalid_argument", "It is not a JSON object.")
    names = entry.keys() - {"broken", "exported"}
    record = {"identity": identity} | {name: entry[name] for name in names}
    flat = "schedule" not in record
    try:
        job: Job = adapter(Job).validate_json(
            json.dumps(format2.upgrade_job(format1.upgrade_job(record) if flat else record)),
            strict=False,
        )
    except ValidationError as error:
        raise CronError("invalid_argument", f"{first_problem(error)}.") from None
    # These are about events, which stay behind.
    files = replace(job.progress.files, paths=None, since_utc=None, gathered_chain={})
    job = job.with_progress(stalled=False, files=files)
    for name, value in flatten(job).items():
        if isinstance(value, str) and UNSTORABLE.search(value):
            raise CronError("invalid_argument", f"{name} must not hold a NUL character.")
    if flat:
        _check_nothing_dropped(record, job)
    if not job.durable:
        raise CronError("invalid_argument", "A job that is not durable cannot be stored.")
    # The bounds that the tools put on these.
    bounded = ScheduleTimer.parse(
        {"prompt": job.prompt, "name": job.name, "durable": True}
        | {"max_runs": job.policy.max_runs}
    )
    if len((job.progress.memory or "").encode()) > MEMORY_BYTES:
        raise CronError("invalid_argument", "Its memory is over 16 KiB.")
    return replace(job, name=bounded.name)


def _check_nothing_dropped(flat: dict[str, Any], job: Job) -> None:
    """Refuse a flat job that has the fields of another kind than its own."""
    recurring = flat.get("recurring", job.recurring)
    if bool(flat.get("every")) != (isinstance(job.schedule, Timer) and bool(recurring)):
        raise CronError("invalid_argument", "A recurring timer has every, and no other job does.")
    for name in ("cron", "at_utc", "rrule", "starts_at_utc", "path", "follows"):
        if flat.get(name) and not hasattr(job.schedule, name):
            raise CronError("invalid_argument", f"A {job.schedule.kind} job has no {name}.")


def _checked(job: Job, reading: Reading) -> Job:
    check_settings(job)
    if skip := job.policy.skip:
        refuse_if(
            says_next(skip) or skipped_days(skip).has_stray_exception,
            "In an export, `skip` takes only dates and holidays.",
        )
    due = job.progress.next_run_at_utc or slot_after(job, reading.now)
    if due and due.year > LAST_YEAR:
        raise CronError("invalid_argument", f"It must be due before the year {LAST_YEAR}.")
    check_interval(job, reading.limits)
    if job.schedule.IS_TRIGGER:
        job = job.with_progress(next_run_at_utc=None)
    elif not _has_fitting_slot(job, reading.now):
        started = with_first_run(job, reading.now, reading.limits)
        job = with_runs_skipped(started, int(skips_next(job)), reading.now)
    return touch(job, reading.now, reading.limits) if reading.limits.max_age else job


def _has_fitting_slot(job: Job, now: datetime) -> bool:
    """Whether the job's next slot is what its schedule says, which may have been edited."""
    slot, schedule = next_slot(job), timetable(job)
    if slot is None:
        return False
    since = max(now, job.progress.last_slot_at_utc or now)
    if isinstance(schedule, Timer) and schedule.at_utc and schedule.at_utc > min(since, slot):
        return slot == schedule.at_utc
    # An interval with no start is counted from the slot itself.
    anchor = None if getattr(schedule, "at_utc", None) else slot
    return slot == schedule.slot_after(min(since + SECOND, slot - SECOND), anchor)


def _owned_by(job: Job, identity: str) -> Job:
    if job.identity == identity and LOOKS_LIKE_ID.fullmatch(job.id):
        return job
    return with_own_id(replace(job, identity=identity))


def with_own_id(job: Job) -> Job:
    """A copy of the job with an id derived from its identity.

    An id is unique in a whole store, so each identity's copy of a job has its own.
    """
    copy = replace(job, id=str(uuid5(NAMESPACE_URL, f"mcp-cron:{job.identity!r}:{job.id}")))
    if fault_of(job) or (slot := next_slot(job)) is None:
        return copy
    return copy.with_progress(next_run_at_utc=slot + jitter_of(copy))
