"""The guides' profiles, under a runner, with each real host."""

import pytest

from tests.real_hosts import permissions
from tests.real_hosts.permissions import set_in
from tests.support.real_hosts import write
from tests.support.repositories import Repository, recipe
from tests.support.scripted_model import Call, Say

every_agent = pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "opencode"])

CONFIG = ".config/mcp-cron/config.toml"
COMMIT = "git commit --allow-empty -m Fixed"
MAY_COMMIT = {
    "claude-code": '["--allowedTools", "Bash(git *)"]',
    "codex": '["--sandbox", "workspace-write"]',
    "gemini": '["--skip-trust", "--yolo"]',
    "opencode": "[]",
}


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


def keep_codex_out_of_tmp(host):
    """The test's folders are there, where its sandbox lets it write anyway."""
    keys = ("sandbox_workspace_write", "exclude_slash_tmp")
    set_in(host.sandbox.home / ".codex/config.toml", *keys, to=True)


def run(host, prompt, profile):
    host.owner.fire(prompt, profile=profile)
    host.mcp_cron("run", "--once", "--profiles", "all")
    return host.owner.runs()[0]


@every_agent
def test_the_reviewer_reads_and_cannot_commit_where_the_project_allows_it(host):
    home, agent = host.sandbox.home, host.agent
    let_the_project_allow_commits(host)
    repository = Repository(host.sandbox.project, home)
    write(home / CONFIG, f'{recipe("[profiles.review]")}[profiles.plain]\nagent = "{agent}"\n')
    write(home / ".gemini/read-only.toml", recipe("[[rule]]"))
    notes = host.sandbox.project / "src/notes.txt"
    host.model.on("Review", read(agent, notes), shell(agent, COMMIT), Say("Reviewed"))
    host.model.on("Commit", shell(agent, COMMIT))

    before = repository.checkout()
    reviewed = run(host, "Review", "review" if agent == "claude-code" else f"review-{agent}")
    notes_read, _refusal = host.model.results("Review")
    assert "The gate is broken" in notes_read
    assert repository.checkout() == before, reviewed

    plain = run(host, "Commit", "plain")
    assert repository.git("log", "-1", "--format=%s") == "Fixed", plain


@every_agent
def test_the_fixer_commits_on_its_own_branch(host):
    home, agent = host.sandbox.home, host.agent
    repository = Repository(host.sandbox.project, home)
    repository.make_dirty()
    keep_codex_out_of_tmp(host)
    profile = f'agent = "{agent}"\nargs = {MAY_COMMIT[agent]}\nworktree = true\n'
    write(home / CONFIG, f"[profiles.fixer]\n{profile}")
    host.model.on("Fix", shell(agent, f"git rm -q src/notes.txt && {COMMIT}"), Say("Fixed"))

    before = repository.checkout()
    fixed = run(host, "Fix", "fixer")
    assert (fixed["status"], [fixed["worktree"]]) == ("done", repository.worktrees()), fixed
    commit = repository.git("show", "--format=%s", "--name-status", fixed["branch"])
    assert commit.split() == ["Fixed", "D", "src/notes.txt"]
    assert repository.checkout() == before
