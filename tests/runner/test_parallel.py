"""`--parallel`: turns side by side."""

import sys

import psutil
import pytest

from tests.support.runner import HOLD_BY_PROMPT, is_gone
from tests.support.waiting import until


def attempts(site):
    return {run["prompt"]: run["attempts"] for run in site.tools.runs()}


def test_turns_run_together_up_to_the_limit_and_one_at_a_time_in_a_workspace(site):
    for prompt in ("first", "second"):
        site.fire(prompt=prompt, workspace=site.home.project)
    for prompt in "abc":
        site.fire(prompt=prompt)
    runner = site.start(HOLD_BY_PROMPT, "--parallel", 3, "--once")
    first, a, _ = map(site.held, ("first", "a", "b"))
    site.fire(prompt="later")
    a.kill()
    site.held("c")
    assert attempts(site) == {"first": 1, "second": 0, "a": 1, "b": 1, "c": 1, "later": 0}
    first.kill()
    site.held("second")
    site.let_go()
    assert runner.wait() == 0
    assert site.statuses() == ["done"] * 3 + ["failed"] * 2 + ["waiting"]


def test_a_cancel_ends_one_turn_and_a_stop_ends_the_others(site):
    events = [site.fire(prompt=prompt) for prompt in "abc"]
    runner = site.start(HOLD_BY_PROMPT, "--parallel", 3)
    a, b, c = map(site.held, "abc")
    site.tools.cancel_cron(job_id=events[0]["job_id"])
    until(lambda: site.run_of(events[0])["ended_at_utc"])
    assert [is_gone(turn) for turn in (a, b, c)] == [True, False, False]
    site.stop(runner)
    assert is_gone(b)
    assert is_gone(c)
    assert site.statuses() == ["cancelled", "waiting", "waiting"]


def test_the_daily_ceiling_counts_turns_that_start_together(site):
    for prompt in "abcde":
        site.fire(prompt=prompt)
    said = site.once("true", "--parallel", 5, "--max-turns-per-day", 3).stderr
    assert site.statuses() == ["done"] * 3 + ["waiting"] * 2
    assert "The limit of 3 turns" in said


def test_a_high_event_interrupts_only_the_turn_that_is_in_its_way(site):
    site.fire(prompt="here", workspace=site.home.project)
    site.fire(prompt="low", priority="low")
    site.start(HOLD_BY_PROMPT, "--parallel", 3, "--interrupt")
    here, low = site.held("here"), site.held("low")
    site.fire(prompt="fits", priority="high")
    site.held("fits")
    assert [is_gone(here), is_gone(low)] == [False, False]
    site.fire(prompt="urgent", priority="high", workspace=site.home.project)
    site.held("urgent")
    assert [is_gone(here), is_gone(low)] == [True, False]
    site.fire(prompt="last", priority="high")
    site.held("last")
    assert is_gone(low)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere asyncio waits in a thread a child")
def test_twenty_turns_share_one_watchdog_which_ends_them_all(site):
    site.fire(prompt="p0")
    runner = psutil.Process(site.start(HOLD_BY_PROMPT, "--parallel", 21).pid)
    turns = [site.held("p0")]
    memory, threads = runner.memory_info().rss, runner.num_threads()
    for number in range(1, 21):
        site.fire(prompt=f"p{number}")
    turns += [site.held(f"p{number}") for number in range(1, 21)]
    assert runner.memory_info().rss - memory < 20 * 2 * 10**6
    assert runner.num_threads() - threads < 10
    assert len(runner.children()) == len(turns) + 1
    (watchdog,) = set(runner.children()) - set(turns)
    watchdog.kill()
    (successor,) = until(lambda: set(runner.children()) - {watchdog, *turns})
    until(lambda: successor.num_threads() > 1)  # it is listening
    runner.kill()
    until(lambda: all(map(is_gone, turns)))
