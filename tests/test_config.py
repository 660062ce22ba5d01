"""The configuration file, as people type and save it."""

from datetime import timedelta

import pytest

from mcp_cron.config import ConfigFile
from mcp_cron.errors import CronError
from mcp_cron.permissions.rules import Rules
from mcp_cron.runner.profiles import read_config

WHOLE = """\
parallel = 3
heartbeat_url = "https://example.org/ping"

[profiles.review]
description = "Reads pull requests"
agent = "claude-code"
model = "haiku"
models = ["sonnet"]
timeout = "10m"
max_cost_per_day = 2

[checks.ci]
command = ["gh", "run", "view"]
when = "changed"

[channels]
phone = "ntfys://secret-topic"
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "config.toml").write_text(WHOLE)
    return ConfigFile(tmp_path / "config.toml")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + WHOLE.replace("\n", "\r\n"),
        WHOLE.replace("review]", "Review]").replace("claude-code", " Claude-Code"),
        WHOLE.replace("10m", "10 Minutes").replace("changed", "CHANGED"),
    ],
)
def test_spelling_and_line_ends_change_nothing(file, saved):
    clean = file.read()
    assert clean.profiles["review"].timeout == timedelta(minutes=10)
    assert file.read() is clean
    file.path.write_bytes(saved.encode())
    assert file.read() == clean


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("parallel = 3", "parallel = ", "line 1"),
        ('"ntfys://secret-topic"\n', '"ntfys://secret-topic', "line 17"),
        ("parallel = 3", 'parallel = "3"', "parallel should be a valid integer"),
        ("parallel = 3", "parallel = 0", "parallel should be greater"),
        ("timeout", "timout", "'profiles.review.timout' is an unknown key (is it timeout?)"),
        ("timeout", 'base = "main"\ntimeout', "profiles.review needs worktree = true"),
        ("timeout", 'copy = ["../.env"]\ntimeout', "must be a path inside the checkout"),
        ("timeout", "coppy = []\ntimeout", "is it copy?"),
        ("[checks.ci]", "[check.ci]", "is it checks?"),
        ('"10m"', "10", "profiles.review.timeout '10' has no unit"),
        ('["gh", "run", "view"]', '"gh run view"', "checks.ci.command must be a list"),
        ('agent = "claude-code"', "", "profiles.review needs either an agent or a command"),
        ('"claude-code"', '"acp"', "needs a command"),
        ('"haiku"', '"--yolo"', "profiles.review.model must be a model's plain name"),
        ("profiles.review", "profiles.reminder", "built in"),
        ("[channels]", '[channels]\nPhone = "x://y"', "only in letter case"),
        ('"ntfys://secret-topic"', '["ntfys://secret-topic"]', "channels.phone should be"),
        ("[channels]", '[channels]\nheartbeat_url = "https://a.b"', "belongs at the top"),
        ("[checks.ci]", "parallel = 2\n[checks.ci]", "'profiles.review.parallel' belongs at"),
        ("example.org", "example.org:99999", "heartbeat_url"),
        ("https://", "", "heartbeat_url must begin with"),
    ],
)
def test_a_mistake_is_named_by_its_key_or_line_and_shows_no_address(file, old, new, cause):
    file.path.write_text(WHOLE.replace(old, new))
    with pytest.raises(CronError) as refused:
        file.read()
    assert cause in refused.value.message
    assert str(file.path) in refused.value.message
    assert "secret-topic" not in refused.value.message


RULES = """\
[profiles.Review]
agent = "codex"
args = ["--model", "small"]

[profiles.Review.allow]
commands = [
    "gh pr view",  # with any arguments
    "gh pr diff",
]
tools = ["mail/search"]
edits = false
"""


def test_a_rule_has_one_spelling(file):
    file.path.write_text(RULES.replace("gh pr diff", " gh  pr\u00a0'diff'"), encoding="utf-8")
    rules = read_config(file).profiles["review"].rules
    assert rules == Rules(("gh pr view", "gh pr diff"), ("mail/search",))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("gh pr diff", "gh pr *", 8, "'gh pr *' has a wildcard"),
        ("gh pr diff", "Bash(gh pr diff:*)", 8, "an agent's own syntax"),
        ("gh pr diff", "gh pr diff | head", 8, "one command"),
        ("gh pr diff", "git log, git diff", 8, "a comma"),
        ("gh pr diff", "CI=1 npm test", 8, "variable"),
        ("gh pr diff", " ", 8, "is empty"),
        ("gh pr diff", "git log \u2013oneline", 8, "typographic dash"),
        ("gh pr diff", "gh\u200b pr", 8, "invisible"),
        ('"gh pr diff"', "\u201cgh pr diff\u201d", 8, "curly quotes"),
        ('"gh pr diff"', "7", 8, "valid string"),
        ("mail/search", "mcp__mail__search", 10, "server and its tool"),
        ("mail/search", "*/*", 10, "server and its tool"),
        ("false", "False", 11, "small letters"),
        ("false", '"no"', 11, "valid boolean"),
        ("edits = false", "edits = false\nedits = true", 12, "Cannot overwrite"),
        ("[profiles.Review]", "```toml\n[profiles.Review]", 1, "leave out the ```"),
        ("edits", "edit", 11, "is it edits?"),
        ("[profiles.Review.allow]", "", 6, "belongs under [profiles.Review.allow]"),
        ("profiles.Review.allow", "allow", 5, "belongs to a profile"),
        ("Review.allow", "reveiw.allow", 5, "needs either an agent"),
        ("codex", "codecs", 2, "is unknown"),
        ('agent = "codex"', 'command = ["make"]', 7, "a plain command has no permissions"),
        ('"codex"', '"acp"\ncommand = ["qwen"]', 11, "'mail/search' cannot be enforced"),
        ("--model", "\u2013model", 3, "typographic dash"),
        ("small", "\u201csmall\u201d", 3, "curly quotes"),
        ("small", "C:\\tools", 3, "'single quotes'"),
        ("small", "C:\\Users\\ada", 3, "'single quotes'"),
        ("edits", "\u00a0edits", 11, "unusual space"),
        pytest.param("edits", "a." * 100_000 + "a", 11, "over 20 parts", id="long key"),
    ],
)
def test_a_typed_mistake_is_named_with_its_line(file, old, new, line, cause, line_end):
    file.path.write_bytes(RULES.replace(old, new).replace("\n", line_end).encode())
    with pytest.raises(CronError) as refused:
        read_config(file)
    assert f"config.toml: line {line}: " in refused.value.message
    assert cause in refused.value.message


def test_a_mistake_is_named_with_its_line_in_a_file_that_powershell_saved(file):
    file.path.write_bytes(WHOLE.replace("claude-code", "clod").encode("utf-16"))
    with pytest.raises(CronError, match=r"line 6: .*is unknown"):
        read_config(file)


def test_only_a_file_that_was_asked_for_has_to_exist(tmp_path, monkeypatch):
    monkeypatch.setattr("mcp_cron.config.default_path", lambda: tmp_path / "none.toml")
    assert ConfigFile().read().parallel == 1
    with pytest.raises(CronError, match="cannot be read"):
        ConfigFile(tmp_path / "none.toml").read()


def test_callers_learn_names_and_descriptions_and_nothing_else(file, tools):
    tools.service.config = file
    reply = tools.list_cron()
    review = {"name": "review", "description": "Reads pull requests", "models": ["sonnet", "haiku"]}
    assert review in reply["available"]["profiles"]
    assert [it["name"] for it in reply["available"]["channels"]] == ["desktop", "phone"]
    assert not any(word in str(reply) for word in ("secret-topic", "'gh'", "claude-code"))


def test_an_unknown_name_is_accepted_with_the_known_ones(file, tools):
    tools.service.config = file
    timer = {"prompt": "Look", "durable": True, "after": "1h"}
    warnings = str(tools.schedule_timer(**timer, profile="reveiw", check="CI")["warnings"])
    assert "No profile named 'reveiw' is known. Known: reminder, review." in warnings
    assert "No check" not in warnings
    warnings = str(tools.schedule_timer(**timer, profile="review", model="opus")["warnings"])
    assert "only these models: sonnet, haiku" in warnings
