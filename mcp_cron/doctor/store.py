"""Whether the store can be read and written, and putting back its previous snapshot."""

import os
import sys
from collections.abc import Iterator

from mcp_cron.core.agenda import Agenda
from mcp_cron.doctor.finding import Finding
from mcp_cron.errors import CronError
from mcp_cron.hosts.launch import shell_line
from mcp_cron.stores.base import Store
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.text import counted


def check_store(store: Store, agenda: Agenda) -> Iterator[Finding]:
    faults = [*(_folder_faults(store) if isinstance(store, FolderStore) else _write_faults(store))]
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
    if store.previous_file.exists() and not store.state_file.exists():
        remedy = shell_line(["mcp-cron", "doctor", "--restore", "--store", str(folder)])
        yield Finding("store", "problem", f"{store.state_file} is gone.", remedy)
    if sys.platform != "win32" and folder.stat().st_mode & 0o022:
        message = f"Other users can write to {folder}, and so schedule prompts for your agent."
        yield Finding("store", "warning", message, shell_line(["chmod", "700", str(folder)]))


def restore(store: Store) -> str:
    """Only a damaged or missing snapshot is replaced: any other holds the newer truth."""
    if not isinstance(store, FolderStore):
        raise CronError(
            "invalid_argument", "--restore is for a folder. Restore a database from its own backup."
        )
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
