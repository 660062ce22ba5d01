"""What an event's purpose, and whether its turn has begun, mean when features meet."""

from datetime import timedelta

import pytest

from mcp_cron.agenda.arguments import AckEvent
from mcp_cron.agenda.caller import Capabilities, Named
from mcp_cron.agenda.turn_records import CheckResult, TurnDetails, Usage
from mcp_cron.runs.triggers import receive_webhook
from mcp_cron.service.views import check_of

YES, NO = CheckResult("yes", "mail 17"), CheckResult("no", "nothing")
PUSH = {"tool": "Bash", "input": {"command": "git push"}}
BODY = "Order 66. " * 3000


@pytest.fixture
def tools(tools):
    return tools.seen_by(capabilities=Capabilities(checks=(Named("ci"),)))


def tell(tools, event, outcome, **details):
    report = AckEvent(event_id=event["event_id"], attempt=event["attempt"], outcome=outcome)
    return tools.service.ack(tools.caller, report, TurnDetails(**details))["status"]


def due(tools):
    tools.wait("1m")
    return tools.claim(lease_seconds=200)


def called(tools):
    """A webhook's job, and the id of an event that has `BODY`."""
    job = tools.schedule_trigger(prompt="Ship it", source="webhook", durable=True)["job"]

    def receive(agenda, now):
        return receive_webhook(
            agenda, agenda.jobs[job["id"]], BODY, None, now, tools.service.limits
        )

    return job, tools.store.update(tools.caller.identity, receive)


def whole(tools, event_id):
    return tools.list_runs(event_id=event_id)["runs"][0]


@pytest.mark.parametrize("outage", ["Overloaded", None])
def test_a_turn_that_began_is_neither_checked_again_nor_skipped(tools, outage):
    tools.timer(every="1m", check="ci", max_delay="2m", misfire="latest")
    tell(tools, due(tools), "working", check=NO)
    tell(tools, first := due(tools), "working", check=YES)
    tell(tools, first, "release" if outage else "working", outage=outage, usage=Usage(cost_usd=1.5))
    tools.wait("10m")
    again = tools.claim()
    assert (again["event_id"], check_of(again)) == (first["event_id"], None)
    assert "\nmail 17\n" in again["message"]
    assert "may have done part" in again["message"]
    assert tell(tools, again, "working", check=NO) == "running"
    tools.ack(again)
    assert tools.list_runs(status="done")["totals"]["cost_usd"] == 1.5


def test_a_turn_that_could_not_begin_is_checked_again_and_uses_up_no_run(tools):
    tools.timer(every="1m", check="ci", max_runs=3)
    for _ in range(2):
        tell(tools, event := due(tools), "working", check=YES)
        tools.wait("1m")
        tell(tools, event, "release", outage="Not logged in")
    assert tell(tools, tools.claim(), "working", check=NO) == "skipped"
    while tools.jobs():
        tell(tools, event := due(tools), "working", check=YES)
        tools.ack(event)
    assert len(tools.runs(status="done")) == 3


def test_a_jobs_last_run_keeps_the_yes_that_ended_the_job(tools):
    tools.timer(every="1m", check="ci", max_runs=1)
    tell(tools, event := due(tools), "working", check=YES)
    tell(tools, event, "release", outage="Not logged in")
    assert check_of(tools.claim()) is None


def test_max_runs_holds_when_the_check_is_taken_away(tools):
    job = tools.timer(every="1m", check="ci", max_runs=2, overlap="allow")
    tools.wait("4m")
    tools.update_cron(job_id=job["id"], clear="check")
    assert (len(tools.claim_all()), tools.jobs()) == (2, [])


@pytest.mark.parametrize("given", [{"after": "1m"}, {"every": "1m", "max_runs": 1}])
def test_pausing_all_holds_a_jobs_last_run_until_all_are_resumed(tools, given):
    job = tools.timer(**given)
    tools.wait("1m")
    assert tools.update_cron(job_id="*", paused=True)["job_ids"] == [job["id"]]
    assert tools.claim_all() == []
    assert [(run["status"], run["reason_code"]) for run in tools.runs()] == [("waiting", "paused")]
    assert tools.update_cron(job_id="*", paused=False)["job_ids"] == [job["id"]]
    assert tools.claim()


@pytest.mark.parametrize("is_swept", [True, False])
@pytest.mark.parametrize("every_job", [True, False])
def test_a_job_that_expires_while_paused_does_not_run(tools, every_job, is_swept):
    job = tools.timer(every="1m", expires_at="5m")
    job_id = "*" if every_job else job["id"]
    tools.wait("1m")
    tools.update_cron(job_id=job_id, paused=True)
    tools.clock.now += timedelta(minutes=10)
    if is_swept:
        tools.sweep()
    else:
        tools.update_cron(job_id=job_id, paused=False)
    assert tools.claim_all() == []
    assert [run["reason_code"] for run in tools.runs(status="cancelled")] == ["ended_while_paused"]


def test_a_slot_is_not_merged_into_a_reply_that_meets_an_outage(tools):
    job = tools.timer(every="1m")
    tools.ack(asked := due(tools), "blocked")
    slot = due(tools)
    tools.wait("1m")
    reply = tools.fire_cron(event_id=asked["event_id"], reply="Yes")["event"]
    tell(tools, tools.claim(event_id=reply["event_id"]), "release", outage="Usage limit")
    tools.ack(slot)
    assert {event.get("reply") for event in tools.claim_all()} == {"Yes", None}
    assert tools.job(job)["run_count"] == 3


@pytest.mark.parametrize("outage", ["Usage limit", None])
def test_an_edit_during_a_turn_reaches_the_next_attempt_also_once_the_job_is_gone(tools, outage):
    job = tools.timer(prompt="Old", every="1m", max_runs=2)
    event = due(tools)
    tools.update_cron(job_id=job["id"], prompt="New")
    tools.wait("1m")
    assert (tools.jobs(), tools.runs(status="running")[0]["prompt"]) == ([], "Old")
    tell(tools, event, "release", outage=outage)
    assert tools.claim()["prompt"] == "New"


def test_a_replay_runs_the_job_as_it_is_now_and_says_so(tools):
    job, failed = called(tools)
    tools.ack(tools.claim(), "failed")
    tools.update_cron(job_id=job["id"], prompt="Ship it well")
    note = tools.fire_cron(event_id=failed)["note"]
    assert "as it is now" in note
    assert "prompt has changed" in note
    tools.update_cron(job_id=job["id"], name="shipping")
    replay = tools.claim()
    assert (replay["prompt"], replay["payload"]) == ("Ship it well", BODY)
    tools.ack(replay, "failed")
    tools.cancel_cron(job_id=job["id"])
    assert "Its job is gone" in tools.fire_cron(event_id=replay["event_id"])["note"]


@pytest.mark.parametrize("outcomes", [["done"], ["release"], ["delivered", "done"]])
def test_a_memory_that_is_cleared_during_a_turn_stays_cleared(tools, outcomes):
    job = tools.timer(every="1m")
    tools.ack(due(tools), memory="Seen: 1")
    event = due(tools)
    for outcome in outcomes[:-1]:
        tools.ack(event, outcome)
    tools.update_cron(job_id=job["id"], clear="memory")
    tools.ack(event, outcomes[-1], memory="Seen: 1, 2")
    event = due(tools)
    assert event["memory"] is None
    tools.ack(event, memory="Seen: 3")
    assert tools.job(job)["memory"] == "Seen: 3"


def test_a_turn_that_clears_the_memory_itself_can_leave_new_notes(tools):
    job = tools.timer(every="1m")
    tools.ack(due(tools), memory="Old")
    event = due(tools)
    tools.seen_by(turn=event["event_id"]).update_cron(job_id=job["id"], clear="memory")
    tools.ack(event, memory="New")
    assert tools.job(job)["memory"] == "New"


@pytest.mark.parametrize("ending", ["done", "failed", "cancelled"])
def test_a_run_keeps_its_payload_reply_and_approval_whatever_its_ending(tools, ending):
    job, asked = called(tools)
    tools.ack(tools.claim(), result="Shall I push? " * 3000)
    text = "Yes. " * 200 + "Go."
    tools.fire_cron(event_id=asked, reply=text)
    reply = tools.claim()
    assert BODY in reply["message"]
    tell(tools, reply, "release", approved=(PUSH,), put_off="It waits for a runner.")
    if ending == "cancelled":
        tools.cancel_cron(job_id=job["id"])
    else:
        tools.ack(tools.claim(), ending)
    run = whole(tools, reply["event_id"])
    assert (run["status"], run["reply"], run["approved"]) == (ending, text, [PUSH])
    assert run["payload"] == whole(tools, asked)["payload"] == BODY
    assert len(whole(tools, asked)["result"]) > 10_000  # the payload takes none of its room
    listed = tools.runs()[0]
    assert listed["payload"].startswith("Order 66.")
    assert len(listed["payload"] + listed["reply"]) < 500
    assert BODY not in repr([*tools.agenda.runs])
