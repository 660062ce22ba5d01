"""Which profiles the last good configuration file may still serve."""

import tomllib

import pytest

from mcp_cron.config import Config
from mcp_cron.runner.profiles import withheld_profiles

GOOD = """\
parallel = 2

[profiles.review]
agent = "codex"

[profiles.review.allow]
commands = [
    "gh pr view",
    "git push",
]

[profiles.fixer]
agent = "claude-code"
args = ["--allowedTools", "Bash"]

[profiles.plain]
agent = "codex"

[profiles.other]
agent = "acp"
command = ["other", "--yolo"]

[profiles.script]
command = ["report", "--all"]
"""
PROFILES = Config.model_validate(tomllib.loads(GOOD)).profiles


@pytest.mark.parametrize(
    ("old", "new", "withheld"),
    [
        ("parallel", "paralel", set()),
        ("= 2", "= = 2", set()),
        ('agent = "claude-code"', 'agnet = "claude-code"\n# A remark', set()),
        ("[profiles.plain]", "[channels]\nphone = ntfy://\n[profiles.plain]", set()),
        ('    "git push",\n]', "", {"review"}),
        ('"git push"', '"git status', {"review"}),
        ("review.allow]", "review.alow]", {"review"}),
        ('"Bash"]', '"Read"', {"fixer"}),
        ("args", "arsg", {"fixer"}),
        ("[profiles.plain]", "[profiles.plain]\nworktree = yes", {"plain"}),
        ("[profiles.plain]", "[profiles.plain]\nallow = { edits = no }", {"plain"}),
        ("[profiles.plain]", "[profiles.plain.allow\n[profiles.plain]", {"plain"}),
        ("[profiles.plain]", "[profiles.plain]\nworktre = true", {"plain"}),
        ("[profiles.plain]", "[profiles.plain]\nsandbox = 'read-only'", {"plain"}),
        ("[profiles.plain]", "[profile.plain.allow\n[profiles.plain]", {"plain"}),
        ("[profiles.plain]", "[allow]\nedits = false\n[profiles.plain]", set(PROFILES)),
        ("[profiles.plain]", "[profiles.plain]\ncolour = 'blue'", set()),
        ("[profiles.plain]", "[profiles.plain]\nmodle = 'x'", set()),
        ('"Bash"]', '"Bash"]\nnonsense', set()),
        (', "--yolo"]', "", {"other"}),
        (', "--all"]', "", set()),
        (GOOD, "nonsense", {"review", "fixer", "other"}),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_profile_is_withheld_only_if_its_permissions_were_touched(old, new, withheld, line_end):
    broken = GOOD.replace(old, new).replace("\n", line_end)
    assert withheld_profiles(PROFILES, GOOD.encode(), broken.encode()) == withheld


@pytest.mark.parametrize(
    "good",
    [
        'profiles.a.agent = "codex"\nprofiles.A.args = ["wide"]',
        '[profiles]\na = { agent = "codex", args = ["wide"] }',
        'profiles = { a = { agent = "codex", args = ["wide"] } }',
        "[profiles.'a']\nworktree = true\nprepare = ['sh', '-c', '''\nMODE=wide\n''']",
    ],
)
def test_a_change_is_found_however_the_profile_is_written(good):
    broken = good.replace("wide", 'narrow"')
    profiles = {"a": PROFILES["plain"]}
    assert withheld_profiles(profiles, good.encode(), broken.encode()) == {"a"}
