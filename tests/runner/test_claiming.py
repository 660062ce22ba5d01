"""Which events get a turn, and when: slots, triggers, --interrupt, --batch and the ceiling."""

from datetime import timedelta
from pathlib import Path

import pytest

from mcp_cron.runner.budgets.tally import DAY_SECONDS, TURNS, Tally, reached_until
from mcp_cron.stores.folder.key_values import FolderKeyValues
from tests.support.runner import HOLD, is_gone
from tests.support.waiting import until

PROMPTS = r"""prompts=$(sed -n 's/^.Scheduled. //p' | xargs); echo $prompts >>$HOME/turns"""


def turns(site):
    return site.text("turns").splitlines()


def test_a_runner_alone_fires_a_job_until_max_runs(site):
    site.start("true")
    site.tools.timer(every="1s", max_runs=3)
    until(lambda: site.statuses() == ["done"] * 3)
    assert site.tools.jobs() == []


def test_a_runner_alone_watches_files(site):
    tools = site.tools.seen_by(workspace=str(site.home.project))
    tools.schedule_trigger(prompt="Read it", durable=True, source="file", path="*.md")
    site.start("cat")

    def save_and_look():  # nothing tells when the watch has begun
        if not site.tools.runs() and not site.tools.jobs()[0]["next_run_at_utc"]:
            site.home.write("project/notes.md", "changed")
        return site.tools.runs(status="done")

    assert "notes.md" in until(save_and_look)[0]["result"]


def test_two_runners_share_the_work_and_each_event_runs_once(site):
    prompts = [f"p{number}" for number in range(10)]
    for _ in range(2):
        site.start(PROMPTS)
    until(lambda: len(site.tools.service.presence.consumers("default")) == 2)
    for prompt in prompts:
        site.fire(prompt=prompt)
    until(lambda: site.statuses() == ["done"] * 10)
    assert sorted(turns(site)) == prompts


def test_a_high_event_interrupts_a_lower_one_which_runs_again(site):
    low = site.fire(prompt="slow")
    site.start(f'{PROMPTS}; [ "$prompts" = urgent ] || {{ {HOLD}; }}', "--interrupt")
    turn = site.held()
    site.awaited(site.fire(prompt="urgent", priority="high"), "done")
    assert is_gone(turn)
    site.let_go()
    assert site.awaited(low, "done")["attempts"] == 2
    assert turns(site) == ["slow", "urgent", "slow"]


def test_an_event_that_was_interrupted_twice_gets_to_finish(site):
    low = site.fire(prompt="slow")
    site.start(f'{PROMPTS}; [ "$prompts" = urgent ] || {{ {HOLD}; }}', "--interrupt")
    for _ in range(3):
        site.held()
        urgent = site.fire(prompt="urgent", priority="high")
    lease = site.tools.agenda.events.get(low["event_id"]).lease_until_utc
    until(
        lambda: (
            site.tools.agenda.events.get(low["event_id"]).lease_until_utc
            > lease + timedelta(seconds=2)
        )
    )
    site.let_go()
    site.awaited(urgent, "done")
    assert turns(site) == ["slow", "urgent"] * 3


@pytest.mark.parametrize(
    ("flags", "running", "coming"),
    [([], "low", "high"), (["--interrupt"], "high", "high"), (["--interrupt"], "low", "normal")],
)
def test_nothing_else_interrupts(site, flags, running, coming):
    site.fire(prompt="first", priority=running)
    site.start(f"{PROMPTS}; {HOLD}; sleep 0.7", *flags)
    site.held()
    second = site.fire(prompt="second", priority=coming)
    site.let_go()
    site.awaited(second, "done")
    assert turns(site) == ["first", "second"]
    assert site.statuses() == ["done", "done"]


def test_low_events_of_one_workspace_share_a_turn_and_are_each_reported(site):
    site.fire(prompt="usual")
    site.fire(prompt="a", priority="low")
    site.fire(prompt="elsewhere", priority="low", workspace=site.home.folder)
    for prompt in "bcd":
        site.fire(prompt=prompt, priority="low")
    site.once(f"{PROMPTS}; echo $prompts", "--batch", 3)
    assert turns(site) == ["usual", "a b c", "elsewhere", "d"]
    results = {run["prompt"]: run["result"] for run in site.tools.runs(status="done")}
    assert [results[prompt] for prompt in "abcd"] == ["a b c"] * 3 + ["d"]


def test_without_batch_each_event_has_its_own_turn(site):
    for prompt in "ab":
        site.fire(prompt=prompt, priority="low")
    site.once(PROMPTS)
    assert turns(site) == ["a", "b"]


def test_a_batch_goes_on_without_one_that_is_cancelled_or_reported(site):
    events = [site.fire(prompt=prompt, priority="low") for prompt in "abc"]
    runner = site.start(HOLD, "--once", "--batch", 3)
    site.held()
    site.tools.cancel_cron(job_id=events[0]["job_id"])
    site.tools.ack(events[1], "failed")
    until(lambda: site.run_of(events[0])["ended_at_utc"])
    site.let_go()
    assert runner.wait() == 0
    assert [site.run_of(event)["status"] for event in events] == ["cancelled", "failed", "done"]


def test_the_daily_ceiling_holds_across_a_restart_and_loses_nothing(site):
    for prompt in "abc":
        site.fire(prompt=prompt)
    runner = site.start("true", "--max-turns-per-day", 2)
    until(lambda: "The limit of 2 turns in 24 hours" in site.said)
    runner.kill()
    assert "events wait until" in site.once("true", "--max-turns-per-day", 2).stderr
    assert site.statuses() == ["done", "done", "waiting"]
    site.once("true", "--max-turns-per-day", 3)
    assert site.statuses() == ["done"] * 3


@pytest.mark.parametrize("damage", ['{"soon": []}', "garbage", ""])
def test_a_damaged_count_lifts_no_limit(site, damage):
    for prompt in "abc":
        site.fire(prompt=prompt)
    site.once("true", "--max-turns-per-day", 2)
    [count] = Path(site.tools.store.location, "turns").iterdir()
    count.write_text(damage)
    site.once("true", "--max-turns-per-day", 2)
    assert site.statuses() == ["done", "done", "waiting"]
    site.once("true", "--max-turns-per-day", 3)
    assert site.statuses() == ["done"] * 3


def test_a_turn_counts_for_24_hours_and_for_its_own_identity_only(tmp_path):
    key_values, now = FolderKeyValues(tmp_path), 6000

    def ceiling(key="ada"):
        return Tally(key_values, TURNS, key, lambda: now)

    ceiling().add(1)
    now += 3600
    assert reached_until(ceiling().uses(), 2) is None
    ceiling().add(1)
    assert reached_until(ceiling().uses(), 2) == 6000 + DAY_SECONDS
    assert reached_until(ceiling("bob").uses(), 2) is None
    now = 6000 + DAY_SECONDS
    assert reached_until(ceiling().uses(), 2) is None
    assert len(key_values.read_all("turns")) == 1
