"""`apply`: bring what has changed in job files to their jobs, for all of them or for none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePath
from typing import Any

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.kinds.follower import leader_of
from mcp_cron.agenda.kinds.webhook import secret_of
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.lookup import open_job_ids
from mcp_cron.agenda.records import Job, Source
from mcp_cron.errors import CronError
from mcp_cron.jobfiles.definitions import (
    Export,
    JobFile,
    Settings,
    earlier_settings,
    fault_at,
    refusal,
    spec_in,
    with_changes,
)
from mcp_cron.jobfiles.endings import (
    ending_for,
    ending_key,
    ending_of,
    find_ending,
    is_over,
    stays_ended,
)
from mcp_cron.jobfiles.renames import has_schedule_of, renamed
from mcp_cron.jobs.creating import cancel, create
from mcp_cron.jobs.editing import replace_spec, resolved
from mcp_cron.jobs.ending_records import EndingRecord, EndingRecords
from mcp_cron.jobs.settings import differences
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.runs.outbox import settle
from mcp_cron.text import quoted


@dataclass(frozen=True, kw_only=True)
class Files:
    """What was read, and what the rule needs to know of the machine."""

    read: Sequence[JobFile]
    zone: str | None  # for those that name none
    exists: Callable[[str], bool]
    endings: EndingRecords  # as earlier applies left them
    exports: Mapping[str, Export]  # by file
    pruned_folder: str | None = None


@dataclass
class AppliedFiles:
    """What applying did to each job."""

    created: list[Job] = field(default_factory=list)
    updated: list[Job] = field(default_factory=list)
    unchanged: list[Job] = field(default_factory=list)
    removed: list[Job] = field(default_factory=list)
    ended: list[JobFile] = field(default_factory=list)  # whose job is over, and stays so
    changes: dict[str, dict[str, tuple[Any, Any]]] = field(default_factory=dict)  # by job id
    new_secrets: dict[str, str] = field(default_factory=dict)  # by job id
    endings: dict[str, EndingRecord | None] = field(default_factory=dict)  # for the next apply


def apply_files(
    agenda: Agenda, caller: Caller, files: Files, now: datetime, limits: Limits
) -> AppliedFiles:
    """Create, update and prune the files' jobs, or refuse with every mistake in them."""
    return _Application(agenda, caller, files, now, limits).run()


@dataclass
class _Application:
    agenda: Agenda
    caller: Caller
    files: Files
    now: datetime
    limits: Limits

    def __post_init__(self) -> None:
        self.outcome = AppliedFiles()
        self.faults: list[CronError] = []
        self.paths = {file.file for file in self.files.read}
        self.job_ids: dict[str, str] = {}  # by file

    def run(self) -> AppliedFiles:
        self._match()
        if not self.faults:
            self._apply_all()
        if not self.faults:
            self._prune()  # last, when its followers have their new leaders
            self._check_room()
        if self.faults:
            raise refusal(self.faults)
        settle(self.agenda, self.now, self.limits)
        return self.outcome

    def _match(self) -> None:
        """Find each file's job: by its `job_id`, its name, its path or its content."""
        jobs = self.agenda.jobs
        named = {job.name.casefold(): job for job in jobs.values() if job.name}
        seen: dict[str, JobFile] = {}
        for file in self.files.read:
            job = jobs.get(file.job_id or "") or named.get(file.key)
            try:
                _check_distinct(file, job, seen)
                if job:
                    self._check_may_take(file, job)
                    self.job_ids[file.file] = job.id
            except CronError as error:
                self.faults.append(file.located(error))
        for job in jobs.values():
            if job.source and job.source.file in self.paths and job.id not in seen:
                self.job_ids.setdefault(job.source.file, job.id)
        self._match_moved()
        for folder in {PurePath(path).parent for path in self.paths}:
            self._match_renamed(folder)

    def _orphans(self) -> dict[str, Source]:
        """By job id, the files that are gone, and whose job no other file has taken."""
        taken = set(self.job_ids.values())
        return {
            job.id: job.source
            for job in self.agenda.jobs.values()
            if job.source and job.id not in taken and not self.files.exists(job.source.file)
        }

    def _match_moved(self) -> None:
        """Give a file with no job the job whose file is gone, if that said the same."""
        orphans = {_apart_from_name(it.settings): job_id for job_id, it in self._orphans().items()}
        for file in self.files.read:
            if file.file not in self.job_ids and _apart_from_name(file.settings) in orphans:
                self.job_ids[file.file] = orphans.pop(_apart_from_name(file.settings))

    def _match_renamed(self, folder: PurePath) -> None:
        """Give a new file the job of an alike one that is gone from its folder, or ask."""
        orphans = [
            self.agenda.jobs[job_id]
            for job_id, source in self._orphans().items()
            if PurePath(source.file).parent == folder
        ]
        new = [
            file
            for file in self.files.read
            if orphans and file.file not in self.job_ids and PurePath(file.file).parent == folder
            if not (file.job_id or find_ending(self.files.endings, file, self.files.exists))
        ]
        for file, job, is_certain in renamed(new, orphans):
            new.remove(file)
            if is_certain:
                self.job_ids[file.file] = job.id
                orphans.remove(job)
            else:
                self.faults.append(_may_be_renamed(file, job))
        if not self.files.pruned_folder:  # or the old job would run beside the new one
            for file in new:
                if same_time := [job for job in orphans if has_schedule_of(file, job)]:
                    self.faults.append(_may_be_renamed(file, same_time[0]))

    def _check_may_take(self, file: JobFile, job: Job) -> None:
        same_name = (job.name or "").casefold() == (file.name or "").casefold()
        if job.id == file.job_id and (same_name or not job.name):
            return
        if job.source and self._is_free(job.source):
            return
        maker = f"that {job.source.file} made" if job.source else "that no file made"
        if job.id == file.job_id:
            raise CronError(
                "conflict",
                f"`job_id` is that of {quoted(job.name)}, a job {maker}. If this file is a copy, "
                "remove the line. To rename the job, use `mcp-cron edit JOB --name NAME` too.",
            )
        raise CronError(
            "conflict",
            f"The `name` {quoted(job.name)} belongs to a job {maker}. Choose another, cancel that "
            "job, or start from its file, which `mcp-cron export --to FOLDER` writes.",
        )

    def _is_free(self, source: Source) -> bool:
        """Whether no file elsewhere may still stand for the job."""
        return source.file in self.paths or not self.files.exists(source.file)

    def _prune(self) -> None:
        kept = set(self.job_ids.values())
        gone = {
            job.id: job
            for job in self.agenda.jobs.values()
            if job.source and job.id not in kept
            if str(PurePath(job.source.file).parent) == self.files.pruned_folder
            if self._is_free(job.source)
        }
        files = {self.job_ids.get(it.file): it for it in self.files.read}
        for job in self.agenda.jobs.values():
            if leader_of(job) in gone and job.id not in gone:
                self.faults.append(_left_behind(job, files.get(job.id)))
        for job in sorted(gone.values(), key=self._leaders_above, reverse=True):
            cancel(self.agenda, job.id, self.now, self.limits, self.caller.turn)
        self.outcome.removed = list(gone.values())

    def _leaders_above(self, job: Job) -> int:
        """Count the jobs that this one follows, directly or not.

        A follower is cancelled before its leader, or it would end with a notice.
        """
        count = 0
        while leader := self.agenda.jobs.get(leader_of(job) or ""):
            job, count = leader, count + 1
        return count

    def _check_room(self) -> None:
        count, most = len(self.agenda.jobs), self.limits.max_jobs
        if self.outcome.created and count > most:
            message = f"There would be {count:,} jobs, and the limit is {most:,} (--max-jobs)."
            self.faults.append(CronError("limit_reached", message))

    def _apply_all(self) -> None:
        for file, leader in _leaders_first(self.files.read):
            try:
                self._apply(file, leader)
            except CronError as error:
                self.faults.append(file.located(error))

    def _apply(self, file: JobFile, leader: JobFile | None) -> None:
        job = self.agenda.jobs.get(self.job_ids.get(file.file, ""))
        leader_id = self.job_ids.get(leader.file) if leader else None
        if leader_id:  # which may not be known by the name or the id that its file has
            file = replace(file, leader_id=leader_id)
        if job:
            self._update(file, job)
        elif leader in self.outcome.ended or self._has_ended(file):
            self.outcome.ended.append(file)
        else:
            self._create(file)

    def _has_ended(self, file: JobFile) -> bool:
        ending = find_ending(self.files.endings, file, self.files.exists)
        has_ended = False
        if ending:
            follows = file.leader_id or file.given.get("follows")
            leader = min(open_job_ids(self.agenda, follows), default=None) if follows else None
            has_ended = stays_ended(ending, file, leader, self.now)
        if file.job_id and (ending is None or ending.cancelled):  # an export's time may be over
            records = self.agenda.runs.of(file.job_id) or self.agenda.events.of(file.job_id)
            spec = spec_in(file, self.files.zone, self.now)
            has_ended |= is_over(spec, bool(records and not ending), self.now)
        if has_ended:
            ending = replace(ending or ending_for(file, None), file=file.file)
            self.outcome.endings[ending_key(file)] = ending
        return has_ended

    def _create(self, file: JobFile) -> None:
        spec = spec_in(file, self.files.zone, self.now)
        # Pruning may yet make room, so the jobs are counted at the end.
        limits = replace(self.limits, max_jobs=len(self.agenda.jobs) + 1)
        job, created = create(self.agenda, self.caller, spec, self.now, limits)
        self._note_secret(job, None if created else job)
        (self.outcome.created if created else self.outcome.unchanged).append(self._adopt(file, job))

    def _update(self, file: JobFile, job: Job) -> None:
        source = job.source if job.source and self._is_free(job.source) else None
        old = JobSpec.of(job, self.now)
        earlier = earlier_settings(job, file, source, self.files.exports.get(file.file))
        new = with_changes(old, earlier, file, self.files.zone, self.now)
        # An export that was written during a pause does not pause the job again.
        said_paused = source.paused if source else True
        if file.paused not in (None, said_paused, job.paused):
            new = new.with_arguments({"paused": file.paused}, self.now)
        changes = differences(old, resolved(self.agenda, self.caller, job, new, self.now))
        if not changes:
            self.outcome.unchanged.append(self._adopt(file, job))
            return
        edited = replace_spec(self.agenda, self.caller, job, new, self.now, self.limits)
        self._note_secret(edited, job)
        self.outcome.changes[job.id] = changes
        self.outcome.updated.append(self._adopt(file, edited))

    def _note_secret(self, job: Job, before: Job | None) -> None:
        secret = secret_of(job)
        if secret and not (before and secret_of(before)):
            self.outcome.new_secrets[job.id] = secret

    def _adopt(self, file: JobFile, job: Job) -> Job:
        """Record in the job what its file says now, to compare the next version with."""
        self.job_ids[file.file] = job.id
        if job.source and not self._is_free(job.source):
            return job  # this is only an export of it
        self.outcome.endings[ending_key(file)] = ending_of(file, job)
        source = Source(file=file.file, settings=file.settings, paused=file.paused)
        return job if job.source == source else self.agenda.put_job(replace(job, source=source))


def _apart_from_name(settings: Settings) -> frozenset[tuple[str, str]]:
    return frozenset(item for item in settings.items() if item[0] != "name")


def _may_be_renamed(file: JobFile, job: Job) -> CronError:
    message = (
        f"This new file is like that of {quoted(job.name or job.id)}, which is gone. If it is that "
        f"file renamed, add the line job_id: {job.id} to keep the job. If not, cancel that job."
    )
    return fault_at(file.shown, 1, CronError("conflict", message))


def _left_behind(follower: Job, file: JobFile | None) -> CronError:
    if file:
        message = "`follows` names a job whose file is gone. Name another, or remove this file too."
        return file.located(CronError("conflict", message))
    return CronError(
        "conflict",
        f"{quoted(follower.name or follower.id)} follows a job whose file is gone, and would end "
        "with it. Cancel it first, or let it follow another.",
    )


def _check_distinct(file: JobFile, job: Job | None, seen: dict[str, JobFile]) -> None:
    marks = {file.key: "name", file.job_id: "job_id"}
    if job:
        marks.setdefault(job.id, "name")
    for mark, key in marks.items():
        if mark and (other := seen.setdefault(mark, file)) is not file:
            raise CronError("conflict", f"Its `{key}` stands for the same job as {other.shown}.")


def _leaders_first(files: Sequence[JobFile]) -> list[tuple[JobFile, JobFile | None]]:
    """Order the files so that leaders come first. Each has its leader, if that is among them."""
    known = {mark: it for it in files for mark in (it.job_id, it.key) if mark}
    ordered: dict[str, tuple[JobFile, JobFile | None]] = {}
    for last in files:
        chain: dict[str, tuple[JobFile, JobFile | None]] = {}
        link: JobFile | None = last
        while link and link.file not in ordered and link.file not in chain:
            leader = known.get(link.given.get("follows", "").casefold())
            chain[link.file], link = (link, leader), leader
        ordered |= reversed(chain.items())
    return list(ordered.values())
