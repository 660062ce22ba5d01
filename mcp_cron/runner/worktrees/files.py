"""The files in a worktree that no commit holds: those from `copy` and `prepare`, and the turn's."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from platformdirs.unix import Unix

from mcp_cron.runner.worktrees.git import ask_git, commit_of, git, one_at_a_time
from mcp_cron.runner.worktrees.records import Record

KEPT_REFS = "refs/mcp-cron/kept"
SUBMODULE_MODE = "160000"
SAVED_BY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "mcp-cron"), ("EMAIL", "mcp-cron@localhost"))
}


class Leftovers(NamedTuple):
    """The paths of a turn's work that is not committed."""

    trackable: list[str]
    others: list[str]  # ignored, or in a nested repository


def copy_files(record: Record, patterns: Sequence[str], inside: str) -> Record:
    """Copy what the patterns match, from the workspace's folder or the top of the checkout.

    They are never linked, since a turn could then change or commit a way to the originals.
    """
    checkout, folder = Path(record.checkout), Path(record.folder)
    starts = {checkout, checkout / inside}
    sources = {path for start in starts for pattern in patterns for path in start.glob(pattern)}
    copied = [
        path.relative_to(folder).as_posix()
        for source in sorted(sources)
        for path in _copy(source, folder / source.relative_to(checkout), folder)
    ]
    return _exclude(record, copied)


def _copy(source: Path, target: Path, folder: Path) -> Iterator[Path]:
    """Copy what the worktree lacks of a file or folder, and give each path that is new."""
    if ".git" in target.relative_to(folder).parts or not target.resolve().is_relative_to(folder):
        return
    if target.is_dir() and source.is_dir() and not target.is_symlink():
        for child in source.iterdir():
            yield from _copy(child, target / child.name, folder)
    elif not os.path.lexists(target) and (source.is_dir() or source.is_file()):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target)
        yield target


def note_prepared(record: Record) -> Record:
    """Set apart what `prepare` made, and undo what it changed in tracked files."""
    record.git("reset", "--quiet", str(record.base), "--")  # so that what it staged stays
    record.git("reset", "--quiet", "--hard", "--no-recurse-submodules")
    return _exclude(record, [*_outside_git(record), *_submodules(record)])


def _exclude(record: Record, paths: Iterable[str]) -> Record:
    """Record these paths as made for the turn, and have git ignore them in this worktree alone."""
    made = sorted({*record.made, *paths})
    if made != record.made:
        named = ask_git(record.checkout, "config", "--path", "core.excludesFile")
        users = Path(record.folder, named or Unix().user_config_path / "git" / "ignore")
        patterns = ["/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", it).replace("\n", "?") for it in made]
        lines = [users.read_bytes() if users.is_file() else b"", *map(os.fsencode, patterns)]
        ignored, settings = f"{record.folder}.ignore", f"{record.folder}.gitconfig"
        Path(ignored).write_bytes(b"\n".join(lines))
        git(record.repository, "config", "--file", settings, "core.excludesFile", ignored)
        # All worktrees share `info/exclude`, and settings of their own need an extension.
        with one_at_a_time:
            git(record.repository, "config", f"{_section(record)}.path", settings)
    if made:
        _hide_untracked(record)
    return replace(record, made=made, made_at=time.time())


def _hide_untracked(record: Record) -> None:
    """Keep out of commits what a "!" line of the project's .gitignore would still let in."""
    paths = record.git("ls-files", "--others", "--exclude-standard", "-z")
    if paths:
        listed = ("--pathspec-from-file=-", "--pathspec-file-nul")
        record.git("--literal-pathspecs", "add", "--intent-to-add", *listed, stdin=paths)
        record.git("update-index", "--skip-worktree", "-z", "--stdin", stdin=paths)


def _section(record: Record) -> str:
    return f"includeIf.gitdir:**/worktrees/{Path(record.git_folder).name}"


def delete_files(record: Record) -> None:
    """Delete the worktree's folder, and the settings that had git ignore a part of it."""
    settings = Path(f"{record.folder}.gitconfig")
    if settings.exists():
        with one_at_a_time:
            ask_git(record.repository, "config", "--remove-section", _section(record))
        settings.unlink()
    Path(f"{record.folder}.ignore").unlink(missing_ok=True)
    for parent, _, _ in os.walk(record.folder):
        Path(parent).chmod(0o700)  # some package managers make their folders read-only
    if Path(record.folder).exists():
        shutil.rmtree(record.folder)


def _status(record: Record, *flags: str) -> list[tuple[str, str]]:
    # Looking into a submodule would run what its own configuration says.
    usual = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty")
    entries = record.git("status", *usual, *flags).split("\0")
    return [(entry[:2], entry[3:]) for entry in entries if entry]


def _outside_git(record: Record) -> list[str]:
    """The untracked and ignored paths. A folder stands for all that is in it."""
    entries = _status(record, "--untracked-files=normal", "--ignored=matching")
    return [path.rstrip("/") for code, path in entries if code in ("??", "!!")]


def _submodules(record: Record) -> list[str]:
    """The submodules that are checked out."""
    entries = record.git("ls-files", "--stage", "-z").split("\0")
    paths = [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE_MODE)]
    return [path for path in paths if any(Path(record.folder, path).glob("*"))]


def leftovers(record: Record) -> Leftovers:
    """What the turn has left beside its commits. A tool's cache does not count."""
    trackable, others = [], _submodules(record)
    for code, path in _status(record, "--untracked-files=all", "--ignored=matching"):
        if code == "!!" or path.endswith("/"):
            others.append(path.rstrip("/"))
        else:
            trackable.append(path)
    made = set(record.made)
    others = [path for path in others if path not in made]
    others = [path for path in others if any(files_in(Path(record.folder, path)))]
    others += [path for path in made if is_touched(Path(record.folder, path), record.made_at)]
    return Leftovers(sorted(set(trackable)), sorted(set(others)))


def is_touched(path: Path, since: float) -> bool:
    """Whether a file there has been written since then, other than among installed packages."""
    files = files_in(path, skips_packages=True)
    return any(file.lstat().st_mtime > since for file in files)


def files_in(path: Path, *, skips_packages: bool = False) -> Iterator[Path]:
    """The files at or under a path, without tools' caches."""
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir():
        is_cache = path.name == "__pycache__" or (path / "CACHEDIR.TAG").exists()
        is_packages = path.name == "node_modules" or (path / "pyvenv.cfg").exists()
        if not (is_cache or (is_packages and skips_packages)):
            for child in path.iterdir():
                yield from files_in(child, skips_packages=skips_packages)


def save(record: Record, paths: Sequence[str], commits: Sequence[str]) -> str:
    """Save these paths as they are, and these commits, on top of HEAD. Gives the run's own ref."""
    ref, head = f"{KEPT_REFS}/{record.run}", record.head()
    with TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        listed = "".join(f"{path}\0" for path in paths)
        record.git("read-tree", head, **index)
        adding = ("--add", "--remove", "--replace", "-z", "--stdin")
        record.git("update-index", *adding, stdin=listed, **index)
        tree = record.git("write-tree", **index)
    parents = [word for commit in dict.fromkeys([head, *commits]) for word in ("-p", commit)]
    message = f"Keep what run {record.run} left"
    commit = record.git("commit-tree", "--no-gpg-sign", *parents, tree, stdin=message, **SAVED_BY)
    record.git("update-ref", ref, commit)
    return ref


def restore(record: Record, run: str) -> None:
    """Bring back what was saved of an earlier run, if it was saved on top of this HEAD."""
    ref = f"{KEPT_REFS}/{run}"
    if commit_of(record.repository, f"{ref}^") == record.head():
        record.git("read-tree", "-m", "-u", "HEAD", ref)
        record.git("reset", "--quiet")
