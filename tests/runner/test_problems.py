"""Every front end says the same of a problem, and a runner tells of those of its machine."""

import sys
import time
from zipfile import ZipFile

import psutil
import pytest

from mcp_cron.agenda.arguments import ListCron
from mcp_cron.cli.serving import local_caller, open_service
from mcp_cron.dashboard import data
from mcp_cron.dashboard.viewer import Viewer
from mcp_cron.runner.lookout import PAUSE_SECONDS
from tests.support.runs import add_runs
from tests.support.waiting import until

WITH_NO_ROUTINE_LOOK = """
import runpy, sys
from mcp_cron.runner import lookout
lookout.LOOK_SECONDS = 3600
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def a_missing_profile(site):
    site.fire(name="review", profile="review")


def a_ceiling(site):
    site.fire(name="first"), site.fire(name="second")


def a_broken_job(site):
    site.tools.cron(name="odd", timezone="Asia/Tokyo")
    state = site.store / "state.json"
    state.write_text(state.read_text().replace("Asia/Tokyo", "Mars/Base").replace("\n", ""))


def a_damaged_log(site):
    add_runs(site.tools, site.job(), 20)
    (site.store / "runs.sqlite").write_bytes(b"nonsense" * 1024)


def a_deleted_log(site):
    add_runs(site.tools, job := site.job(), 20)
    (site.store / "runs.sqlite").unlink()
    site.tools.run(job)  # begins a new log, before a runner can tell of the missing one


def a_damaged_record(site):
    site.fire()
    site.once("true")
    [record] = (site.store / "turns-of-jobs").iterdir()
    record.write_text("[1]")


@pytest.mark.parametrize(
    ("cause", "code", "title"),
    [
        (a_missing_profile, "waiting", "review is waiting"),
        (a_ceiling, "turn_limit", "The daily limit of turns is reached"),
        (a_broken_job, "broken", "odd is broken"),
        (a_damaged_log, "run_log", "The run log is damaged"),
        (a_deleted_log, "run_log", "Older runs are lost"),
        (a_damaged_record, "damaged_record", "A record is damaged"),
    ],
)
def test_every_front_end_gives_the_same_text_and_remedy(site, receiver, cause, code, title):
    cause(site)
    runner = site.start("true", "--notify", receiver.url, "--max-turns-per-day", 1)
    status = 0 if cause in (a_ceiling, a_deleted_log) else 1
    if cause is a_damaged_record:  # `doctor` reads every table
        site.home.run("doctor", *site.flags, status=status)
        site.job(name="a change")
    notice = receiver.awaited(title)["message"]

    service, caller = open_service(str(site.store)), local_caller("default")
    site.callback(service.store.close)
    page = service.list_jobs(caller, ListCron())
    [said] = [(it["text"], it["remedy"]) for it in page["problems"] if it["code"] == code]
    checks = site.home.json("doctor", *site.flags, status=status)["checks"]
    summary = data.overview(Viewer(service, caller), {})["summary"]
    shown = [*summary["problems"], *summary["concerns"]]

    assert said in [(it["message"], it["remedy"]) for it in checks]
    assert said in [(it["text"], it.get("remedy")) for it in shown]
    assert " ".join(said) in site.home.run("list", *site.flags).stderr
    assert said[0] in notice
    assert said[1] in notice
    site.stop(runner)


def test_with_no_runner_there_is_one_remedy_and_a_dismissed_failure_leaves_everywhere(site):
    failed = site.tools.run(site.job(name="flaky"), "failed")["event_id"]
    reminder = site.job(profile="reminder")
    fired = site.home.run("fire", reminder["id"], *site.flags).stdout
    added = site.home.run("add", "Later", "--after", "1h", *site.flags).stdout

    def everywhere():
        doctor = site.home.run("doctor", *site.flags, status=1).stdout
        return doctor, site.home.run("list", *site.flags).stderr

    before = everywhere()
    remedy = f"Start a runner: `mcp-cron setup --store {site.store}`"
    assert [remedy in text for text in (fired, added, *before)] == [True] * 4
    assert ["A run of flaky failed." in text for text in before] == [True] * 2
    site.home.run("dismiss", failed[:8], *site.flags)
    assert ["flaky failed" in text for text in everywhere()] == [False] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
def test_a_store_that_cannot_be_written_is_told_and_so_is_its_end(site, receiver):
    runner = site.start("true", "--notify", receiver.url)
    until(lambda: "Starting" in site.said)
    process = psutil.Process(runner.pid)
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, usual[1]))
    site.tools.timer(after="1s")

    told = receiver.awaited("Jobs cannot run: the store cannot be used")["message"]
    assert "File too large" in told
    assert "Remove that cause" in told
    process.rlimit(psutil.RLIMIT_FSIZE, usual)
    receiver.awaited("The store works again")
    until(lambda: site.statuses() == ["done"])


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
def test_a_store_that_fails_only_to_take_a_note_is_told(site, receiver):
    site.configure("[profiles.default]\ncommand = ['true']\n")
    flags = "--profiles", "all", "--notify", receiver.url
    runner = site.start(None, *flags, under=[sys.executable, "-c", WITH_NO_ROUTINE_LOOK])
    until(lambda: "Offering" in site.said)
    time.sleep(3 * PAUSE_SECONDS)  # for the looks that follow a start
    process = psutil.Process(runner.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, process.rlimit(psutil.RLIMIT_FSIZE)[1]))
    site.configure("[profiles.default")
    receiver.awaited("Jobs cannot run: the store cannot be used")


def test_the_last_good_file_serves_at_a_start_but_not_what_was_being_narrowed(site, receiver):
    good = "[profiles.a]\ncommand = ['true']\nargs = ['--all']\n[profiles.b]\ncommand = ['true']\n"
    flags = "--profiles", "all", "--notify", receiver.url
    site.configure(good)
    site.once(None, *flags)
    [copy] = (site.store / "last-good").iterdir()
    assert copy.stat().st_mode & 0o077 == 0

    site.configure(good.replace("['--all']", "['--some'"))
    held, other = site.fire(profile="a"), site.fire(profile="b")
    site.once(None, *flags)
    assert site.run_of(other)["status"] == "done"
    assert "permissions were being changed" in site.run_of(held)["reason"]
    assert receiver.titles == ["The configuration file has a mistake"]

    site.configure(good)
    site.once(None, *flags)
    assert (site.run_of(held)["status"], site.troubles()) == ("done", {})


@pytest.mark.skipif(sys.platform != "linux", reason="uses systemd")
def test_restarting_the_service_says_what_a_mistake_in_the_file_will_do(site):
    calls = site.home.stand_in("systemctl")
    file = site.home.write(".config/mcp-cron/config.toml", "parallel = 2")
    site.home.run("service", "install", "--profiles", "all", *site.flags)
    file.write_text("paralel = 2")
    before = calls()
    assert "is it parallel?" in site.home.run("service", "restart", status=1).stderr
    assert calls() == [*before, "--user is-active mcp-cron.service"]

    file.write_text("parallel = 2")
    site.once(None, "--profiles", "all")
    file.write_text("paralel = 2")
    assert "keeps the last good" in site.home.run("service", "restart").stdout


def test_jobs_are_backed_up_without_a_damaged_log_and_the_whole_backup_is_kept(site):
    add_runs(site.tools, job := site.job(), 40)
    file = site.home / "cron.zip"
    site.home.run("backup", file, *site.flags)
    whole = file.read_bytes()
    (site.store / "runs.sqlite").write_bytes(b"nonsense")
    for _ in range(2):
        assert "lacks its runs" in site.home.run("backup", file, *site.flags).stdout
    [kept] = site.home.folder.glob("cron.until-*.zip")
    assert kept.read_bytes() == whole
    with ZipFile(file) as archive:
        assert "runs.sqlite" not in archive.namelist()
    site.home.run("doctor", "--restore", file, "--store", site.home / "fresh")
    assert site.home.json("list", "--store", site.home / "fresh")["jobs"][0]["id"] == job["id"]
