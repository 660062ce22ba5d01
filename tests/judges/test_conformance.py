"""The official conformance scenarios that need no fixture tools, and the Inspector."""

import json
import re

import pytest

from mcp_cron.server.tools import TOOLS
from tests.support.http import serving
from tests.support.programs import MCP_CRON, program

BOTH = ["tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"]
SCENARIOS = {
    "2025-11-25": [
        *BOTH,
        "server-sse-multiple-streams",
        "server-initialize",
        "server-session-lifecycle",
        "ping",
    ],
    "2026-07-28": [
        *BOTH,
        "server-sse-multiple-streams",
        "http-header-validation",
        "sep-2164-resource-not-found",
        "caching",
        "server-stateless",
    ],
}
BAD = ("FAILURE", "WARNING")
NEED_FIXTURE_TOOLS = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
}


@pytest.fixture(scope="module")
def open_server(tmp_path_factory):
    """The conformance suite sends no token."""
    with serving(tmp_path_factory.mktemp("store"), "--no-auth") as server:
        yield server


@pytest.mark.parametrize(
    ("version", "scenario"), [(version, it) for version in SCENARIOS for it in SCENARIOS[version]]
)
def test_a_conformance_scenario(open_server, run, tmp_path, version, scenario):
    flags = "--scenario", scenario, "--spec-version", version, "--timeout", "120000"
    done = run(
        program("conformance"), "server", "--url", f"{open_server.url}/mcp", *flags, "-o", "."
    )
    reports = list(tmp_path.glob("*/checks.json"))
    assert reports, done.stdout + done.stderr
    checks = json.loads(reports[0].read_text())
    failed = {it["id"]: it.get("errorMessage") for it in checks if it["status"] in BAD}
    assert failed.keys() == (NEED_FIXTURE_TOOLS if scenario == "server-stateless" else set()), (
        failed
    )
    assert any(check["status"] == "SUCCESS" for check in checks)


@pytest.mark.parametrize("era", ["legacy", "modern"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_inspector_in_strict_mode(server, token, run, tmp_path, transport, era):
    where = {
        "stdio": [MCP_CRON, "-e", f"MCP_CRON_STORE={tmp_path / 'store'}"],
        "http": [f"{server.url}/mcp", "--header", f"Authorization: Bearer {token}"],
    }[transport]
    flags = "--protocol-era", era, "--method", "tools/list", "--strict", "--connect-timeout", "0"
    done = run(program("mcp-inspector"), "--cli", *where, *flags)
    assert done.returncode == 0, done.stderr
    # The only warning is of the type lists that let an optional argument be null.
    nullable = re.findall(r'Issue: `type` is an array \(\["\w+","null"\]\)', done.stderr)
    assert done.stderr.count("Path: ") == len(nullable)
    assert {tool["name"] for tool in json.loads(done.stdout)["tools"]} >= TOOLS.keys()
