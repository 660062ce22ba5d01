"""The folder store's run log and renewals, through crashes, damage, backups and copies."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest

from mcp_cron.cli.doctor import restore
from mcp_cron.doctor.machine import store
from mcp_cron.errors import CronError
from mcp_cron.problems.diagnoses import records
from mcp_cron.service.tokens import Tokens
from mcp_cron.stores.folder import run_log
from mcp_cron.stores.folder.backup import back_up
from mcp_cron.stores.folder.store import STAGED_RUNS, FolderStore
from tests.support.problems import machine
from tests.support.runs import add_runs
from tests.support.tools import ToolCaller

LONG = "Line\n" * 20_000
# Acknowledges in a child, which dies before its Nth file operation or SQL statement, for each N
# until one gets through. Each has its own copy of the store.
CRASHING = """
import itertools, os, shutil, sqlite3, sys
from pathlib import Path
from mcp_cron.agenda.arguments import AckEvent
from mcp_cron.agenda.caller import Caller
from mcp_cron.service.service import Service
from mcp_cron.stores.folder.store import FolderStore
import filelock

def step(*_):
    if next(steps) == last:
        os._exit(9)

def connect(*args, real=sqlite3.connect, **options):
    connection = real(*args, **options)
    connection.set_trace_callback(lambda sql: sql.startswith(("BEGIN", "COMMIT")) and step())
    return connection

report = AckEvent(event_id=sys.argv[2], outcome="done", result="Line\\n" * 20_000)
for last in itertools.count():
    folder = Path(shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{last}"))
    if not os.fork():
        steps, sqlite3.connect = itertools.count(), connect
        changes = ("os.rename", "os.remove", "os.link", "sqlite3.connect")
        sys.addaudithook(lambda name, _: name in changes and step())
        Service(FolderStore(folder)).ack(Caller(), report)
        os._exit(0)
    if os.waitstatus_to_exitcode(os.wait()[1]) != 9:
        break
"""


@pytest.fixture
def home(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def open_tools(home, clock):
    return lambda folder=home: ToolCaller(FolderStore(folder, clock), clock)


@pytest.fixture
def tools(open_tools):
    return open_tools()


@pytest.fixture
def job(tools):
    return tools.cron("0 9 29 2 *")


def findings(tools):
    seen = machine(tools)
    return [
        (it.severity, it.text) for it in (*store.diagnose(seen), *records.diagnose(seen.situation))
    ]


def count(tools):
    page = tools.list_runs(limit=1000)
    assert page["totals"]["runs"] == len({run["event_id"] for run in page["runs"]})
    return len(page["runs"])


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
@pytest.mark.parametrize("earlier", [0, 30], ids=["a new log", "a log in use"])
def test_a_crash_at_any_step_neither_loses_nor_doubles_a_run(open_tools, tools, job, home, earlier):
    add_runs(tools, job, earlier)
    tools.fire_cron(job_id=job["id"])
    event = tools.claim()
    subprocess.run([sys.executable, "-c", CRASHING, home, event["event_id"]], check=True)

    outcomes = []
    for folder in home.parent.glob("store-*"):
        after = open_tools(folder)
        assert count(after) == earlier + 1
        outcomes.append(after.runs()[0]["status"])
        if outcomes[-1] == "running":
            after.ack(event, result=LONG)
        add_runs(after, job, 25)
        assert count(after) == earlier + 26
        assert after.store.logs.main.find("default", event["event_id"]).whole_result == LONG
    assert outcomes.count("running") >= 3
    assert outcomes.count("done") >= 7


def test_most_reports_are_one_write_and_a_renewal_is_no_snapshot(tools, job, home, monkeypatch):
    tools.run(job)
    log = (home / "runs.sqlite").read_bytes()
    for _ in range(STAGED_RUNS - 1):
        tools.run(job)
    assert (home / "runs.sqlite").read_bytes() == log

    tools.fire_cron(job_id=job["id"])
    event, snapshot = tools.claim(), (home / "state.json").read_bytes()
    tools.clock.now += timedelta(seconds=5)
    tools.ack(event, "working")
    assert (home / "state.json").read_bytes() == snapshot
    assert (home / "leases.json").stat().st_size < 300


def test_a_long_prompt_is_stored_once_and_events_follow_an_edit(tools, open_tools, home):
    first, second = "First " * 100, "Second " * 100
    other, job = open_tools(), tools.cron(prompt=first, overlap="allow")
    for _ in range(3):
        tools.fire_cron(job_id=job["id"])
    other.claim()
    assert (home / "state.json").read_text().count(first) == 1
    tools.update_cron(job_id=job["id"], prompt=second)
    assert sorted(event.prompt for event in other.agenda.events) == [first, second, second]
    other.claim()
    tools.cancel_cron(job_id=job["id"])
    assert sorted(event.prompt for event in open_tools().agenda.events) == [first, second]


def test_a_memory_is_stored_once_and_an_event_keeps_it_when_its_job_is_gone(
    tools, open_tools, home
):
    other, job = open_tools(), tools.cron(overlap="allow")
    for _ in range(4):
        tools.fire_cron(job_id=job["id"])
    for memory in ("Seen up to item 7", "Seen up to item 8"):
        tools.ack(tools.claim(), memory=memory)
        state = json.loads((home / "state.json").read_text())
        assert json.dumps([state["jobs"], state["outbox"]]).count(memory) == 1
        assert {event.inputs.memory for event in other.agenda.events} == {memory}
    other.claim()
    tools.cancel_cron(job_id=job["id"])
    assert [event.inputs.memory for event in open_tools().agenda.events] == [memory]


def test_the_snapshot_alone_has_the_jobs_events_and_latest_runs(tools, open_tools, job, tmp_path):
    add_runs(tools, job, 40)
    tools.fire_cron(job_id=job["id"])
    (tmp_path / "copy").mkdir()
    shutil.copy(tools.store.state_file, tmp_path / "copy")

    copy = open_tools(tmp_path / "copy")
    assert (copy.jobs(), copy.runs()) == (tools.jobs(), tools.runs()[:21])
    assert "runs.sqlite is missing" in copy.list_runs()["warnings"][0]
    assert [path.name for path in (tmp_path / "copy").iterdir()] == ["state.json"]
    assert [status for status, _ in findings(copy)] == ["ok", "warning"]
    copy.ack(copy.claim())
    assert count(copy) == 20
    assert "Older runs are lost" in copy.list_runs()["warnings"][0]
    (tmp_path / "copy" / "runs.lost").unlink()
    assert copy.list_runs()["warnings"] == []


@pytest.mark.parametrize("fault", ["damaged", "locked"])
def test_a_log_in_trouble_is_named_stops_nothing_and_loses_nothing(
    tools, job, home, monkeypatch, fault
):
    monkeypatch.setattr(run_log, "READER_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(run_log, "BATCH", 50)
    add_runs(tools, job, 40)
    file = home / "runs.sqlite"
    sound = file.read_bytes()
    with closing(sqlite3.connect(file)) as intruder:
        if fault == "locked":
            intruder.execute("BEGIN EXCLUSIVE")
        else:
            file.write_bytes(b"nonsense" * 1000)
        long = tools.run(job, result=LONG)
        for _ in range(4):
            add_runs(tools, job, 20)
        assert len(tools.agenda.runs) == 20
        assert count(tools) == 81
        assert tools.list_runs(event_id=long["event_id"])["next_cursor"]
        assert str(file) in tools.list_runs()["note"]
        [(status, message)] = findings(tools)
        assert (status, str(file) in message) == ("problem", True)
        assert tools.refusal("list_runs", event_id="older").may_pass

    file.write_bytes(sound)
    for total in (141, 161, 181):
        add_runs(tools, job, 20)
        assert count(tools) == total
    assert [log.file for log in tools.store.run_logs()] == [file]


def test_a_deleted_snapshot_is_not_an_empty_store(tools, open_tools, job, home):
    tools.cron(prompt="The last write")
    (home / "state.json").unlink()
    for user in (tools, open_tools()):
        for use in (user.jobs, user.cron):
            with pytest.raises(CronError, match=r"store_unreadable.*doctor --restore"):
                use()
    restore(tools.store)
    assert tools.jobs() == [job]


def test_a_backup_is_put_back_whole_and_revives_no_token(tools, open_tools, job, tmp_path):
    long = tools.run(job, result=LONG)
    add_runs(tools, job, 40)
    tools.run(job)
    _, token = Tokens(tools.store).add("ada")
    runs, jobs, file = tools.runs(), tools.jobs(), tmp_path / "cron.zip"
    back_up(tools.store, file)
    Tokens(tools.store).revoke(token.id)
    add_runs(tools, job, 20)
    tools.cancel_cron(job_id=job["id"])

    fresh = open_tools(tmp_path / "fresh")
    for user, tokens in [(tools, []), (fresh, [token])]:
        restore(FolderStore(user.store.folder), file)
        assert (user.runs(), user.jobs(), Tokens(user.store).all()) == (runs, jobs, tokens)
        assert user.store.logs.main.find("default", long["event_id"]).whole_result == LONG
    [replaced] = tools.store.folder.glob("replaced.*")
    assert count(open_tools(replaced)) == 62


def test_a_log_that_is_damaged_within_costs_no_good_backup(tools, job, tmp_path):
    add_runs(tools, job, 200)
    back_up(tools.store, file := tmp_path / "cron.zip")
    good, log = file.read_bytes(), tools.store.logs.main.file
    with log.open("r+b") as stream:
        stream.seek(log.stat().st_size - 4096)
        stream.write(bytes(4096))
    assert "runs.sqlite is damaged" in back_up(tools.store, file)[0]
    assert [kept.read_bytes() for kept in tmp_path.glob("cron.until-*.zip")] == [good]


def test_a_bad_backup_changes_nothing_and_no_other_file_is_overwritten(tools, job, tmp_path):
    tools.run(job)
    file = tmp_path / "cron.zip"
    back_up(tools.store, file)
    content, before = file.read_bytes(), sorted(tools.store.folder.iterdir())
    for damaged in (b"notes", content[:-40], content[:200] + b"\0" * 20 + content[220:]):
        file.write_bytes(damaged)
        with pytest.raises(CronError, match="not a whole archive"):
            restore(tools.store, file)
    assert (sorted(tools.store.folder.iterdir()), count(tools)) == (before, 1)
    with pytest.raises(CronError, match="is not a backup"):
        back_up(tools.store, tools.store.state_file)
