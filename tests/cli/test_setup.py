"""`setup`, with a stand-in for systemd that really starts the unit's command."""

import sys
import tomllib

import psutil
import pytest

from mcp_cron.cli import setup
from mcp_cron.cli.root import cli
from mcp_cron.config import Config
from tests.support.home import Home
from tests.support.runner import Receiver
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stands in for systemd")

CONFIG = ".config/mcp-cron/config.toml"
UNIT = ".config/systemd/user/mcp-cron.service"
SYSTEMCTL = f"""
case "$*" in
*restart*)
    eval "$(sed -n 's/^ExecStart=//p' "$HOME/{UNIT}") >>'$HOME/../log' 2>&1 &"
    echo $! >>"$HOME/../pids";;
*is-active*) test -s "$HOME/../pids";;
esac
"""


@pytest.fixture
def home(tmp_path):
    home, pids = Home(tmp_path), tmp_path / "pids"
    home.stand_in("systemctl", SYSTEMCTL)
    yield home
    for pid in pids.read_text().split() if pids.exists() else ():
        psutil.Process(int(pid)).kill()


def settings(home):
    return {path: content for path, content in home.files().items() if ".local" not in path.parts}


def test_from_nothing_to_a_turn_and_again(home):
    asked = home.stand_in("codex")
    home.write(".cursor/mcp.json", "{}")
    first = home.run("setup", "--yes").stdout
    assert "Hosts found: Codex, Cursor." in first
    assert "could not send it" in first  # there is no desktop here
    doctor = home.json("doctor")["checks"]
    assert {"codex", "cursor", "service"} <= {it["check"] for it in doctor if it["status"] == "ok"}
    home.run("add", "Water the ferns", "--after", "1s")
    until(lambda: any(call.startswith("exec") for call in asked()))

    with Receiver() as receiver:
        channel = f'[channels]\ndefault = "{receiver.url}"\n'
        home.write(CONFIG, (home / CONFIG).read_text() + channel)
        before = settings(home)
        again = home.run("setup", stdin="\n").stdout
        assert "test reminder" in receiver.awaited("Reminder")["message"]
    assert "running already" in again
    assert "The runner has sent it" in again
    assert (settings(home), home.json("list")["jobs"]) == (before, [])


def test_every_example_in_the_file_is_valid(home):
    home.stand_in("systemctl", "exit 1")
    home.run("setup", "--yes", status=1)
    lines = (home / CONFIG).read_text().splitlines()
    examples = [line[2:] for line in lines if line.startswith("# [") or " = " in line]
    config = Config.model_validate(tomllib.loads("\n".join(examples)))
    assert list(config.profiles) == ["default", "review", "fixer"]


def test_with_no_service_manager_it_says_what_to_run(home):
    home.stand_in("claude")
    home.stand_in("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    said = home.run("setup", "--yes", status=1).stdout
    assert "Failed to connect to bus" in said
    assert "mcp-cron run --profiles all" in said
    assert ((home / ".claude.json").exists(), (home / UNIT).exists()) == (True, False)


def test_its_hooks_leave_jobs_to_the_runner_until_the_user_asks_for_more(home):
    home.stand_in("claude")
    home.stand_in("systemctl", "exit 1")
    hooks = home / ".claude/settings.json"
    for command in (["setup", "--yes"], ["install", "claude-code"]):
        home.run(*command, status=int("setup" in command))
        assert "--foreground-only --unread" in hooks.read_text()
    for command in (["install", "claude-code", "--wake"], ["setup", "--yes", "--identity", "ada"]):
        home.run(*command, status=int("setup" in command))
        assert "--unread" in hooks.read_text()
        assert "--foreground-only" not in hooks.read_text()


def test_without_a_yes_or_with_a_mistake_in_the_file_nothing_changes(home):
    home.stand_in("claude")
    home.run("setup", status=1)
    assert home.files() == {}
    home.write(CONFIG, "paralel = 2")
    assert "parallel" in home.run("setup", "--yes", status=1).stderr
    assert list(home.files()) == [home / CONFIG]


def test_a_service_keeps_its_flags_and_one_that_never_answers_is_a_failure(
    home, monkeypatch, capsys
):
    home.stand_in("systemctl")
    home.run("service", "install", "--timeout", "5m", "--", "cat")
    home.enter(monkeypatch)
    monkeypatch.setattr(setup, "TEST_SECONDS", 0)
    with pytest.raises(SystemExit, match="1"):
        cli(["setup", "--yes"])
    assert "No runner sent it" in capsys.readouterr().out
    assert home.json("list")["jobs"] == []
    unit = (home / UNIT).read_text().replace('"', "")
    assert "run --profiles all" in unit
    assert "--timeout 5m -- cat\n" in unit
