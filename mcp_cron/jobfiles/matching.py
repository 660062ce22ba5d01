"""Finding the job that each job file stands for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.records import Job, Source
from mcp_cron.errors import CronError
from mcp_cron.jobfiles.definitions import Export, JobFile, Settings, fault_at
from mcp_cron.jobfiles.endings import find_ending
from mcp_cron.jobfiles.renames import has_schedule_of, renamed
from mcp_cron.jobs.ending_records import EndingRecords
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

    @cached_property
    def paths(self) -> set[str]:
        return {file.file for file in self.read}

    def may_replace(self, source: Source) -> bool:
        """Whether a job's own file is among these or is gone, so that no other stands for it."""
        return source.file in self.paths or not self.exists(source.file)


def match_files(agenda: Agenda, files: Files) -> tuple[dict[str, str], list[CronError]]:
    """The id of each file's job, by the file's path, and the conflicts that were found."""
    matching = _Matching(agenda, files)
    matching.run()
    return matching.job_ids, matching.faults


@dataclass
class _Matching:
    agenda: Agenda
    files: Files
    job_ids: dict[str, str] = field(default_factory=dict)
    faults: list[CronError] = field(default_factory=list)

    def run(self) -> None:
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
            if job.source and job.source.file in self.files.paths and job.id not in seen:
                self.job_ids.setdefault(job.source.file, job.id)
        self._match_moved()
        for folder in {PurePath(path).parent for path in self.files.paths}:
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
        if job.source and self.files.may_replace(job.source):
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


def _apart_from_name(settings: Settings) -> frozenset[tuple[str, str]]:
    return frozenset(item for item in settings.items() if item[0] != "name")


def _may_be_renamed(file: JobFile, job: Job) -> CronError:
    message = (
        f"This new file is like that of {quoted(job.name or job.id)}, which is gone. If it is that "
        f"file renamed, add the line job_id: {job.id} to keep the job. If not, cancel that job."
    )
    return fault_at(file.shown, 1, CronError("conflict", message))


def _check_distinct(file: JobFile, job: Job | None, seen: dict[str, JobFile]) -> None:
    marks = {file.key: "name", file.job_id: "job_id"}
    if job:
        marks.setdefault(job.id, "name")
    for mark, key in marks.items():
        if mark and (other := seen.setdefault(mark, file)) is not file:
            raise CronError("conflict", f"Its `{key}` stands for the same job as {other.shown}.")
