"""Whether each file job's tree can be watched in full."""

from collections.abc import Iterator
from contextlib import suppress

from mcp_cron.agenda.records import Job
from mcp_cron.doctor.examination import Machine, finding
from mcp_cron.problems.problem import Problem
from mcp_cron.watching.index import Indexes, path_of
from mcp_cron.watching.jobs import FileJobs
from mcp_cron.watching.pattern import Pattern
from mcp_cron.watching.scan import PATHS_NAMED, REMEDIES, Problems, Scan, TooLargeError, describe


def diagnose(machine: Machine) -> Iterator[Problem]:
    """Scan the tree of each job that is not paused."""
    if not machine.store_fault:
        yield from check_files(machine.target.service.files, machine.target.identity)


def check_files(files: FileJobs, identity: str) -> Iterator[Problem]:
    """What keeps the trees of one identity's file jobs from being watched in full."""
    for job in files.jobs(identity):
        if job.paused:
            continue
        for problem, paths in _problems(job, files.indexes).items():
            message = f"{job.name or job.id}: {describe(path_of(job), problem, paths)}"
            stops_it = problem == "too_large"
            yield finding("files", "problem" if stops_it else "warning", message, REMEDIES[problem])


def _problems(job: Job, indexes: Indexes) -> Problems:
    """What this process finds, and what the last watcher did, whose rights may differ."""
    problems: Problems = {}
    with suppress(OSError):
        if (index := indexes.of(job)).exists():
            problems = index.problems()
    scan = Scan(pattern := Pattern.of(path_of(job)), indexes.store)
    try:
        scan.read(pattern.base)
    except TooLargeError:
        return {"too_large": []}
    if scan.unreadable:
        problems["unreadable"] = sorted(scan.unreadable)[:PATHS_NAMED]
    return problems
