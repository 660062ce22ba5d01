"""Turns in worktrees of a real repository."""

import json
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import anyio
import pytest

from mcp_cron.runner.worktrees import lifecycle, records
from tests.support.repositories import Repository
from tests.support.runner import HOLD, HOLD_BY_PROMPT, is_gone
from tests.support.waiting import until

COMMIT = "echo fixed >>fix.txt && git add -A && git commit -qm Fixed"
HOOKS = ("post-checkout", "reference-transaction", "post-index-change")


@pytest.fixture
def repository(site):
    return Repository(site.home.project, site.home.folder)


def offer(site, script, settings=""):
    profile = f"[profiles.fixer]\nworktree = true\ncommand = {json.dumps(['sh', '-c', script])}"
    site.home.write(".config/mcp-cron/config.toml", f"parallel = 2\n{profile}\n{settings}")


def fire(site, workspace=None, **options):
    return site.fire(workspace=workspace or site.home.project, profile="fixer", **options)


def run(site, script, workspace=None, settings="", **env):
    offer(site, script, settings)
    event = fire(site, workspace, name="Nightly fix/..")
    site.once(None, "--profiles", "all", **env)
    return site.run_of(event)


def reply(site, earlier):
    event = site.tools.fire_cron(event_id=earlier["event_id"], reply="More")["event"]
    site.once(None, "--profiles", "all")
    return site.run_of(event)


def test_a_commit_goes_on_a_free_branch_from_the_base(site, repository):
    repository.git("checkout", "-qb", "unfinished")
    repository.commit("Half done")
    repository.make_dirty()
    before = repository.checkout()
    script = f'cat >"$HOME/told"; {COMMIT} && cat src/notes.txt'
    fixed = run(site, script, settings='base = "main"', GIT_DIR=repository.folder / ".git")
    assert (fixed["status"], fixed["result"]) == ("done", "The gate is broken")
    assert fixed["branch"] == f"mcp-cron/nightly-fix-{fixed['event_id'][:8]}"
    assert (fixed["base"], fixed["changed"]) == (repository.git("rev-parse", "main"), ["fix.txt"])
    assert repository.git("log", "--format=%s", fixed["branch"]).split() == ["Fixed", "Start"]
    assert f"on the branch {fixed['branch']}" in site.text("told")
    assert (repository.worktrees(), fixed["worktree"]) == ([], None)
    assert repository.checkout() == before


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


def test_what_copy_and_prepare_make_is_never_committed(site, repository):
    site.home.write("project/.gitignore", "!local.key\n")
    repository.commit("Ignore")
    for name in (".env", "keys/[a] b.key", "src/local.key", "vendor/deep/file"):
        site.home.write(f"project/{name}", "secret\n")
    repository.make_dirty()
    site.home.write(".config/git/ignore", "*.swp\n")
    before = repository.checkout(), (repository.folder / ".git/config").read_text()
    install = "mkdir -p node_modules/a; cat .env >node_modules/a/b; echo x >>src/notes.txt"
    settings = f"""
        copy = [".env", "**/*.key", "vendor", "src/notes.txt", "missing"]
        prepare = ["sh", "-c", "{install}; chmod 500 node_modules/a"]"""
    work = "touch keys/new node_modules/cache x.swp; cat node_modules/a/b src/* vendor/*/*"
    fixed = run(site, f"{work}; {COMMIT}; rm x.swp", settings=settings)
    assert fixed["result"].splitlines() == ["secret", "secret", "The gate is broken", "secret"]
    assert (fixed["changed"], fixed["worktree"]) == (["fix.txt", "keys/new"], None)
    assert (repository.checkout(), (repository.folder / ".git/config").read_text()) == before
    assert [path.name for path in (site.home.store / "worktrees").iterdir()] == [".gitignore"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('prepare = ["sh", "-c", "touch half; echo No lock >&2; exit 3"]', "with 3.\nNo lock"),
        ('prepare = ["./missing"]', "./missing was not found"),
        ('base = "--all"', 'the base "--all" is no branch'),
    ],
)
def test_a_worktree_that_cannot_be_set_up_fails_the_run(site, repository, settings, cause):
    failed = run(site, 'touch "$HOME/ran"', settings=settings)
    assert failed["status"] == "failed"
    assert cause in failed["result"]
    assert not (site.home / "ran").exists()
    assert (repository.branches(), repository.worktrees()) == (["main"], [])


def test_a_reply_is_prepared_on_the_base_even_while_its_branch_is_checked_out(site, repository):
    settings = """prepare = ["sh", "-c", 'ls >>"$HOME/prepared"']"""
    first = run(site, f'pwd >>"$HOME/places"; {COMMIT}', settings=settings)
    second = reply(site, first)
    assert second["branch"] == first["branch"]
    repository.git("checkout", "-q", first["branch"])
    before = repository.checkout()
    third = reply(site, second)
    assert repository.git("show", f"{third['branch']}:fix.txt").split() == ["fixed"] * 3
    assert (repository.checkout(), third["base"]) == (before, first["base"])
    assert site.text("prepared").split() == ["src"] * 3
    assert len(set(site.text("places").splitlines())) == 1
    assert (
        "prepare never runs on what an agent wrote" in run(site, "true", None, settings)["result"]
    )


@pytest.mark.parametrize("settings", ["", 'base = "origin/main"'])
def test_the_notice_merges_into_the_branch_that_the_run_began_from(
    site, repository, receiver, settings
):
    repository.git("remote", "add", "--fetch", "origin", repository.folder)
    first = run(site, COMMIT, settings=settings)
    repository.git("checkout", "-qb", "unfinished")
    repository.make_dirty()
    site.tools.fire_cron(event_id=first["event_id"], reply="More")
    site.once(None, "--profiles", "all", "--notify", receiver.url, "--notify-on", "all")
    line = receiver.notices[-1]["message"].rpartition("To merge it: ")[2]
    subprocess.run(line, shell=True, cwd=repository.folder, env=site.home.env, check=True)
    assert repository.git("log", "--format=%s", "main").split() == ["Fixed", "Fixed", "Start"]
    assert repository.git("log", "--format=%s", "unfinished") == "Start"
    assert repository.branches() == ["main", "unfinished"]


def test_a_blocked_run_keeps_its_worktree_and_says_for_how_long(site, repository):
    blocked = run(site, f"{COMMIT}; exit 77")
    assert [blocked["worktree"]] == repository.worktrees()
    last_day = datetime.fromtimestamp(time.time() + 30 * 24 * 3600, UTC).astimezone().date()
    assert blocked["cautions"] == [f"Its worktree is kept for up to 30 days (until {last_day})."]
    repository.git("merge", blocked["branch"])
    repository.git("branch", "-d", blocked["branch"])
    again = reply(site, blocked)
    assert repository.git("show", f"{again['branch']}:fix.txt").split() == ["fixed"] * 2


def test_a_subfolder_stays_the_turn_s_folder_and_its_jobs_workspace(site, repository):
    script = 'touch new; pwd; "$MCP_CRON" add Later --after 1h --name later --workspace . >&2'
    left = run(site, script, repository.folder / "src")
    assert left["result"] == f"{left['worktree']}/src"
    [later] = site.tools.list_cron(job_id="later")["jobs"]
    assert later["workspace"] == str(repository.folder / "src")


def test_outside_a_repository_the_run_fails(site):
    refused = run(site, 'touch "$HOME/ran"')
    assert refused["status"] == "failed"
    assert refused["result"].endswith(
        "is not in a git repository. Give the job one as its workspace."
    )
    assert not (site.home / "ran").exists()


def test_add_warns_if_the_profile_needs_a_repository_and_there_is_none(site):
    def is_warned():
        added = site.home.run("add", "Fix", "--every", "1h", "--profile", "fixer")
        return "give the job a repository" in added.stdout + added.stderr

    offer(site, "true")
    assert is_warned()
    (site.home.project / ".git").mkdir()
    assert not is_warned()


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
    """Runs a script in the worktree of a run, in this process, and gives what it left."""
    site.home.enter(monkeypatch)

    async def in_worktree(number, script, earlier_run=None, **recipe):
        left, run_id = [], f"{number:08}"
        origin = lifecycle.WorktreeOrigin(run_id, "job", None, earlier_run)
        recipe = lifecycle.Recipe(**recipe)
        async with lifecycle.worktree(repository.folder, run_id, origin, recipe, left.append) as at:
            await anyio.run_process(script, cwd=at.folder)
        return left[0]

    return lambda *given, **named: anyio.run(lambda: in_worktree(*given, **named))


@pytest.fixture
def month_later(monkeypatch):
    def tidy():
        with monkeypatch.context() as patch:
            patch.setattr(records, "KEPT_SECONDS", -1)
            lifecycle.tidy()

    return tidy


@pytest.mark.parametrize(
    "work",
    [COMMIT, f"{COMMIT} && git checkout -q -", "git revert HEAD && git checkout -q -"],
)
def test_a_branch_that_the_turn_made_is_named(repository, turn, work):
    assert turn(1, f"git checkout -qb fix && {work}").branch == "fix"
    assert turn(2, "git checkout -q fix && git checkout -q -").branch is None
    assert (repository.branches(), repository.worktrees()) == (["fix", "main"], [])


@pytest.mark.parametrize(
    "work",
    [
        f"git checkout -q main && {COMMIT}",
        f"{COMMIT} && git branch -f main",
        f"{COMMIT} && git checkout -q main && git merge -q --no-ff -m Merged -",
    ],
)
def test_a_turn_cannot_move_the_base(repository, turn, work):
    repository.git("checkout", "-qb", "unfinished")
    left = turn(1, work, base="main")
    assert repository.git("rev-parse", "main") == left.base
    assert (left.branch, left.changed) == ("mcp-cron/job-00000001", ("fix.txt",))
    assert "has been put back" in left.cautions[0]


def test_the_user_may_move_the_base_during_a_turn(repository, turn):
    turn(1, f"{COMMIT} && git -C {repository.folder} merge -q mcp-cron/job-00000001")
    assert repository.git("log", "-1", "--format=%s", "main") == "Fixed"


def test_ignored_files_keep_a_worktree_unless_they_are_caches(site, repository, turn):
    site.home.write("project/.gitignore", "out\n__pycache__\n")
    repository.commit("Ignore")
    site.home.write("project/out/old.html", "")
    assert turn(1, "mkdir __pycache__ out; touch __pycache__/a.pyc").worktree is None
    for number, copies in enumerate([[], ["out"]], 2):
        left = turn(number, "mkdir -p out; echo Good >out/report.html", copies=copies)
        assert Path(left.worktree, "out/report.html").read_text() == "Good\n"
        assert left.cautions[0].endswith("not committed: out).")


def test_a_job_keeps_ten_worktrees_and_what_the_others_held(repository, turn):
    left = [turn(number, f"echo {number} >stray") for number in range(12)]
    assert sorted(repository.worktrees()) == [it.worktree for it in left[2:]]
    assert repository.branches() == ["main", *(it.branch for it in left[2:])]
    assert repository.git("show", "refs/mcp-cron/kept/00000001:stray") == "1"


def test_an_old_worktree_is_saved_beside_its_branch_and_can_come_back(
    site, repository, turn, month_later
):
    site.home.write("project/.env", "secret")
    stray = f"git checkout -q --detach && touch alone && {COMMIT} && git checkout -q -"
    work = f"{stray}; {COMMIT}; rm src/notes.txt; touch new; git init -q inner"
    left = turn(1, work, copies=[".env"])
    assert left.changed == ("fix.txt", "new", "src/notes.txt")
    Path(left.worktree, "by-the-user").touch()
    month_later()
    assert repository.worktrees() == []

    def files(ref):
        return repository.git("ls-tree", "-r", "--name-only", ref).split()

    assert files(left.branch) == ["fix.txt", "src/notes.txt"]
    assert files("refs/mcp-cron/kept/00000001") == ["by-the-user", "fix.txt", "new"]
    assert "alone" in files("refs/mcp-cron/kept/00000001^2")
    again = turn(1, "true", "00000001")
    assert (again.worktree, again.changed) == (left.worktree, ("by-the-user", *left.changed))


def test_the_worktree_of_a_moved_repository_goes_unless_it_has_changed(
    site, repository, turn, month_later
):
    folders = [Path(turn(number, "touch stray").worktree) for number in (1, 2)]
    repository.folder = repository.folder.rename(site.home / "moved")
    (folders[1] / "by-the-user").touch()
    month_later()
    assert [folder.exists() for folder in folders] == [False, True]
    assert "stray" in repository.git("ls-tree", "refs/mcp-cron/kept/00000001")


def test_a_worktree_that_the_last_release_kept_stays(site, repository, turn, month_later):
    folder = records.worktrees_folder() / "project-00000001"
    repository.git("worktree", "add", "-qb", "mcp-cron/job-00000001", folder)
    released = {
        "folder": str(folder),
        "checkout": str(repository.folder),
        "repository": str(repository.folder / ".git"),
        "git_folder": str(repository.folder / ".git/worktrees" / folder.name),
        "branch": "mcp-cron/job-00000001",
        "base": None,
        "job_id": "job",
        "state": "kept",
        "used_at": 1,
    }
    records.record_file(folder).write_text(json.dumps(released))
    month_later()
    assert turn(1, COMMIT).worktree == str(folder)
    month_later()
    assert (folder / "fix.txt").exists()
