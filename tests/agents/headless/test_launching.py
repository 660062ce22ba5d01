import json
import os
import sys
from dataclasses import replace
from itertools import pairwise

import pytest

from mcp_cron.agents.headless import Login, TurnOptions, approvals
from mcp_cron.agents.job_folders import job_folder
from mcp_cron.agents.registry import AGENTS
from mcp_cron.errors import CronError
from mcp_cron.permissions.rules import Rules
from tests.support.home import Home

every_agent = pytest.mark.parametrize("agent", AGENTS)

READ_ONLY = 'permissions.mcp-cron.filesystem={":root" = "read"}'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = Home(tmp_path)
    home.enter(monkeypatch)
    return home


def test_codex_gets_its_flags_before_the_conversation_and_only_one_model(home):
    options = TurnOptions(["-m", "big", "-s", "read-only"], "small", [home.project], "t1")
    assert AGENTS["codex"].launch(options).words[4:] == [
        *("-s", "read-only", "--model", "small", "--add-dir", str(home.project)),
        *("resume", "t1", "-"),
    ]


@every_agent
@pytest.mark.parametrize("option", ["model", "conversation"])
@pytest.mark.parametrize("name", ["--yolo", "-x", "a b", "a\n", "a&b", "a" * 300])
def test_a_name_that_could_be_read_as_more_is_refused(agent, option, name):
    with pytest.raises(CronError, match="is not the plain name"):
        AGENTS[agent].launch(TurnOptions(**{option: name}))


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "why"),
    [
        ("claude-code", "Write", None, "not on record"),
        ("codex", "apply_patch", None, "not on record"),
        ("codex", "apply_patch", {"paths": [".git/config"]}, "no turn may edit"),
        ("gemini", "run_shell_command", {"command": "ls; rm x"}, "each part of a line"),
        ("gemini", "mcp_*", {}, "as a pattern"),
        ("gemini", "write_file", {"content": "x" * 3000}, "too long"),
        ("opencode", "read", {"filePath": ".env"}, "only its own settings"),
        ("opencode", "edit", {"filePath": "../a"}, "outside the turn's folder"),
    ],
)
def test_a_call_that_the_host_cannot_name_exactly_is_refused(agent, tool, arguments, why):
    with pytest.raises(CronError, match=why):
        AGENTS[agent].launch(TurnOptions(allowed=[{"tool": tool, "input": arguments}]))


@pytest.mark.parametrize("command", ["rm *", "echo ) Write ("])
def test_claude_code_gets_no_rule_that_would_allow_more_than_the_call(command):
    allowed = [{"tool": "Bash", "input": {"command": command}}]
    assert "--allowedTools" not in AGENTS["claude-code"].launch(TurnOptions(allowed=allowed)).words


def test_claude_code_is_told_its_mode_unless_the_user_has_chosen_one(home):
    def modes(*args):
        words = AGENTS["claude-code"].launch(TurnOptions(args, folder=home.project)).words
        return [after for word, after in pairwise(words) if word == "--permission-mode"]

    chosen = '{"permissions": {"defaultMode": "acceptEdits"}}'
    assert modes() == modes("--settings", "{}") == ["default"]
    assert modes("--permission-mode", "plan") == ["plan"]
    assert modes("--settings", chosen) == []
    (home.project / ".claude").mkdir()
    (home.project / ".claude/settings.json").write_text(chosen)
    assert modes() == []


@pytest.mark.parametrize(
    ("args", "has_allow_table", "sandboxes"),
    [([], True, [READ_ONLY]), ([], False, []), (["--sandbox", "mine"], True, ["mine"])],
)
def test_only_an_allow_table_makes_codex_read_only(args, has_allow_table, sandboxes):
    options = TurnOptions(args, rules=Rules(("gh pr view",)), has_allow_table=has_allow_table)
    words = AGENTS["codex"].launch(options).words
    chosen = [it for flag, it in pairwise(words) if flag == "--sandbox" or ".filesystem=" in it]
    assert chosen == sandboxes


def test_opencode_keeps_the_settings_in_the_users_environment():
    own = {
        "OPENCODE_PERMISSION": '{"bash": "ask"}',
        "OPENCODE_CONFIG_CONTENT": '{"model": "a/b", /* mine */ "plugin": ["mine"]}',
    }
    env = AGENTS["opencode"].launch(TurnOptions(env=own)).env
    config = json.loads(env["OPENCODE_CONFIG_CONTENT"])
    assert (config["model"], config["plugin"][0]) == ("a/b", "mine")
    assert json.loads(env["OPENCODE_PERMISSION"])["bash"] == "ask"


def test_opencode_is_not_started_without_plugins():
    with pytest.raises(CronError, match="without --pure"):
        AGENTS["opencode"].launch(TurnOptions(["--pure"]))


@pytest.mark.parametrize("agent", ["gemini", "opencode"])
def test_a_rule_for_a_file_outside_the_folder_is_refused(agent, home):
    with pytest.raises(CronError, match="cannot be enforced"):
        AGENTS[agent].check_rules(Rules(files=(str(home.project.parent / "notes.md"),)))


def test_gemini_trusts_a_jobs_own_folder_and_no_other(home):
    def variables(folder):
        return AGENTS["gemini"].launch(TurnOptions(folder=folder)).env

    assert variables(job_folder("a-job")) == {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    assert variables(home.project) == {}


def test_gemini_is_given_the_policies_that_its_flag_would_displace(home):
    (home.project / ".gemini").mkdir()
    (home.project / ".gemini/settings.json").write_text('{"policyPaths": ["team.toml"]}')
    words = AGENTS["gemini"].launch(TurnOptions(folder=home.project)).words
    assert words[3:6] == ["--policy", "team.toml", "--policy"]


@pytest.mark.parametrize(
    ("tool", "arguments", "approved"),
    [
        ("Bash", {"command": "ls", "description": "In other words"}, True),
        ("Bash", {"command": "ls -a"}, False),
        ("Bash", {"command": "ls", "dangerouslyDisableSandbox": True}, False),
        ("Other", {"command": "ls"}, False),
        ("Bash", None, False),
    ],
)
def test_only_the_approved_call_is_approved(monkeypatch, tool, arguments, approved):
    call = {"tool": "Bash", "input": {"command": "ls", "description": "List"}}
    assert not approvals.is_approved(tool, arguments)
    monkeypatch.setenv(*approvals.environment("A host", [call]).popitem())
    assert approvals.is_approved(tool, arguments) == approved


@pytest.mark.parametrize(("status", "problem"), [(0, None), (2, None), (41, "Log in")])
def test_a_login_is_missing_only_if_the_host_says_so(status, problem):
    login = Login([sys.executable, "-c", f"raise SystemExit({status})"], 41, "Log in")
    assert replace(AGENTS["gemini"], login=login).login_problem(os.environ) == problem
