"""Private files that are replaced whole."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

TEMPORARY = ".tmp"
BUFFER_BYTES = 120 * 1024  # a larger one is mapped anew for each write
RETRIES = 100 if sys.platform == "win32" else 0

Result = TypeVar("Result")


def make_private_folder(folder: Path) -> None:
    """Make a folder if it is missing. It is private, and so are those that are made above it."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except FileNotFoundError:
        if folder == folder.parent:  # a drive that is not there
            raise
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def delete_old_files(folder: Path, seconds: float) -> None:
    """Delete the files that were last written so long ago, as far as that is possible."""
    with suppress(OSError):
        for path in folder.iterdir():
            if path.stat().st_mtime < time.time() - seconds:
                path.unlink()


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid4().hex}{TEMPORARY}")


def open_for_reading(path: Path) -> FileIO:
    return _when_free(lambda: FileIO(path))


def read_if_there(path: Path) -> bytes | None:
    try:
        with open_for_reading(path) as file:
            return file.readall()
    except FileNotFoundError:
        return None


def write_new(path: Path, *pieces: bytes) -> os.stat_result:
    """Create a private file, sync it, and give its status."""
    with open(path, "xb", BUFFER_BYTES, opener=partial(os.open, mode=0o600)) as file:
        file.writelines(pieces)
        file.flush()
        _sync(file.fileno())
        return os.fstat(file.fileno())


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # Its fsync stops at the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


class KeptOpen:
    """Holds a file open, so that removing it does not free its space while this object lives."""

    _descriptor: int | None = None

    def __init__(self, path: Path) -> None:
        if sys.platform != "win32":  # where an open file cannot be removed
            with suppress(OSError):
                self._descriptor = os.open(path, os.O_RDONLY)

    def __del__(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)


def move_over(source: Path, target: Path) -> None:
    """Move a file into the place of another, in one step."""
    _when_free(lambda: source.replace(target))


def _when_free(action: Callable[[], Result]) -> Result:
    """Do the action, and on Windows repeat it while the file is in use.

    Windows refuses to replace a file that is being read, and to read one being replaced.
    """
    for _ in range(RETRIES):
        try:
            return action()
        except PermissionError:
            time.sleep(0.01)
    return action()


def sync_folder(folder: Path) -> None:
    """Make the folder's list of names outlast a power cut, where the system allows it."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_whole(path: Path, content: bytes, *, synced: bool = True) -> None:
    """Replace a file's content in one step. Unless `synced`, a power cut may lose it."""
    with replacing(path, synced=synced) as temporary:
        temporary.write_bytes(content)


@contextmanager
def replacing(path: Path, *, synced: bool = True) -> Iterator[Path]:
    """An empty private file to fill, which then takes the place of `path` in one step."""
    temporary = temporary_beside(path)
    try:
        temporary.touch(0o600, exist_ok=False)
        yield temporary
        if synced:
            with temporary.open("r+b") as file:
                _sync(file.fileno())
        move_over(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    if synced:
        sync_folder(path.parent)
