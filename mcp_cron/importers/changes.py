"""Finding the job that an entry made before, and what has changed in the entry since."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from operator import attrgetter
from typing import Any

from mcp_cron.agenda.kinds.rrule import Recurrence
from mcp_cron.agenda.kinds.webhook import Webhook
from mcp_cron.agenda.records import Job, Origin
from mcp_cron.jobs.creating import as_given
from mcp_cron.jobs.requests import TIMING
from mcp_cron.jobs.settings import arguments_of
from mcp_cron.jobs.spec import JobSpec

# Flags of `import` may have given these, so a repeat without the flags does not reset them.
FROM_FLAGS = ("profile", "workspace")


def fingerprints(job: Job) -> str:
    """A short digest of each of the job's settings, by which a later edit of one can be told."""
    return " ".join(sorted(_fingerprint(*setting) for setting in _settings(job).items()))


def _fingerprint(name: str, value: object) -> str:
    return sha256(f"{name}={value}".encode(errors="replace")).hexdigest()[:10]


def _settings(job: Job) -> dict[str, Any]:
    settings = arguments_of(job) | {"workspace": job.turn.workspace}
    if isinstance(job.schedule, Recurrence) and not job.schedule.at_given:
        settings.pop("at", None)  # it is only the time at which the rule was read
    return {name: value for name, value in settings.items() if value is not None}


def differing(here: Job, entry: Job) -> list[str]:
    """The settings in which they differ."""
    if as_given(here) == as_given(entry):
        return []
    old, new = _settings(here), _settings(entry)
    return [name for name in old | new if old.get(name) != new.get(name)]


def edited_in(entry: Job, here: Job, earlier: Sequence[str]) -> list[str]:
    """The settings that differ because the entry has changed.

    `earlier` are the fingerprints of its earlier versions. An edit has to differ from them all.
    """
    old, new = _settings(here), _settings(entry)

    def is_edited(name: str, known: str) -> bool:
        if name in new:
            return _fingerprint(name, new[name]) not in known
        return name not in FROM_FLAGS and _fingerprint(name, old[name]) in known

    names = differing(here, entry) if earlier else []
    return [name for name in names if all(is_edited(name, known) for known in earlier)]


def with_edits(here: Job, entry: Job, edited: Collection[str], now: datetime) -> JobSpec:
    """The job's spec, with these settings taken from the entry."""
    spec, old, new = JobSpec.of(here, now), _settings(here), _settings(entry)
    given = {name: new.get(name) for name in edited if name not in TIMING}
    if any(name in TIMING for name in edited):
        schedule = entry.schedule
        if isinstance(schedule, Webhook) and isinstance(here.schedule, Webhook):
            schedule = replace(schedule, secret=here.schedule.secret)
        spec = replace(spec, schedule=schedule)
        if type(schedule) is type(here.schedule):
            set_here = {*differing(here, entry)} & {*TIMING} & old.keys() - {*edited}
            given |= {name: old[name] for name in set_here}
    if "skip" in given:  # which would only add days
        spec = spec.with_arguments({"skip": None}, now)
    return spec.with_arguments(given, now)


def noting_entry(here: Job, entry: Job) -> tuple[Job, list[str]]:
    """The job with a record of another scheduler's entry, and that entry's earlier fingerprints."""
    if here.origin and entry.origin and here.origin.entry not in ("", entry.origin.entry):
        return here, []  # it is another entry's job, which happens to say the same
    earlier = [here.origin.settings] if here.origin and here.origin != entry.origin else []
    return replace(here, origin=entry.origin), earlier


def noting_export(here: Job, entry: Job, export: Origin | None) -> tuple[Job, list[str]]:
    """The job with a record of the export's edits, and that export's earlier fingerprints."""
    if export is None or here.id != entry.id:
        return here, []
    known = here.edited_exports or {}
    earlier = [export.settings, known.get(export.entry, export.settings)]
    if (present := fingerprints(entry)) not in earlier:
        here = replace(here, edited_exports=known | {export.entry: present})
    return here, earlier


def have_same_origin(one: Job, other: Job) -> bool:
    """Whether the entries that they were last imported from said the same."""
    return bool(one.origin and other.origin and one.origin.settings == other.origin.settings)


def earlier_jobs(entries: Sequence[Job], jobs: Iterable[Job]) -> dict[int, Job]:
    """By an entry's place in the list, the job that was made from the entry with its id.

    An entry with several folders has made a job for each, so the closest goes first.
    """
    made: dict[str, list[Job]] = {}
    for job in jobs:
        if job.origin and job.origin.entry:
            made.setdefault(job.origin.entry, []).append(job)
    found: dict[int, Job] = {}
    for mark in map(attrgetter, ("origin.settings", "turn.workspace", "origin.entry")):
        for index, entry in enumerate(entries):
            left = made.get(entry.origin.entry, []) if entry.origin and index not in found else []
            if same := [job for job in left if mark(job) == mark(entry)]:
                found[index] = same[0]
                left.remove(same[0])
    return found
