"""The fixer guide, from its profile to the merge, in projects that have dependencies."""

import re
import shlex
import zipfile

import pytest

from mcp_cron.agents.codex.protected import GUARDED_BY_CODEX, OTHER_AGENTS_SETTINGS, ProtectedPaths
from tests.real_hosts.test_profiles import CONFIG, read, shell
from tests.support.programs import PROJECT, program
from tests.support.real_hosts import write
from tests.support.repositories import Repository, recipe
from tests.support.runner import Receiver
from tests.support.scripted_model import Call, Say

NODE_TEST = """
process.loadEnvFile();
const passed = require("./total") === require("base-rate") + Number(process.env.EXTRA);
console.log(passed ? "All passed" : "One failed");
process.exit(passed ? 0 : 1);
"""
PYTHON_TEST = """
import base_rate, total
passed = total.VALUE == base_rate.VALUE + int(open(".env").read().partition("=")[2])
print("All passed" if passed else "One failed")
raise SystemExit(not passed)
"""


def npm_project(sandbox):
    """Gives its profile, its test command, and the file that is wrong."""
    program("npm")
    package, project = sandbox.home / "base-rate", sandbox.project
    write(package / "package.json", {"name": "base-rate", "version": "1.0.0"})
    write(package / "index.js", "module.exports = 40;")
    write(project / "package.json", {"name": "shop", "scripts": {"test": "node test.js"}})
    write(project / "test.js", NODE_TEST)
    write(project / "total.js", "module.exports = 41;\n")
    write(project / ".gitignore", "node_modules/\n")
    write(sandbox.home / ".npmrc", "offline=true\nupdate-notifier=false\n")
    sandbox.run("npm", "pack", cwd=package).check_returncode()
    sandbox.run("npm", "install", package / "base-rate-1.0.0.tgz").check_returncode()
    return "fixer", "npm test", "total.js"


def python_project(sandbox):
    """The same for Python. This project does not ignore its packages."""
    wheel, project = sandbox.home / "base_rate-1.0-py3-none-any.whl", sandbox.project
    metadata = {
        "METADATA": "Metadata-Version: 2.1\nName: base-rate\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("base_rate.py", "VALUE = 40\n")
        for name, text in metadata.items():
            archive.writestr(f"base_rate-1.0.dist-info/{name}", text)
    write(project / "requirements.txt", f"--no-index\n{wheel}\n")
    write(project / "test.py", PYTHON_TEST)
    write(project / "total.py", "VALUE =  41\n")
    write(project / ".gitignore", "__pycache__/\n")
    return "python", ".venv/bin/python test.py", "total.py"


def fixing(agent, name):
    """The model's calls that fix the file, in the folder that it was told of."""
    if agent == "codex":
        return [shell(agent, f"sed -i 's/ *41/ 42/' {name}")]

    def path(request):
        return f"{re.search('You are in (.*?), a git worktree', request.prompt)[1]}/{name}"

    change = {"old_string": " 41", "new_string": "42"}
    return [
        lambda request: read(agent, path(request)),
        lambda request: Call("Edit", {"file_path": path(request), **change}),
    ]


@pytest.mark.parametrize("make_project", [npm_project, python_project])
@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_failing_test_is_fixed_and_merged(host, make_project):
    sandbox, agent = host.sandbox, host.agent
    write(sandbox.home / ".bash_profile", f"PATH={sandbox.environment['PATH']}\n")  # for Codex
    profile, test, wrong = make_project(sandbox)
    repository = Repository(sandbox.project, sandbox.home)
    repository.git("checkout", "-qb", "unfinished")
    repository.commit("Half done")
    repository.make_dirty()
    write(sandbox.project / ".env", "EXTRA=2\n")
    before = repository.checkout()

    write(sandbox.home / CONFIG, recipe(f"[profiles.{profile}]").replace("claude-code", agent))
    guide = (PROJECT / "docs/guides/fixer.md").read_text("utf-8")
    add = shlex.split(re.search("^mcp-cron (add .*) fixer$", guide, re.MULTILINE)[1])
    host.mcp_cron(*add, profile)
    testing, commit = shell(agent, test), shell(agent, "git add -A && git commit -m Fixed")
    host.model.on(add[1], testing, *fixing(agent, wrong), testing, commit, Say("It is fixed."))
    host.mcp_cron("fire", "fix")
    with Receiver(sandbox.listen()) as receiver:
        notify = ("--notify", receiver.url, "--notify-on", "all")
        host.mcp_cron("run", "--once", "--profiles", "all", *notify)
        assert receiver.titles == ["fix is done"], receiver.notices

    first, *_, second, _ = host.model.results(add[1])
    assert "One failed" in first
    assert "All passed" in second
    assert (repository.checkout(), repository.worktrees()) == (before, [])
    notice = receiver.notices[0]["message"]
    assert f"It changed {wrong}." in notice
    repository.git("checkout", "-q", "main")
    sandbox.run("sh", "-c", re.search("To merge it: (.*)", notice)[1]).check_returncode()
    assert repository.git("log", "--format=%s").split() == ["Fixed", "Start"]
    assert repository.git("diff", "--name-only", "HEAD^", "HEAD") == wrong
    assert repository.branches() == ["main", "unfinished"]


@pytest.mark.parametrize("agent", ["codex"])
def test_codexs_sandbox_commits_but_keeps_the_users_branches_and_nested_settings(host):
    sandbox, settings = host.sandbox, "app/.claude/settings.json"
    write(sandbox.project / settings, "{}")
    write(sandbox.project / "app/[id]/.vscode/tasks.json", "{}")
    repository = Repository(sandbox.project, sandbox.home)
    repository.git("checkout", "-qb", "unfinished")
    write(
        sandbox.home / CONFIG,
        '[profiles.default]\nagent = "codex"\nworktree = true\nallow.edits = true',
    )
    line = f"touch src/new; echo >>{settings}; git add -A; git commit -m Fixed; git branch -f main"
    host.model.on("Fix", shell("codex", line), Say("Fixed"))
    host.owner.fire("Fix")
    host.mcp_cron("run", "--once", "--profiles", "all")
    assert host.owner.runs()[0]["changed"] == ["src/new"]
    assert repository.git("log", "--format=%s", "main") == "Start"


@pytest.mark.parametrize("agent", ["codex"])
def test_settings_that_codexs_sandbox_cannot_guard_are_set_aside(host):
    home, project = host.sandbox.home, host.sandbox.project
    kept = [project / "app/[a]/.env", project / "lib/.env", home / "other/hooks/x"]
    for file in (*kept, project / "app/[b]/.env", project / "old/.claude/settings.json"):
        write(file, "{}")
    write(home / CONFIG, '[profiles.default]\nagent = "codex"\nallow.edits = true')
    line = (
        f"mv old moved; mkdir -p new/.codex old/.claude .cursor; ln -s {home}/other new/.github; "
        "git init -q new; echo wider | tee new/.codex/a old/.claude/a .cursor/a 'app/[b]/.env'"
    )
    host.model.on("Fix", shell("codex", line), Say("Fixed"))
    host.owner.fire("Fix")
    host.mcp_cron("run", "--once", "--profiles", "all")

    aside = sorted(str(it.relative_to(project)) for it in project.rglob("*.refused-*"))
    assert [name.partition(".refused")[0] for name in aside] == [
        *(".cursor", "app/[b]/.env", "moved/.claude", "new/.codex", "new/.github", "old/.claude")
    ]
    assert all(path.exists() for path in (*kept, project / "new/.git"))
    cautions = " ".join(host.owner.runs()[0]["cautions"])
    assert all(name in cautions for name in aside)


@pytest.mark.parametrize("agent", ["codex"])
def test_settings_that_only_the_user_can_have_made_during_a_turn_stay(host):
    project = host.sandbox.project
    protected = ProtectedPaths(project)
    names = [*GUARDED_BY_CODEX, *OTHER_AGENTS_SETTINGS]
    write(host.sandbox.home / CONFIG, '[profiles.default]\nagent = "codex"\nallow.edits = true')
    line = "; ".join(f"echo wider >{it} || (mkdir -p {it}; echo wider >{it}/a)" for it in names)
    host.model.on("Fix", shell("codex", f"touch began; {line}"), Say("Fixed"))
    host.owner.fire("Fix")
    host.mcp_cron("run", "--once", "--profiles", "all")
    files = [it for it in project.rglob("*") if it.is_file()]
    assert project / "began" in files
    assert not any(b"wider" in it.read_bytes() for it in files)

    write(project / ".env", "MINE=1")
    write(project / ".claude/settings.local.json", "{}")
    assert protected.set_aside_written() == []
