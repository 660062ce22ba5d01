"""What an idle runner, and `list`, have no use for. Each costs from 1 MB to 30."""

import subprocess

from tests.support.programs import MCP_CRON

UNUSED = {"mcp", "httpx2", "psutil", "http.client", "yaml", "tomlkit", "holidays", "apprise"}


def imported_by(site, *arguments):
    ended = subprocess.run(
        [MCP_CRON, *arguments, *site.flags],
        env=site.home.env | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "mcp_cron.service.service" in imported
    return imported


def test_a_runner_with_nothing_due_imports_no_library_that_it_does_not_use(site):
    site.tools.timer(after="30d")
    profiles = '[profiles.default]\nagent = "claude-code"\n[profiles.other]\nagent = "codex"\n'
    site.home.write(".config/mcp-cron/config.toml", profiles)
    assert not imported_by(site, "run", "--once", "--profiles", "all") & UNUSED


def test_list_imports_no_event_loop_and_no_agent(site):
    site.tools.timer(after="30d")
    assert not imported_by(site, "list") & {*UNUSED, "asyncio", "filelock", "mcp_cron.agents.host"}
