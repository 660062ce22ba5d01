"""An agent that cannot work, and the ceilings that make events wait."""

import json
from time import time
from types import SimpleNamespace
from unittest.mock import AsyncMock

import anyio
import pytest

from mcp_cron.agents.headless import Outage
from mcp_cron.config import Profile
from mcp_cron.runner.budgets.common_errors import CommonError
from mcp_cron.runner.budgets.outages import Outages
from mcp_cron.runner.budgets.tally import DAY_SECONDS, TURNS, Tally
from mcp_cron.stores.memory import MemoryStore
from mcp_cron.text import hashed_key
from tests.support.runner import HOLD

PROFILES = "[profiles.b]\ncommand = ['true']\n[profiles.a]\nagent = 'claude-code'\n"
COUNT = 'echo >>"$HOME/turns"; '


def failing(error, *earlier):
    lines = [*earlier, {"is_error": True, "result": "No way", "api_error": error}]
    return COUNT + "".join(f"echo '{json.dumps(line)}'; " for line in lines) + "exit 1"


def test_a_usage_limit_is_waited_out_across_restarts_and_other_profiles_go_on(site):
    reset = int(time()) + 5 * 3600
    limit = {"rate_limit_info": {"status": "rejected", "resetsAt": reset}}
    site.configure(PROFILES)
    site.agent(failing("usage_limit_reached", limit))
    held, later, other = (site.fire(profile=name) for name in "aab")
    for _ in range(2):
        site.once(None, "--profiles", "all", "--max-turns-per-day", 1)
    run = site.run_of(held)
    assert (run["status"], run["reason_code"], run["attempts"]) == ("waiting", "outage", 0)
    assert "usage limit (No way)" in run["reason"]
    assert site.run_of(later)["reason"] == run["reason"]
    assert (site.run_of(other)["status"], site.text("turns")) == ("done", "\n")
    assert site.troubles()["outage"].until == reset


def test_a_usage_limit_is_forgotten_once_the_profile_works_with_another_agent(site):
    limit = {"rate_limit_info": {"status": "rejected", "resetsAt": int(time()) + 5 * 3600}}
    site.agent(failing("usage_limit_reached", limit))
    site.fire()
    site.once(None, "--agent", "claude-code")
    assert list(site.troubles()) == ["outage"]
    site.once("true")
    assert (site.statuses(), site.troubles()) == (["done"], {})


def test_each_run_once_tries_a_login_again_and_only_the_start_and_end_are_told(site, receiver):
    site.configure(PROFILES)
    site.agent(failing("no_credential"))
    events = [site.fire(profile="a") for _ in range(2)]
    flags = "--profiles", "all", "--notify", receiver.url
    site.once(None, *flags), site.once(None, *flags)
    assert site.text("turns") == "\n\n"
    site.agent('cat >"$HOME/message"; answer')
    site.once(None, *flags)
    assert [site.run_of(event)["status"] for event in events] == ["done", "done"]
    assert "repeat" not in site.text("message")
    assert receiver.titles == ["The profile a cannot work", "The profile a works again"]
    assert not site.troubles()


def unforeseen(only_for=""):
    error = json.dumps({"is_error": True, "result": "Odd (request id req_'$$'1234)"})
    return f"if grep -q '{only_for}'; then echo '{error}'; exit 1; fi; answer"


@pytest.mark.parametrize("parallel", [1, 3])
def test_an_unforeseen_error_that_several_jobs_meet_fails_none_of_them(site, parallel):
    site.configure(f"parallel = {parallel}\n{PROFILES}")
    site.agent(unforeseen())
    events = [site.fire(profile="a", name=name) for name in "xyz"]
    site.once(None, "--profiles", "all")
    assert site.statuses() == ["waiting"] * 3
    assert "in the same way for different jobs (Odd" in site.run_of(events[1])["reason"]
    site.agent("answer")
    site.once(None, "--profiles", "all")
    assert site.statuses() == ["done"] * 3
    assert "outage" not in site.troubles()


@pytest.mark.parametrize("parallel", [1, 2])
def test_a_jobs_own_error_fails_its_run_once_another_job_has_worked(site, receiver, parallel):
    site.configure(f"parallel = {parallel}\n{PROFILES}")
    site.agent(unforeseen("Faulty"))
    events = [site.fire(profile="a", name=name, prompt=name) for name in ("Faulty", "Fine")]
    site.once(None, "--profiles", "all", "--notify", receiver.url)
    runs = map(site.run_of, events)
    assert [(run["status"], run["attempts"]) for run in runs] == [("failed", 1), ("done", 1)]
    assert receiver.titles == ["Faulty failed"]


def test_jobs_with_different_errors_all_fail(site):
    site.configure(PROFILES)
    site.agent("""echo '{"is_error": true, "result": "'$(grep -o Odd.)'"}'; exit 1""")
    for name in "XYZ":
        site.fire(profile="a", prompt=f"Odd{name}")
    site.once(None, "--profiles", "all")
    assert site.statuses() == ["failed"] * 3


def test_a_run_fails_at_once_if_no_other_job_could_show_whose_the_error_is(site):
    site.configure(PROFILES)
    site.agent(COUNT + unforeseen())
    site.fire(profile="a"), site.fire(profile="b")
    site.once(None, "--profiles", "all")
    assert (site.statuses(), site.text("turns")) == (["done", "failed"], "\n")


def test_two_jobs_with_the_same_fault_do_not_hold_up_a_third(site):
    site.configure(PROFILES)
    site.agent(unforeseen("Faulty"))
    events = [site.fire(profile="a", prompt=prompt) for prompt in ("Faulty 1", "Faulty 2", "Fine")]
    for _ in range(2):
        site.once(None, "--profiles", "all")
    assert [site.run_of(event)["status"] for event in events] == ["failed", "failed", "done"]


def test_a_plain_commands_failure_is_never_an_outage(site):
    site.fire(name="x"), site.fire(name="y")
    site.once("echo 'No credits left' >&2; false")
    assert site.statuses() == ["failed", "failed"]


def test_an_unforeseen_outage_fails_no_further_run_however_long_it_lasts():
    common, failed_at = CommonError(), []
    for hour in range(72):
        common = common.after_error("ab"[hour % 2], "Odd", 10**9 + hour * 3600)
        if not common.is_outage_for("ab"[hour % 2]):
            failed_at.append(hour)
    assert failed_at == [0]


def test_a_long_outage_is_tried_every_quarter_of_an_hour():
    key_values, profile = MemoryStore().key_values, Profile(command=["true"])
    backend = SimpleNamespace(key_values=key_values, key="k")
    now, tries = 10**9, []

    async def live_through_it():
        nonlocal now
        profiles = SimpleNamespace(offered={"a": profile})
        outages = Outages(backend, profiles, AsyncMock(), lambda: now)
        for now in range(10**9, 10**9 + 50 * 3600, 300):
            if not await outages.held([]):
                tries.append(now)
                await outages.begin("a", profile, Outage("network", "offline"))

    anyio.run(live_through_it)
    assert max(map(int.__sub__, tries[1:], tries)) == 15 * 60
    assert len(tries) < 210


def test_a_cost_ceiling_holds_side_by_side_and_after_a_restart(site, receiver):
    site.configure(f"parallel = 5\n{PROFILES}max_cost_per_day = 0.75\n")
    site.agent(COUNT + "answer")
    for name in "aaaaab":
        site.fire(profile=name)
    for _ in range(2):
        site.once(None, "--profiles", "all", "--notify", receiver.url)
    assert site.statuses() == ["done"] * 4 + ["waiting"] * 2
    assert receiver.titles == ["The profile a has reached its cost limit"]
    assert {run["reason_code"] for run in site.tools.runs(status="waiting")} == {"ceiling"}
    assert site.troubles()["cost_limit"].until > time() + DAY_SECONDS - 3600


def test_the_last_tenth_of_the_daily_ceiling_is_kept_for_a_job_that_has_had_no_turn(site):
    Tally(site.tools.store.key_values, TURNS, hashed_key("default")).add(17)
    frequent, daily = site.job(), site.tools.timer(prompt="Daily", every="12h")
    site.fire(frequent), site.once("true", "--max-turns-per-day", 20)
    held = site.fire(frequent)
    assert "last tenth" in site.once("true", "--max-turns-per-day", 20).stderr
    assert site.run_of(held)["status"] == "waiting"

    site.fire(daily), site.once("true", "--max-turns-per-day", 20)
    assert site.statuses() == ["done"] * 3


def test_a_second_runner_does_not_pass_the_daily_ceiling(site):
    site.configure(f"[checks.slow]\ncommand = {json.dumps(['sh', '-c', HOLD])}")
    late = site.fire(check="slow")
    runner = site.start(COUNT, "--once", "--max-turns-per-day", 1)
    site.held()
    other = site.fire()
    site.once(COUNT, "--max-turns-per-day", 1)
    site.let_go()
    assert runner.wait() == 0
    assert (site.run_of(other)["status"], site.text("turns")) == ("done", "\n")
    run = site.run_of(late)
    assert (run["status"], run["attempts"]) == ("waiting", 0)
    assert "--max-turns-per-day" in run["reason"]
