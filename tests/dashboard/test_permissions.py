"""Allowing, grants and logs in `mcp-cron ui`, beside a real runner whose agent is a script."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from mcp_cron.agenda.caller import Caller, Capabilities, Named
from mcp_cron.agenda.records import event_of
from mcp_cron.cli.serving import open_service
from mcp_cron.dashboard import actions, data
from mcp_cron.dashboard.viewer import Viewer
from tests.runner.conftest import site
from tests.runner.test_trying import command, install_agent_and_job, unattended, wants
from tests.support.browser import follow, local_dashboard, open_job, press
from tests.support.waiting import until

__all__ = ["site"]


def test_a_rule_is_granted_once_kept_through_an_edit_and_revoked(site, page, monkeypatch):
    job = install_agent_and_job(site)
    wants(site, "gh pr view 12")
    blocked = unattended(site, job)["event_id"]
    site.home.enter(monkeypatch)
    with local_dashboard(site.store) as (_, address):
        page.goto(address)
        follow(page, "Answer reviews")
        expect(page.locator(".rules")).to_contain_text("gh pr list ...")
        press(page, "Always allow…")
        press(page, "Always allow")
        expect(page.get_by_role("group", name="You allowed")).to_contain_text("gh pr view 12")
        expect(page.get_by_role("button", name="Allow once")).to_have_count(0)
        site.once(None, "--profiles", "all")
        expect(page.get_by_role("article").last).to_have_text("The review")

        told = command(site, "runs", blocked).stdout
        assert told.index("I was denied") < told.index("The review") < told.index("Approved")
        thread = json.loads(command(site, "runs", blocked, "--json").stdout)["thread"]
        assert [(run["status"], run["attempts"]) for run in thread] == [("blocked", 1), ("done", 1)]

        follow(page, "Overview")
        follow(open_job(page, "reviews"), "Edit")
        page.get_by_label("Prompt").fill("Review again")
        press(page, "Save changes")
        press(page, "Save, and keep it")
        expect(page.locator("#detail .rules")).to_contain_text("gh pr view ...")
        assert unattended(site, job)["status"] == "done"

        press(page, "Revoke…")
        press(page, "Revoke")
        expect(page.locator("#detail .rules")).to_have_count(0)
        assert unattended(site, job)["status"] == "blocked"


@pytest.fixture
def owner(site, monkeypatch):
    site.home.enter(monkeypatch)
    service = open_service(str(site.store))
    site.callback(service.store.close)
    return Viewer(service, site.tools.caller, own_store=str(site.store))


def test_a_run_is_allowed_only_once(site, owner):
    job = install_agent_and_job(site)
    wants(site, "touch notes")
    request = json.dumps({"event_id": unattended(site, job)["event_id"]})

    with ThreadPoolExecutor() as threads:
        attempts = [threads.submit(actions.act, owner, "allow", request) for _ in range(2)]

    [refusal] = filter(None, (attempt.exception() for attempt in attempts))
    assert "answered already" in str(refusal)
    assert site.statuses() == ["blocked", "waiting"]


def test_an_approval_waits_for_a_runner_on_the_machine_that_has_it_on_record(site, owner):
    job = install_agent_and_job(site)
    wants(site, "touch notes")
    blocked = unattended(site, job)["event_id"]
    site.start(None, "--profiles", "all")
    until(lambda: site.tools.service.presence.consumers("default"))
    with ThreadPoolExecutor() as pool:  # as in a server; the browser's event loop has this thread
        pool.submit(actions.act, owner, "allow", json.dumps({"event_id": blocked})).result()
    until(lambda: site.statuses() == ["blocked", "done"])

    [reply] = [run for run in site.tools.agenda.runs if run.reply_to]
    elsewhere = Capabilities(profiles=(Named("default"),))
    assert not Caller(runner=True, capabilities=elsewhere).takes(event_of(reply))


def test_only_the_machines_owner_reads_a_failed_runs_log(site, owner):
    event = site.fire()
    site.once("echo first; echo broken >&2; exit 1")
    member = Viewer(owner.service, owner.caller, url="https://a.test/mcp")

    own, others = (data.read(it, "run", {"id": event["event_id"]}) for it in (owner, member))

    assert {"first", "broken"} <= set(own["contents"][0]["log"].split())
    assert others["contents"][0]["log"] is None
