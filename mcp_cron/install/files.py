"""Reading and writing files that belong to the user and to other programs."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mcp_cron.errors import CronError
from mcp_cron.stores.files import make_private_folder, replacing

# They say where an agent has its configuration, login and conversations.
FOLDER_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)


def read_file(path: Path) -> bytes | None:
    """The file's bytes, or None if it does not exist. Any other fault is a `CronError`."""
    with _explained("read", path):
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None


def write_file(path: Path, content: bytes) -> None:
    """Replace the file in one step, keeping its links, owner and mode. A new file is private."""
    with _explained("write", path):
        target = Path(os.path.realpath(path))
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(None, "It is read-only")
        make_private_folder(target.parent)
        with replacing(target) as temporary:
            temporary.write_bytes(content)
            if target.exists():
                _copy_access(target, temporary)


def delete_file(path: Path) -> None:
    with _explained("delete", path):
        path.unlink(missing_ok=True)


def xdg_config_home() -> Path:
    return folder_in("XDG_CONFIG_HOME") or Path.home() / ".config"


def folder_in(variable: str, env: Mapping[str, str] = {}) -> Path | None:
    """The folder that a variable names. `env` is a profile's, and goes before this process's."""
    value = env.get(variable, os.environ.get(variable))
    return Path(value).absolute() if value else None


def repository_of(folder: Path) -> str | None:
    """The top of the git repository that a folder lies in.

    A folder that all users share, such as /tmp, never counts. Anyone can put a `.git` there, and
    Codex's sandbox leaves an empty one.
    """
    for top in (folder, *folder.parents):
        if (top / ".git").exists() and not top.stat().st_mode & stat.S_ISVTX:
            return str(top)
    return None


def _copy_access(source: Path, target: Path) -> None:
    shutil.copymode(source, target)
    if sys.platform != "win32" and os.geteuid() == 0:
        status = source.stat()
        os.chown(target, status.st_uid, status.st_gid)


@contextmanager
def _explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CronError("not_allowed", f"Cannot {verb} {path}: {error.strerror}.") from error
