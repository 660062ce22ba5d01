"""Every change is reported once, whether or not anything was watching."""

import json
import os
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest

from mcp_cron.agenda.agenda import tick_of
from mcp_cron.agenda.reasons import because
from mcp_cron.doctor.machine.watched_files import check_files
from mcp_cron.errors import CronError
from mcp_cron.runs.endings import pause
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.stores.opening import open_store
from mcp_cron.watching import scan
from mcp_cron.watching.watch import Watch
from mcp_cron.watching.watcher import report
from tests.support.waiting import until


def file_time_moves_on(folder):
    """File times step by some milliseconds."""
    (probe := folder / "probe").write_text(".")
    before = probe.stat().st_mtime_ns
    until(lambda: probe.write_text(".") and probe.stat().st_mtime_ns > before + 10**7)


def test_writes_deletions_and_moves_while_nothing_ran_are_one_event(project, tmp_path):
    project.write("in/kept.md", "in/edited.md", "in/deleted.md", "in/old/a.md", "out/new/b.md")
    project.watch("in/**/*.md")
    project.write("in/edited.md", "in/other.txt", text="longer")
    (project / "in/deleted.md").unlink()
    (project / "in/old").rename(project / "in/renamed")
    (project / "out/new").rename(project / "in/new")
    names = ["deleted.md", "edited.md", "new/b.md", "old/a.md", "renamed/a.md"]
    assert project.once() == [[f"in/{name}" for name in names]]
    assert project.once() == []


def test_each_write_between_runs_is_an_event(project):
    project.watch("notes.md")
    for length in range(15):
        project.write("notes.md", text="x" * length)
        assert project.once() == [["notes.md"]]
        file_time_moves_on(project.folder)


def test_a_new_path_starts_from_that_moment_and_a_pause_loses_nothing(project):
    job = project.watch("a")
    project.write("b/before", "b/deleted")
    project.tools.update_cron(job_id=job.id, path="b")
    assert project.once() == []
    project.tools.update_cron(job_id=job.id, paused=True)
    project.write("b/during the pause")
    project.tools.update_cron(job_id=job.id, paused=False)
    (project / "b/deleted").unlink()
    assert project.once() == [["b/deleted", "b/during the pause"]]


def test_a_pause_for_looping_loses_nothing(project):
    job = project.watch()
    reason = because("file_loop", 10)
    project.tools.store.update("default", lambda agenda, _: pause(agenda, job, reason))
    project.write("during the pause")
    assert project.once() == []
    project.tools.update_cron(job_id=job.id, paused=False)
    assert project.once() == [["during the pause"]]


def test_a_deletion_during_a_store_outage_comes_after_a_restart(project, open_project, monkeypatch):
    project.write("a")
    watch = Watch(project.files, project.watch())
    (project / "a").unlink()
    watch.look()

    def unavailable(*_):
        raise CronError("store_unavailable", "The disk is full.")

    monkeypatch.setattr(project.tools.store, "update", unavailable)
    assert not report(project.files, [watch])
    assert open_project().once() == [["a"]]


@pytest.mark.parametrize("suspended", ["before its scan", "during its scan", "before its report"])
def test_a_process_that_was_suspended_repeats_nothing(project, open_project, suspended):
    other, events = open_project(), []

    class Suspending:
        def follow(self, _notice, _folder, name, _recursive):
            if suspended == "during its scan" and name is None and not events:
                events.extend(other.once())

    watch = Watch(project.files, project.watch(), Suspending())
    project.write("a")
    if suspended == "before its scan":
        events += other.once()
    while watch.has_marked:
        watch.look()
    events += other.once()
    assert report(project.files, [watch])
    assert events + project.once() == [["a"]]


@pytest.mark.parametrize("minutes_off", [-2, 2])
@pytest.mark.parametrize("index", ["kept", "lost", "damaged"])
def test_the_stores_clock_may_be_off(open_project, tmp_path, minutes_off, index):
    def clock():
        return datetime.now(UTC) + timedelta(minutes=minutes_off)

    project = open_project(FolderStore(tmp_path / "store", clock))
    project.write("before")
    file = project.files.indexes.of(project.watch()).file
    for name in ("first", "second"):
        if index == "lost":
            file.unlink()
        elif index == "damaged":
            file.write_bytes(b"not a database" * 100)
        file_time_moves_on(tmp_path)
        project.write(name)
        assert project.once() + project.once() == [[name]]


@pytest.mark.parametrize("has_fired", [False, True])
def test_a_job_of_format_1_reports_what_came_after_its_last_report(project, tmp_path, has_fired):
    project.write("reported")
    seen = datetime.fromtimestamp(scan.file_time((project / "reported").stat()) / 1e9, UTC)
    job = {
        "id": "0" * 32,
        "identity": "default",
        "kind": "file",
        "prompt": "Look",
        "recurring": True,
        "durable": True,
        "path": str(project.folder),
        "next_run_at_utc": None,
        "last_slot_at_utc": "2026-01-01T00:00:00Z" if has_fired else None,
        "changes_seen_tick": tick_of(seen) + (0 if has_fired else 5000),
    }
    (tmp_path / "store").mkdir()
    state = {"version": 1, "jobs": [job], "outbox": [], "runs": []}
    (tmp_path / "store" / "state.json").write_text(json.dumps(state))
    file_time_moves_on(tmp_path)
    project.write("new")
    assert project.once() == [["new"]]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_names_are_spelled_out(project):
    project.watch()
    project.write(os.fsdecode(b"caf\xe9/a"), "two\nlines")
    assert project.once() == [["caf\\xe9/a", "two\\nlines"]]
    shutil.rmtree(project / os.fsdecode(b"caf\xe9"))
    assert project.once() == [["caf\\xe9/a"]]


def test_an_unreadable_folder_is_named_and_its_files_are_not_deleted(project, monkeypatch):
    project.write("private/a", "public/a")
    project.watch()
    listdir = os.listdir

    def refusing(folder):  # the tests may run as root, who can read anything
        if folder == str(project / "private"):
            raise PermissionError
        return listdir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", refusing)
        project.write("private/b", "public/b")
        assert project.once() == [["public/b"]]
        [finding] = check_files(project.files, "default")
        assert (finding.severity, str(project / "private") in finding.text) == ("warning", True)
    assert project.once() == [["private/b"]]
    assert list(check_files(project.files, "default")) == []


def test_a_tree_past_the_limit_is_refused_or_reported(project, monkeypatch):
    monkeypatch.setattr(scan, "WATCHED_ENTRIES", 3)
    project.write("in/a", *(f"in/node_modules/{number}" for number in range(9)))
    project.watch("in")
    project.write("in/b", "in/c")
    assert project.once() == []
    assert [finding.severity for finding in check_files(project.files, "default")] == ["problem"]
    call = {"prompt": "Other", "durable": True, "source": "file", "path": "."}
    assert project.tools.refusal("schedule_trigger", **call).code == "limit_reached"
    (project / "in/c").unlink()
    assert project.once() == [["in/b"]]


def test_processes_on_postgresql_share_what_was_seen(open_project, postgres_url):
    one, other = (open_project(open_store(postgres_url)) for _ in range(2))
    one.write("a")
    one.watch()
    (one / "a").rename(one / "b")
    assert (other.once(), one.once()) == ([["a", "b"]], [])
