"""Private files that are replaced whole."""

import os
import sys
import time
from pathlib import Path
from uuid import uuid4

TEMPORARY = ".tmp"


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid4().hex}{TEMPORARY}")


def write_new(path: Path, content: bytes, *, synced: bool = True) -> os.stat_result:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        if synced:
            _sync(file.fileno())
        return os.fstat(file.fileno())


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # Its fsync stops at the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def move_over(source: Path, target: Path) -> None:
    if sys.platform == "win32":
        for _ in range(100):  # a file cannot be replaced there while a reader has it open
            try:
                source.replace(target)
                return
            except PermissionError:
                time.sleep(0.01)
    source.replace(target)


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_whole(path: Path, content: bytes, *, synced: bool = True) -> None:
    temporary = temporary_beside(path)
    try:
        write_new(temporary, content, synced=synced)
        move_over(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    if synced:
        sync_folder(path.parent)
