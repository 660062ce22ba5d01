"""`apply`: what has changed in job files reaches their jobs, in one write."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from mcp_cron.agenda.agenda import Agenda, Answer, Rule
from mcp_cron.agenda.caller import Caller, with_zone
from mcp_cron.agenda.records import Job
from mcp_cron.errors import CronError
from mcp_cron.jobfiles import front_matter, writing
from mcp_cron.jobfiles.definitions import Export, JobFile, earlier_settings, refusal
from mcp_cron.jobfiles.endings import ending_key, ending_of
from mcp_cron.jobfiles.matching import Files
from mcp_cron.jobfiles.reading import content_of, read_all
from mcp_cron.jobfiles.rules import AppliedFiles, apply_files
from mcp_cron.jobs.ending_records import with_cancelled
from mcp_cron.service.job_warnings import missing_workspace, warnings_for
from mcp_cron.service.service import Service
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.text import decode, hashed_key
from mcp_cron.timing.zones import machine_zone
from mcp_cron.watching.index import path_of
from mcp_cron.watching.jobs import watched_path

EXPORTS = Kind("exports", dict[str, Export])  # by identity, and then by file


def apply(
    service: Service,
    caller: Caller,
    job_files: Sequence[JobFile],
    *,
    folder: Path | None = None,
    prune: bool = False,
    dry_run: bool = False,
) -> AppliedFiles:
    """Create and update the jobs of these files. `folder` is given if it has no others."""
    caller, key = with_zone(caller), hashed_key(caller.identity)
    endings = service.endings.get(key) or {}
    exports = Table(service.store.key_values, EXPORTS).get(key) or {}
    job_files, new_paths = _with_paths_checked(service, caller, job_files)
    zone = machine_zone()
    files = Files(
        read=job_files,
        zone=zone.key if zone else None,
        exists=os.path.exists,
        endings=endings,
        exports=exports,
        pruned_folder=str(folder) if prune else None,
    )

    def rule(agenda: Agenda, now: datetime) -> AppliedFiles:
        return apply_files(agenda, caller, files, now, service.limits)

    outcome = write_jobs(service, caller, rule, new_paths, dry_run=dry_run)
    if dry_run:
        return replace(outcome, new_secrets={})
    keys = set(map(ending_key, job_files))
    kept = {
        name: ending
        for name, ending in {**endings, **outcome.endings}.items()
        if ending and (name in keys or Path(ending.file).parent != folder)
    }
    for job in outcome.removed:
        kept = with_cancelled(kept, job)
    if kept != endings:
        service.endings.put(key, kept)
    _note_settings(service, caller, [it for it in job_files if it.file in exports])
    return outcome


def check_edits_are_applied(service: Service, caller: Caller, folder: Path) -> None:
    """Refuse to export over a job's file that has an edit which its job has yet to get."""
    if not folder.is_dir():
        return
    agenda, folder = service.agenda(caller), folder.resolve()
    exports = Table(service.store.key_values, EXPORTS).get(hashed_key(caller.identity)) or {}
    # By the record, an export is known even if an edit has made it unreadable.
    owners = {
        Path(file): export.job_id
        for file, export in exports.items()
        if export.job_id in agenda.jobs and Path(file).parent == folder and Path(file).exists()
    }
    owners |= {file: job_id for job_id, file in writing.own_files(agenda, folder).items()}
    files = [file for file, job_id in sorted(owners.items()) if job_id in agenda.jobs]
    faults = []
    for job_file in _with_paths_checked(service, caller, read_all(files, caller.workspace))[0]:
        file = Path(job_file.file)
        job = agenda.jobs[owners[file]]
        old = front_matter.parse(decode(content_of(file)))
        new = front_matter.parse(writing.text_of(job, agenda, folder))
        is_up_to_date = (old.values, old.body) == (new.values, new.body)
        if not is_up_to_date and _is_edited(job_file, job, exports.get(job_file.file)):
            message = (
                f"{file} has an edit that has not been applied, and would lose it. Run "
                "`mcp-cron apply` on it first or, to give up the edit, delete the file."
            )
            faults.append(CronError("conflict", message))
    if faults:
        raise refusal(faults)


def _is_edited(job_file: JobFile, job: Job, export: Export | None) -> bool:
    source = job.source if job.source and job.source.file == job_file.file else None
    said_paused = export.paused if export else source.paused if source else job_file.paused
    earlier = earlier_settings(job, job_file, source, export)
    return (job_file.settings, job_file.paused) != (earlier, said_paused)


def note_exports(service: Service, caller: Caller, job_files: Sequence[JobFile]) -> None:
    """Record what `apply` will need to know of files that `export` has just written."""
    _note_settings(service, caller, job_files)
    jobs, key = service.agenda(caller).jobs, hashed_key(caller.identity)
    before = service.endings.get(key) or {}
    endings = dict(before)
    for job_file in _with_paths_checked(service, caller, job_files)[0]:
        job = jobs.get(job_file.job_id or "")
        if job and (ending := ending_of(job_file, job)):
            endings[job.id] = ending
        elif job:
            endings.pop(job.id, None)
    if endings != before:
        service.endings.put(key, endings)


def _note_settings(service: Service, caller: Caller, job_files: Sequence[JobFile]) -> None:
    """Record what these exports say now, so that `apply` takes only later edits from them."""
    if not job_files:
        return
    table, key = Table(service.store.key_values, EXPORTS), hashed_key(caller.identity)
    before = table.get(key) or {}
    exports = {file: export for file, export in before.items() if os.path.lexists(file)}
    for job_file in _with_paths_checked(service, caller, job_files)[0]:
        exports.pop(job_file.file, None)
        if job_file.job_id:
            exports[job_file.file] = Export(job_file.job_id, job_file.settings, job_file.paused)
    if exports != before:
        table.put(key, exports)


def write_jobs(
    service: Service,
    caller: Caller,
    rule: Rule[Answer],
    new_paths: Iterable[str] = (),
    *,
    dry_run: bool,
) -> Answer:
    """Apply a rule that adds many jobs, of which some may begin to watch these paths."""
    with ExitStack() as stack:
        for path in sorted(set(new_paths)):
            stack.enter_context(service.files.starting(caller.identity, path, writes=not dry_run))
        if dry_run:
            return rule(service.agenda(caller).copy(), service.now())
        return service.store.update(caller.identity, rule)


def may_keep_id(service: Service, job: Job) -> bool:
    """Whether a job from elsewhere may keep its id, which is unique in a whole store."""
    return service.store.owner_of(job.id) in (None, job.identity)


def warnings_about(service: Service, caller: Caller, jobs: Sequence[Job]) -> dict[str, list[Job]]:
    """What the tools would say of new or changed jobs. Each warning has the jobs it is about."""
    now, known = service.now(), service.diagnoser.known_names(caller)
    found: dict[str, list[Job]] = {}
    for job in jobs:
        warnings = warnings_for(
            job, now, lambda: known, lambda: service.diagnoser.config_mistake(caller)
        )
        for warning in warnings + missing_workspace(job.turn.workspace):
            found.setdefault(warning, []).append(job)
    return found


def _with_paths_checked(
    service: Service, caller: Caller, job_files: Sequence[JobFile]
) -> tuple[list[JobFile], list[str]]:
    """The files with their watched paths checked, and the paths that are new to their jobs.

    The others were allowed when they were set.
    """
    watched = {
        (mark, path_of(job))
        for job in service.files.jobs(caller.identity)
        for mark in (job.id, (job.name or "").casefold(), job.source and job.source.file)
        if mark
    }
    checked, new_paths, faults = [], [], []
    for job_file in job_files:
        if text := job_file.given.get("path"):
            path = str(Path(job_file.workspace or "", os.path.expanduser(text)))  # noqa: PTH111
            marks = (job_file.job_id, job_file.key, job_file.file)
            if not any((mark, path) in watched for mark in marks):
                try:
                    store = service.files.indexes.store
                    path = watched_path(text, job_file.workspace, service.watch_roots, store)
                    new_paths.append(path)
                except CronError as error:
                    faults.append(job_file.located(error))
            job_file = replace(job_file, given={**job_file.given, "path": path})
        checked.append(job_file)
    if faults:
        raise refusal(faults)
    return checked, new_paths
