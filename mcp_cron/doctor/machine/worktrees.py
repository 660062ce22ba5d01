"""Worktrees that cannot be cleared away."""

from collections.abc import Iterator

from mcp_cron.doctor.examination import Machine, finding
from mcp_cron.problems.problem import Problem
from mcp_cron.runner.worktrees.records import due_records, worktrees_folder
from mcp_cron.text import counted


def diagnose(_machine: Machine) -> Iterator[Problem]:
    """One warning for all that were kept past their time."""
    if old := [record for record in due_records() if record.state == "kept"]:
        message = (
            f"{counted(len(old), 'old worktree')} in {worktrees_folder()}, such as "
            f"{old[-1].folder}. No runner removes one that release 0.2 kept, or whose work "
            "it cannot save."
        )
        remedy = "Copy what you want to keep, then delete the folder and run: git worktree prune"
        yield finding("worktrees", "warning", message, remedy)
