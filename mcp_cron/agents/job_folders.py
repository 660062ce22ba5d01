"""The private folder in which a job with no workspace runs, under a service and in `try`."""

import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from mcp_cron.install.files import repository_of
from mcp_cron.stores.files import make_private_folder
from mcp_cron.stores.opening import default_store

UNUSED_SECONDS = 30 * 24 * 3600


def job_folders() -> Path:
    """The folder that holds every job's folder, and nothing else."""
    return Path(default_store()).resolve() / "folders"


def job_folder(job_id: str) -> Path:
    """Where this job's own folder is. `make_job_folder` makes it."""
    # The id may come from a server, so it must not be able to name another place.
    return job_folders() / re.sub(r"[^A-Za-z0-9-]", "_", job_id)


def is_job_folder(folder: Path) -> bool:
    """Whether mcp-cron made this folder for a job, so that an agent may be told to trust it."""
    return folder.resolve().parent == job_folders().resolve()


def make_job_folder(folder: Path) -> None:
    """Make a job's folder if it is missing, and mark it as in use. Raises `OSError`."""
    make_private_folder(folder)
    folder.touch()
    # Agents take the enclosing repository for their project, and a home folder can be one.
    if repository_of(folder) not in (None, str(folder)):
        with suppress(FileNotFoundError):  # without git, no agent finds a repository either
            subprocess.run(["git", "init", "--quiet"], cwd=folder, capture_output=True, check=False)


def remove_empty_job_folders() -> None:
    """Remove the folders that hold nothing and have long been unused. A later turn remakes one."""
    for folder in job_folders().glob("*"):
        with suppress(OSError):  # `rmdir` refuses a folder that holds anything
            if time.time() - folder.stat().st_mtime > UNUSED_SECONDS:
                folder.rmdir()
