"""The record that the runner keeps beside each worktree."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from mcp_cron.runner.worktrees.git import commit_of, git
from mcp_cron.stores.files import write_whole
from mcp_cron.stores.opening import default_store

KEPT_DAYS = 30
KEPT_SECONDS = KEPT_DAYS * 24 * 3600
KEPT_PER_JOB = 10


def worktrees_folder() -> Path:
    """The folder that holds every worktree and its record."""
    return Path(default_store()).resolve() / "worktrees"


def record_file(folder: Path) -> Path:
    """The file that holds the record of a worktree."""
    return folder.with_name(f"{folder.name}.record")  # not .json, which a backup would take


@dataclass(frozen=True, kw_only=True)
class Record:
    """What is known of one worktree.

    It is written before the worktree is made, so that any runner can clean up after a crash.
    """

    folder: str
    checkout: str  # the top of the user's own
    repository: str  # the git folder that they share
    git_folder: str = ""  # the worktree's own, inside that
    branch: str
    base: str | None  # the commit that it began at. Only release 0.2 left it out
    base_ref: str = ""  # the branch or tag that the profile names as the base
    base_branch: str | None = None  # the user's branch that the work is for
    job_id: str
    # The latest run in it. Release 0.2 named none, and promised to keep its worktrees for ever.
    run: str = ""
    made: list[str] = field(default_factory=list)  # the paths that `copy` and `prepare` made
    made_at: float = 0  # when they had finished. Zero if they never ran
    state: Literal["making", "in use", "kept"] = "making"
    used_at: float = 0

    def save(self) -> "Record":
        """Write the record to its file, and give it back."""
        write_whole(record_file(Path(self.folder)), json.dumps(asdict(self)).encode())
        return self

    def git(self, *words: str, stdin: str = "", **variables: str) -> str:
        """Run git in the worktree, whatever a turn wrote to the files that lead git there."""
        variables |= {"GIT_DIR": self.git_folder, "GIT_COMMON_DIR": self.repository}
        return git(self.folder, *words, stdin=stdin, GIT_WORK_TREE=self.folder, **variables)

    def head(self) -> str:
        """The commit that is checked out in the worktree."""
        return self.git("rev-parse", "HEAD")

    def tip(self) -> str:
        """The last commit of its branch, or an empty string if that is gone."""
        return commit_of(self.repository, f"refs/heads/{self.branch}")


def read_record(file: Path) -> Record | None:
    """The record in this file, or None if it is missing, damaged or for another folder."""
    with suppress(OSError, ValueError, TypeError):
        record = Record(**json.loads(file.read_bytes()))
        if record_file(Path(record.folder)) == file:
            return record
    return None


def due_records() -> Iterator[Record]:
    """The records of worktrees that are in use, unfinished, too old or too many."""
    records = filter(None, map(read_record, worktrees_folder().glob("*.record")))
    newer: Counter[str] = Counter()
    for record in sorted(records, key=lambda record: record.used_at, reverse=True):
        is_old = time.time() - record.used_at > KEPT_SECONDS
        if record.state != "kept" or is_old or newer[record.job_id] >= KEPT_PER_JOB:
            yield record
        if record.state == "kept":
            newer[record.job_id] += 1


def in_checkout(folder: Path) -> Path:
    """The folder of the user's checkout that one in a worktree stands for, or else itself."""
    for top in (folder, *folder.parents):
        if top.parent.name == "worktrees" and (record := read_record(record_file(top))):
            return Path(record.checkout) / folder.relative_to(top)
    return folder
