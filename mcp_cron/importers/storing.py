"""Putting what was read into the store: all of it in one write, or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.kinds.file import FileTrigger
from mcp_cron.agenda.kinds.follower import Follower
from mcp_cron.agenda.kinds.webhook import Webhook, new_secret, secret_of
from mcp_cron.agenda.records import Job
from mcp_cron.errors import CronError
from mcp_cron.importers import changes
from mcp_cron.importers.foreign import PAUSED_BY_IMPORT
from mcp_cron.importers.native import with_own_id
from mcp_cron.importers.reading import Fault, Place, Reading, refusal
from mcp_cron.jobfiles.applying import may_keep_id, write_jobs
from mcp_cron.jobfiles.definitions import WALL_TIMES
from mcp_cron.jobfiles.renames import are_alike
from mcp_cron.jobs.checks import check_name_free, check_settings
from mcp_cron.jobs.creating import as_given, may_have_duplicate
from mcp_cron.jobs.editing import replace_spec
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.runs.followers import check_no_circle
from mcp_cron.runs.guards import count_reminder, in_profile
from mcp_cron.runs.outbox import settle
from mcp_cron.service.service import Service
from mcp_cron.text import counted, quoted
from mcp_cron.watching.jobs import watched_path


@dataclass
class Imported:
    """What an import did, or would do."""

    added: list[Job] = field(default_factory=list)
    already_there: list[Job] = field(default_factory=list)
    enabled: list[Job] = field(default_factory=list)  # those that an earlier import had paused
    updated: list[tuple[Job, list[str]]] = field(default_factory=list)  # with what has changed
    differing: list[tuple[Job, list[str]]] = field(default_factory=list)  # here, but not the same
    new_secrets: dict[str, str] = field(default_factory=dict)  # by job id


def store_jobs(service: Service, reading: Reading, *, enable: bool, dry_run: bool) -> Imported:
    """Add the jobs that were read to the store. With any fault, refuse them all."""
    incoming, faults = [], list(reading.faults)
    for place, job in reading.jobs:
        try:
            incoming.append((place, _for_this_store(service, job)))
        except CronError as error:
            if error.may_pass:
                raise
            faults.append(Fault(place, error))

    def rule(agenda: Agenda, now: datetime) -> Imported:
        turn = reading.caller.turn
        allowed = [(place, in_profile(agenda, turn, job)) for place, job in incoming]
        if turn:  # whose profile they may have inherited
            for _, job in allowed:
                check_settings(job)
        imported = _Import(agenda, reading, now, enable, list(faults)).run(allowed)
        for job in imported.added:
            count_reminder(agenda, turn, job)
        _check_room(agenda, imported, reading.limits.max_jobs)
        if enable:
            _resume_paused(agenda, imported, reading, now)
        if imported.updated or imported.enabled:
            settle(agenda, now, reading.limits)
        return imported

    imported = write_jobs(service, reading.caller, rule, dry_run=dry_run or bool(faults))
    return replace(imported, new_secrets={}) if dry_run else imported


def _for_this_store(service: Service, job: Job) -> Job:
    if isinstance(job.schedule, FileTrigger) and job.schedule.path:
        # The path was allowed where the job was made. It only has to stay out of this store.
        roots = [Path(Path(job.schedule.path).absolute().anchor)]
        folder = service.files.indexes.store
        path = watched_path(job.schedule.path, job.turn.workspace, roots, folder)
        job = replace(job, schedule=replace(job.schedule, path=path))
    return job if may_keep_id(service, job) else with_own_id(job)


@dataclass
class _Import:
    agenda: Agenda
    reading: Reading
    now: datetime
    enable: bool
    faults: list[Fault]
    imported: Imported = field(default_factory=Imported)

    def run(self, incoming: list[tuple[Place, Job]]) -> Imported:
        foreign = [] if self.reading.exported else [job for _, job in incoming]
        earlier = changes.earlier_jobs(foreign, self.agenda.jobs.values())
        for index, job in sorted(earlier.items()):
            self._update(job.id, *incoming[index])
        others = [entry for index, entry in enumerate(incoming) if index not in earlier]
        self._add_all(others, {job.id for job in earlier.values()})
        if self.faults:
            raise refusal(self.faults)
        return self.imported

    def _add_all(self, incoming: list[tuple[Place, Job]], taken: set[str]) -> None:
        """Add the jobs that are not here yet. `taken` are the ids of other entries' jobs."""
        jobs = self.agenda.jobs
        duplicates = {as_given(job): job for job in jobs.values() if may_have_duplicate(job)}
        names = {(it.name or "").casefold() for it in (*jobs.values(), *self.agenda.events)}
        ids_here = {job.id: duplicates.get(as_given(job), job).id for _, job in incoming}
        claimed = taken | {*ids_here.values()}
        unclaimed = [job for job in jobs.values() if job.id not in claimed]
        for place, job in incoming:
            job = _with_leader_here(job, ids_here)
            if job.id in taken and not changes.have_same_origin(jobs[job.id], job):
                job = with_own_id(job)  # the other entry only began with these settings
            if known := jobs.get(job.id) or duplicates.get(as_given(job)):
                self._update(known.id, place, job)
                continue
            with self._at(place):
                check_no_circle(self.agenda, job)
                if not self.reading.exported:
                    _check_is_no_edit(job, unclaimed)
                if job.name and job.name.casefold() in names:
                    check_name_free(self.agenda, job)
            names.add((job.name or "").casefold())
            self._add(self._noting(job, place, job)[0])

    def _add(self, job: Job) -> None:
        if self.enable and job.progress.state_reason == PAUSED_BY_IMPORT:
            job = job.with_progress(state="active", state_reason=None)
        if isinstance(job.schedule, Webhook) and not job.schedule.secret:
            secret = self.imported.new_secrets.setdefault(job.id, new_secret())
            job = replace(job, schedule=replace(job.schedule, secret=secret))
        self.agenda.jobs[job.id] = job
        self.imported.added.append(job)

    def _update(self, job_id: str, place: Place, entry: Job) -> None:
        """Bring to a job what has changed in its entry since it was exported or last imported."""
        reading = self.reading
        here, earlier = self._noting(self.agenda.jobs[job_id], place, entry)
        if here != self.agenda.jobs[job_id]:
            self.agenda.put_job(here)
        job, edited = here, changes.edited_in(entry, here, earlier)
        assumed_zone = None if reading.zone_is_given else reading.zone_used
        if "timezone" in edited and assumed_zone and assumed_zone == entry.schedule.timezone:
            # An earlier import had another --timezone. To leave the flag out is no edit.
            edited = [name for name in edited if name not in ("timezone", *WALL_TIMES)]
        if edited:
            with self._at(place):
                spec = changes.with_edits(here, entry, edited, self.now)
                job = replace_spec(
                    self.agenda, reading.caller, here, spec, self.now, reading.limits
                )
            self.imported.updated.append((job, edited))
            if (secret := secret_of(job)) and not secret_of(here):
                self.imported.new_secrets[job.id] = secret
        else:
            self.imported.already_there.append(job)
        if rest := [name for name in changes.differing(job, entry) if name not in edited]:
            self.imported.differing.append((job, rest))

    def _noting(self, here: Job, place: Place, entry: Job) -> tuple[Job, list[str]]:
        if self.reading.exported:
            return changes.noting_export(here, entry, self.reading.exported[place])
        return changes.noting_entry(here, entry)

    @contextmanager
    def _at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except CronError as error:
            self.faults.append(Fault(place, error))


def _check_is_no_edit(entry: Job, unclaimed: list[Job]) -> None:
    """Refuse an entry with no id that may be an edit of one that the file no longer has."""
    if entry.origin and entry.origin.entry:
        return
    for job in unclaimed:
        if job.origin and not job.origin.entry and are_alike(job.prompt, entry.prompt):
            raise CronError(
                "conflict",
                f"It is like job {job.id[:8]}, {quoted(job.name or job.prompt)}, which came from "
                "an earlier import. If it is that job edited, cancel that one, or make the same "
                "change with mcp-cron edit. If not, import both from one file.",
            )


def _with_leader_here(job: Job, ids_here: dict[str, str]) -> Job:
    """Point a follower at its leader, which may have got another id on its way in."""
    if not (isinstance(job.schedule, Follower) and (old := job.schedule.follows)):
        return job
    new = ids_here.get(old) or ids_here.get(with_own_id(replace(job, id=old)).id, old)
    return replace(job, schedule=replace(job.schedule, follows=new))


def _check_room(agenda: Agenda, imported: Imported, most: int) -> None:
    if imported.added and len(agenda.jobs) > most:
        raise CronError(
            "limit_reached",
            f"Nothing was imported. With {counted(len(imported.added), 'new job')} there would be "
            f"{len(agenda.jobs):,}, and the limit is {most:,} (--max-jobs).",
        )


def _resume_paused(agenda: Agenda, imported: Imported, reading: Reading, now: datetime) -> None:
    for known in [*imported.already_there, *(job for job, _ in imported.updated)]:
        job = agenda.jobs[known.id]
        if job.progress.state_reason == PAUSED_BY_IMPORT:
            spec = replace(JobSpec.of(job, now), pause=None)
            resumed = replace_spec(agenda, reading.caller, job, spec, now, reading.limits)
            imported.enabled.append(resumed)
    imported.already_there = [agenda.jobs.get(job.id, job) for job in imported.already_there]
