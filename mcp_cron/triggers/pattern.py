"""Which paths a job's file, folder or glob covers, and which folder to watch for them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from watchfiles import Change, DefaultFilter

from mcp_cron.core.globs import has_wildcard, spellings

_is_worth_noting = DefaultFilter()  # not .git, node_modules, an editor's swap file and the like


@dataclass(frozen=True)
class Pattern:
    """A path as the disk stands now. When that changes, `Pattern.of` gives an unequal one."""

    base: Path  # the part before the first wildcard
    glob: tuple[str, ...]
    folder: Path  # the nearest that exists, since an editor's save replaces the file itself
    folder_inode: int
    recursive: bool

    @classmethod
    def of(cls, path: str) -> "Pattern":
        base, glob = Path(), list(Path(path).parts)
        # `app/[id]` is a glob only if there is no such folder.
        while glob and (not has_wildcard(glob[0]) or os.path.lexists(base / glob[0])):
            base /= glob.pop(0)
        folder = next(place for place in (base, *base.parents) if _is_real_folder(place))
        goes_deep = len(glob) != 1 or glob == ["**"]
        return cls(base, tuple(glob), folder, folder.stat().st_ino, folder == base and goes_deep)

    def covers(self, path: Path) -> bool:
        if not path.is_relative_to(self.base):
            return False
        below = path.relative_to(self.base)
        if not below.parts:
            return not self.glob
        in_glob = not self.glob or _matches(self.glob, below.parts)
        return in_glob and _is_worth_noting(Change.modified, str(below))

    def files_in(self, folder: Path) -> Iterator[Path]:
        """The covered files that are in a folder now."""
        for parent, folders, names in os.walk(folder):
            folders[:] = [
                name
                for name in folders
                if self.recursive and _is_worth_noting(Change.modified, name)
            ]
            yield from filter(self.covers, (Path(parent, name) for name in names))


def _is_real_folder(path: Path) -> bool:
    # A job's path had no links in it when it was accepted, and may not gain any.
    return os.path.isdir(path) and os.path.realpath(path) == str(path)  # noqa: PTH112


def _fits(name: str, piece: str) -> bool:
    return any(fnmatch(name, spelling) for spelling in spellings(piece))


def _matches(glob: Sequence[str], parts: Sequence[str]) -> bool:
    reached = {0}  # how many of the parts the glob can have matched so far
    for piece in glob:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and _fits(parts[n], piece)}
        if not reached:
            return False
    return len(parts) in reached
