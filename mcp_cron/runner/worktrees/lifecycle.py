"""A git worktree for a turn, on a branch of its own.

It is removed as the turn ends if all its work is committed. Otherwise it is kept for a time, and
what git would track is saved under a ref.
"""

import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.to_thread import run_sync
from filelock import FileLock, Timeout

from mcp_cron.runner.worktrees import branches, files
from mcp_cron.runner.worktrees.branches import BRANCHES
from mcp_cron.runner.worktrees.git import GitError, ask_git, commit_of, git, one_at_a_time
from mcp_cron.runner.worktrees.records import (
    KEPT_DAYS,
    KEPT_PER_JOB,
    KEPT_SECONDS,
    Record,
    due_records,
    read_record,
    record_file,
    worktrees_folder,
)
from mcp_cron.stores.files import make_private_folder
from mcp_cron.text import first_few, printable

WAIT_SECONDS = 1.0
MOST_CHANGED = 1000
MOVED_BASE = "The turn committed to the base, {ref}, which has been put back."


class WorktreeOrigin(NamedTuple):
    """The run that a worktree is named after, and what the turn before this one left."""

    event_id: str
    job_id: str
    name: str | None
    earlier_run: str | None = None
    base: str | None = None
    branch: str | None = None
    base_branch: str | None = None


class Recipe(NamedTuple):
    """How a profile's worktrees are made."""

    base: str = "HEAD"
    copies: Sequence[str] = ()
    prepare: Callable[[Path], Awaitable[None]] | None = None  # raises `GitError` if it fails


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a turn left in its worktree, as its run tells it."""

    base: str | None = None
    base_branch: str | None = None
    branch: str | None = None
    worktree: str | None = None  # if it is kept
    changed: tuple[str, ...] = ()
    cautions: list[str] = field(default_factory=list)


@dataclass
class Worktree:
    """A worktree that is in use."""

    folder: Path  # where the turn starts: the workspace's place in it
    record: Record
    keep: bool = False  # even if all its work is committed

    def describe(self) -> str:
        """Tell a turn where it is."""
        return (
            f"You are in {self.folder}, a git worktree of {self.record.checkout}, on the branch "
            f"{self.record.branch}. Work only here, and stay on this branch. The user will review "
            "and merge what you commit."
        )

    def writable(self) -> list[Path]:
        """The git folders that a commit writes to.

        They leave out the user's branches, and the hooks and settings that lead out of a sandbox.
        """
        ours = f"refs/heads/{BRANCHES}"
        shared = (
            Path(self.record.repository, it) for it in ("objects", "lfs", ours, f"logs/{ours}")
        )
        return [Path(self.record.git_folder), *filter(Path.is_dir, shared)]


@asynccontextmanager
async def worktree(
    workspace: Path,
    run: str,
    origin: WorktreeOrigin,
    recipe: Recipe,
    on_end: Callable[[Work], None],
) -> AsyncIterator[Worktree]:
    """The run's worktree: as an earlier turn left it, made again from its branch, or new.

    Raises `GitError`.
    """
    with _as_git_error():
        wanted, inside = await run_sync(_locate, workspace, run, origin)
        lock = _lock(wanted)
        while not _try(lock):
            await anyio.sleep(WAIT_SECONDS)
    opened = None
    try:
        with _as_git_error():
            record = await run_sync(_reuse, wanted, recipe)
            folder = Path(wanted.folder, inside)
            if record is None:
                record = await run_sync(_add, wanted, origin, recipe, inside)
                record = await run_sync(files.copy_files, record, recipe.copies, inside)
                if recipe.prepare:
                    await recipe.prepare(folder)
                    record = await run_sync(files.note_prepared, record)
            opened = Worktree(folder, await run_sync(_enter, record, wanted, origin, recipe))
        yield opened
    finally:
        with anyio.CancelScope(shield=True):
            try:
                on_end(await run_sync(_close, wanted, bool(opened and opened.keep)))
            finally:
                _release(lock, wanted)
            await run_sync(tidy)


def make_again(workspace: Path, run: str, origin: WorktreeOrigin) -> None:
    """Make a run's worktree again for a person, with no `copy` or `prepare`. Raises `GitError`."""
    with _as_git_error():
        wanted, inside = _locate(workspace, run, origin)
        with _lock(wanted):
            record = _reuse(wanted, Recipe()) or _add(wanted, origin, Recipe(), inside)
            _enter(record, wanted, origin, Recipe())
            _close(wanted, keep=True)


def tidy() -> None:
    """Clean up after turns that crashed, and remove the worktrees that were kept long enough."""
    for due in due_records():
        lock = _lock(due)
        with suppress(GitError, OSError):
            if not _try(lock):
                continue
            if due.state != "kept":
                _close(due, keep=False)
            elif due == _current(due):
                _expire(due)
        _release(lock, due)


@contextmanager
def _as_git_error() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # the second is for a glob that is not one
        raise GitError(str(error)) from error


def _locate(workspace: Path, run: str, origin: WorktreeOrigin) -> tuple[Record, str]:
    """The record that a new worktree would get, and the workspace's place in the checkout."""
    asked = ("--show-toplevel", "--git-common-dir", "--show-prefix", "HEAD^{commit}")
    try:
        top, repository, inside, _ = git(workspace, "rev-parse", *asked, LC_ALL="C").split("\n")
    except (GitError, ValueError) as error:
        rest = f" with a commit ({error})"
        if "not a git repository (or any" in str(error):
            rest = ". Give the job one as its workspace."
        raise GitError(f"{workspace} is not in a git repository{rest}") from None
    parent, short_id = worktrees_folder(), origin.event_id[:8]
    make_private_folder(parent)
    (parent / ".gitignore").write_text("*\n")  # the home folder may itself be a checkout
    record = Record(
        folder=str(parent / f"{_slug(Path(top).name)}-{short_id}"),
        checkout=str(Path(top)),
        repository=str((workspace / repository).resolve()),
        branch=f"{BRANCHES}/{_slug(origin.name or '')}-{short_id}",
        base=None,
        job_id=origin.job_id,
        run=run,
    )
    return record, inside


def _slug(name: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", name.lower()))[:30].rstrip("-") or "job"


def _lock(record: Record) -> FileLock:
    return FileLock(f"{record.folder}.lock", blocking=False, thread_local=False)


def _try(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire()
    return lock.is_locked


def _release(lock: FileLock, record: Record) -> None:
    lock.release()
    if not _current(record):
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def _current(record: Record) -> Record | None:
    return read_record(record_file(Path(record.folder)))


def _reuse(wanted: Record, recipe: Recipe) -> Record | None:
    """The record of the worktree that an earlier turn left, if this turn can go on in it."""
    record = _current(wanted)
    if record is None:
        return None
    if record.state == "making" or not Path(record.folder).is_dir():
        _remove(record)
        return None
    if record.run and not record.made_at and (recipe.copies or recipe.prepare):
        # It was made again for a person. Unless they left work there, it can be made properly.
        _close(record, keep=False)
        return _current(wanted)
    return record


def _add(wanted: Record, origin: WorktreeOrigin, recipe: Recipe, inside: str) -> Record:
    """Make the worktree, at the base. It holds nothing yet that an earlier turn wrote."""
    if Path(wanted.folder).exists():
        raise GitError(f"{wanted.folder} is in the way")
    record = replace(wanted, branch=origin.branch or wanted.branch)
    base = _base_for(record, origin, recipe)
    base_branch = origin.base_branch if base == origin.base else None
    base_branch = base_branch or branches.local_branch(record, _base_ref(record, recipe))
    record = replace(record, base=base, base_branch=base_branch).save()
    with one_at_a_time:
        adding = ("worktree", "add", "--quiet", "--detach", record.folder, str(record.base))
        git(record.repository, *adding)
    Path(record.folder, inside).mkdir(parents=True, exist_ok=True)  # it may hold no tracked file
    git_folder = git(record.folder, "rev-parse", "--absolute-git-dir")
    return replace(record, git_folder=git_folder).save()


def _base_for(record: Record, origin: WorktreeOrigin, recipe: Recipe) -> str:
    """The commit to begin at: that of the earlier turn while its branch lasts, or the profile's."""
    tip = record.tip()
    if tip and origin.base and commit_of(record.repository, origin.base):
        return origin.base
    base = commit_of(record.checkout, recipe.base)
    if not base:
        raise GitError(f'the base "{recipe.base}" is no branch or commit of {record.checkout}')
    if recipe.prepare and _base_ref(record, recipe).startswith(f"refs/heads/{BRANCHES}/"):
        raise GitError(
            "the base is the branch of a run, and prepare never runs on what an agent wrote. "
            'Give the profile a base, such as base = "main"'
        )
    return git(record.repository, "merge-base", base, tip) if tip else base


def _base_ref(record: Record, recipe: Recipe) -> str:
    asked = ("--verify", "--symbolic-full-name", "--end-of-options", recipe.base)
    name = ask_git(record.checkout, "rev-parse", *asked)
    return name if name.startswith("refs/") else ""


def _enter(record: Record, wanted: Record, origin: WorktreeOrigin, recipe: Recipe) -> Record:
    """Put the worktree on its branch, with the work of earlier turns."""
    is_new = record.state == "making"
    record = replace(
        record,
        base=record.base or record.head(),
        base_ref=_base_ref(wanted, recipe),
        run=record.run and wanted.run,
    )
    record = branches.attach(record, wanted.branch)
    if is_new and origin.earlier_run:
        files.restore(record, origin.earlier_run)
    return replace(record, state="in use", used_at=time.time()).save()


def _close(wanted: Record, keep: bool) -> Work:
    """Free the worktree's branch, and remove it or keep it."""
    record = _current(wanted)
    if record is None:
        return Work()
    try:
        if record.state != "making" and Path(record.folder).exists():
            return _settle(record, keep)
        _remove(record)
        branch = record.branch if record.tip() else None
        return Work(base=record.base, base_branch=record.base_branch, branch=branch)
    except (GitError, OSError) as error:
        if record.state == "making":
            return Work()  # a later `tidy` tries again
        with suppress(OSError):
            replace(_current(record) or record, state="kept", used_at=time.time()).save()
        caution = f"Its worktree could not be examined, so it is kept: {error}"
        return Work(
            base=record.base,
            base_branch=record.base_branch,
            branch=record.branch,
            worktree=record.folder,
            cautions=[caution],
        )


def _settle(record: Record, keep: bool) -> Work:
    record, moved_base = branches.detach(record)
    cautions = [MOVED_BASE.format(ref=record.base_ref)] if moved_base else []
    left, strays = files.leftovers(record), branches.stray_commits(record)
    keep = keep or any(left) or bool(strays) or not record.run
    if keep:
        record = replace(record, state="kept", used_at=time.time()).save()
        if record.run:
            ref = files.save(record, left.trackable, strays) if left.trackable or strays else None
            cautions.append(_kept_in_words(record, [*left.trackable, *left.others], ref))
    compared = (str(record.base), record.tip() or record.head(), "--")
    committed = record.git("diff-tree", "-r", "--name-only", "-z", *compared).split("\0")
    changed = sorted({*committed, *left.trackable} - {""})[:MOST_CHANGED]
    if not keep:
        _remove(record)
    return Work(
        base=record.base,
        base_branch=record.base_branch,
        branch=record.branch if record.tip() else None,
        worktree=record.folder if keep else None,
        changed=tuple(map(printable, changed)),
        cautions=cautions,
    )


def _kept_in_words(record: Record, uncommitted: list[str], ref: str | None) -> str:
    day = time.strftime("%Y-%m-%d", time.localtime(record.used_at + KEPT_SECONDS))
    if not (uncommitted or ref):  # it is kept only for a reply, and holds nothing to lose
        return f"Its worktree is kept for up to {KEPT_DAYS} days (until {day})."
    details = [f"{record.folder}, until {day}"]
    if uncommitted:
        details.append(f"not committed: {printable(first_few(uncommitted, 5))}")
    if ref:
        details.append(f"what git would track stays in {ref}")
    limit = f"{KEPT_DAYS} days, or until the job has {KEPT_PER_JOB} newer ones"
    return f"Its worktree is kept for {limit} ({'; '.join(details)})."


def _expire(record: Record) -> None:
    """Remove a worktree whose time is over. A person may have worked in it since its turn."""
    folder = Path(record.folder)
    if folder.exists():
        if not record.run:
            return
        if Path(record.git_folder).exists():
            trackable, strays = files.leftovers(record).trackable, branches.stray_commits(record)
            if trackable or strays:
                files.save(record, trackable, strays)
        elif files.is_touched(folder, record.used_at):
            return  # the repository has moved, and holds only what the turn left
    _remove(record)


def _remove(record: Record) -> None:
    """Remove the worktree and its record, and its branch if that has no commit of its own."""
    replace(record, state="making").save()  # so that half a worktree is never taken for work
    files.delete_files(record)
    with one_at_a_time:  # git may not know it, or the repository may have moved
        ask_git(record.repository, "worktree", "remove", "--force", "--force", record.folder)
    branches.delete_if_empty(record)
    record_file(Path(record.folder)).unlink()
