"""A real runner through an upgrade, and other things that happen to a long-lived one."""

import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

import mcp_cron
from mcp_cron.service.presence import Presence
from mcp_cron.stores.folder.store import FolderStore
from tests.support.runner import HOLD, TIMEOUT_SECONDS, Receiver, Site
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its turns are shell scripts")


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


def upgraded_during_a_turn(site):
    code = shutil.copytree(Path(mcp_cron.__file__).parent, site.home / "code/mcp_cron")
    site.env["PYTHONPATH"] = str(code.parent)
    first = site.fire()
    runner = site.start(HOLD)
    site.held()
    os.utime(code / "installation.py")
    until(lambda: "has been upgraded" in site.said)
    return runner, first


def test_a_runner_that_is_stopped_while_it_finishes_stays_down(site):
    runner, event = upgraded_during_a_turn(site)
    site.stop(runner)
    assert site.run_of(event)["status"] == "waiting"


def test_a_runner_whose_code_is_replaced_finishes_its_turn_and_starts_anew(site):
    runner, first = upgraded_during_a_turn(site)
    second = site.fire(prompt="Afterwards")
    site.let_go()
    assert [site.awaited(event, "done")["attempts"] for event in (first, second)] == [1, 1]
    site.stop(runner)
    assert "Afterwards" in site.said.split("Starting sh for each prompt")[2]


def test_a_runner_counts_as_one_that_is_there_while_it_starts_anew(site):
    runner, _ = upgraded_during_a_turn(site)
    # The new code waits at its first import, for as long as the test wants.
    start = site.home / "code/mcp_cron/__init__.py"
    gate = site.home / "gate"
    os.mkfifo(gate)
    start.write_text(f"{start.read_text()}\nopen({str(gate)!r}).read()\n")
    del site.env["PYTHONPATH"]
    site.let_go()

    def runners():
        with closing(FolderStore(site.store)) as store:
            return sum(it.caller.runner for it in Presence(store).consumers("default"))

    with gate.open("w"):
        assert runners() == 1
    site.awaited(site.fire(prompt="Afterwards"), "done")
    assert runners() == 1
    site.stop(runner)
    assert runners() == 0


@pytest.mark.parametrize("script", [f'{HOLD}; touch "$HOME/finished"', None])
def test_a_runner_whose_store_is_too_new_finishes_its_turn_and_exits(site, script):
    site.fire()
    runner = site.start(script)
    until(lambda: site.text("pid") if script else "waiting" in site.said)
    site.home.write("newer", '{"version": 99}').replace(site.store / "state.json")
    until(lambda: "has been upgraded" in site.said)
    site.let_go()
    assert runner.wait(TIMEOUT_SECONDS) == 1
    assert site.said.splitlines()[-1].startswith("store_too_new")
    assert (site.home / "finished").exists() == bool(script)


def test_doctor_names_the_daily_limit_until_it_is_raised(site):
    site.fire()
    site.once("true", "--max-turns-per-day", "1")
    (told,) = site.told_by_doctor("runner")
    assert "The limit of 1 turn in 24 hours is reached" in told
    site.once("true")
    assert site.told_by_doctor("runner", "notices") == []


def test_doctor_names_an_address_that_refuses_until_it_accepts(site):
    with Receiver() as receiver:
        receiver.status = 403
        site.fire()
        site.once("false", "--notify", receiver.url)
        (told,) = site.told_by_doctor("notices")
        assert site.told_by_doctor("runner") == []
        assert "1 notice did not arrive. Not sent to json://" in told
        assert "secret-path" not in site.home.run("doctor", *site.flags, "--json").stdout
        receiver.status = 200
        site.once("false", "--notify", receiver.url)
    assert site.told_by_doctor("runner", "notices") == []
