"""The default store: one JSON snapshot in a folder, shared by the processes of one machine."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from mcp_cron.clock import Clock, system_clock
from mcp_cron.core.agenda import Answer
from mcp_cron.errors import CronError
from mcp_cron.stores import files
from mcp_cron.stores.errors import (
    BUSY,
    CLOSING,
    TIMEOUT_SECONDS,
    one_at_a_time,
    reporting_os_errors,
    unavailable,
)
from mcp_cron.stores.folder.key_values import FolderKeyValues
from mcp_cron.stores.folder.snapshot import HEAD_BYTES, SnapshotCodec
from mcp_cron.stores.snapshot_store import Snapshot, SnapshotStore, Step

if TYPE_CHECKING:
    from filelock import BaseFileLock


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


class FolderStore(SnapshotStore):
    poll_interval = 0.25

    def __init__(self, folder: Path, clock: Clock = system_clock) -> None:
        super().__init__(clock)
        self.folder = folder
        self.location = str(folder)
        self.key_values = FolderKeyValues(folder)
        self.state_file = folder / "state.json"
        self.previous_file = folder / "state.previous.json"
        self._codec = SnapshotCodec()
        self._stamp: Stamp | None = None
        self._loaded: Snapshot | CronError = {}
        self._writing = Lock()  # a file lock does not keep this process's own threads apart
        self._loading = Lock()
        self._closed = False

    def _load(self) -> Snapshot:
        with self._loading:
            try:
                self._refresh()
            except FileNotFoundError:
                if self._stamp is not None:
                    self._stamp, self._loaded = None, {}
            except OSError as error:
                raise unavailable(str(self.state_file), error.strerror) from error
            if isinstance(self._loaded, CronError):
                raise CronError(self._loaded.code, self._loaded.message)
            return self._loaded

    def _refresh(self) -> None:
        with open(self.state_file, "rb", buffering=0) as file:  # noqa: PTH123
            head = file.read(HEAD_BYTES)
            if (stamp := Stamp.of(head, os.fstat(file.fileno()))) == self._stamp:
                return
            content = head + file.readall()
        try:
            self._loaded = self._codec.decode(content, self.state_file)
        except CronError as fault:
            self._loaded = fault
        self._stamp = stamp

    def _transact(self, step: Step[Answer]) -> Answer:
        with one_at_a_time(self._writing, self.location):
            # The first try needs no file lock: a step that changes nothing is only a read.
            before = self._load()
            after, answer = step(before)
            if after is before:
                return answer
            with self._exclusive():
                while True:
                    if (current := self._load()) is not before:
                        before = current
                        after, answer = step(before)
                    if after is before or self._commit(before, after):
                        break
        self.on_change()
        return answer

    def _commit(self, before: Snapshot, after: Snapshot) -> bool:
        """Write the snapshot, unless another process got in between."""
        content = self._codec.encode(after)
        temporary = files.temporary_beside(self.state_file)
        try:
            status = files.write_new(temporary, content)
            # Deleting the lock file gives it two holders. Each removes the other's temporary
            # and then looks again, so at most one of them can replace a given snapshot.
            self._clear_temporaries(but=temporary)
            if self._load() is not before:
                return False
            with self._loading:
                self._swap_in(temporary)
                self._stamp, self._loaded = Stamp.of(content, status), after
        except FileNotFoundError:
            files.make_private_folder(self.folder)
            return False
        finally:
            with suppress(OSError):
                temporary.unlink()
        return True

    def _clear_temporaries(self, but: Path) -> None:
        for name in os.listdir(self.folder):  # noqa: PTH208
            if name.startswith(".state.") and name.endswith(files.TEMPORARY) and name != but.name:
                (self.folder / name).unlink(missing_ok=True)

    def _swap_in(self, temporary: Path) -> None:
        had_one = self._stamp is not None
        if had_one:
            self._keep_previous()
        files.move_over(temporary, self.state_file)
        try:
            files.sync_folder(self.folder)
        except OSError:
            # The caller will be told that it failed, so it should not have happened.
            if had_one:
                files.move_over(self.previous_file, self.state_file)
            else:
                self.state_file.unlink()
            raise

    def _keep_previous(self) -> None:
        self.previous_file.unlink(missing_ok=True)
        try:
            self.previous_file.hardlink_to(self.state_file)
        except OSError:  # FAT and some shared folders have no hard links
            with suppress(shutil.SameFileError):
                shutil.copy(self.state_file, self.previous_file)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        if self._closed:
            raise unavailable(self.location, CLOSING)
        with reporting_os_errors(self.location):
            files.make_private_folder(self.folder)
            try:
                self._state_lock.acquire()
            except TimeoutError:
                raise unavailable(self.location, BUSY) from None
            try:
                yield
            finally:
                self._state_lock.release()

    @cached_property
    def _state_lock(self) -> "BaseFileLock":
        return self._file_lock("state.lock", TIMEOUT_SECONDS)

    @cached_property
    def _leader_lock(self) -> "BaseFileLock":
        return self._file_lock("leader.lock", 0)

    def _file_lock(self, name: str, timeout: float) -> "BaseFileLock":
        from filelock import FileLock  # slow to import, and readers need none

        return FileLock(
            self.folder / name,
            timeout=timeout,
            mode=0o600,
            thread_local=False,
            poll_interval=0.001,  # at the default, a busy process starves a waiting one
            preserve_lock_file=True,
            fallback_to_soft=False,
        )

    def leads(self) -> bool:
        if not self._leader_lock.is_locked and not self._closed:
            with suppress(OSError):  # a timeout is one
                files.make_private_folder(self.folder)
                self._leader_lock.acquire()
        return self._leader_lock.is_locked

    def try_writing(self) -> None:
        """Raise what a write would, for a stuck lock or a full disk, and change nothing."""
        with one_at_a_time(self._writing, self.location), self._exclusive():
            temporary = files.temporary_beside(self.state_file)
            try:
                files.write_new(temporary, b"{}")
            finally:
                temporary.unlink(missing_ok=True)

    def restore(self) -> Path | None:
        """Put back the previous snapshot, and say where the replaced file is kept."""
        with one_at_a_time(self._writing, self.location), self._exclusive():
            if not self.previous_file.exists():
                raise CronError("not_found", f"There is no {self.previous_file} to put back.")
            content = self.previous_file.read_bytes()
            self._codec.decode(content, self.previous_file)
            kept = None
            if self.state_file.exists():
                kept = self.folder / f"state.damaged-{self.now():%Y%m%dT%H%M%S-%f}.json"
                files.write_new(kept, self.state_file.read_bytes())
            files.write_whole(self.state_file, content)
        return kept

    def close(self) -> None:
        self._closed = True
        with suppress(CronError), one_at_a_time(self._writing, self.location):
            if "_leader_lock" in vars(self):
                self._leader_lock.release()
