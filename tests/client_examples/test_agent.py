import signal
import socket
from contextlib import closing
from threading import Event

import pytest

from tests.support.scripted_model import Call, Fail, Say, ScriptedModel
from tests.support.waiting import until

SAVE = Call("save_report", {"text": "All green"})


@pytest.fixture
def model():
    with closing(ScriptedModel(socket.create_server(("127.0.0.1", 0)))) as model:
        yield model


@pytest.fixture
def start(author, model):
    allow(author, "save_report schedule_timer")
    settings = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_MODEL": "scripted"}
    return lambda: author.example("agent.py", **settings)


def allow(author, tools):
    author.write("project/allowed_tools.txt", tools)


def reports(author):
    return {path.stem: path.read_text() for path in author.project.glob("reports/*")}


def type_in(agent, text):
    print(text, file=agent.stdin, flush=True)


def held_until(go_on, step):
    return lambda _: go_on.wait(60) and step


def test_a_prompt_that_the_model_schedules_comes_back_as_a_user_message(author, model, start):
    timer = Call("schedule_timer", {"prompt": "Check the build", "after": "1s", "durable": True})
    model.on("Remind me", timer, Say("I will."))
    model.on("Check the build", SAVE, Say("Saved."))
    with start() as agent:
        type_in(agent, "Remind me")
        [run] = until(lambda: author.json("runs", "--status", "done")["runs"])
        printed, errors = agent.communicate()
    assert (agent.returncode, errors, run["result"]) == (0, "", "Saved.")
    assert printed.startswith("I will.\n[Scheduled] Check the build")
    assert reports(author) == {run["event_id"]: "All green"}
    [turn] = model.turns("[Scheduled]")
    assert [role for role, _ in turn.history] == ["user", "assistant", "tool", "assistant", "user"]
    assert "claim_events" not in turn.tools


def test_events_wait_for_the_users_turn_then_get_a_turn_each(author, model, start):
    go_on = Event()
    model.on("Think hard", held_until(go_on, Say("Thought.")))
    with start() as agent:
        type_in(agent, "Think hard")
        until(lambda: model.requests)
        events = [author.fire("First"), author.fire("Second")]
        assert [author.run_of(event_id)["attempts"] for event_id in events] == [0, 0]
        go_on.set()
        assert until(lambda: author.has_ended(events[1]))["status"] == "done"
    said = [text.split("\n")[0] for _, text in model.requests[-1].history]
    assert said == ["Think hard", "Thought.", "[Scheduled] First", "OK", "[Scheduled] Second"]


def test_the_policy_of_the_moment_decides_and_a_denial_is_blocked(author, model, start):
    def revoke_then_save(_):
        allow(author, "schedule_timer")
        return Call("save_report", {"text": "Overwritten"})

    model.on("Report twice", SAVE, revoke_then_save, Say("I was stopped."))
    event_id = author.fire("Report twice")
    with start():
        run = until(lambda: author.has_ended(event_id))
    assert (run["status"], run["result"]) == ("blocked", "Denied: save_report. I was stopped.")
    assert reports(author) == {event_id: "All green"}


def test_a_turn_that_was_cut_short_comes_again_with_the_same_key(author, model, start):
    go_on = Event()
    model.on("Report", SAVE, held_until(go_on, Say("Saved.")))
    event_id = author.fire("Report")
    with start() as agent:
        until(lambda: len(model.requests) == 2)
        agent.send_signal(signal.SIGINT)
        assert (agent.wait(), agent.stderr.read()) == (0, "")
    go_on.set()
    with start():
        run = until(lambda: author.has_ended(event_id))
    assert (run["status"], run["attempts"], len(model.turns("Report"))) == ("done", 2, 2)
    assert reports(author) == {event_id: "All green"}


def test_a_busy_model_is_tried_later_a_refusal_fails_and_a_bad_call_is_told(author, model, start):
    model.on("Busy", Fail(429))
    model.on("Refused", Fail(401, "wrong key"))
    model.on("Clumsy", Call("schedule_timer", {"prompt": "x", "durable": True, "after": "5"}))
    busy, refused, clumsy = map(author.fire, ["Busy", "Refused", "Clumsy"])
    with start():
        until(lambda: author.has_ended(clumsy))
    assert (author.run_of(busy)["status"], author.run_of(refused)["status"]) == (
        "waiting",
        "failed",
    )
    assert "wrong key" in author.run_of(refused)["result"]
    assert "has no unit" in model.results("Clumsy")[0]
