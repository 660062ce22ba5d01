"""`apply`: bring what has changed in job files to their jobs, for all of them or for none."""

from collections.abc import Sequence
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
from mcp_cron.jobfiles.definitions import JobFile, earlier_settings, refusal, spec_in, with_changes
from mcp_cron.jobfiles.endings import (
    ending_for,
    ending_key,
    ending_of,
    find_ending,
    is_over,
    stays_ended,
)
from mcp_cron.jobfiles.matching import Files, match_files
from mcp_cron.jobs.creating import cancel, create
from mcp_cron.jobs.editing import replace_spec, resolved
from mcp_cron.jobs.ending_records import EndingRecord
from mcp_cron.jobs.settings import differences
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.runs.outbox import settle
from mcp_cron.text import quoted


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
        self.job_ids, self.faults = match_files(self.agenda, self.files)

    def run(self) -> AppliedFiles:
        if not self.faults:
            self._apply_all()
        if not self.faults:
            self._prune()  # last, when its followers have their new leaders
            self._check_room()
        if self.faults:
            raise refusal(self.faults)
        settle(self.agenda, self.now, self.limits)
        return self.outcome

    def _prune(self) -> None:
        kept = set(self.job_ids.values())
        gone = {
            job.id: job
            for job in self.agenda.jobs.values()
            if job.source and job.id not in kept
            if str(PurePath(job.source.file).parent) == self.files.pruned_folder
            if self.files.may_replace(job.source)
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
        source = job.source if job.source and self.files.may_replace(job.source) else None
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
        if job.source and not self.files.may_replace(job.source):
            return job  # this is only an export of it
        self.outcome.endings[ending_key(file)] = ending_of(file, job)
        source = Source(file=file.file, settings=file.settings, paused=file.paused)
        return job if job.source == source else self.agenda.put_job(replace(job, source=source))


def _left_behind(follower: Job, file: JobFile | None) -> CronError:
    if file:
        message = "`follows` names a job whose file is gone. Name another, or remove this file too."
        return file.located(CronError("conflict", message))
    return CronError(
        "conflict",
        f"{quoted(follower.name or follower.id)} follows a job whose file is gone, and would end "
        "with it. Cancel it first, or let it follow another.",
    )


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
