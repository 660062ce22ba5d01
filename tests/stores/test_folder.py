"""The folder store's files, and what happens when writing them goes wrong."""

import errno
import io
import json
import os
import stat
from pathlib import Path

import pytest
from filelock import FileLock

from mcp_cron.errors import CronError
from mcp_cron.stores import files
from mcp_cron.stores.folder import store as folder
from mcp_cron.stores.folder.snapshot_file import SnapshotFile
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.stores.layered import LayeredStore
from tests.support.tools import ToolCaller


@pytest.fixture
def home(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def open_tools(home, clock):
    return lambda: ToolCaller(LayeredStore(FolderStore(home, clock)), clock)


def disk_full(*_args, **_kwargs):
    raise OSError(errno.ENOSPC, "No space left on device")


def half_written(path, *pieces):
    content = b"".join(pieces)
    path.write_bytes(content[: len(content) // 2])
    disk_full()


WRITE_STEPS = {
    "create": (files, "write_new", disk_full),
    "write": (files, "write_new", half_written),
    "sync the file": (files, "_sync", disk_full),
    "keep the previous": (SnapshotFile, "_keep_previous", disk_full),
    "rename": (Path, "replace", disk_full),
    "sync the folder": (files, "sync_folder", disk_full),
}


@pytest.mark.parametrize("step", WRITE_STEPS)
@pytest.mark.parametrize("action", ["schedule", "fire", "ack"])
def test_a_write_that_fails_at_any_step_leaves_the_old_bytes_and_state(
    open_tools, home, monkeypatch, step, action
):
    tools = open_tools()
    tools.fire_cron(job_id=tools.cron(overlap="allow")["id"])
    event = tools.claim(lease_seconds=86_400)
    act = {
        "schedule": lambda: tools.cron(prompt="Another"),
        "fire": lambda: tools.jump("1h"),
        "ack": lambda: tools.ack(event),
    }[action]
    content, agenda = (home / "state.json").read_bytes(), tools.agenda

    with monkeypatch.context() as patch:
        patch.setattr(*WRITE_STEPS[step])
        with pytest.raises(CronError, match=r"store_unavailable: .*No space left"):
            act()

    assert (home / "state.json").read_bytes() == content
    assert tools.agenda == open_tools().agenda == agenda
    assert not list(home.glob(".*.tmp"))
    act()
    assert open_tools().agenda == tools.agenda != agenda


def test_a_failed_first_write_leaves_no_snapshot(open_tools, home, monkeypatch):
    monkeypatch.setattr(files, "sync_folder", disk_full)
    with pytest.raises(CronError):
        open_tools().cron()
    assert not (home / "state.json").exists()


def test_a_failed_write_keeps_memory_jobs_as_they_were(open_tools, monkeypatch):
    tools = open_tools()
    tools.cron()
    tools.cron(durable=False)
    before = tools.agenda
    monkeypatch.setattr(files, "write_new", disk_full)
    with pytest.raises(CronError):
        tools.jump("1h")
    assert tools.agenda == before


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_a_store_is_private_even_if_a_folder_inside_it_is_made_first(tmp_path):
    store = tmp_path / "new"
    files.make_private_folder(store / "worktrees")
    assert stat.S_IMODE(store.stat().st_mode) == 0o700


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_files_are_private(open_tools, home):
    tools = open_tools()
    tools.run(tools.cron())
    tools.store.key_values.write("tokens", "a", b"{}", synced=True)
    modes = {
        (path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [home, *home.rglob("*")]
    }
    assert modes == {(True, 0o700), (False, 0o600)}


def test_reading_and_idle_claims_write_nothing(open_tools, home):
    tools = open_tools()
    tools.list_cron()
    tools.claim_events()
    tools.sweep()
    assert not home.exists()


def test_a_job_that_is_not_durable_never_reaches_the_disk(open_tools, home):
    tools = open_tools()
    tools.timer(every="1m", durable=False, name="mine", prompt="Only in memory")
    tools.wait("1m")
    tools.ack(tools.claim())
    assert not home.exists()
    tools.cron()
    assert "Only in memory" not in (home / "state.json").read_text()
    assert (len(tools.jobs()), len(open_tools().jobs())) == (2, 1)
    assert tools.refusal("schedule_timer", prompt="x", durable=True, every="1h", name="mine")


def test_a_write_is_seen_even_with_the_same_inode_size_and_time(open_tools, home):
    reader, writer = open_tools(), open_tools()
    job = writer.cron(name="aaaa")
    assert reader.job(job)["name"] == "aaaa"
    file, twin = home / "state.json", home / "twin"
    before = file.stat()
    twin.hardlink_to(file)

    writer.update_cron(job_id=job["id"], name="bbbb")
    twin.write_bytes(file.read_bytes())
    twin.replace(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert (file.stat().st_ino, file.stat().st_size) == (before.st_ino, before.st_size)
    assert reader.job(job)["name"] == "bbbb"


@pytest.mark.parametrize("step", ["write_new", "move_over"])
@pytest.mark.skipif(os.name != "posix", reason="Windows cannot delete an open file")
def test_two_holders_of_a_deleted_lock_lose_nothing(open_tools, home, monkeypatch, step):
    first, second = open_tools(), open_tools()
    first.cron(prompt="before")
    real = getattr(files, step)

    def with_an_intruder(*args):
        monkeypatch.undo()
        (home / "state.lock").unlink()
        second.cron(prompt="second")
        return real(*args)

    monkeypatch.setattr(files, step, with_an_intruder)
    first.cron(prompt="first")
    assert {job["prompt"] for job in open_tools().jobs()} == {"before", "first", "second"}


def test_a_lock_that_is_never_released_is_a_refusal_and_reads_go_on(open_tools, home, monkeypatch):
    job = open_tools().cron()
    monkeypatch.setattr(folder, "TIMEOUT_SECONDS", 0.05)
    tools = open_tools()
    with FileLock(home / "state.lock"):
        assert tools.refusal("cancel_cron", job_id=job["id"]).code == "store_unavailable"
        assert tools.jobs() == [job]


def test_a_read_waits_out_a_write_as_on_windows(open_tools, monkeypatch):
    job = open_tools().cron()
    refusals = iter([PermissionError(errno.EACCES, "Access is denied")] * 3)

    def being_replaced(path):
        if refusal := next(refusals, None):
            raise refusal
        return io.FileIO(path)

    monkeypatch.setattr(files, "FileIO", being_replaced)
    monkeypatch.setattr(files, "RETRIES", 100)
    assert open_tools().jobs() == [job]


def test_orphaned_temporaries_are_cleared(open_tools, home):
    tools = open_tools()
    job = tools.cron()
    orphan = files.temporary_beside(home / "state.json")
    orphan.write_text("{")
    tools.run(job)
    assert not orphan.exists()


def test_one_process_leads_until_it_closes(home):
    first, second = FolderStore(home), FolderStore(home)
    assert (first.leads(), second.leads()) == (True, False)
    first.close()
    assert second.leads()


def test_restoring_puts_back_the_previous_snapshot_and_keeps_the_damaged_one(open_tools, home):
    tools = open_tools()
    job = tools.cron()
    tools.cron(prompt="The last write")
    (home / "state.json").write_text("{damaged")
    kept = FolderStore(home).restore()
    assert kept.read_text() == "{damaged"
    assert tools.jobs() == [job]


def test_a_store_that_is_a_file_is_named(tmp_path, clock):
    (tmp_path / "file").touch()
    with pytest.raises(CronError, match=r"store_unavailable: .*file"):
        ToolCaller(FolderStore(tmp_path / "file"), clock).cron()


def test_the_snapshot_is_plain_json_with_the_documented_keys(open_tools, home):
    tools = open_tools()
    job = tools.cron()
    tools.jump("1h")
    state = json.loads((home / "state.json").read_text())
    assert state["version"] == 3
    assert state["jobs"][0]["progress"]["next_run_at_utc"] == "2026-06-02T09:00:00Z"
    assert state["outbox"][0]["job_id"] == job["id"]
