"""Putting a worktree on its branch for a turn, and finding the turn's commits afterwards."""

import re
from dataclasses import replace
from itertools import count, pairwise, takewhile

from mcp_cron.runner.worktrees.git import ask_git, commit_of, git, is_ancestor
from mcp_cron.runner.worktrees.records import Record

BRANCHES = "mcp-cron"
TURN_BEGINS = "mcp-cron: a turn begins"  # in the worktree's reflog
# How the reflog begins an entry for a commit that was made there, rather than moved to.
MAKES_A_COMMIT = re.compile(r"(commit|cherry-pick|revert|am)\b|[^:]*: Merge made|[^:]*\(pick\)")


def attach(record: Record, name: str) -> Record:
    """Put the worktree on the record's branch, or on a new one of about this name.

    It takes a new one if the user has that checked out, or it is not one of the runner's.
    """
    tip, head = record.tip(), record.head()
    if tip and tip != head and is_ancestor(record.repository, head, tip):
        record.git("checkout", "--quiet", "--no-recurse-submodules", "--detach", tip)
        head = tip
    else:
        record.git("update-ref", "--no-deref", "HEAD", head)
    listed = git(record.repository, "worktree", "list", "--porcelain").splitlines()
    is_free = f"branch refs/heads/{record.branch}" not in listed
    is_ours = record.branch.startswith(f"{BRANCHES}/")
    if not (is_free and is_ours) or (tip and not is_ancestor(record.repository, tip, head)):
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        unused = (it for it in names if not commit_of(record.repository, f"refs/heads/{it}"))
        record = replace(record, branch=next(unused))
    record.save()
    record.git("update-ref", f"refs/heads/{record.branch}", head)
    record.git("symbolic-ref", "-m", TURN_BEGINS, "HEAD", f"refs/heads/{record.branch}")
    return record


def detach(record: Record) -> tuple[Record, bool]:
    """Free the branch that holds the turn's commits, and name it in the record.

    Also tells whether the turn had moved the base, which is put back.
    """
    head, current = record.head(), record.git("branch", "--show-current")
    record.git("update-ref", "--no-deref", "HEAD", head)
    this_turn = takewhile(lambda entry: entry[1] != TURN_BEGINS, _reflog(record))
    made = [commit for commit, what in this_turn if MAKES_A_COMMIT.match(what)]
    moved_base = _put_base_back(record, made)
    tip = record.tip()
    if made and not (tip and is_ancestor(record.repository, made[0], tip)):
        holders = _branches_with(record, made[0])
        if holders:
            other = current if current in holders else holders[0]
            delete_if_empty(record)
            record = replace(record, branch=other)
        elif made[0] == head and (not tip or is_ancestor(record.repository, tip, head)):
            record.git("update-ref", f"refs/heads/{record.branch}", head)
    return record, moved_base


def local_branch(record: Record, ref: str) -> str | None:
    """The user's branch that a ref stands for: `main`, also for `origin/main`. A tag has none."""
    found = re.fullmatch("refs/(?:heads|remotes/[^/]+)/(.+)", ref)
    return found[1] if found and commit_of(record.repository, f"refs/heads/{found[1]}") else None


def _reflog(record: Record) -> list[tuple[str, str]]:
    """Each commit that the worktree has been at and how it came there, the latest first."""
    lines = record.git(
        "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"
    )
    return [(commit, what) for commit, _, what in (it.partition(" ") for it in lines.splitlines())]


def _branches_with(record: Record, commit: str) -> list[str]:
    asked = ("--format=%(refname:lstrip=2)", f"--contains={commit}", "refs/heads")
    return git(record.repository, "for-each-ref", *asked).splitlines()


def _put_base_back(record: Record, made: list[str]) -> bool:
    """Take the turn's commits off the base, unless the user has merged them in the checkout.

    A sandbox cannot write to the base. This is for a turn that has no sandbox, or left it.
    """
    now = record.base_ref and commit_of(record.repository, record.base_ref)
    if now not in made or now in git(record.checkout, "rev-list", "--walk-reflogs", "HEAD", "--"):
        return False
    earlier = git(record.repository, "rev-list", "--walk-reflogs", record.base_ref, "--").split()
    before = next((commit for commit in earlier if commit not in made), str(record.base))
    git(record.repository, "update-ref", "-m", "mcp-cron: put back", record.base_ref, before, now)
    return True


def stray_commits(record: Record) -> list[str]:
    """The commits that the worktree is at, or has switched away from, and that are on no branch."""
    steps = pairwise(_reflog(record))
    left = [commit for (_, what), (commit, _) in steps if what.startswith("checkout:")]
    commits = list(dict.fromkeys([record.head(), *left]))
    held = ("--not", "--branches", "--tags", "--remotes", str(record.base), "--")
    unheld = git(record.repository, "rev-list", *commits, *held).split()
    return [commit for commit in commits if commit in unheld]


def delete_if_empty(record: Record) -> None:
    """Delete the record's branch, if it is the runner's own and has no commit beyond the base."""
    if record.branch.startswith(f"{BRANCHES}/") and record.tip() == record.base:
        # Git refuses while the user has it checked out.
        ask_git(record.repository, "branch", "--delete", "--force", record.branch)
