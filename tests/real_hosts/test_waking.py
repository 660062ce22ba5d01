"""The real hosts in a terminal, after `install --wake`."""

from threading import Event

import pytest

from tests.real_hosts import permissions
from tests.support.scripted_model import Call, Fail, Say
from tests.support.waiting import until

with_hooks = pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"])
wakeable = pytest.mark.parametrize("agent", ["claude-code", "codex"])

FERNS = "Water the ferns"
SCHEDULED = f"[Scheduled] {FERNS}"


@pytest.fixture
def terminal(host):
    host.mcp_cron("install", host.agent, "--wake")
    return host.open()


def chat(host, terminal):
    host.model.on("Good morning", Say("And to you"))
    terminal.submit("Good morning")
    terminal.wait_for("And to you")


def begin_a_long_turn(host, terminal):
    """Gives the function that lets the model answer."""
    may_answer = Event()
    host.model.on("Take your time", lambda _: may_answer.wait(120) and Say("At last"))
    terminal.submit("Take your time")
    until(lambda: host.model.turns("Take your time"))
    return may_answer.set


def ferns_are_watered_once(host):
    until(lambda: host.model.turns(SCHEDULED) and host.owner.statuses() == ["delivered"])
    assert len(host.model.turns(SCHEDULED)) == 1


@wakeable
def test_an_idle_host_starts_the_turn_by_itself(host, terminal):
    chat(host, terminal)
    until(host.owner.consumers)
    host.model.on(SCHEDULED, Say("They are watered"))
    host.owner.schedule(FERNS, after="3s")
    terminal.wait_for("They are watered")
    ferns_are_watered_once(host)

    until(host.owner.consumers)
    terminal.close()
    until(lambda: not host.hooks())
    assert not host.owner.consumers()


@pytest.mark.parametrize("agent", ["claude-code"])
def test_what_fell_due_while_it_was_closed_is_its_first_turn(host):
    host.mcp_cron("install", host.agent, "--wake")
    host.owner.fire(FERNS)
    host.open()
    ferns_are_watered_once(host)


@pytest.mark.parametrize("agent", ["claude-code"])
def test_a_claim_that_waits_as_a_task_starts_the_turn_with_no_hook(host):
    host.mcp_cron("install", host.agent)
    permissions.allow_our_tools(host)
    terminal = host.open()
    host.chat_until_it_has_our_tools(terminal)
    host.model.on("Stand by", Call("claim_events", {"wait_seconds": 3600}), Say("I am waiting"))
    terminal.submit("Stand by")
    terminal.wait_for("I am waiting")
    host.owner.fire(FERNS)
    until(lambda: host.model.turns(SCHEDULED))
    assert host.owner.statuses() == ["running"]


@wakeable
def test_a_delivered_prompt_cannot_schedule_recurring_work_but_the_users_next_can(host):
    host.mcp_cron("install", host.agent, "--wake")
    permissions.allow_our_tools(host)
    terminal = host.open()
    host.chat_until_it_has_our_tools(terminal)
    cache = host.sandbox.home / ".cache/mcp-cron/delivered"

    def schedule_daily(is_delivered):
        def call(_):  # a real model is slower than the hooks, which run in the background
            until(lambda: any(cache.glob("*")) == is_delivered)
            return Call("schedule_timer", {"prompt": "Again", "every": "1d", "durable": True})

        return call

    until(lambda: len(host.hooks()) == 1 and host.owner.consumers())
    host.model.on(SCHEDULED, schedule_daily(is_delivered=True), Say("They are watered"))
    host.owner.fire(FERNS)
    terminal.wait_for("They are watered")
    assert "may not start or prolong recurring work" in host.model.results(SCHEDULED)[0]

    host.model.on("Do it daily", schedule_daily(is_delivered=False), Say("It is set up"))
    terminal.submit("Do it daily")
    terminal.wait_for("It is set up")
    assert [job["prompt"] for job in host.owner.jobs()].count("Again") == 1


@wakeable
def test_a_host_is_woken_after_a_model_error(host, terminal):
    host.model.on("Good morning", Fail(400, "no such model"))
    terminal.submit("Good morning")
    terminal.wait_for("no such model")
    host.model.on("Good morning")  # unanswered, it is sent again with the next prompt
    host.owner.fire(FERNS)
    ferns_are_watered_once(host)


@with_hooks
def test_a_backlog_waits_for_the_turn_to_end_and_then_all_runs_one_a_turn(host, terminal):
    answer = begin_a_long_turn(host, terminal)
    chores = [f"Chore {number:02}" for number in range(20)]
    for chore in chores:
        host.owner.fire(chore)
    if host.agent != "gemini":
        until(host.owner.consumers)
    assert host.owner.statuses() == ["waiting"] * 20

    answer()
    until(lambda: host.owner.statuses() == ["delivered"] * 20, seconds=240)
    until(lambda: len(host.model.turns("[Scheduled] Chore")) >= 20)
    prompts = [turn.prompt for turn in host.model.turns("[Scheduled] Chore")]
    taken = [[chore for chore in chores if chore in prompt] for prompt in prompts]
    assert sorted(taken) == [[chore] for chore in chores]
    until(lambda: len(host.hooks()) <= 1)


@with_hooks
def test_hooks_neither_hold_up_a_scheduled_turn_nor_add_to_it(host, terminal):
    terminal.close()  # it was opened for Codex to trust the hooks
    host.owner.fire("For a conversation", deliver="foreground")
    host.owner.fire(FERNS, deliver="background")
    host.run_due()
    assert host.owner.statuses() == ["done", "waiting"]
    assert not host.model.turns("For a conversation")


@with_hooks
def test_a_prompt_whose_turn_fails_is_a_failed_run(host, terminal):
    answer = begin_a_long_turn(host, terminal)
    host.model.on(FERNS, Fail(400, "no such model"))
    host.owner.fire(FERNS)
    answer()
    until(lambda: host.owner.statuses() == ["failed"])


@with_hooks
def test_the_users_own_headless_run_ends_and_takes_nothing(host, terminal):
    terminal.close()
    host.owner.fire(FERNS)
    host.ask("Good morning")
    assert host.owner.statuses() == ["waiting"]
    until(lambda: not host.hooks())
