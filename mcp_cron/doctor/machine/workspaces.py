"""Whether the folder of each job is still there."""

from collections.abc import Iterator
from pathlib import Path

from mcp_cron.doctor.examination import Machine, command, finding
from mcp_cron.problems.problem import Problem, name_of
from mcp_cron.stores.folder.store import FolderStore


def diagnose(machine: Machine) -> Iterator[Problem]:
    """A problem for each that is gone. A database's jobs may run on other machines."""
    if not isinstance(machine.target.store, FolderStore):
        return
    for job in machine.situation.agenda.jobs.values():
        if job.turn.workspace and not Path(job.turn.workspace).is_dir():
            message = f"{name_of(job)} runs in {job.turn.workspace}, which is gone."
            move = command(machine.target.flags, "edit", job.id, "--workspace", "FOLDER")
            yield finding("jobs", "problem", message, f"Put the folder back, or: {move}")
