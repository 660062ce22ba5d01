"""Turns in worktrees of a real repository."""

import json
from pathlib import Path

import anyio
import pytest

from mcp_cron.runner.worktrees import lifecycle, records
from tests.support.repositories import Repository
from tests.support.runner import HOLD, HOLD_BY_PROMPT, is_gone
from tests.support.waiting import until

COMMIT = "echo fixed >fix.txt && git add -A && git commit -qm Fixed"
HOOKS = ("post-checkout", "reference-transaction", "post-index-change")


@pytest.fixture
def repository(site):
    return Repository(site.home.project, site.home.folder)


def offer(site, script):
    profile = f"[profiles.fixer]\nworktree = true\ncommand = {json.dumps(['sh', '-c', script])}"
    site.home.write(".config/mcp-cron/config.toml", f"parallel = 2\n{profile}")


def fire(site, workspace=None, **options):
    return site.fire(workspace=workspace or site.home.project, profile="fixer", **options)


def run(site, script, workspace=None, name="Nightly fix/..", **env):
    offer(site, script)
    event = fire(site, workspace, name=name)
    site.once(None, "--profiles", "all", **env)
    return site.run_of(event)


def test_a_commit_goes_on_its_own_branch_and_the_checkout_stays_as_it_was(site, repository):
    repository.make_dirty()
    before = repository.checkout()
    fixed = run(site, f"{COMMIT} && cat src/notes.txt", GIT_DIR=repository.folder / ".git")
    assert (fixed["status"], fixed["result"]) == ("done", "The gate is broken")
    assert fixed["branch"] == f"mcp-cron/nightly-fix-{fixed['event_id'][:8]}"
    assert repository.git("diff", "--name-only", "main", fixed["branch"]) == "fix.txt"
    assert repository.worktrees() == [fixed["worktree"]]
    assert repository.checkout() == before


@pytest.mark.parametrize(
    "work",
    [f"{COMMIT} && git checkout -q - && touch left", "git revert HEAD && git checkout -q -"],
)
def test_a_commit_on_a_branch_that_the_turn_has_left_again_is_named(site, repository, work):
    fixed = run(site, f"git checkout -qb fix && {work}")
    assert (fixed["branch"], [fixed["worktree"]]) == ("fix", repository.worktrees())
    assert run(site, "git checkout -q fix && git checkout -q -", name="Look")["branch"] is None


def test_a_turn_that_changes_nothing_leaves_nothing_and_no_hook_runs(site, repository):
    trace = site.home / "hook-ran"
    for name in HOOKS:
        hook = site.home.write(f"project/.git/hooks/{name}", f"#!/bin/sh\ntouch {trace}\n")
        hook.chmod(0o755)
    repository.git("config", "core.fsmonitor", hook)
    looked = run(site, "true")
    assert (looked["status"], looked["branch"], looked["worktree"]) == ("done", None, None)
    assert not trace.exists()
    assert (repository.branches(), repository.worktrees()) == (["main"], [])
    assert [path.name for path in (site.home.store / "worktrees").iterdir()] == [".gitignore"]


def test_a_subfolder_stays_the_turn_s_folder_and_its_jobs_workspace(site, repository):
    script = 'touch new; pwd; "$MCP_CRON" add Later --after 1h --name later --workspace . >&2'
    left = run(site, script, repository.folder / "src")
    assert left["result"] == f"{left['worktree']}/src"
    [later] = site.tools.list_cron(job_id="later")["jobs"]
    assert later["workspace"] == str(repository.folder / "src")


def test_outside_a_repository_the_run_fails(site):
    refused = run(site, 'touch "$HOME/ran"')
    assert refused["status"] == "failed"
    assert "is not in a git repository" in refused["result"]
    assert not (site.home / "ran").exists()


def test_turns_of_one_workspace_run_side_by_side(site, repository):
    offer(site, f"{HOLD_BY_PROMPT}; {COMMIT}")
    events = [fire(site, prompt=name) for name in ("first", "second")]
    site.start(None, "--profiles", "all")
    assert site.held("first").cwd() != site.held("second").cwd()
    site.let_go()
    branches = [site.awaited(event, "done")["branch"] for event in events]
    assert sorted(repository.branches()) == sorted(["main", *branches])


def test_the_next_runner_cleans_up_after_a_crash(site, repository):
    offer(site, HOLD)
    event, runner = fire(site), site.start(None, "--profiles", "all")
    turn = site.held()
    runner.kill()
    until(lambda: is_gone(turn))
    assert len(repository.worktrees()) == 1
    site.tools.cancel_cron(job_id=event["job_id"])
    site.once("true")
    assert (repository.branches(), repository.worktrees()) == (["main"], [])


@pytest.fixture
def turn(site, repository, monkeypatch):
    """Runs a script in the worktree of a run, in this process. Gives its branch and folder."""
    site.home.enter(monkeypatch)

    async def in_worktree(number, script):
        kept, origin = [], lifecycle.Origin(f"{number:08}", "job", None)
        async with lifecycle.worktree(repository.folder, origin, lambda *it: kept.extend(it)) as at:
            await anyio.run_process(script, cwd=at.folder)
        return kept

    return lambda number, script: anyio.run(in_worktree, number, script)


def test_a_job_keeps_its_five_latest_worktrees_and_every_branch(repository, turn):
    branches, folders = zip(*(turn(number, COMMIT) for number in range(7)), strict=True)
    assert sorted(repository.worktrees()) == list(folders[2:])
    assert repository.branches() == ["main", *branches]


def test_an_old_worktree_goes_only_if_its_work_is_on_a_branch(repository, turn, monkeypatch):
    unsaved = {
        "untracked": "touch new",
        "edited": "echo more >>src/notes.txt",
        "on no branch": f"git checkout -q --detach && touch alone && {COMMIT}",
        "nested": f"git init -q inner && (cd inner && {COMMIT}) && {COMMIT}",
    }
    folders = [turn(number, script)[1] for number, script in enumerate(unsaved.values())]
    branch, _ = turn(9, f"git checkout -qb mine && {COMMIT}")
    monkeypatch.setattr(records, "KEPT_DAYS", -1)
    lifecycle.tidy()
    assert sorted(repository.worktrees()) == folders
    assert (branch, repository.git("log", "-1", "--format=%s", branch)) == ("mine", "Fixed")


def test_a_removed_worktree_is_made_again_in_the_same_place(repository, turn):
    branch, folder = turn(1, COMMIT)
    repository.git("worktree", "remove", folder)
    repository.commit("Meanwhile")
    assert turn(1, "test -e fix.txt") == [branch, folder]
    assert Path(folder, "fix.txt").exists()
