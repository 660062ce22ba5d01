"""What was running or installed before an upgrade."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from mcp_cron import installation
from mcp_cron.installation import InstalledCode
from tests.support.person import Person
from tests.support.programs import MCP_CRON
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses the paths of Linux")

UNIT = ".config/systemd/user/mcp-cron.service"
RESTART = "--user --no-block try-restart mcp-cron.service"
# As the first release wrote it, without the lines that say nothing of what it starts.
FIRST_RELEASE = """\
[Service]
ExecStart={program} run --store {store} --identity {identity} -- true
WorkingDirectory={folder}
Environment=PATH=/usr/bin:/bin
Restart=always
"""
TOO_OLD = """echo '{"error": {"code": "store_too_new"}}'; exit 1"""


@pytest.fixture
def person(tmp_path):
    person = Person(tmp_path)
    calls = person.stand_in("systemctl")
    person.restarts = lambda: calls().count(RESTART)
    person.write(person.store / "state.json", '{"version": 1, "jobs": [], "outbox": []}')
    person.store.chmod(0o700)
    return person


def install_old_service(person, program=MCP_CRON, store=None, identity="default"):
    facts = {"store": store or person.store, "folder": person.project, "identity": identity}
    person.write(UNIT, FIRST_RELEASE.format(program=program, **facts))


def problems(person, check, status=1):
    found = person.json("doctor", status=status)["checks"]
    return [it for it in found if it["check"] == check and it["status"] == "problem"]


def test_the_write_that_converts_the_store_restarts_the_service_once(person):
    install_old_service(person)
    person.run("list")
    assert person.restarts() == 0
    person.add("first")
    assert person.restarts() == 1
    person.add("second")
    assert person.restarts() == 1


def test_a_server_that_finds_the_store_converted_restarts_it(person):
    person.add("first")
    install_old_service(person)
    with person.started("serve"):
        until(person.restarts)


def test_connecting_to_a_database_restarts_its_service(person, postgres_url):
    install_old_service(person, store=postgres_url.replace("%", "%%"))
    person.run("token", "list", "--store", postgres_url)
    assert person.restarts() == 1


def test_a_restart_that_fails_is_said_and_left_to_the_next_process(person):
    install_old_service(person)
    person.stand_in("systemctl", "exit 1")
    assert "`mcp-cron service restart`" in person.run("add", "x", "--every", "1h").stderr
    person.stand_in("systemctl")
    person.run("list")
    assert person.restarts() == 1


def test_no_other_service_is_restarted(person):
    install_old_service(person, store=person / "other")
    person.add("first")
    person.run("service", "install", "--", "true")
    person.add("second")
    assert person.restarts() == 0


def test_a_new_runner_under_the_old_definition_is_left_alone(person):
    person.add("first")
    install_old_service(person)
    with person.started("run", "--store", person.store, "--identity", "default", "--", "true"):
        until(lambda: list(person.store.glob("upgrades/*.json")))
        person.add("second")
    assert person.restarts() == 0


def test_an_installation_that_is_still_old_is_named_and_restarted_again_once_upgraded(person):
    person.stand_in("mcp-cron", TOO_OLD)
    program = person.bin / "mcp-cron"
    install_old_service(person, program)
    assert f"another installation, {program}" in person.run("add", "x", "--every", "1h").stderr
    (found,) = problems(person, "service")
    assert f"{program}, which is too old" in found["message"]
    assert found["remedy"].endswith(
        f"mcp-cron service install --store {person.store} --identity default -- true"
    )
    assert person.restarts() == 1
    person.stand_in("mcp-cron", "echo {}")
    assert problems(person, "service", status=0) == []
    assert person.restarts() == 2


def test_the_old_service_of_another_identity_keeps_its_name(person):
    install_old_service(person, identity="ann")
    assert person.json("service", "install")["path"] != str(person / UNIT)
    assert "--identity ann" in (person / UNIT).read_text()
    assert person.json("service", "install", "--identity", "ann")["path"] == str(person / UNIT)


def test_doctor_names_a_process_that_is_older_than_its_installation(person):
    program = shutil.copy(MCP_CRON, person.bin)
    with (
        person.started("run", "--", "true", program=program) as runner,
        person.started("run", "--store", "other", "--", "true", program=program),
    ):
        runner.stdout.readline()
        assert problems(person, "upgrade", status=0) == []
        os.utime(program, (time.time() + 5,) * 2)
        (found,) = problems(person, "upgrade")
    assert f"runner with process id {runner.pid} started before" in found["message"]
    assert found["remedy"].startswith(f"kill {runner.pid},")


def test_code_counts_as_replaced_once_new_files_have_settled(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr(installation, "monotonic", lambda: now)
    file = tmp_path / "module.py"
    file.touch()
    code = InstalledCode(file)
    seen = []
    for step in (Path.exists, lambda old: old.rename(tmp_path / "old"), Path.touch):
        step(file)
        seen.append(code.is_replaced())
        now += installation.SETTLE_SECONDS
        seen.append(code.is_replaced())
    assert seen == [False, False, False, False, False, True]


def test_a_server_whose_code_has_changed_says_so(tools, monkeypatch):
    assert "upgraded" not in tools.list_cron()["note"]
    monkeypatch.setattr(installation.OWN_CODE, "_loaded", (0, 0))
    assert "Restart it, or its host" in tools.list_cron()["note"]
