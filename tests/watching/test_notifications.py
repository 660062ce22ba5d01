"""A running engine on the real disk, with each system's way of hearing of changes."""

import errno
import os
import shutil
import sys
from contextlib import ExitStack
from datetime import timedelta
from threading import Event

import pytest

from mcp_cron.doctor.machine.watched_files import check_files
from mcp_cron.runs import file_changes
from mcp_cron.service.engine import running
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.watching import observer, watcher
from mcp_cron.watching.streams import Streams
from mcp_cron.watching.watch import Watch
from tests.support.waiting import until

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture
def start(project, monkeypatch):
    """Start the engine, and wait until each job has had its first scan."""
    monkeypatch.setattr(watcher, "RESCAN_SECONDS", 3600)  # or it would hide a lost notification
    monkeypatch.setattr(file_changes, "QUIET", timedelta())
    looks, look = [], Watch.look
    monkeypatch.setattr(Watch, "look", lambda watch: look(watch) or looks.append(watch.job.id))

    def start_engine():
        stack.enter_context(running(project.tools.service))
        until(lambda: set(looks) == {job.id for job in project.files.jobs()})
        return looks

    with ExitStack() as stack:
        yield start_engine


@pytest.fixture(params=[pytest.param("inotify", marks=only_linux), "streams"])
def either_notifier(request, monkeypatch):
    if request.param == "streams":
        monkeypatch.setattr(watcher, "system_observer", Streams)


@pytest.mark.usefixtures("either_notifier")
def test_a_folder_is_heard_after_it_appears_moves_and_is_replaced(project, start):
    project.watch("build/out/**/*.log")
    start()
    project.write("build/out/old/a.log", "build/out/a.txt")
    project.hears("build/out/old/a.log")
    (project / "build/out/old").rename(project / "build/out/new")
    project.hears("build/out/old/a.log", "build/out/new/a.log")
    (project / "build").rename(project / "previous")
    project.write("build/out/b.log")
    project.hears("build/out/new/a.log", "build/out/b.log")
    project.write("previous/out/c.log", "build/out/c.log")
    project.hears("build/out/c.log")


@pytest.mark.usefixtures("either_notifier")
def test_the_stores_own_writes_are_no_change(open_project, tmp_path):
    project = open_project(FolderStore(tmp_path / "project" / "store"))
    project.watch()
    with running(project.tools.service):
        for name in ("a", "b"):
            project.write(name)
            project.hears(name)


@only_linux
def test_links_are_not_followed_and_removing_one_deafens_nothing(project, start, tmp_path):
    project.write("lib/a", "app/a")
    (outside := tmp_path / "outside").mkdir()
    (project / "app/lib").symlink_to(project / "lib")
    project.watch()
    start()
    (project / "app/lib").unlink()
    shutil.rmtree(project / "app")
    (project / "app").symlink_to(outside)
    project.hears("app", "app/a", "app/lib")
    project.write("app/a", "lib/b")
    project.hears("lib/b")


@only_linux
def test_past_the_limit_of_watches_the_rest_is_polled_and_doctor_says_so(
    project, start, monkeypatch
):
    from inotify_simple import INotify

    add_watch = INotify.add_watch

    def limited(inotify, folder, mask):
        if "late" in folder.removeprefix(str(project.folder)) and not room.is_set():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return add_watch(inotify, folder, mask)

    room = Event()
    monkeypatch.setattr(INotify, "add_watch", limited)
    project.write("early/a", "late/deep/a")
    project.watch()
    start()
    [finding] = check_files(project.files, "default")
    assert str(project / "late") in finding.text
    project.write("early/b", "late/deep/b")
    project.hears("early/b", "late/deep/b")
    room.set()
    until(lambda: not list(check_files(project.files, "default")))


def test_a_network_disk_is_polled_and_doctor_says_so(project, start, monkeypatch):
    monkeypatch.setattr(observer, "_mounts", lambda: {str(project / "share"): "nfs4"})
    project.write("share/a", "local/a")
    project.watch("share")
    project.watch("local")
    start()
    [finding] = check_files(project.files, "default")
    assert f"{project / 'share'} is polled" in finding.text


def test_a_scan_that_hangs_holds_up_no_other_job(project, start, monkeypatch):
    project.write("hanging/a", "sound/a")
    project.watch("hanging")
    project.watch("sound")
    start()
    listdir, hanging, released = os.listdir, Event(), Event()

    def hang(folder):
        if folder == str(project / "hanging/new"):
            hanging.set()
            released.wait()
        return listdir(folder)

    monkeypatch.setattr(os, "listdir", hang)
    try:
        project.write("hanging/new/a")
        assert hanging.wait(60)
        project.write("sound/b")
        project.hears("sound/b")
    finally:
        released.set()
    project.hears("hanging/new/a")


@only_linux
def test_a_change_makes_only_its_own_job_look(project, start):
    jobs = [project.watch(f"{number}.txt") for number in range(20)]
    looks = start()
    looks.clear()
    project.write("7.txt")
    project.hears("7.txt")
    assert set(looks) == {jobs[7].id}


def test_a_cancelled_jobs_index_is_removed(project, start):
    index = project.files.indexes.of(job := project.watch())
    start()
    assert index.exists()
    project.tools.cancel_cron(job_id=job.id)
    until(lambda: not index.file.exists())
