"""The protected paths in the folder of a turn that may edit.

Codex's sandbox can make only a given path read-only, and takes one with a wildcard for a pattern.
What it could not guard is set aside after the turn, before any agent reads it as its settings.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from mcp_cron.permissions.rules import PROTECTED
from mcp_cron.text import printable

WILDCARDS = frozenset("*?[]")
# At the top of the folder, the sandbox keeps these from being made. So a new one is the user's.
GUARDED_BY_CODEX = (".codex", ".agents")
OTHER_AGENTS_SETTINGS = (
    *(".claude", ".mcp.json", ".gemini", ".env", ".opencode", "opencode.json", "opencode.jsonc"),
)


class ProtectedPaths:
    """A folder's protected paths, as they were when a turn began."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._before = {name: self._state(name) for name in _protected_in(folder)}
        # The paths that the sandbox can guard, from the folder.
        self.read_only = [name for name in self._before if WILDCARDS.isdisjoint(name)]

    def set_aside_written(self) -> list[str]:
        """Rename each that has been made or changed in spite of the sandbox. Gives cautions.

        Nothing is deleted, and a repository stays, since the user may have been at work here too.
        """
        written = [
            name
            for name in _protected_in(self._folder)
            if name not in (*GUARDED_BY_CODEX, *OTHER_AGENTS_SETTINGS)
            if Path(name).name != ".git" and self._state(name) != self._before.get(name)
            if _last_written(self._folder / name)  # the sandbox leaves empty ones
        ]
        return [printable(self._set_aside(name)) for name in written]

    def _state(self, name: str) -> tuple[int, int] | None:
        """What differs once a path is another's, or has been written where it was not guarded."""
        path = self._folder / name
        with suppress(OSError):
            is_guarded = WILDCARDS.isdisjoint(name)
            return path.parent.stat().st_ino, 0 if is_guarded else _last_written(path)
        return None

    def _set_aside(self, name: str) -> str:
        aside = f"{name}.refused-{token_hex(3)}"
        written = f"{name} was written during the turn, which may not edit such settings"
        try:
            (self._folder / name).rename(self._folder / aside)
        except OSError as error:
            return f"{written}. Look at it, since it could not be set aside: {error.strerror}."
        return f"{written}. It is set aside as {aside}."


def _protected_in(folder: Path) -> Iterator[str]:
    """The protected paths in a folder, at any depth. A link stands for all that is behind it."""
    first_parts = {name.partition("/")[0] for name in PROTECTED}
    for parent, folders, files in os.walk(folder):
        if first_parts.intersection([*folders, *files]):
            for name in PROTECTED:
                first, path = Path(parent, name.partition("/")[0]), Path(parent, name)
                if os.path.lexists(path):
                    yield (first if first.is_symlink() else path).relative_to(folder).as_posix()
        folders[:] = [name for name in folders if name not in (*PROTECTED, "node_modules")]


def _last_written(path: Path) -> int:
    """When a file or link there was last changed. It is 0 if there is none with any content."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            return max(map(_last_written, path.iterdir()), default=0)
        status = path.lstat()
        return status.st_ctime_ns if status.st_size else 0
    return 0
