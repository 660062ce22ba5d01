"""Keeping this process's watchers in step with the store's file jobs."""

import logging
from threading import Event, Thread
from typing import TYPE_CHECKING

from mcp_cron.core.kinds.file import FileTrigger
from mcp_cron.errors import CronError
from mcp_cron.stores.base import Store

if TYPE_CHECKING:
    from mcp_cron.triggers.watcher import Watcher

log = logging.getLogger(__name__)

RECHECK_SECONDS = 1.0  # for a watched folder that appears or is replaced
BREATH_SECONDS = 0.25  # a busy store is not read again after every write


class FileTriggers:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._paths: dict[tuple[str, str], str] = {}  # by identity and job id
        # The system's watchers are few, and each either descends into folders or does not.
        self._watchers: dict[bool, Watcher] = {}
        self._news = Event()
        self._stopping = Event()
        self._thread = Thread(target=self._run, name="file triggers", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def jobs_changed(self, _identities: frozenset[str]) -> None:
        self._news.set()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()
        self._thread.join(timeout=2)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                if self._news.wait(RECHECK_SECONDS if self._paths else None):
                    self._stopping.wait(BREATH_SECONDS)
                    self._news.clear()
                    self._read_jobs()
                if self._paths or self._watchers:
                    self._arrange_watchers()
            except (CronError, OSError) as error:
                log.debug("File triggers wait for the store or a folder: %s", error)
                self._news.set()
        for watcher in self._watchers.values():
            watcher.stop()

    def _read_jobs(self) -> None:
        watching = () if self._stopping.is_set() else self._store.watching_files()
        agendas = self._store.read_many(watching) if watching else {}
        self._paths = {
            (identity, job.id): job.schedule.path
            for identity, agenda in agendas.items()
            for job in agenda.jobs.values()
            if isinstance(job.schedule, FileTrigger) and job.schedule.path and not job.paused
        }

    def _arrange_watchers(self) -> None:
        # Imported late, since most stores have no file job.
        from mcp_cron.triggers.pattern import Pattern
        from mcp_cron.triggers.watcher import Target, Watcher

        targets = [Target(*job, Pattern.of(path)) for job, path in self._paths.items()]
        for recursive in (False, True):
            wanted = frozenset(one for one in targets if one.pattern.recursive == recursive)
            old = self._watchers.get(recursive)
            if wanted == (old.targets if old else frozenset()):
                continue
            if wanted:
                self._watchers[recursive] = Watcher(self._store, wanted, recursive)
            else:
                del self._watchers[recursive]
            if old:
                old.stop()
