"""A runner that works for a server, and one on PostgreSQL."""

import signal
import sys
from pathlib import Path

import pytest

from mcp_cron.agenda.limits import WHOLE_RESULT_BYTES
from mcp_cron.text import CUT_MARK
from tests.support.http import serving
from tests.support.programs import MCP_CRON
from tests.support.proxy import Proxy
from tests.support.runner import HOLD, HOLD_BY_PROMPT, is_gone, works_for
from tests.support.waiting import until

CALL_CANCEL = """
from os import environ
from mcp_cron.cli.through_server import call_tool
call_tool(environ["MCP_CRON_URL"], "cancel_cron", job_id=environ["MCP_CRON_JOB_ID"])
"""


@pytest.mark.parametrize("source", ["remote", "postgres"])
def test_turns_batches_logs_notices_and_the_ceiling(request, source, receiver):
    site = request.getfixturevalue(source)
    first = site.fire(name="first", deliver="background", workspace=site.home.folder)
    batch = [site.fire(prompt=prompt, priority="low") for prompt in "abc"]
    site.fire(deliver="foreground")
    flags = ["--batch", 2, "--max-turns-per-day", 2, "--notify", receiver.url]
    script = 'grep -c Scheduled; [ "$PWD" != "$HOME" ] || { echo $MCP_CRON_IDENTITY >&2; exit 77; }'
    site.once(script, *flags)
    site.once(script, *flags[:4])
    run = site.run_of(first)
    assert (run["status"], run["result"]) == ("blocked", f"1\n\n{site.tools.caller.identity}")
    assert Path(run["log"]).read_text()
    assert Path(run["log"]).is_relative_to(site.home.folder)
    assert [site.run_of(event)["result"] for event in batch] == ["2", "2", None]
    assert sorted(receiver.titles) == ["The daily limit of turns is reached", "first was blocked"]


@pytest.mark.parametrize("source", ["remote", "postgres"])
def test_a_profile_that_is_added_its_turns_details_and_its_outage(request, source):
    site = request.getfixturevalue(source)
    offline = '{"is_error": true, "api_error": "connection_failed"}'
    site.agent(f"grep -q Offline && echo '{offline}' || answer")
    site.configure("")
    event, runner = site.fire(profile="a"), site.start(None, "--profiles", "all")
    until(lambda: site.tools.service.presence.consumers(site.tools.caller.identity))
    site.configure("[profiles.a]\nagent = 'claude-code'")
    run = site.awaited(event, "done")
    assert (run["usage"]["cost_usd"], run["conversation"]["id"]) == (0.25, "c1")
    [step] = site.tools.service.history(site.tools.caller).steps(event["event_id"])
    assert step["text"] == "Fine"
    event = site.fire(prompt="Offline", profile="a")
    until(lambda: site.run_of(event)["reason_code"] == "outage")
    site.stop(runner)


@pytest.mark.parametrize("source", ["remote", "postgres"])
def test_an_interrupt_a_cancel_and_a_stop(request, source):
    site = request.getfixturevalue(source)
    runner = site.start(HOLD, "--interrupt")
    until(lambda: site.tools.service.presence.consumers(site.tools.caller.identity))
    low = site.fire()
    interrupted = site.held()
    high = site.fire(priority="high")
    cancelled = site.held()
    assert is_gone(interrupted)
    site.tools.cancel_cron(job_id=high["job_id"])
    stopped = site.held()
    assert is_gone(cancelled)
    site.stop(runner)
    assert is_gone(stopped)
    assert site.run_of(high)["status"] == "cancelled"
    assert (site.run_of(low)["status"], site.run_of(low)["attempts"]) == ("waiting", 2)


@pytest.mark.parametrize("caller", ["command", "agent"])
def test_a_turn_that_cancels_its_job_on_the_server_may_finish(remote, caller):
    # An agent's MCP client says nothing of its turn, but sends the token that it was given.
    as_agent = f"MCP_CRON_EVENT_ID= {sys.executable} -c '{CALL_CANCEL}'"
    cancel = as_agent if caller == "agent" else f'{MCP_CRON} cancel "$MCP_CRON_JOB_ID" >&2'
    script = f"{cancel}; sleep 2; "
    remote.agent(script + "answer")
    event = remote.fire()
    if caller == "agent":
        remote.once(None, "--agent", "claude-code")
    else:
        remote.once(script + "echo Fine")
    run = remote.run_of(event)
    assert (run["status"], run["result"]) == ("done", "Fine")
    assert remote.tools.list_cron()["jobs"] == []


def test_a_turn_for_a_server_adds_no_job_to_this_machines_store_by_mistake(remote):
    event = remote.fire()
    remote.once(f"{MCP_CRON} add Later --after 1h 2>&1")
    run = remote.run_of(event)
    assert run["status"] == "failed"
    assert "jobs are on a server" in run["result"]


@pytest.mark.parametrize("source", ["site", "remote"])
def test_a_result_is_whole_up_to_the_limit_and_visibly_cut_beyond(request, source):
    site = request.getfixturevalue(source)
    whole, longer = (site.fire(prompt=str(WHOLE_RESULT_BYTES + more)) for more in (0, 50_000))
    site.once(r"read _ size; head -c $size /dev/zero | tr '\0' '\033'")  # six bytes each, in JSON
    assert site.whole_result(whole) == "\x1b" * WHOLE_RESULT_BYTES
    assert site.whole_result(longer).endswith(CUT_MARK)
    assert len(site.whole_result(longer).encode()) == WHOLE_RESULT_BYTES


@pytest.mark.parametrize("source", ["site", "remote"])
def test_a_long_queue_for_a_busy_workspace_hides_no_other_event(request, source):
    site = request.getfixturevalue(source)
    queued = site.job(prompt="queued", workspace=site.home.project)
    for _ in range(60):
        site.fire(queued)
    site.fire(prompt="other", priority="low")
    runner = site.start(HOLD_BY_PROMPT, "--parallel", 2)
    site.held("other")
    assert sum(run["attempts"] for run in site.tools.runs()) == 2
    site.stop(runner)


def test_a_turn_on_postgresql_reaches_the_same_store(postgres):
    assert postgres.cancel_from_its_turn(result="released")["result"] == "released"
    assert postgres.tools.jobs() == []


def test_a_turn_and_its_report_outlast_a_restart_of_the_database(postgres, postgres_server):
    event = postgres.fire()
    runner = postgres.start(f"{HOLD}; echo kept")
    turn = postgres.held()
    with postgres_server.stopped():
        postgres.let_go()
        until(lambda: is_gone(turn) and "store_unavailable" in postgres.said)
    until(lambda: "kept" in postgres.said)
    assert postgres.run_of(event)["result"] == "kept"
    postgres.awaited(postgres.fire(), "done")
    postgres.stop(runner)


def test_it_waits_for_a_server_that_is_down_and_reports_when_it_is_back(site):
    with serving(site.store) as server:
        works_for(server, site)
        runner = site.start(f"{HOLD}; echo kept")
        event = site.fire()
        site.held()
    site.let_go()
    until(lambda: "keeps trying" in site.said)
    assert server.url in site.once("true", status=1).stderr
    with serving(site.store, port=server.port):
        assert site.awaited(event, "done")["result"] == "kept"
        until(lambda: "in touch again" in site.said)
    with serving(site.store, port=server.port) as server:  # and again, while it is idle
        site.awaited(site.fire(), "done")
        server.process.send_signal(signal.SIGSTOP)
        site.stop(runner)


def test_a_token_that_is_missing_wrong_or_revoked_ends_the_runner(remote, shared_server):
    assert "needs a token" in remote.once("true", status=1, MCP_CRON_TOKEN="").stderr
    assert "refused the token" in remote.once("true", status=1, MCP_CRON_TOKEN="wrong").stderr
    token = remote.env["MCP_CRON_TOKEN"]
    remote.env["MCP_CRON_TOKEN"] += "\r\n"  # as read from a file
    runner = remote.start("true")
    remote.awaited(remote.fire(), "done")
    shared_server.revoke(token)
    assert runner.wait() == 1
    assert "refused the token" in remote.said
    assert token not in remote.said


def test_it_announces_for_a_server_and_does_not_pass_for_a_runner(remote):
    runner = remote.start(None)
    until(lambda: "Only announcing" in remote.said)
    remote.fire(name="plants")
    until(lambda: "waiting   plants" in remote.said)
    assert "no runner or host" in remote.tools.list_cron()["note"]
    remote.stop(runner)


def test_it_backs_off_from_a_disabled_server_and_outlasts_a_proxys_refusal(site):
    with serving(site.store, "--disabled") as server, Proxy(server.url) as proxy:
        works_for(server, site).flags = ["--url", proxy.url]
        site.start(f"{HOLD}; echo kept")
        until(lambda: len(proxy.claims) >= 5)
        assert proxy.claims[4] - proxy.claims[0] > 2
        server.stop()
        with serving(site.store, port=server.port):
            event = site.fire()
            site.held()
            proxy.refusals = 2
            until(lambda: "HTTP 403" in site.said and not proxy.refusals)
            site.let_go()
            run = site.awaited(event, "done")
    assert (run["result"], run["attempts"]) == ("kept", 1)
