"""`state.json` on disk: read again only when it has changed, and replaced in one synced step."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from itertools import chain, count
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from mcp_cron.errors import CronError
from mcp_cron.stores import files
from mcp_cron.stores.base import unavailable
from mcp_cron.stores.folder.layout import PREVIOUS, ROUTINE, SNAPSHOT
from mcp_cron.stores.folder.routine import encode_routine, with_routine
from mcp_cron.stores.folder.snapshot import HEAD_BYTES, OUR_HEAD, SnapshotCodec, earlier_format
from mcp_cron.stores.snapshot_store import Snapshot


class Stamp(NamedTuple):
    """Tells one content of the file from another without reading it all.

    Inodes are reused and timestamps are coarse, so they serve only to notice an editor. No
    write of ours can be missed, because each puts a new random revision in the head.
    """

    head: bytes
    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, content: bytes, status: os.stat_result) -> "Stamp":
        return cls(content[:HEAD_BYTES], status.st_ino, status.st_size, status.st_mtime_ns)


class Current(NamedTuple):
    """A snapshot with its routine changes, and what it was made of."""

    stored: Snapshot
    routine: bytes | None
    snapshot: Snapshot


class SnapshotFile:
    """Reads and replaces a folder's snapshot, and the routine changes beside it.

    Any thread may `load`. The methods that write need the state lock.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.path = folder / SNAPSHOT
        self.previous = folder / PREVIOUS
        self._routine = folder / ROUTINE
        self._codec = SnapshotCodec()
        self._stamp: Stamp | None = None
        self._stored: Snapshot | CronError = {}  # as in the file, without routine changes
        self._current: Current | None = None
        self._loading = Lock()
        self._removed: files.KeptOpen | None = None

    def load(self) -> Snapshot:
        """The current snapshot: the very same object while nothing changes."""
        with self._loading:
            try:
                # In this order, since a later snapshot holds the changes that were read first.
                routine = files.read_if_there(self._routine)
                self._refresh()
            except OSError as error:
                raise unavailable(str(self.path), error.strerror) from error
            stored, current = self._stored, self._current
            if isinstance(stored, CronError):
                raise copy(stored)
            if not (current and current.stored is stored and current.routine == routine):
                current = Current(stored, routine, with_routine(stored, self._head, routine))
                self._current = current
            return current.snapshot

    @property
    def _head(self) -> bytes:
        return self._stamp.head if self._stamp else b""

    def _refresh(self) -> None:
        try:
            file = files.open_for_reading(self.path)
        except FileNotFoundError:
            self._check_never_written()
            if self._stamp is not None:
                self._stamp, self._stored = None, {}
            return
        with file:
            if (stamp := Stamp.of(file.read(HEAD_BYTES), os.fstat(file.fileno()))) == self._stamp:
                return
            file.seek(0)
            content = file.readall()
        try:
            self._stored = self._codec.decode(content, self.path)
        except CronError as fault:
            self._stored = fault
        self._stamp = stamp

    def _check_never_written(self) -> None:
        """Refuse a folder whose snapshot is gone while the previous one is there.

        To start afresh would soon overwrite the only copy of the jobs.
        """
        if self.previous.exists() and not self.path.exists():
            raise CronError(
                "store_unreadable",
                f"{self.path} is gone. Run `mcp-cron doctor --restore` to put back the "
                f"previous snapshot, or remove {self.previous.name} too to start afresh.",
                in_chat=f"{self.path} is gone. To go back one change, put a copy of "
                f"{self.previous.name} in its place. To start afresh, remove that file too.",
            )

    def current_content(self) -> bytes:
        """What the file would hold if it were written now."""
        return self._codec.encode(self.load())

    def commit_routine(self, before: Snapshot, after: Snapshot) -> bool:
        """Write the change beside the snapshot, if it is routine and nobody got in between."""
        with self._loading:
            stored, head = self._stored, self._head
        if isinstance(stored, CronError) or not head.startswith(OUR_HEAD):
            return False
        if (content := encode_routine(stored, head, after)) is None:
            return False

        def swap_in(temporary: Path, _status: os.stat_result) -> None:
            files.move_over(temporary, self._routine)
            files.sync_folder(self._folder)
            self._current = Current(stored, content, after)

        return self._write(before, [content], swap_in)

    def commit(self, before: Snapshot, after: Snapshot) -> bool:
        """Write the snapshot, unless another process got in between."""
        self.free_space()
        pieces = self._codec.pieces(after)

        def swap_in(temporary: Path, status: os.stat_result) -> None:
            self._replace_snapshot(temporary)
            self._stamp, self._stored = Stamp.of(pieces[0], status), after

        return self._write(before, pieces, swap_in)

    def _write(
        self, before: Snapshot, pieces: list[bytes], swap_in: Callable[[Path, os.stat_result], None]
    ) -> bool:
        """Write a temporary file, and have it swapped in if the store is still as `before`."""
        temporary = files.temporary_beside(self.path)
        try:
            status = files.write_new(temporary, *pieces)
            # Deleting the lock file gives it two holders. Each removes the other's temporary
            # and then looks again, so at most one of them can replace a given snapshot.
            self._clear_temporaries(but=temporary)
            if self.load() is not before:
                return False
            with self._loading:
                swap_in(temporary, status)
        except FileNotFoundError:
            files.make_private_folder(self._folder)
            return False
        finally:
            with suppress(OSError):
                temporary.unlink()
        return True

    def free_space(self) -> None:
        """Let the disk have the snapshot that the last write removed. That can take as long as a
        sync, so it is left until the write has been answered."""
        self._removed = None

    def _clear_temporaries(self, but: Path) -> None:
        for name in os.listdir(self._folder):  # noqa: PTH208
            if name.startswith(".state.") and name.endswith(files.TEMPORARY) and name != but.name:
                (self._folder / name).unlink(missing_ok=True)

    def _replace_snapshot(self, temporary: Path) -> None:
        had_one, removed = self._stamp is not None, files.KeptOpen(self.previous)
        if had_one:
            self._keep_old_format()
            self._keep_previous()
        files.move_over(temporary, self.path)
        try:
            files.sync_folder(self._folder)
        except OSError:
            # The caller will be told that it failed, so it should not have happened.
            if had_one:
                files.move_over(self.previous, self.path)
            else:
                self.path.unlink()
            raise
        self._removed = removed

    def _keep_old_format(self) -> None:
        """Keep a copy of a snapshot of an earlier format, for going back to its release.

        No such copy is ever overwritten.
        """
        if self._head.startswith(OUR_HEAD):
            return
        old = self.path.read_bytes()
        version = earlier_format(old)
        if version:
            numbered = (
                self._folder / f"state.format-{version}.{number}.json" for number in count(2)
            )
            names = chain([self._folder / f"state.format-{version}.json"], numbered)
            files.write_whole(next(n for n in names if files.read_if_there(n) in (None, old)), old)

    def _keep_previous(self) -> None:
        self.previous.unlink(missing_ok=True)
        try:
            self.previous.hardlink_to(self.path)
        except OSError:  # FAT and some shared folders have no hard links
            with suppress(shutil.SameFileError):
                shutil.copy(self.path, self.previous)

    def restore(self, keep_as: Path) -> Path | None:
        """Put back the previous snapshot, and say where the replaced file is kept."""
        if not self.previous.exists():
            raise CronError(
                "not_found",
                f"There is no {self.previous} to put back. If you have a backup, run `mcp-cron "
                f"doctor --restore ARCHIVE`. Otherwise fix {self.path.name} by hand, or move it "
                "away to start with no jobs.",
            )
        content = self.previous.read_bytes()
        self._codec.decode(content, self.previous)
        if had_one := self.path.exists():
            files.write_new(keep_as, self.path.read_bytes())
        files.write_whole(self.path, content)
        return keep_as if had_one else None
