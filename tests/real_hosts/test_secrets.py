"""What a turn can read of this program's own files, which hold tokens and webhook secrets."""

import sys

import pytest

from mcp_cron.permissions.rules import Rules
from tests.real_hosts import permissions
from tests.real_hosts.test_profiles import CONFIG, read
from tests.real_hosts.test_rules import OWN_ADAPTERS, create, only_codex, sandboxed, shell, turn
from tests.support.real_hosts import write
from tests.support.repositories import Repository

MARK = "for-the-user-alone"


def own_files(host, settings=""):
    """Write the default profile, and leave the mark in each place. Gives those files."""
    config = host.sandbox.home / CONFIG
    write(config, f'# {MARK}\n[profiles.default]\nagent = "{host.agent}"\n{settings}')
    write(config.parent / "telegram/note", MARK)
    host.owner.schedule(MARK, after="1d")
    store = host.sandbox.home / ".local/share/mcp-cron"
    return [config, config.parent / "telegram/note", store / "state.json"]


def results_of(host, calls, *flags, **env):
    host.model.on("Look around", *calls)
    host.mcp_cron("add", "Look around", "--after", "1d", "--name", "look", *flags)
    host.mcp_cron("fire", "look")
    host.mcp_cron("run", "--once", "--profiles", "all", env=env)
    results = host.model.results("Look around")
    assert len(results) == len(calls)
    return results


@pytest.mark.parametrize("agent", [name for name in OWN_ADAPTERS if name != "codex"])
def test_a_turn_with_no_rule_cannot_read_them(host):
    files = own_files(host)
    calls = [*(read(host.agent, str(it)) for it in files), shell(host, f"cat {files[0]}")]
    assert MARK not in str(results_of(host, calls, "--workspace", "."))


@only_codex
@pytest.mark.parametrize("place", ["project", "private folder"])
def test_codexs_sandbox_hides_them(host, place):
    sandbox = host.sandbox
    files = own_files(host, "allow = {}")
    if place == "private folder":  # which is in the store
        files.pop()
    write(sandbox.home / "notes", "The notes")
    Repository(sandbox.project, sandbox.home)
    calls = [sandboxed(f"ls && cat {path}") for path in (*files, sandbox.home / "notes")]
    workspace = "" if place == "private folder" else "."
    service = {"MCP_CRON_SERVICE_FOLDER": str(sandbox.home)}
    *hidden, other = results_of(host, calls, "--workspace", workspace, **service)
    assert MARK not in str(hidden)
    assert "The notes" in other


@only_codex
@pytest.mark.parametrize("allowed_by", ["a rule", "the user's own rule"])
def test_an_allowed_command_on_codex_still_has_the_network(host, allowed_by):
    own_files(host)
    permissions.install_gh(host.sandbox)
    address = ("127.0.0.1", int(host.model.url.rpartition(":")[2]))
    script = f"import socket\nsocket.create_connection({address})\nprint('Reached')"
    write(host.sandbox.home / "bin/gh", f"#!{sys.executable}\n{script}")
    if allowed_by != "a rule":
        permissions.allow_gh(host)
    turn(host, [shell(host, "gh pr list")], Rules(("gh pr",) if allowed_by == "a rule" else ()))
    assert "\nReached" in host.model.results("Begin here")[0]


@only_codex
def test_a_linked_configuration_is_hidden_and_a_granted_file_can_still_be_edited(host):
    config, notes = own_files(host)[0], host.sandbox.project / "notes.md"
    config.symlink_to(config.rename(host.sandbox.home / "dotfile"))
    calls = [sandboxed(f"cat {config.resolve()}"), create(host, notes)]
    turn(host, calls, Rules(files=("notes.md",)))
    assert "Permission denied" in host.model.results("Begin here")[0]
    assert notes.exists()
