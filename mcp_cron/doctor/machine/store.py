"""Whether the store can be read and written."""

import os
import sys
from collections.abc import Iterator

from mcp_cron.doctor.examination import Machine, command, finding
from mcp_cron.errors import CronError
from mcp_cron.install.launch import shell_line
from mcp_cron.problems.problem import Problem
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.text import counted


def diagnose(machine: Machine) -> Iterator[Problem]:
    """Try to write to it. What is wrong with its run log is in the situation."""
    store, agenda, fault = machine.target.store, machine.situation.agenda, machine.store_fault
    if fault:
        can_restore = fault.code == "store_unreadable" and isinstance(store, FolderStore)
        restore = command(machine.target.flags, "doctor", "--restore") if can_restore else None
        yield finding("store", "problem", str(fault), restore)
        return
    if isinstance(store, FolderStore):
        faults = list(_folder_faults(store))
    else:
        faults = list(_write_faults(machine))
    log_fault = machine.situation.log_fault
    is_log_usable = log_fault is None or log_fault.code == "not_found"
    if is_log_usable and not any(found.severity == "problem" for found in faults):
        held = counted(len(agenda.jobs), "job")
        if agenda.events:
            held += f" and {counted(len(agenda.events), 'unfinished run')}"
        yield finding("store", "ok", f"{store.location} holds {held} of yours.")
    yield from faults


def _write_faults(machine: Machine) -> Iterator[Problem]:
    try:
        machine.target.service.try_writing()
    except CronError as error:
        yield finding("store", "problem", error.message)


def _folder_faults(store: FolderStore) -> Iterator[Problem]:
    folder = store.folder
    if not folder.exists():
        parent = next(parent for parent in folder.parents if parent.exists())
        if not os.access(parent, os.W_OK):
            message = f"{folder} cannot be made, as {parent} is read-only."
            yield finding("store", "problem", message, "Choose another --store.")
        return
    try:
        store.try_writing()
    except CronError as error:
        yield finding("store", "problem", error.message)
    if sys.platform != "win32" and folder.stat().st_mode & 0o022:
        message = f"Other users can write to {folder}, and so schedule prompts for your agent."
        yield finding("store", "warning", message, shell_line(["chmod", "700", str(folder)]))
