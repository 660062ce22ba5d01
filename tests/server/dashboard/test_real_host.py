"""`mcp-cron ui` on the runs of a real Claude Code, whose model is scripted."""

import pytest
from playwright.sync_api import expect

from tests.real_hosts import permissions
from tests.real_hosts.conftest import host
from tests.real_hosts.test_turns import shell
from tests.support.browser import follow, local_dashboard, press
from tests.support.scripted_model import Say

__all__ = ["host"]


@pytest.mark.parametrize("agent", ["claude-code"])
def test_a_denied_call_is_seen_and_allowed_and_its_result_read(host, page):
    permissions.ask_before_commands(host)
    host.model.on("I approve", shell(host, "touch one"), Say("## Made\n\nThe file is **there**."))
    host.model.on("Begin", shell(host, "touch one"))
    host.owner.fire("Begin")
    assert host.run_due()["status"] == "blocked"
    store = host.sandbox.home / ".local/share/mcp-cron"

    with local_dashboard(store, env=host.sandbox.environment) as (_, address):
        page.goto(address)
        follow(page.locator(".concerns"), "Begin")
        expect(page.locator(".calls")).to_contain_text('"command": "touch one"')
        press(page, "Allow…")
        assert not (host.sandbox.project / "one").exists()
        press(page, "Allow once")

        expect(page.get_by_role("article").get_by_role("heading")).to_have_text("Made")
        expect(page.locator(".steps")).to_contain_text("touch one")
        expect(page.locator(".facts")).to_contain_text("Cost")
    assert (host.sandbox.project / "one").exists()
