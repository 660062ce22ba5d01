"""A question or a failure stays until it is itself handled."""

import pytest

from mcp_cron.agenda.limits import FAILURES_KEPT, LATEST_RUNS
from tests.support.problems import problems_of


def listed(tools):
    return [it.subject for it in problems_of(tools, "blocked", "failed", "dead", "missed")]


def test_each_question_stays_through_later_runs_and_a_month_until_it_is_answered(tools):
    job = tools.cron("0 9 29 2 *")
    first, second = (tools.run(job, "blocked")["event_id"] for _ in range(2))
    for _ in range(LATEST_RUNS + FAILURES_KEPT):
        tools.run(job, "failed")
        tools.run(job, result="NO_REPLY")
    tools.jump("30d")
    assert listed(tools) == [second, first]

    tools.fire_cron(event_id=second, reply="Yes")
    assert listed(tools) == [first]
    tools.service.history(tools.caller).dismiss([first])
    assert listed(tools) == []
    assert not tools.agenda.knows(first)


@pytest.mark.parametrize("answer", [{}, {"reply": "Tell me more"}], ids=["replay", "reply"])
def test_going_back_to_an_old_run_does_not_make_up_for_a_newer_failure(tools, answer):
    job = tools.cron()
    old = tools.run(job, "delivered")["event_id"]
    failed = tools.run(job, "failed")["event_id"]
    tools.fire_cron(event_id=old, **answer)
    tools.ack(tools.claim())
    assert listed(tools) == [failed]

    tools.run(job)
    assert listed(tools) == []


def test_a_question_does_not_hide_a_failure_and_a_success_hides_no_failed_reply(tools):
    job = tools.cron()
    failed, asked = (tools.run(job, outcome)["event_id"] for outcome in ("failed", "blocked"))
    assert listed(tools) == [asked, failed]

    reply = tools.fire_cron(event_id=asked, reply="The first")["event"]["event_id"]
    tools.ack(tools.claim(), "failed")
    tools.run(job)
    assert listed(tools) == [reply]


def test_a_failure_that_was_made_up_for_does_not_come_back_when_its_success_is_forgotten(tools):
    job, busy = tools.cron(), [tools.cron(prompt=f"Busy {number}") for number in range(10)]
    failed = tools.run(job, "failed")["event_id"]
    done = tools.run(job)["event_id"]
    tools.cancel_cron(job_id=job["id"])
    for other in busy * 15:
        tools.run(other)
    assert (tools.agenda.knows(failed), tools.agenda.knows(done)) == (True, False)
    assert listed(tools) == []


@pytest.mark.parametrize("reports", [["failed"], ["delivered", "failed"]], ids=["at once", "late"])
def test_a_triggers_failure_outlasts_a_later_success_and_its_job(tools, reports):
    job = tools.schedule_trigger(prompt="Triage", durable=True, source="webhook")["job"]
    tools.fire_cron(job_id=job["id"])
    event = tools.claim()
    for outcome in reports:
        tools.ack(event, outcome)
    tools.run(job)
    assert listed(tools) == [event["event_id"]]
    tools.cancel_cron(job_id=job["id"])
    assert listed(tools) == [event["event_id"]]
