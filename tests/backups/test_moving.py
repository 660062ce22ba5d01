"""Moving to a machine with another home folder, and leaving, as the guide has it."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from zipfile import ZipFile

import psutil
import pytest

from mcp_cron.backups.paths import Move, Places
from mcp_cron.stores.folder.store import FolderStore
from tests.cli.test_setup import SYSTEMCTL, UNIT
from tests.support.home import Home
from tests.support.repositories import Repository
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses the paths of Linux")

CONFIG = ".config/mcp-cron/config.toml"
SETTINGS = """\
# My own words.
[profiles.default]
command = ["{home}/bin/where"]

[profiles.review]
agent = "claude-code"

[profiles.asker]
command = ["sh", "-c", "grep -q Yes && pwd -P || exit 77"]

[checks.ready]
command = ['{home}/bin/where']
"""
# It notes its earlier runs in the folder that it runs in.
WHERE = "#!/bin/sh\npwd -P\necho run >>runs.txt\ngrep -c run runs.txt\n"
# It is denied one command, unless its flags allow that.
CLAUDE = """
case "$*" in auth*) exit;; *"gh pr view"*) denied=;;
*) denied='{"tool_name": "Bash", "tool_input": {"command": "gh pr view 12"}}';; esac
echo '{"type": "result", "subtype": "success", "is_error": false, "result": "'$(pwd -P)'",' \\
    '"session_id": "c1", "permission_denials": ['"$denied"']}'
"""
JOB_FILE = "---\nname: filed\ncron: 0 0 1 1 *\nworkspace: ~/project\n---\nTidy up\n"


def new_machine(folder):
    home = Home(folder)
    home.stand_in("claude", CLAUDE)
    home.stand_in("systemctl")
    return home


def copy_own_files(old, new):
    for name in ("bin", "project"):
        shutil.copytree(old / name, new / name, dirs_exist_ok=True)


def ended_runs(home):
    """Each job's latest run, once none is open."""

    def latest():
        runs = home.json("runs")["runs"]
        is_open = any(run["status"] in ("waiting", "running") for run in runs)
        return None if is_open else {run["name"]: run for run in reversed(runs)}

    return until(latest)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A machine in use, and its backup."""
    home = new_machine(tmp_path_factory.mktemp("old"))
    home.write(CONFIG, SETTINGS.format(home=home.folder))
    home.write(".config/mcp-cron/telegram/phone/pairing.json", '{"token": "bot-secret"}')
    home.write("bin/where", WHERE).chmod(0o755)
    home.write("project/inbox/a.txt", "old")
    home.run("apply", home.write("project/jobs/filed.md", JOB_FILE).parent)
    yearly, here = ("--cron", "0 0 1 1 *"), ("--workspace", home.project)
    home.run("add", "Note", "--name", "private", *yearly, "--workspace", "")
    home.run("add", "Sort", "--name", "watcher", "--watch", "inbox", "--check", "ready", *here)
    home.run("add", "Review", "--name", "reviews", "--profile", "review", *yearly, *here)
    home.run("try", "reviews", stdin="y\n")
    home.run("add", "Ask", "--name", "asker", "--profile", "asker", *yearly, *here)
    for name in ("asker", "private"):
        home.run("fire", name)
    home.run("run", "--once", "--profiles", "all", MCP_CRON_SERVICE_FOLDER=home.folder)
    home.run("cancel", "asker")  # so that only the run itself knows its workspace
    [folder, _] = ended_runs(home)["private"]["result"].split("\n")
    home.write(f"{folder}/tool", "#!/bin/sh").chmod(0o700)
    (home / folder / "link").symlink_to("tool")
    with closing(FolderStore(home.store)) as store:
        store.logs.put(list(store.read("default").runs))
    home.archive = home.folder.with_name("cron.zip")
    assert "holds secrets" in home.run("backup", home.archive).stdout
    return home


@pytest.fixture
def new(tmp_path):
    """A machine whose service really starts a runner."""
    home, pids = new_machine(tmp_path), tmp_path / "pids"
    home.stand_in("systemctl", SYSTEMCTL)
    yield home
    for pid in pids.read_text().split() if pids.exists() else ():
        psutil.Process(int(pid)).kill()


def test_every_job_runs_under_another_home_folder(old, new):
    copy_own_files(old, new)
    said = new.run("doctor", "--restore", old.archive).stdout
    new.run("setup", "--yes")
    for listed in ("profile review: claude-code", "check ready", "reviews: gh pr view ..."):
        assert listed in said
    assert (new / CONFIG).read_text().startswith("# My own words.")
    for path, content in new.files().items():
        if path.suffix == ".toml" or path.parent.name in ("grants", "exports", "endings"):
            assert str(old.folder).encode() not in content

    for name in ("private", "filed", "reviews"):
        new.run("fire", name)
    [question] = new.json("runs", "--status", "blocked")["runs"]
    new.run("reply", question["event_id"], "Yes")
    ran = ended_runs(new)
    with closing(FolderStore(new.store)) as store:
        logged = store.logs.main.find("default", question["event_id"])
    assert logged.details.event.turn.workspace == str(new.project)
    assert {name: run["status"] for name, run in ran.items()} == dict.fromkeys(
        ["private", "filed", "reviews", "asker"], "done"
    )
    folder, count = ran.pop("private")["result"].split("\n")
    assert (folder.startswith(str(new.store)), count) == (True, "2")
    subprocess.run([f"{folder}/link"], check=True)
    assert {run["result"].split("\n")[0] for run in ran.values()} == {str(new.project)}

    changed = new.write("project/inbox/b.txt", "new")
    run = until(lambda: ended_runs(new).get("watcher"))
    assert (run["status"], changed.name in run["payload"]) == ("done", True)
    assert "a.txt" not in run["payload"]
    assert len(new.json("apply", "jobs", "--prune")["unchanged"]) == 1


def test_exported_files_suit_another_home_folder(old, tmp_path):
    old.run("export", "--to", tmp_path / "jobs")
    assert "workspace: ~/project\n" in (tmp_path / "jobs/reviews.md").read_text()
    new = new_machine(tmp_path)
    new.run("apply", tmp_path / "jobs")
    assert {job["workspace"] for job in new.json("list")["jobs"]} == {None, str(new.project)}


def test_a_backup_holds_no_pairing(old):
    with ZipFile(old.archive) as archive:
        assert not any(b"bot-secret" in archive.read(name) for name in archive.namelist())


def test_a_configuration_and_grants_that_are_there_stay(old, tmp_path):
    new = new_machine(tmp_path)
    new.write(CONFIG, "parallel = 2")
    (new.store / "grants").mkdir(parents=True)  # as when the last one has been revoked
    said = new.run("doctor", "--restore", old.archive).stdout
    [config] = (new / CONFIG).parent.glob("config.restored-*.toml")
    [grants] = new.store.glob("grants.restored-*")
    assert all(str(saved) in said for saved in (config, grants))
    assert f"{new.folder}/bin/where" in config.read_text()
    assert (new / CONFIG).read_text() == "parallel = 2"
    assert list((new.store / "grants").iterdir()) == []


def test_an_archive_cannot_write_outside_a_jobs_folder(old, tmp_path):
    archive = shutil.copy(old.archive, tmp_path)
    with ZipFile(archive, "a") as opened:
        opened.writestr("folders/job/../../../outside", "text")
    new = new_machine(tmp_path)
    assert "leads out" in new.run("doctor", "--restore", archive, status=1).stderr
    assert not list(tmp_path.rglob("outside"))


def places(home, separator="/"):
    data, config = f"{home}{separator}data", f"{home}{separator}config"
    return Places(home=home, real_home=home, data=data, config=config, separator=separator)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("/home/ann", "/home/ann/x"),
        ("--add-dir=/home/ann/a:/home/ann/b", "--add-dir=/home/ann/x/a:/home/ann/x/b"),
        *((same, same) for same in ("/home/anna", "/home/ann.lee/a", "/mnt/home/ann")),
    ],
)
def test_only_whole_names_are_moved_and_only_once(before, after):
    assert Move(places("/home/ann"), places("/home/ann/x")).text(before) == after


def test_a_path_takes_the_new_systems_separator_and_a_prompt_stays():
    move = Move(places("C:\\Users\\ann", "\\"), places("/home/ann"))
    turn = dict.fromkeys(["prompt", "workspace"], "C:\\Users\\ann\\src\\app")
    assert move.record(turn) == turn | {"workspace": "/home/ann/src/app"}


def test_leaving_removes_every_entry_hook_and_service_and_lists_what_stays(tmp_path):
    home = new_machine(tmp_path)
    home.write(".codex/config.toml", 'model = "mine"\n\n[tui]\nx = 1\n')
    before = home.files()
    for agent in ("claude-code", "codex", "gemini"):
        home.run("install", agent, "--wake")
    (home / "other").mkdir()
    home.run("install", "vscode", "--workspace", home / "other")
    home.run("add", "Work", "--after", "1h", "--workspace", home / "other")
    for identity in ("default", "ann"):
        home.run("service", "install", "--identity", identity, "--", "true")

    installed = home.files()
    assert len(home.json("uninstall", "--all", "--print")["removed"]) == 8
    assert home.files() == installed
    said = home.run("uninstall", "--all").stdout
    assert f"rm -r {home.store}" in said
    assert {
        path: it for path, it in home.files().items() if home.store not in path.parents
    } == before


def test_a_file_that_cannot_be_read_keeps_nothing_else_in_place(tmp_path):
    home = new_machine(tmp_path)
    home.run("install", "cursor")
    home.write(".claude.json", "{")
    outcome = json.loads(home.run("uninstall", "--all", "--json", status=1).stdout)
    assert (len(outcome["failures"]), outcome["removed"]) == (1, [str(home / ".cursor/mcp.json")])


def test_the_service_keeps_its_flags_and_variables(tmp_path, new):
    old, archive = new_machine(tmp_path / "old"), tmp_path / "cron.zip"
    old.run("add", "Note", "--cron", "0 0 1 1 *")
    flags = ("--max-turns-per-day", "7", "--env", "KEY")
    old.run("service", "install", *flags, "--", "cat", old / "notes", KEY="sesame")
    old.run("backup", archive)
    said = new.run("doctor", "--restore", archive).stdout
    assert "--env KEY --max-turns-per-day 7" in said
    assert "sesame" not in said
    assert not (new / UNIT).exists()

    new.run("setup", "--yes")
    unit = (new / UNIT).read_text()
    assert f"--max-turns-per-day 7 -- cat {new / 'notes'}" in unit
    assert str(old.folder) not in unit
    [holder] = [path for path, content in new.files().items() if b"sesame" in content]
    assert not holder.is_relative_to(new.store)

    new.run("service", "install", "--", "cat")
    assert "service stays" in new.run("doctor", "--restore", archive).stdout
    assert "--max-turns-per-day" not in (new / UNIT).read_text()


def test_a_machine_with_its_own_configuration_takes_no_flags_from_a_backup(tmp_path, new):
    old, archive = new_machine(tmp_path / "old"), tmp_path / "cron.zip"
    old.run("add", "Note", "--cron", "0 0 1 1 *")
    old.run("service", "install", "--", "cat", "--anything-goes")
    old.run("backup", archive)
    new.write(CONFIG, '[profiles.default]\ncommand = ["cat"]')
    said = new.run("doctor", "--restore", archive).stdout
    new.run("setup", "--yes")
    assert "--anything-goes" not in (new / UNIT).read_text()
    assert "service install -- cat --anything-goes" in said


FIX = (
    "echo fixed >fix.txt; git add fix.txt; git commit -qm Fix; "
    "echo half >draft.txt; echo found >report.log; mkdir node_modules; touch node_modules/a.log; "
    "mkdir build; head -c 6000000 /dev/zero | tee build/a >build/b"
)


@pytest.mark.parametrize("is_cloned_first", [True, False])
def test_unmerged_work_reaches_a_fresh_clone(tmp_path, new, is_cloned_first):
    old, archive = new_machine(tmp_path / "old"), tmp_path / "cron.zip"
    origin = Repository(tmp_path / "origin", old.folder)
    (origin.folder / ".gitignore").write_text("*.log\nnode_modules\nbuild\n")
    origin.commit("Ignore")
    origin.git("clone", "-q", ".", old.project)
    old.write(CONFIG, f'[profiles.default]\nworktree = true\ncommand = ["sh", "-c", "{FIX}"]')
    old.run("add", "Fix", "--name", "fixer", "--cron", "0 0 1 1 *")
    old.run("fire", "fixer")
    old.run("run", "--once", "--profiles", "all")
    run = ended_runs(old)["fixer"]
    [too_large] = old.json("backup", archive)["warnings"]
    assert f"{run['worktree']}/build" in too_large

    def clone():
        origin.git("clone", "-q", "--config", "fetch.prune=true", ".", new.project)
        origin.git("-C", new.project, "branch", "mcp-cron/later")

    if is_cloned_first:
        clone()
    said = new.run("doctor", "--restore", archive).stdout
    if not is_cloned_first:
        clone()
        origin.git(*shlex.split(re.search("bring them back: git (.*)", said)[1]))
    assert origin.git("-C", new.project, "branch", "--list", "mcp-cron/later")
    assert origin.git("-C", new.project, "show", f"{run['branch']}:fix.txt") == "fixed"
    kept = f"refs/mcp-cron/kept/{run['event_id']}:draft.txt"
    assert origin.git("-C", new.project, "show", kept) == "half"
    [folder] = new.store.glob("worktrees.restored-*/project-*")
    assert str(folder) in said
    files = {path.name: path.read_text() for path in folder.iterdir()}
    assert files == {"draft.txt": "half\n", "report.log": "found\n"}
