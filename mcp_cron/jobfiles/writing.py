"""From jobs to files."""

import os
import re
import unicodedata
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.kinds.follower import leader_of
from mcp_cron.agenda.records import Job
from mcp_cron.errors import CronError
from mcp_cron.jobfiles import front_matter, reading
from mcp_cron.jobs.settings import arguments_of
from mcp_cron.stores.files import write_whole
from mcp_cron.text import decode

STEM_CHARACTERS = 50  # of up to 4 bytes each
# Windows keeps these for devices, and `apply` passes over a README.
RESERVED = re.compile(r"readme|con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def text_of(job: Job, agenda: Agenda, folder: Path | None = None) -> str:
    """The job as a file in that folder or, with none, for an editor."""
    values: dict[str, Any] = {"name": ""} | arguments_of(job)
    if (leader := agenda.jobs.get(leader_of(job) or "")) and leader.name:
        values["follows"] = leader.name
    values["workspace"] = workspace = job.turn.workspace or ""
    if workspace and "path" in values and Path(values["path"]).is_relative_to(workspace):
        relative = Path(values["path"]).relative_to(workspace).as_posix()
        values["path"] = f"./{relative}" if relative.startswith("~") else relative
    if folder and workspace and folder.is_relative_to(workspace):  # so that any clone can use it
        values["workspace"] = Path(os.path.relpath(workspace, folder)).as_posix()
    for name in ("workspace", "path") if folder else ():
        if values.get(name):
            values[name] = _from_home(values[name])
    if folder and job.paused and not job.progress.paused_with_all:
        values["paused"] = True
    prompt = values.pop("prompt")
    return front_matter.dump(values | {"job_id": job.id}, prompt)


def _from_home(path: str) -> str:
    """A path under the home folder as one that begins with ~, which suits any machine."""
    home = Path.home().resolve()
    if home == home.parent or not Path(path).is_relative_to(home):
        return path
    return "~/" + "/".join(Path(path).relative_to(home).parts)


def export(agenda: Agenda, folder: Path) -> dict[Path, Job]:
    """Write a file for each job. A job's own file is updated, and no other is touched."""
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    own, written = own_files(agenda, folder), {}
    taken = {_folded(file.name) for file in folder.iterdir()}
    for job in sorted(agenda.jobs.values(), key=lambda job: (job.name or "", job.id)):
        file = own.get(job.id) or folder / _free_name(job, taken)
        taken.add(_folded(file.name))
        text = text_of(job, agenda, folder)
        if job.id in own:
            text = front_matter.updated(decode(reading.content_of(file)), text)
        write_whole(file, text.encode(), synced=False)
        written[file] = job
    return written


def own_files(agenda: Agenda, folder: Path) -> dict[str, Path]:
    """By job id: the file that made a job, or that an earlier export wrote for it."""
    made = {job.source.file: job.id for job in agenda.jobs.values() if job.source}
    own = {}
    for file in reading.files_in(folder):
        job_id = made.get(str(file))
        with suppress(CronError):  # then it is no export
            job_id = job_id or reading.parse(reading.content_of(file), file, "", None).job_id
        if job_id:
            own[job_id] = file
    return own


def _free_name(job: Job, taken: set[str]) -> str:
    stem = re.sub(r"[^\w-]+", "-", job.name or job.prompt)[:STEM_CHARACTERS].strip("-") or "job"
    stem += "-job" if RESERVED.fullmatch(stem) else ""
    names = chain([f"{stem}.md"], (f"{stem}-{number}.md" for number in count(2)))
    return next(name for name in names if _folded(name) not in taken)


def _folded(name: str) -> str:
    """A file's name in the form in which it is compared with others.

    Some file systems take no notice of case, or of how an accent is encoded.
    """
    return unicodedata.normalize("NFD", name.casefold())
