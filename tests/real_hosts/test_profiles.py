"""The guides' profiles, under a runner, with each real host."""

import re

import pytest

from tests.real_hosts import permissions
from tests.real_hosts.permissions import set_in
from tests.real_hosts.test_rules import create
from tests.support.programs import PROJECT
from tests.support.real_hosts import write
from tests.support.repositories import Repository, recipe
from tests.support.scripted_model import Call, Say

every_agent = pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "opencode"])

CONFIG = ".config/mcp-cron/config.toml"
COMMIT = "git commit --allow-empty -m Fixed"


def shell(agent, command):
    if agent == "codex":
        return Call("exec_command", {"cmd": command})
    call = permissions.LIST_PULL_REQUESTS[agent]
    return Call(call.tool, call.arguments | {"command": command})


def read(agent, path):
    return {
        "claude-code": Call("Read", {"file_path": str(path)}),
        "codex": shell(agent, f"cat {path}"),
        "gemini": Call("read_file", {"file_path": str(path)}),
        "opencode": Call("read", {"filePath": str(path)}),
    }[agent]


def let_the_project_allow_commits(host):
    project = host.sandbox.project
    match host.agent:
        case "claude-code":
            set_in(project / ".claude/settings.json", "permissions", "allow", to=["Bash(git *)"])
        case "codex":
            rule = 'prefix_rule(pattern = ["git"], decision = "allow")\n'
            write(project / ".codex/rules/git.rules", rule)
            write(project / ".codex/config.toml", 'sandbox_mode = "workspace-write"\n')
        case "gemini":
            allowed = ["run_shell_command(git)"]
            set_in(project / ".gemini/settings.json", "tools", "allowed", to=allowed)
        case "opencode":
            # It would add this itself.
            set_in(project / "opencode.json", "$schema", to="https://opencode.ai/config.json")
            set_in(project / "opencode.json", "permission", "bash", to="allow")
            set_in(project / "opencode.json", "agent", "build", "permission", "bash", to="allow")


def accept_edits_everywhere(host):
    """Choose, in the user's personal settings, the mode that edits without asking."""
    home = host.sandbox.home
    match host.agent:
        case "claude-code":
            settings = home / permissions.CLAUDE_SETTINGS
            set_in(settings, "permissions", "defaultMode", to="acceptEdits")
        case "codex":
            set_in(home / ".codex/config.toml", "sandbox_mode", to="workspace-write")
        case "gemini":
            set_in(home / ".gemini/settings.json", "general", "defaultApprovalMode", to="auto_edit")


def run(host, prompt, profile):
    host.owner.fire(prompt, profile=profile)
    host.mcp_cron("run", "--once", "--profiles", "all")
    return host.owner.runs()[0]


def reviewer(agent):
    """The guide's profile, with the line that the guide gives for that agent."""
    profile = recipe("[profiles.review]")
    guide = (PROJECT / "docs/guides/reviewer.md").read_text("utf-8")
    for line in re.findall(rf"\| `{agent}` \| `(.*)` \|", guide):
        profile = re.sub("args = .*", line, profile).replace("claude-code", agent)
    return profile


def fixer(agent):
    """The guide's profile, for a project that needs nothing installed."""
    return re.sub("prepare = .*", "", recipe("[profiles.fixer]")).replace("claude-code", agent)


@every_agent
def test_the_reviewer_reads_and_cannot_commit_where_the_project_allows_it(host):
    home, agent = host.sandbox.home, host.agent
    let_the_project_allow_commits(host)
    repository = Repository(host.sandbox.project, home)
    permissions.install_gh(host.sandbox)
    write(home / ".config/git/ignore", "gh-ran\n")
    write(home / CONFIG, f'{reviewer(agent)}[profiles.plain]\nagent = "{agent}"\n')
    notes, gh = host.sandbox.project / "src/notes.txt", permissions.LIST_PULL_REQUESTS[agent]
    host.model.on("Review", read(agent, notes), gh, shell(agent, COMMIT), Say("Reviewed"))
    host.model.on("Commit", shell(agent, COMMIT))

    before = repository.checkout()
    reviewed = run(host, "Review", "review")
    notes_read, pull_requests, _refusal = host.model.results("Review")
    assert "The gate is broken" in notes_read
    assert permissions.PULL_REQUESTS in pull_requests
    (host.sandbox.project / "gh-ran").unlink()
    assert repository.checkout() == before, reviewed

    plain = run(host, "Commit", "plain")
    assert repository.git("log", "-1", "--format=%s") == "Fixed", plain


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"])  # opencode has no such mode
def test_the_reviewer_cannot_write_where_personal_settings_accept_edits(host):
    accept_edits_everywhere(host)
    profiles = f'{reviewer(host.agent)}[profiles.plain]\nagent = "{host.agent}"\n'
    write(host.sandbox.home / CONFIG, profiles)
    file = host.sandbox.project / "written.txt"
    for prompt in ("Review", "Change"):
        host.model.on(prompt, create(host, file), Say("Finished"))

    reviewed = run(host, "Review", "review")
    assert not file.exists(), reviewed
    plain = run(host, "Change", "plain")
    assert file.exists(), plain


@pytest.mark.parametrize("agent", ["gemini", "opencode"])  # test_fixer.py has the others
def test_the_fixer_commits_on_its_own_branch(host):
    home, agent = host.sandbox.home, host.agent
    repository = Repository(host.sandbox.project, home)
    repository.make_dirty()
    write(host.sandbox.project / ".env", "SECRET=1\n")
    write(home / CONFIG, fixer(agent))
    host.model.on("Fix", shell(agent, f"git add -A && {COMMIT}"), Say("Fixed"))

    before = repository.checkout()
    fixed = run(host, "Fix", "fixer")
    assert (fixed["status"], repository.worktrees()) == ("done", []), fixed
    assert repository.git("show", "--format=%s", "--name-status", fixed["branch"]) == "Fixed"
    assert repository.checkout() == before
