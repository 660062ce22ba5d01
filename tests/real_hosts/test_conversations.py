"""`deliver=conversation`, with two terminals open in one project."""

import pytest

from tests.real_hosts import permissions
from tests.support.programs import MCP_CRON
from tests.support.scripted_model import Call, Say
from tests.support.waiting import until


def say(host, terminal, words, *calls):
    answer = f"Heard {words.upper()}"
    host.model.on(words, *calls, Say(answer))
    terminal.submit(words)
    terminal.wait_for(answer)


def ask_for_a_job(host, terminal, name):
    timer = {"prompt": f"Look at the {name}", "every": "30d", "durable": True, "name": name}
    call = Call("schedule_timer", timer | {"deliver": "conversation"})
    say(host, terminal, f"Watch my {name}", call)
    host.model.on(timer["prompt"], Say(f"The {name} are fine"))
    assert {job["deliver"] for job in host.owner.jobs()} == {"conversation"}


def ends_as(host, name, status):
    """Fire the job. Gives its run, and the conversation as the model saw it."""
    earlier = len(host.model.turns(f"[Scheduled] Look at the {name}"))
    host.mcp_cron("fire", name)
    run = until(lambda: (run := host.owner.runs()[0])["status"] == status and run, seconds=240)
    [turn] = until(lambda: host.model.turns(f"[Scheduled] Look at the {name}")[earlier:])
    return run, str(turn.history)


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_job_comes_back_to_its_conversation_and_to_a_runner_once_that_has_closed(host):
    host.mcp_cron("install", host.agent, "--wake")
    permissions.allow_our_tools(host)
    if host.agent == "codex":  # it exits if the server takes long to start, as on a busy machine
        keys = ("mcp_servers", "mcp-cron", "startup_timeout_sec")
        permissions.set_in(host.sandbox.home / ".codex/config.toml", *keys, to=120)
    host.sandbox.start(MCP_CRON, "run", "--agent", host.agent)
    own, other = host.open(), host.open()
    if host.agent == "claude-code":
        for terminal in (own, other):
            host.chat_until_it_has_our_tools(terminal)
        say(host, own, "Long ago")
        own.submit("/clear")
        until(lambda: "LONG AGO" not in own.screen())
    ask_for_a_job(host, own, "ferns")
    ask_for_a_job(host, other, "roses")

    _, history = ends_as(host, "ferns", "delivered")
    assert "Watch my ferns" in history
    own.wait_for("The ferns are fine")
    assert "ferns" not in other.screen()

    own.close()
    run, history = ends_as(host, "ferns", "done")
    assert "The ferns are fine" in history
    assert "Long ago" not in history
    assert (run["usage"]["input_tokens"], run["reason"]) == (1, None)

    ends_as(host, "roses", "delivered")
    assert "ferns" not in other.wait_for("The roses are fine")
