"""`setup`, with a stand-in for systemd that really starts the unit's command."""

import io
import shlex
import shutil
import sys
import tomllib

import psutil
import pytest

from mcp_cron.cli import setup, setup_notices
from mcp_cron.cli.output import Questions
from mcp_cron.cli.root import cli
from mcp_cron.config import Config, ConfigFile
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
    assert first.endswith("mcp-cron try reviews\n")
    assert home.json("runs")["runs"] == []
    config = tomllib.loads((home / CONFIG).read_text())
    assert config == {"notify_on": "all", "profiles": {"default": {"agent": "codex", "allow": {}}}}
    doctor = home.json("doctor")["checks"]
    assert [it for it in doctor if it["status"] != "ok"] == []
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
    assert "Sent a test reminder to json://" in again
    assert (settings(home), home.json("list")["jobs"]) == (before, [])


def test_every_example_in_the_file_is_valid(home):
    home.stand_in("systemctl", "exit 1")
    home.run("setup", "--yes", status=1)
    lines = (home / CONFIG).read_text().splitlines()
    examples = [
        line.removeprefix("# ") for line in lines if line.startswith("# [") or " = " in line
    ]
    config = Config.model_validate(tomllib.loads("\n".join(examples)))
    assert list(config.profiles) == ["default", "review", "fixer"]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("cursor-agent", {"command": ["cursor-agent", "acp"]}),
        ("copilot", {"command": ["copilot", "--acp"]}),
        ("goose", {"command": ["goose", "acp"], "env": {"GOOSE_MODE": "approve"}}),
    ],
)
def test_an_acp_agent_that_is_found_becomes_the_default(home, program, expected):
    home.stand_in(program)
    home.stand_in("systemctl", "exit 1")
    home.run("setup", "--yes", status=1)
    profile = tomllib.loads((home / CONFIG).read_text())["profiles"]["default"]
    assert profile == {"agent": "acp", "allow": {}, **expected}


def test_an_acp_agent_is_offered_beside_the_others(home):
    for program in ("codex", "goose"):
        home.stand_in(program)
    home.stand_in("systemctl", "exit 1")
    home.run("setup", stdin="y\n2\n", status=1)
    assert ConfigFile(home / CONFIG).read().profiles["default"].command == ["goose", "acp"]


def test_with_no_service_manager_it_says_what_to_run(home):
    home.stand_in("claude")
    home.stand_in("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    said = home.run("setup", "--yes", status=1).stdout
    assert "Failed to connect to bus" in said
    assert "mcp-cron run --profiles all" in said
    assert ((home / ".claude.json").exists(), (home / UNIT).exists()) == (True, False)


def test_with_no_service_manager_it_offers_no_service_and_no_copy_of_a_login(home):
    home.stand_in("claude", 'test -n "$ANTHROPIC_API_KEY"')
    home.stand_in("systemctl", "exit 1")
    said = home.run("setup", stdin="y\n\n", status=1, ANTHROPIC_API_KEY="made-up").stdout
    assert "systemd service?" not in said
    assert "Save that" not in said
    assert "mcp-cron run --profiles all" in said
    assert f"Its hooks are in {home / '.claude/settings.json'}" in said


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
    monkeypatch.setattr(setup, "START_SECONDS", 0)
    with pytest.raises(SystemExit, match="1"):
        cli(["setup", "--yes"])
    assert "No runner answered" in capsys.readouterr().out
    assert home.json("list")["jobs"] == []
    unit = (home / UNIT).read_text().replace('"', "")
    assert "run --profiles all" in unit
    assert "--timeout 5m -- cat\n" in unit


def test_it_asks_which_agent_and_offers_another_channel_until_one_works(home):
    home.stand_in("claude")
    home.stand_in("codex")
    with Receiver() as refusing, Receiver() as receiver:
        refusing.status = 403
        answers = ["y", "vim", " Codex ", "url", "nonsense", "1", refusing.url, "1", receiver.url]
        done = home.run("setup", stdin="\r\n".join(answers))
        assert receiver.titles == ["Reminder"]
        text = (home / CONFIG).read_text()
        assert "# Turns at once." in text
        config = tomllib.loads(text)
        assert config["profiles"]["default"]["agent"] == "codex"
        assert config["channels"] == {"default": receiver.url}
        assert "secret-path" not in done.stdout + done.stderr
        assert home.json("runs")["runs"] == []
        assert [it for it in home.json("doctor")["checks"] if it["status"] != "ok"] == []


def test_where_the_system_cannot_tell_it_asks_whether_the_test_was_seen(home, monkeypatch, capsys):
    shown = home.stand_in("osascript")
    home.enter(monkeypatch)
    monkeypatch.setitem(setup_notices.desktop.SCRIPTS, "linux", ["osascript"])
    monkeypatch.setattr(sys, "stdin", io.StringIO("\nn\ndesktop\ny\n"))
    setup_notices.set_up_notices(ConfigFile(), [], Questions(are_asked=True))
    said = capsys.readouterr().out
    assert (said.count("Did you see it?"), said.count("Script Editor"), len(shown())) == (2, 1, 2)


def follow_the_remedy(home, **env):
    """Gives the one problem that `doctor` found, once its remedy has cured it."""
    checks = home.json("doctor", status=1, **env)["checks"]
    [problem] = [it for it in checks if it["status"] == "problem"]
    home.run(*shlex.split(problem["remedy"])[1:], **env)
    home.run("doctor", **env)
    return problem["message"]


@pytest.mark.parametrize("moved", ["claude", "node"])
def test_programs_are_judged_with_the_path_of_the_service(home, moved):
    home.stand_in("systemctl")
    for place in (home.bin, home / "v20"):
        home.write(place / "claude", "#!/usr/bin/env nodule\n").chmod(0o755)
    home.write("v20/nodule", "#!/bin/sh\n").chmod(0o755)
    if moved == "claude":
        (home.bin / "claude").unlink()
    old, new = (f"{home / version}:{home.env['PATH']}" for version in ("v20", "v22"))
    home.run("service", "install", "--agent", "claude-code", "--timeout", "5m", PATH=old)
    (home / "v20").rename(home / "v22")
    assert "service's PATH" in follow_the_remedy(home, PATH=new)
    assert "--timeout 5m" in (home / UNIT).read_text()


def test_so_are_the_programs_of_checks_and_rules(home):
    home.stand_in("systemctl")
    home.stand_in("claude")
    home.run("service", "install", "--profiles", "all")
    rule = '[profiles.a]\nagent = "claude-code"\nallow.commands = ["forge pr view"]'
    for program, text in {"ci": '[checks.ci]\ncommand = ["ci"]', "forge": rule}.items():
        home.write(CONFIG, text)
        home.write(f"{program}/{program}", "#!/bin/sh\n").chmod(0o755)
        said = follow_the_remedy(home, PATH=f"{home / program}:{home.env['PATH']}")
        assert said.startswith(f"{program} is on this shell's PATH")


def test_a_folder_that_fnm_made_for_one_shell_is_saved_as_the_real_one(home):
    home.stand_in("systemctl")
    home.write("v22/bin/claude", "#!/bin/sh\n").chmod(0o755)
    link = home / "fnm_multishells/123_456"
    link.parent.mkdir()
    link.symlink_to(home / "v22")
    home.run("service", "install", "--agent", "claude-code", PATH=f"{link}/bin:{home.env['PATH']}")
    shutil.rmtree(link.parent)
    assert "default starts claude" in home.run("doctor").stdout


def test_a_login_that_only_the_shell_has_is_copied_only_when_the_user_says_so(home):
    home.stand_in("claude", 'test -n "$ANTHROPIC_API_KEY"')
    key = {"ANTHROPIC_API_KEY": "made-up"}
    said = home.run("setup", "--yes", status=1, **key).stdout
    assert "mcp-cron service refresh --env ANTHROPIC_API_KEY" in said
    assert "made-up" not in said + (home / UNIT).read_text()
    assert "not in the service" in follow_the_remedy(home, **key)

    (home / UNIT).unlink()
    home.run("setup", stdin="y\ny\n", **key)
    assert "ANTHROPIC_API_KEY=made-up" in (home / UNIT).read_text()
