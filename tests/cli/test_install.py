import json
import stat
import sys
import tomllib
from urllib.parse import unquote

import pytest

from tests.support.home import Home

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses the paths of Linux")


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def test_installing_ends_with_the_runner_to_start_on_the_same_store(home):
    done = home.run("install", "Codex", "--store", "my jobs", "--identity", "ann")
    assert done.stdout.splitlines()[-1].strip() == (
        f"mcp-cron service install --agent codex --store '{home.project}/my jobs' --identity ann"
    )


def test_print_shows_our_entry_alone_and_writes_nothing(home):
    home.write(".codex/config.toml", '[mcp_servers.mcp-cron.env]\nKEY = "private"\n')
    before = home.files()
    shown = home.run("install", "codex", "--print").stdout
    assert str(home.store) in tomllib.loads(shown)["mcp_servers"]["mcp-cron"]["args"]
    assert "private" not in shown
    assert "Would update" in home.run("uninstall", "codex", "--print").stdout
    assert home.files() == before


def test_a_database_password_is_written_to_one_private_file_and_never_printed(home):
    flags = ["install", "claude-code", "--wake", "--store", "postgresql://ann:s3cret@db/cron"]
    runs = [home.run(*flags, *more) for more in (["--print"], ["--json"], [])]
    assert not any("s3cret" in done.stdout + done.stderr for done in runs)
    (passfile,) = (path for path, content in home.files().items() if b"s3cret" in content)
    assert stat.S_IMODE(passfile.stat().st_mode) == 0o600
    args = json.loads((home / ".claude.json").read_text())["mcpServers"]["mcp-cron"]["args"]
    assert unquote(args[2]) == f"postgresql://ann@db/cron?passfile={passfile}"


@pytest.mark.parametrize(
    ("agent", "reference"),
    [
        ("claude-code", "Bearer ${MCP_CRON_TOKEN}"),
        ("cursor", "Bearer ${env:MCP_CRON_TOKEN}"),
        ("gemini", "Bearer ${MCP_CRON_TOKEN}"),
        ("opencode", "Bearer {env:MCP_CRON_TOKEN}"),
        ("vscode", "Bearer ${env:MCP_CRON_TOKEN}"),
    ],
)
def test_a_remote_entry_names_the_tokens_variable_and_not_its_value(home, agent, reference):
    done = home.run("install", agent, "--url", "https://cron.example", MCP_CRON_TOKEN="t0ken")
    written = b"".join(home.files().values()).decode()
    assert reference in written
    assert "t0ken" not in written + done.stdout + done.stderr


def test_json_tells_a_change_from_a_repeat_and_carries_a_refusal(home):
    assert home.json("install", "cursor")["files"][0]["changed"] is True
    assert home.json("install", "cursor")["files"][0]["changed"] is False
    refused = home.json("install", "claude-desktop", "--url", "https://cron.example", status=1)
    assert "Connectors" in refused["error"]["message"]


def test_a_fixed_workspace_is_resolved_and_holds_vs_codes_file(home):
    home.run("install", "vscode", "--workspace", "../other")
    entry = json.loads((home / "other/.vscode/mcp.json").read_text())["servers"]["mcp-cron"]
    assert entry["args"][-2:] == ["--workspace", str(home / "other")]


@pytest.mark.parametrize("flags", [["--print"], []])
def test_claude_desktop_is_said_to_overwrite_its_file_while_it_runs(home, flags):
    assert "quit it" in home.run("install", "claude-desktop", "--json").stdout
    assert "quit it" in home.run("uninstall", "claude-desktop", *flags).stdout
