"""One thread that watches a fixed set of folders, and reports changes to their jobs."""

import logging
import os
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from watchfiles import Change, watch

from mcp_cron.core.agenda import tick_of
from mcp_cron.core.rules.file_changes import note_changes
from mcp_cron.stores.base import Store
from mcp_cron.triggers.pattern import Pattern

log = logging.getLogger(__name__)

RETRY_SECONDS = 5.0


class Target(NamedTuple):
    identity: str
    job_id: str
    pattern: Pattern


class Watcher:
    def __init__(self, store: Store, targets: frozenset[Target], recursive: bool) -> None:
        self.targets = targets
        self._store = store
        self._store_folder = Path(store.location).resolve()
        self._recursive = recursive
        self._stopping = Event()
        self._thread = Thread(target=self._run, name="file watcher", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=1)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._watch()
            except FileNotFoundError:  # a folder has just gone, and this watcher will be replaced
                self._stopping.wait(0.5)
            except Exception as error:
                # Each new try catches up, so past the system's limit of watches this polls.
                log.warning("Watching files failed, and will be tried again: %s", error)
                self._stopping.wait(RETRY_SECONDS)

    def _watch(self) -> None:
        self._catch_up()
        folders = {str(target.pattern.folder) for target in self.targets}
        batches = watch(
            *folders,
            recursive=self._recursive,
            watch_filter=None,
            step=100,
            debounce=200,
            rust_timeout=500,
            yield_on_timeout=True,
            stop_event=self._stopping,
            ignore_permission_denied=True,
        )
        for number, batch in enumerate(batches):
            if number == 0:  # only now is the watch known to be in place
                self._catch_up()
            for target in self.targets if batch else ():
                self._report(target, _changed_paths(target.pattern, batch))
            if any((Change.deleted, folder) in batch for folder in folders):
                return  # its watch went with it, even if a new folder has the same inode

    def _catch_up(self) -> None:
        """Report what was written while nobody watched."""
        for target in self.targets:
            job = self._store.read(target.identity).jobs.get(target.job_id)
            if job and (seen := job.progress.changes_seen_tick):
                files = target.pattern.files_in(target.pattern.folder)
                self._report(target, (file for file in files if tick_of(_changed_at(file)) > seen))

    def _report(self, target: Target, changed: Iterable[Path]) -> None:
        if paths := sorted(path for path in changed if not path.is_relative_to(self._store_folder)):
            changed_at = max(map(_changed_at, paths))
            names = list(map(str, paths))
            self._store.update(
                target.identity,
                lambda agenda, now: note_changes(agenda, target.job_id, names, changed_at, now),
            )


def _changed_paths(pattern: Pattern, batch: set[tuple[Change, str]]) -> set[Path]:
    paths: set[Path] = set()
    for change, name in batch:
        # The system follows links to folders, so ask where the change really was.
        path = Path(os.path.realpath(Path(name).parent), Path(name).name)
        if os.path.isdir(path) and not os.path.islink(path):  # noqa: PTH112, PTH114
            if change != Change.modified and path.is_relative_to(pattern.base):
                paths.update(pattern.files_in(path))  # a new folder's files are ahead of its watch
        elif pattern.covers(path):
            came_and_went = (Change.added, name) in batch and not os.path.lexists(path)
            paths.update(() if came_and_went else (path,))
    return paths


def _changed_at(path: Path) -> datetime:
    """For a path that is gone, when its folder changed."""
    try:
        status = path.lstat()
    except OSError:
        return _changed_at(path.parent)
    # A move or a copy can keep the time of modification, but not that of the last change.
    seconds = status.st_mtime if sys.platform == "win32" else status.st_ctime
    return datetime.fromtimestamp(seconds, UTC)
