import json
import sys
from datetime import UTC, datetime
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import walk_packages
from uuid import uuid4

import pytest
from filelock import FileLock

import mcp_cron
from mcp_cron.agenda.caller import Caller
from mcp_cron.doctor.machine import zones
from mcp_cron.errors import CronError
from mcp_cron.notices.upgrade import BOOKMARKS, TOLD
from mcp_cron.service.presence import Presence
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.stores.tables import Kind, damaged_records
from mcp_cron.text import hashed_key
from tests.support import format1
from tests.support.home import Home
from tests.support.person import Person
from tests.support.problems import machine
from tests.support.programs import MCP_CRON
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses the paths of Linux")

PAST = "2020-01-01T09:00:00Z"


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.fixture
def person(tmp_path):
    return Person(tmp_path)


def snapshot(*jobs):
    not_due = format1.JOB | {"next_run_at_utc": "2999-01-01T09:00:00Z"}
    return json.dumps(format1.state(*(not_due | {"id": str(uuid4())} | job for job in jobs)))


def write_state(home, text, name="state.json"):
    home.store.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home.write(home.store / name, text)


def findings(home, check, *flags, status=0):
    report = home.json("doctor", *flags, status=status)
    assert report["ok"] == (status == 0)
    found = [item for item in report["checks"] if item["check"] == check]
    return [f"{item['status']}: {item['message']} {item['remedy']}" for item in found]


def test_a_new_user_is_told_the_next_steps_and_nothing_is_written(home):
    shown = home.run("doctor").stdout
    assert "mcp-cron install AGENT" in shown
    assert "mcp-cron setup" in shown
    assert home.files() == {}


def test_a_job_that_nothing_would_run_becomes_a_problem_once_it_is_due(home):
    write_state(home, snapshot({}))
    assert findings(home, "consumers")[0].startswith("warning: Nothing is there to run 1 job,")
    write_state(home, snapshot({"next_run_at_utc": PAST}))
    assert "mcp-cron setup" in findings(home, "consumers", status=1)[0]


def test_a_reminder_needs_a_runner_but_no_folder_or_profile_of_its_own(home):
    assert (
        "Folder" not in home.run("add", "Stretch", "--profile", "reminder", "--after", "1h").stdout
    )
    [found] = findings(home, "consumers")
    assert "mcp-cron setup" in found
    assert "config.toml" not in found


def test_a_live_runner_covers_all_jobs_but_those_for_the_foreground(home):
    write_state(home, snapshot({"next_run_at_utc": PAST}, {"deliver": "foreground"}))
    presence = Presence(FolderStore(home.store))
    presence.arrive(Caller(runner=True))
    presence.publish()
    there, left = findings(home, "consumers")
    assert there.startswith("ok: 1 runner")
    assert left.startswith("warning: Nothing is there to run 1 job, which will wait for an open")
    assert "--wake" in left


def test_each_job_that_cannot_run_is_named_with_its_cause(home):
    jobs = [
        {"name": "zone", "timezone": "Mars/Olympus"},
        {"name": "moved", "workspace": "/gone\x1b[2J"},
        {"name": "failing", "state": "paused", "failures": 10, "state_reason": "10 runs failed"},
        {"name": "resting", "state": "paused"},
    ]
    write_state(home, snapshot(*jobs))
    shown = home.run("doctor", status=1).stdout
    assert "zone is broken: `timezone` 'Mars/Olympus'" in shown
    assert r"moved runs in /gone\x1b[2J, which is gone" in shown
    assert "--workspace FOLDER" in shown
    assert "failing is paused: 10 runs failed" in shown
    assert "resting" not in shown
    assert "3 problems to fix" in shown


def test_a_job_that_was_paused_as_a_loop_is_named(home):
    why = "5 runs in a row were each set off during the one before: the turn seems to edit it."
    write_state(home, snapshot({"name": "tidy", "state": "paused", "state_reason": why}))
    (found,) = findings(home, "jobs", status=1)
    assert found.startswith("problem: tidy is paused: 5 runs in a row")
    assert "mcp-cron resume" in found


def test_a_one_shot_that_failed_is_named_until_its_replay_is_done(person):
    person.run("add", "Send the report", "--after", "1s", "--name", "report")
    until(lambda: person.run("run", "--once", "--", "false") and person.json("runs")["runs"])
    (found,) = findings(person, "jobs")
    assert found.startswith("warning: A run of report failed.")
    person.run(*found.split("again: `mcp-cron ")[1].strip("`").split())
    person.finish("done")
    assert findings(person, "jobs") == []


def test_restore_puts_back_the_previous_snapshot_and_keeps_the_damaged_one(home):
    previous = write_state(home, snapshot({}), "state.previous.json")
    state = write_state(home, '{"version": 1, "jo')
    assert "mcp-cron doctor --restore" in findings(home, "store", status=1)[0]
    shown = home.run("doctor", "--restore").stdout
    (kept,) = home.store.glob("state.damaged-*")
    assert str(kept) in shown
    assert kept.read_text() == '{"version": 1, "jo'
    assert state.read_bytes() == previous.read_bytes()
    assert "holds 1 job" in findings(home, "store")[0]


def test_a_deleted_snapshot_is_noticed_and_restored(home):
    write_state(home, snapshot({}), "state.previous.json")
    assert "state.json is gone" in findings(home, "store", status=1)[0]
    home.run("doctor", "--restore")
    assert "holds 1 job" in findings(home, "store")[0]


@pytest.mark.parametrize(
    ("text", "status"), [(snapshot({}, {}), 0), ('{"version": 99}', 1)], ids=["sound", "newer"]
)
def test_restore_leaves_a_snapshot_that_is_not_damaged(home, text, status):
    write_state(home, snapshot({}), "state.previous.json")
    state = write_state(home, text)
    home.run("doctor", "--restore", status=status)
    assert state.read_text() == text


def test_a_lock_that_is_never_released_fails_the_trial_write(tmp_path, monkeypatch):
    monkeypatch.setattr("mcp_cron.stores.folder.store.TIMEOUT_SECONDS", 0.01)
    with FileLock(tmp_path / "state.lock"), pytest.raises(CronError, match="locked for too long"):
        FolderStore(tmp_path).try_writing()


def test_a_store_that_others_can_write_to_is_pointed_out(home):
    write_state(home, snapshot())
    home.store.chmod(0o777)
    assert f"chmod 700 {home.store}" in findings(home, "store")[1]


def test_old_zone_data_is_pointed_out(tools):
    tools.clock.now = datetime(2100, 1, 1, tzinfo=UTC)
    assert [it.severity for it in zones.diagnose(machine(tools))] == ["warning"]


@pytest.mark.parametrize("name", [".claude.json", ".claude/settings.json"])
def test_a_command_that_has_moved_is_found_and_the_remedy_fixes_it(home, name):
    home.run("install", "claude-code", "--wake")
    home.write(name, (home / name).read_text().replace(MCP_CRON, "/old/mcp-cron"))
    assert findings(home, "claude-code", status=1) == [
        "problem: It starts /old/mcp-cron, which is gone. mcp-cron install claude-code"
    ]
    home.run("install", "claude-code")
    assert findings(home, "claude-code")[0].startswith("ok")


def test_a_host_on_another_store_is_shown_without_its_password(home):
    entry = {"command": MCP_CRON, "args": ["--store=postgresql://a:s3cret@db/x", "--identity", "b"]}
    home.write(".cursor/mcp.json", json.dumps({"mcpServers": {"mcp-cron": entry}}))
    store, identity = findings(home, "cursor")
    assert "another store, postgresql://a@db/x" in store
    assert "s3cret" not in store
    assert "another identity, b" in identity


def test_codex_must_pass_on_what_marks_a_scheduled_turn(home):
    home.write(".codex/config.toml", f'[mcp_servers.mcp-cron]\ncommand = "{MCP_CRON}"\n')
    assert "MCP_CRON_EVENT_ID" in findings(home, "codex", status=1)[0]


def test_a_configuration_that_cannot_be_parsed_stops_no_other_check(home):
    home.write(".cursor/mcp.json", "{")
    home.run("install", "gemini", "--url", "https://cron.example")
    shown = home.run("doctor", status=1).stdout
    assert f"Cannot use {home / '.cursor/mcp.json'}" in shown
    assert "MCP_CRON_TOKEN is not set" in shown


def test_a_service_that_is_installed_but_down_is_a_problem(home):
    home.write(".config/systemd/user/mcp-cron.service", "")
    assert "journalctl" in findings(home, "service", status=1)[0]


def test_edits_with_a_command_that_runs_the_projects_code_get_a_warning(home):
    home.stand_in("codex", "true")
    text = '[profiles.a]\nagent = "codex"\nallow = {commands = ["npm test"], edits = true}'
    [found] = findings(home, "profiles", "--config", home.write("config.toml", text))
    assert found.startswith('warning: The profile a: "npm test" runs the project')


def test_the_configuration_file_and_each_profile_are_checked(home):
    home.stand_in("codex", "exit 1")
    text = """
        [profiles.fixer]
        agent = "codex"
        max_cost_per_day = 2
        [profiles.gone]
        command = ["no-such-program"]
        [profiles.sound]
        command = ["true"]
    """
    flags = "--config", home.write("project/config.toml", text)
    write_state(home, snapshot({"name": "tidy", "workspace": str(home.project)}))
    login, cost, gone, sound = findings(home, "profiles", *flags, status=1)
    assert login.startswith("warning: The profile fixer uses codex, which says that it is not")
    assert cost.startswith("warning: The profile fixer has max_cost_per_day, but codex reports no")
    assert gone.startswith("problem: The profile gone cannot run: no-such-program was not found")
    assert sound.startswith("ok: The profile sound starts true.")

    home.write("project/config.toml", "paralel = 2")
    reach, mistake = findings(home, "config", *flags, status=1)
    assert "tidy runs in" in reach
    assert "is it parallel?" in mistake


@pytest.mark.parametrize(
    ("agent", "file", "now", "earlier"),
    [
        ("codex", ".codex/config.toml", "env_vars", "required = true\nenv_vars"),
        ("gemini", ".gemini/settings.json", " || exit 1", ""),
    ],
)
def test_a_host_that_could_not_do_without_us_is_named_and_mended(home, agent, file, now, earlier):
    home.run("install", agent, "--wake")
    home.write(file, (home / file).read_text().replace(now, earlier))
    assert "would stop working" in home.run("doctor").stdout
    home.run("install", agent)
    assert "would stop working" not in home.run("doctor").stdout


def test_every_kind_of_record_is_read_so_that_damage_is_found(tools):
    modules = [it.name for it in walk_packages(mcp_cron.__path__, "mcp_cron.")]
    sources = [name for name in modules if "Kind(" in Path(find_spec(name).origin).read_text()]
    values = [value for name in sources for value in vars(import_module(name)).values()]
    # What is not synced can be lost without harm.
    kinds = {value.name for value in values if isinstance(value, Kind) and value.synced}
    for kind in kinds:
        tools.store.key_values.write(kind, hashed_key("default"), b"{", synced=True)
    machine(tools)
    unread = kinds - {it.kind for it in damaged_records(tools.store.key_values)}
    assert unread == {BOOKMARKS.name, TOLD.name}  # an earlier release's, which are only taken over


def test_restoring_an_archive_names_the_jobs_that_it_removes(person, tmp_path):
    person.add("Look", "--name", "earlier")
    person.run("backup", tmp_path / "cron.zip")
    person.add("Listen", "--name", "later")
    said = person.run("doctor", "--restore", tmp_path / "cron.zip").stdout
    assert "Removed the job later, which is not in the backup." in said
    assert "earlier" not in said


def test_with_no_previous_snapshot_restore_says_what_else_to_do(person, tmp_path):
    person.add("Look")
    person.run("backup", tmp_path / "cron.zip")
    (person.store / "state.previous.json").unlink(missing_ok=True)
    (person.store / "state.json").write_text("{")
    assert "doctor --restore ARCHIVE" in person.run("doctor", "--restore", status=1).stderr
    person.run("doctor", "--restore", tmp_path / "cron.zip")
    assert len(person.jobs()) == 1
