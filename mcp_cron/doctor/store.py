"""Whether the store can be read and written, and putting back a snapshot or a backup."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from mcp_cron.core.agenda import Agenda
from mcp_cron.doctor.finding import Finding
from mcp_cron.errors import CronError
from mcp_cron.hosts.launch import shell_line
from mcp_cron.stores.base import Store
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.text import counted


def check_store(store: Store, agenda: Agenda) -> Iterator[Finding]:
    faults = [*(_folder_faults(store) if isinstance(store, FolderStore) else _write_faults(store))]
    if isinstance(store, FolderStore):
        faults += _run_log_faults(store, agenda)
    if not any(fault.status == "problem" for fault in faults):
        held = f"{counted(len(agenda.jobs), 'job')} and {counted(len(agenda.events), 'open event')}"
        yield Finding("store", "ok", f"{store.location} holds {held} of yours.")
    yield from faults


def _write_faults(store: Store) -> Iterator[Finding]:
    try:
        store.key_values.delete("doctor", "absent")  # needs the right to write, and changes nothing
    except CronError as error:
        yield Finding("store", "problem", error.message)


def _folder_faults(store: FolderStore) -> Iterator[Finding]:
    folder = store.folder
    if not folder.exists():
        parent = next(parent for parent in folder.parents if parent.exists())
        if not os.access(parent, os.W_OK):
            message = f"{folder} cannot be made, as {parent} is read-only."
            yield Finding("store", "problem", message, "Choose another --store.")
        return
    try:
        store.try_writing()
    except CronError as error:
        yield Finding("store", "problem", error.message)
    if sys.platform != "win32" and folder.stat().st_mode & 0o022:
        message = f"Other users can write to {folder}, and so schedule prompts for your agent."
        yield Finding("store", "warning", message, shell_line(["chmod", "700", str(folder)]))


def _run_log_faults(store: FolderStore, agenda: Agenda) -> Iterator[Finding]:
    main = store.logs.main
    if main.is_missing() and any(run.logged for run in agenda.runs):
        message = f"The run log {main.file} is missing, so only the latest runs are on record."
        yield Finding("store", "warning", message, "Put it back, or the next run starts a new one.")
    for log in store.run_logs():
        try:
            log.check()
        except CronError as error:
            remedy = (
                "Put a copy of that file in its place, or move it away to start a new log."
                if error.code == "store_unreadable"
                else "Close the program that has it open, or check its permissions."
            )
            message = f"{error.message} Jobs go on, and their runs are kept beside it."
            yield Finding("store", "problem", message, remedy)


def restore(store: Store, backup: Path | None = None) -> str:
    """With no backup, only a damaged or missing snapshot is replaced: any other is newer."""
    if not isinstance(store, FolderStore):
        raise CronError(
            "invalid_argument", "--restore is for a folder. Restore a database from its own backup."
        )
    if backup:
        from mcp_cron.stores.folder.backup import restore_backup

        kept = restore_backup(store, backup)
        note = f"Put back {backup}. Slots since then are overdue, so they may run again."
        return f"{note} What it replaced is kept in {kept}" if kept else note
    try:
        store.summaries()
    except CronError as error:
        if error.code != "store_unreadable":
            raise
    else:
        if store.state_file.exists():
            return f"{store.state_file} is not damaged, so it was left as it is."
    kept = store.restore()
    note = "Put back the previous snapshot. It lacks the last change, so one event may run again."
    return f"{note} The damaged file is kept as {kept}" if kept else note
