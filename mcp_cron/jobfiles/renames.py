"""Knowing a job again when both its name and its settings may have changed."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from mcp_cron.agenda.records import Job
from mcp_cron.jobfiles.definitions import JobFile
from mcp_cron.jobs.requests import TIMING

LEAST_SHARED = 0.7  # of two prompts' words. "Check site A" and "Check site B" stay below it


def are_alike(prompt: str, other: str) -> bool:
    """Whether two prompts have most of their words in common."""
    one, two = _words(prompt), _words(other)
    return prompt == other or 2 * len(one & two) > LEAST_SHARED * (len(one) + len(two))


@lru_cache(maxsize=4096)
def _words(prompt: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", prompt.casefold()))


def renamed(files: Sequence[JobFile], jobs: Sequence[Job]) -> list[tuple[JobFile, Job, bool]]:
    """Pair new files with the jobs whose file is gone, and say whether each pair is certain.

    It is, if the two have the same prompt and workspace, and neither is like any other. One word
    more, such as "production" or "not", may make it another job.
    """
    found = {file.file: _jobs_like(file, jobs) for file in files}
    claims = Counter(job.id for alike in found.values() for job in alike)
    return [
        (file, alike[0], len(alike) == claims[alike[0].id] == 1 and _is_same_task(file, alike[0]))
        for file in files
        if (alike := found[file.file])
    ]


def _is_same_task(file: JobFile, job: Job) -> bool:
    earlier = job.source.settings if job.source else {}
    return all(file.settings.get(name) == earlier.get(name) for name in ("prompt", "workspace"))


def _jobs_like(file: JobFile, jobs: Sequence[Job]) -> list[Job]:
    digest = file.settings["prompt"]
    same = [job for job in jobs if job.source and job.source.settings.get("prompt") == digest]
    return same or [job for job in jobs if are_alike(job.prompt, file.given["prompt"])]


def has_schedule_of(file: JobFile, job: Job) -> bool:
    """Whether the file says when to run in the same words as the job's own file did."""
    earlier = job.source.settings if job.source else {}
    return all(file.given.get(name) == earlier.get(name) for name in TIMING)
