"""Turns' unmerged work in a backup: what a new clone of the project would lack."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from mcp_cron.backups.job_folders import add_path, extract
from mcp_cron.backups.paths import Move
from mcp_cron.install.launch import shell_line
from mcp_cron.runner.worktrees.branches import BRANCHES
from mcp_cron.runner.worktrees.files import KEPT_REFS, files_in, leftovers
from mcp_cron.runner.worktrees.git import GitError, ask_git, git
from mcp_cron.runner.worktrees.records import Record, read_record, worktrees_folder
from mcp_cron.stores.files import make_private_folder

FILES = "worktrees/"
BUNDLES = "bundles.json"  # each bundle's checkout. Its place in the list is its name
REFS = (f"refs/heads/{BRANCHES}", KEPT_REFS)
MOST_IGNORED_MEGABYTES = 10  # of one ignored file or folder. A larger one is likely a build


def add_work(archive: ZipFile, workspaces: Iterable[str]) -> list[str]:
    """Add runs' unpushed branches and kept worktrees' files, and warn of what cannot be read."""
    records = filter(None, map(read_record, sorted(worktrees_folder().glob("*.record"))))
    kept = [it for it in records if it.state == "kept" and Path(it.folder).is_dir()]
    warnings = []
    for record in kept:
        try:
            warnings += _add_files(archive, record)
        except (GitError, FileNotFoundError, PermissionError, UnicodeError) as error:
            warnings.append(f"This backup lacks files of the worktree {record.folder}: {error}")
    folders = {*workspaces, *(record.checkout for record in kept)}
    tops = {ask_git(folder, "rev-parse", "--show-toplevel") for folder in folders} - {""}
    bundled: list[str] = []
    for top in sorted(tops):
        try:
            if _add_bundle(archive, top, _bundle_name(len(bundled))):
                bundled.append(top)
        except GitError as error:
            warnings.append(f"This backup lacks the runs' branches in {top}: {error}")
    archive.writestr(BUNDLES, json.dumps(bundled))
    return warnings


def _bundle_name(number: int) -> str:
    return f"bundles/{number}.bundle"


def _add_files(archive: ZipFile, record: Record) -> list[str]:
    """Add the files that no commit holds, without installed packages. Warns of those too large."""
    folder, warnings = Path(record.folder), []
    # Once the repository has moved, git cannot say which those are.
    trackable, others = leftovers(record) if Path(record.git_folder).is_dir() else (["."], [])
    paths: set[Path] = set()
    for name in (*trackable, *others):
        found = list(files_in(folder / name, skips_packages=True))
        megabytes = sum(path.lstat().st_size for path in found) / 10**6
        if megabytes > MOST_IGNORED_MEGABYTES and name in others:
            warnings.append(f"This backup lacks {folder / name}, which has {megabytes:,.0f} MB.")
        else:
            paths.update(found)
    for path in sorted(paths):
        add_path(archive, path, f"{FILES}{folder.name}/{path.relative_to(folder).as_posix()}")
    return warnings


def _add_bundle(archive: ZipFile, checkout: str, name: str) -> bool:
    """Add the runs' commits that no remote has, and say whether there are any."""
    has_remote = git(checkout, "for-each-ref", "--count=1", "refs/remotes")
    elsewhere = "--remotes" if has_remote else ask_git(checkout, "rev-parse", "--verify", "HEAD")
    commits = [*(f"--glob={refs}" for refs in REFS), "--not", *filter(None, [elsewhere])]
    if not git(checkout, "rev-list", "-1", *commits, "--"):
        return False
    with TemporaryDirectory() as scratch:
        bundle = Path(scratch, "work.bundle")
        git(checkout, "bundle", "create", str(bundle), *commits)
        archive.write(bundle, name)
    return True


def restore_work(archive: ZipFile, move: Move, folder: Path, *, fetches: bool) -> list[str]:
    """Put the work in this new folder, and say what was done.

    With `fetches`, branches go into their repositories. Without, one that the user has deleted
    since does not come back unasked.
    """
    lines = _restore_files(archive, folder)
    for number, old in enumerate(_checkouts_in(archive)):
        checkout, bundle = move.text(old), folder / f"{number}.bundle"
        make_private_folder(folder)
        with archive.open(_bundle_name(number)) as source, bundle.open("wb") as target:
            shutil.copyfileobj(source, target)
        # With no plus sign, git moves no branch that has other commits here. A user's
        # `fetch.prune` would delete those that the bundle lacks.
        fetch = ["fetch", "--no-prune", "--no-tags", "--no-recurse-submodules", str(bundle)]
        fetch += [f"{refs}/*:{refs}/*" for refs in REFS]
        if fetches and _succeeds(checkout, fetch):
            bundle.unlink()
            lines.append(f"Restored the runs' unmerged branches in {checkout}")
        else:
            command = shell_line(["git", "-C", checkout, *fetch])
            lines.append(f"The runs' unmerged branches are saved. To bring them back: {command}")
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
    return lines


def _checkouts_in(archive: ZipFile) -> list[str]:
    names = archive.namelist()
    try:
        checkouts = [*map(str, json.loads(archive.read(BUNDLES)))] if BUNDLES in names else []
    except (ValueError, TypeError) as error:
        raise BadZipFile(f"{BUNDLES} is damaged") from error
    if any(_bundle_name(number) not in names for number in range(len(checkouts))):
        raise BadZipFile("a bundle is missing")
    return checkouts


def _succeeds(checkout: str, words: list[str]) -> bool:
    try:
        # A folder that is no checkout yet may lie in another one, such as the home folder.
        git(checkout, *words, GIT_CEILING_DIRECTORIES=str(Path(checkout).parent))
    except GitError:
        return False
    return True


def _restore_files(archive: ZipFile, folder: Path) -> list[str]:
    """Unpack the files of each worktree that is not here."""
    lines: dict[str, None] = {}
    for member in archive.infolist():
        parts = PurePosixPath(member.filename).parts
        if not (member.filename.startswith(FILES) and len(parts) > 2):
            continue
        name = parts[1]
        if name == ".." or (worktrees_folder() / name).exists():
            continue
        make_private_folder(folder / name)
        try:
            extract(archive, member, folder / name)
            lines[f"The uncommitted files of a kept worktree are in {folder / name}"] = None
        except OSError as error:
            lines[f"Could not restore {member.filename}: {error.strerror}."] = None
    return list(lines)
