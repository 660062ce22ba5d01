"""Making the jobs what their files say: all of them, or none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePath
from typing import Any

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.caller import Caller
from mcp_cron.core.definitions import Definition, Ending, draft_of, earliest_end, is_over, refusal
from mcp_cron.core.job_arguments import request_for
from mcp_cron.core.kinds.follower import leader_of
from mcp_cron.core.kinds.webhook import secret_of
from mcp_cron.core.limits import Limits
from mcp_cron.core.lookup import open_job_ids
from mcp_cron.core.records import Job, Source
from mcp_cron.core.rules.create import cancel, create
from mcp_cron.core.rules.history import pause
from mcp_cron.core.rules.outbox import settle
from mcp_cron.core.rules.revise import prepared, start_in_step
from mcp_cron.core.rules.update import edit
from mcp_cron.errors import CronError
from mcp_cron.text import quoted


@dataclass(frozen=True, kw_only=True)
class Files:
    """What was read, and what the rule needs to know of the machine."""

    definitions: Sequence[Definition]
    zone: str | None  # for those that name none
    exists: Callable[[str], bool]
    endings: Mapping[str, Ending]  # by `Definition.key`, as earlier applies left them
    pruned_folder: str | None = None


@dataclass
class Outcome:
    created: list[Job] = field(default_factory=list)
    updated: list[Job] = field(default_factory=list)
    unchanged: list[Job] = field(default_factory=list)
    removed: list[Job] = field(default_factory=list)
    ended: list[Definition] = field(default_factory=list)  # whose job is over, and stays so
    changes: dict[str, dict[str, tuple[Any, Any]]] = field(default_factory=dict)  # by job id
    new_secrets: dict[str, str] = field(default_factory=dict)  # by job id
    endings: dict[str, Ending | None] = field(default_factory=dict)  # to keep for the next apply


def apply_files(
    agenda: Agenda, caller: Caller, files: Files, now: datetime, limits: Limits
) -> Outcome:
    return _Application(agenda, caller, files, now, limits).run()


@dataclass
class _Application:
    agenda: Agenda
    caller: Caller
    files: Files
    now: datetime
    limits: Limits

    def __post_init__(self) -> None:
        self.outcome = Outcome()
        self.faults: list[CronError] = []
        self.read = {definition.file for definition in self.files.definitions}
        self.job_ids: dict[str, str] = {}  # by file

    def run(self) -> Outcome:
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
        """Find each file's job: by its `job_id`, else by its name, else by its path."""
        jobs = self.agenda.jobs
        named = {job.name.casefold(): job for job in jobs.values() if job.name}
        seen: dict[str, Definition] = {}
        for definition in self.files.definitions:
            job = jobs.get(definition.job_id or "") or named.get(definition.key)
            try:
                _check_distinct(definition, job, seen)
                if job:
                    self._check_may_take(definition, job)
                    self.job_ids[definition.file] = job.id
            except CronError as error:
                self.faults.append(definition.located(error))
        for job in jobs.values():
            if job.source and job.source.file in self.read and job.id not in seen:
                self.job_ids.setdefault(job.source.file, job.id)

    def _check_may_take(self, definition: Definition, job: Job) -> None:
        same_name = (job.name or "").casefold() == (definition.name or "").casefold()
        if job.id == definition.job_id and (same_name or not job.name):
            return
        if job.source and self._is_free(job.source):
            return
        maker = f"that {job.source.file} made" if job.source else "that no file made"
        if job.id == definition.job_id:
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
        return source.file in self.read or not self.files.exists(source.file)

    def _prune(self) -> None:
        kept = set(self.job_ids.values())
        gone = {
            job.id: job
            for job in self.agenda.jobs.values()
            if job.source and job.id not in kept
            if str(PurePath(job.source.file).parent) == self.files.pruned_folder
            if self._is_free(job.source)
        }
        definitions = {self.job_ids.get(it.file): it for it in self.files.definitions}
        for job in self.agenda.jobs.values():
            if leader_of(job) in gone and job.id not in gone:
                self.faults.append(_left_behind(job, definitions.get(job.id)))
        for job in sorted(gone.values(), key=self._leaders_above, reverse=True):
            cancel(self.agenda, job.id, self.now, self.limits, self.caller.turn)
        self.outcome.removed = list(gone.values())

    def _leaders_above(self, job: Job) -> int:
        """A follower is cancelled before its leader, or it would end with a notice."""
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
        for definition, leader in _leaders_first(self.files.definitions):
            try:
                self._apply(definition, leader)
            except CronError as error:
                self.faults.append(definition.located(error))

    def _apply(self, definition: Definition, leader: Definition | None) -> None:
        job = self.agenda.jobs.get(self.job_ids.get(definition.file, ""))
        if leader and leader.file in self.job_ids:
            follows = {"follows": self.job_ids[leader.file]}
            definition = replace(definition, given={**definition.given, **follows})
        if job:
            self._update(definition, job)
        elif leader in self.outcome.ended or self._has_ended(definition):
            self.outcome.ended.append(definition)
        else:
            self._create(definition)

    def _has_ended(self, definition: Definition) -> bool:
        """A job that is gone before it could have ended was cancelled, and is made again."""
        if ending := self.files.endings.get(definition.key):
            same_file = ending["file"] == definition.file or not self.files.exists(ending["file"])
            leader, not_before = definition.given.get("follows"), ending["not_before"]
            is_late = not_before is not None and not_before <= self.now.timestamp()
            is_left_behind = bool(leader and not open_job_ids(self.agenda, leader))
            same = same_file and ending["timing"] == definition.timing
            return same and (is_late or is_left_behind)
        if not (job_id := definition.job_id):
            return False
        # An export, whose job may have ended before the file was first applied.
        wanted = draft_of(definition, None, self.caller, self.files.zone, self.now).job
        has_run = bool(self.agenda.runs.of(job_id) or self.agenda.events.of(job_id))
        if over := is_over(wanted, has_run, self.now):
            self.outcome.endings[definition.key] = definition.ending(self.now)
        return over

    def _create(self, definition: Definition) -> None:
        draft = draft_of(definition, None, self.caller, self.files.zone, self.now)
        request = request_for({**draft.given, **start_in_step(draft.job, self.now)})
        caller = replace(self.caller, workspace=definition.workspace)
        # Pruning may yet make room, so the jobs are counted at the end.
        limits = replace(self.limits, max_jobs=len(self.agenda.jobs) + 1)
        job, created = create(self.agenda, caller, request, self.now, limits)
        if created and definition.paused:
            pause(self.agenda, job, None)
        if created and (secret := secret_of(job)):
            self.outcome.new_secrets[job.id] = secret
        job = self._adopt(definition, self.agenda.jobs[job.id], draft.source)
        (self.outcome.created if created else self.outcome.unchanged).append(job)

    def _update(self, definition: Definition, job: Job) -> None:
        draft = draft_of(definition, job, self.caller, self.files.zone, self.now)
        # A job keeps its pause, unless `paused` has just been changed in its file.
        said = job.source.paused if job.source and job.source.file == definition.file else True
        paused = None if definition.paused == said else definition.paused
        values, request, revision = draft.difference(self.agenda, job, paused, self.now)
        if values:
            ready = prepared(self.agenda, self.caller, job, revision, self.now, self.limits)
            edit(self.agenda, self.caller, ready, request, self.now, self.limits)
            self.outcome.changes[job.id] = values
        edited = self._adopt(definition, self.agenda.jobs[job.id], draft.source)
        if (secret := secret_of(edited)) and secret != secret_of(job):
            self.outcome.new_secrets[job.id] = secret
        (self.outcome.updated if values else self.outcome.unchanged).append(edited)

    def _adopt(self, definition: Definition, job: Job, source: Source) -> Job:
        self.job_ids[definition.file] = job.id
        if job.source and not self._is_free(job.source):
            return job  # this is only an export of it
        end = earliest_end(job, self.now)
        can_end = end or leader_of(job)
        self.outcome.endings[definition.key] = definition.ending(end) if can_end else None
        return job if job.source == source else self.agenda.put_job(replace(job, source=source))


def _left_behind(follower: Job, definition: Definition | None) -> CronError:
    if definition:
        message = "`follows` names a job whose file is gone. Name another, or remove this file too."
        return definition.located(CronError("conflict", message))
    return CronError(
        "conflict",
        f"{quoted(follower.name or follower.id)} follows a job whose file is gone, and would end "
        "with it. Cancel it first, or let it follow another.",
    )


def _check_distinct(definition: Definition, job: Job | None, seen: dict[str, Definition]) -> None:
    marks = {definition.key: "name", definition.job_id: "job_id"}
    if job:
        marks.setdefault(job.id, "name")
    for mark, key in marks.items():
        if mark and (other := seen.setdefault(mark, definition)) is not definition:
            raise CronError("conflict", f"Its `{key}` stands for the same job as {other.shown}.")


def _leaders_first(
    definitions: Sequence[Definition],
) -> list[tuple[Definition, Definition | None]]:
    """Each with the one that it follows, if that is among them."""
    known = {mark: it for it in definitions for mark in (it.job_id, it.key) if mark}
    ordered: dict[str, tuple[Definition, Definition | None]] = {}
    for last in definitions:
        chain: dict[str, tuple[Definition, Definition | None]] = {}
        link: Definition | None = last
        while link and link.file not in ordered and link.file not in chain:
            leader = known.get(link.given.get("follows", "").casefold())
            chain[link.file], link = (link, leader), leader
        ordered |= reversed(chain.items())
    return list(ordered.values())
