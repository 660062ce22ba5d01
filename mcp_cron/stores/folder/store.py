"""The default store: a folder that the processes of one machine share.

`state.json` is the truth. A run that ends is written there first, so a step is one synced write.
Runs then go to the run log in batches, and a second write marks them as logged. After a crash in
between they are logged again, which changes nothing.
"""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, count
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
from mcp_cron.stores.folder.renewals import RenewalsFile
from mcp_cron.stores.folder.run_log import FileLog, FolderLogs
from mcp_cron.stores.folder.snapshot import HEAD_BYTES, OUR_HEAD, SnapshotCodec, is_format_1
from mcp_cron.stores.snapshot_store import (
    Snapshot,
    SnapshotStore,
    Step,
    staged_in,
    with_runs_logged,
)

if TYPE_CHECKING:
    from filelock import BaseFileLock

log = logging.getLogger(__name__)

# Staged runs are logged when they reach either.
STAGED_RUNS = 16
STAGED_RESULT_BYTES = 64 * 1024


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
        self.logs = FolderLogs(folder)
        self._codec = SnapshotCodec()
        self._renewals = RenewalsFile(folder / "leases.json")
        self._stamp: Stamp | None = None
        self._stored: Snapshot | CronError = {}  # as in the file, without renewals
        self._writing = Lock()  # a file lock does not keep this process's own threads apart
        self._loading = Lock()
        self._closed = False

    def run_logs(self) -> list[FileLog]:
        return self.logs.in_use()

    def _load(self) -> Snapshot:
        with self._loading:
            try:
                self._refresh()
                if isinstance(self._stored, CronError):
                    raise CronError(self._stored.code, self._stored.message)
                return self._renewals.applied_to(self._stored, self._head)
            except OSError as error:
                raise unavailable(str(self.state_file), error.strerror) from error

    @property
    def _head(self) -> bytes:
        return self._stamp.head if self._stamp else b""

    def _refresh(self) -> None:
        try:
            file = files.open_for_reading(self.state_file)
        except FileNotFoundError:
            self._check_never_written()
            if self._stamp is not None:
                self._stamp, self._stored = None, {}
            return
        with file:
            head = file.read(HEAD_BYTES)
            if (stamp := Stamp.of(head, os.fstat(file.fileno()))) == self._stamp:
                return
            content = head + file.readall()
        try:
            self._stored = self._codec.decode(content, self.state_file)
        except CronError as fault:
            self._stored = fault
        self._stamp = stamp

    def _check_never_written(self) -> None:
        """To start afresh would soon overwrite the only copy of the jobs."""
        if self.previous_file.exists() and not self.state_file.exists():
            raise CronError(
                "store_unreadable",
                f"{self.state_file} is gone. Run `mcp-cron doctor --restore` to put back the "
                f"previous snapshot, or remove {self.previous_file.name} too to start afresh.",
            )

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
                    if after is before or self._renew(before, after):
                        return answer
                    if self._commit(before, after):
                        break
                self._log_staged(after)
        self.on_change()
        return answer

    def _renew(self, before: Snapshot, after: Snapshot) -> bool:
        """Write the change as renewals, if that is all it is."""
        with self._loading:
            stored, head = self._stored, self._head
        if isinstance(stored, CronError) or self._load() is not before:
            return False
        return self._renewals.write(stored, head, after)

    def _log_staged(self, snapshot: Snapshot) -> None:
        """The step has been committed, so a fault here only leaves the runs staged."""
        if not (runs := staged_in(snapshot)):
            return
        size = sum(run.whole_bytes or 0 for run in runs)
        if self.logs.main.is_missing():  # a new log starts with all that is known
            runs = [run for page in snapshot.values() for run in page.agenda.runs]
        elif len(runs) < STAGED_RUNS and size < STAGED_RESULT_BYTES:
            return
        try:
            self.logs.put(runs)
            self._commit(snapshot, with_runs_logged(snapshot))
        except (CronError, OSError) as error:
            log.warning("%s", error)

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
                self._stamp, self._stored = Stamp.of(content, status), after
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
            self._keep_old_format()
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

    def _keep_old_format(self) -> None:
        """For going back to the release that wrote it. No such copy is ever overwritten."""
        if not self._head.startswith(OUR_HEAD) and is_format_1(old := self.state_file.read_bytes()):
            numbered = (self.folder / f"state.format-1.{number}.json" for number in count(2))
            names = chain([self.folder / "state.format-1.json"], numbered)
            files.write_whole(next(n for n in names if files.read_if_there(n) in (None, old)), old)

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

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep every writer out."""
        with one_at_a_time(self._writing, self.location), self._exclusive():
            yield

    def current_snapshot(self) -> bytes:
        """What `state.json` would hold if it were written now."""
        return self._codec.encode(self._load())

    def try_writing(self) -> None:
        """Raise what a write would, for a stuck lock or a full disk, and change nothing."""
        with self.locked():
            temporary = files.temporary_beside(self.state_file)
            try:
                files.write_new(temporary, b"{}")
            finally:
                temporary.unlink(missing_ok=True)

    def restore(self) -> Path | None:
        """Put back the previous snapshot, and say where the replaced file is kept."""
        with self.locked():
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
