"""The default store: a folder that the processes of one machine share.

`state.json` is the truth, with the routine changes beside it. A run that ends is written there
first, so a step is one synced write. Runs then go to the run log in batches, and a second write
marks them as logged. After a crash in between they are logged again, which changes nothing.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from mcp_cron.agenda.agenda import Answer
from mcp_cron.clock import Clock, system_clock
from mcp_cron.errors import CronError
from mcp_cron.stores import files
from mcp_cron.stores.base import (
    BUSY,
    CLOSING,
    TIMEOUT_SECONDS,
    PollResult,
    one_at_a_time,
    reporting_os_errors,
    unavailable,
)
from mcp_cron.stores.folder.key_values import FolderKeyValues
from mcp_cron.stores.folder.run_log import FileLog, FolderLogs
from mcp_cron.stores.folder.snapshot_file import SnapshotFile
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


class FolderStore(SnapshotStore):
    """A `Store` in a folder, whose writers take turns under a file lock."""

    poll_interval = 0.25

    def __init__(self, folder: Path, clock: Clock = system_clock) -> None:
        super().__init__(clock)
        self.folder = folder
        self.location = str(folder)
        self.key_values = FolderKeyValues(folder)
        self.logs = FolderLogs(folder)
        self._file = SnapshotFile(folder)
        self.state_file = self._file.path
        self._writing = Lock()  # a file lock does not keep this process's own threads apart
        self._closed = False

    def run_logs(self) -> list[FileLog]:
        return self.logs.in_use()

    def _load(self) -> Snapshot:
        return self._file.load()

    def poll(self) -> PollResult:
        self._file.free_space()
        return super().poll()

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
                    if after is before:
                        return answer
                    if self._file.commit_routine(before, after):
                        break
                    if self._file.commit(before, after):
                        self._log_staged(after)
                        break
        self.on_change()
        return answer

    def _log_staged(self, snapshot: Snapshot) -> None:
        """Move the staged runs to the run log, once there are enough of them.

        The step has been committed, so a fault here only leaves the runs staged.
        """
        if not (runs := staged_in(snapshot)):
            return
        size = sum(run.whole_bytes or 0 for run in runs)
        if self.logs.main.is_missing():  # a new log starts with all that is known
            runs = [run for page in snapshot.values() for run in page.agenda.runs]
        elif len(runs) < STAGED_RUNS and size < STAGED_RESULT_BYTES:
            return
        try:
            self.logs.put(runs)
            self._file.commit(snapshot, with_runs_logged(snapshot))
        except (CronError, OSError) as error:
            log.warning("%s", error)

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
        return self._file.current_content()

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
        name = f"state.damaged-{self.now():%Y%m%dT%H%M%S-%f}.json"
        with self.locked():
            return self._file.restore(keep_as=self.folder / name)

    def close(self) -> None:
        self._closed = True
        self._file.free_space()
        with suppress(CronError), one_at_a_time(self._writing, self.location):
            if "_leader_lock" in vars(self):
                self._leader_lock.release()
