"""What a check's answer does to its event and its job."""

import pytest

from mcp_cron.agenda.arguments import AckEvent
from mcp_cron.agenda.caller import Capabilities, Named
from mcp_cron.agenda.turn_records import CheckResult, TurnDetails
from tests.support.problems import problems_of

YES, NO = CheckResult("yes", "green"), CheckResult("no", "not yet")


def output(letter):
    return CheckResult("yes", letter, letter * 64)


@pytest.fixture
def tools(tools):
    return tools.seen_by(capabilities=Capabilities(checks=(Named("ci"),)))


def answer(tools, event, result):
    report = AckEvent(event_id=event["event_id"], attempt=event["attempt"], outcome="working")
    return tools.service.ack(tools.caller, report, TurnDetails(check=result))["status"]


def poll(tools, result, outcome="done"):
    """The status of the next minute's run."""
    tools.wait("1m")
    status = answer(tools, event := tools.claim(), result)
    return tools.ack(event, outcome) if status == "running" else status


def findings(tools):
    return [problem.text for problem in problems_of(tools, "check")]


def test_a_hundred_polls_leave_one_record_and_use_up_no_run(tools):
    job = tools.timer(name="poll", every="1m", check="ci", max_runs=1)
    assert findings(tools) == []
    assert {poll(tools, CheckResult("no", f"try {number}")) for number in range(100)} == {"skipped"}
    [run] = tools.runs()
    assert (run["missed"], run["result"], run["reason_code"]) == (99, "try 99", "check")
    assert tools.job(job)["run_count"] == 0
    assert findings(tools) == ["The check 'ci' of poll has never passed."]
    assert poll(tools, YES) == "done"
    assert (tools.jobs(), findings(tools)) == ([], [])


def test_a_check_that_cannot_tell_is_a_problem_once_that_has_lasted_a_day(tools):
    def after_hours(hours, result):
        tools.wait(f"{hours}h")
        assert answer(tools, tools.claim(), result) == "skipped"
        return [problem.title for problem in problems_of(tools, "check_cannot_tell")]

    tools.timer(name="poll", every="1h", check="ci")
    unknown = CheckResult("unknown", "404")
    assert after_hours(1, unknown) == after_hours(23, unknown) == []
    assert after_hours(1, unknown) == ["The check of poll cannot tell"]
    assert after_hours(1, NO) == after_hours(1, unknown) == []


def test_each_run_that_is_fired_keeps_its_own_record(tools):
    job = tools.timer(every="1m", check="ci")
    for _ in range(2):
        tools.fire_cron(job_id=job["id"])
        assert answer(tools, tools.claim(), NO) == poll(tools, NO) == "skipped"
    assert len(tools.runs()) == 4


def test_max_runs_holds_for_checks_that_pass_side_by_side(tools):
    tools.timer(every="1m", check="ci", max_runs=1, overlap="allow")
    tools.wait("3m")
    first, second = tools.claim(), tools.claim()
    assert [answer(tools, event, YES) for event in (first, second)] == ["running", "cancelled"]
    assert (tools.jobs(), tools.claim_all()) == ([], [])


def test_a_run_counts_once_however_often_it_is_checked(tools):
    job = tools.timer(every="1m", check="ci")
    assert poll(tools, YES, "release") == "waiting"
    event = tools.claim()
    assert answer(tools, event, YES) == answer(tools, event, YES) == "running"
    tools.ack(event)
    assert tools.job(job)["run_count"] == 1


def test_output_is_compared_with_that_of_the_last_run_that_succeeded(tools):
    tools.timer(every="1m", check="ci", expires_at="8m")
    polls = ["a done", "a done", "b failed", "a done", "b delivered", "b done", "a done", "a done"]
    statuses = [poll(tools, output(it[0]), it[2:]) for it in polls]
    assert " ".join(statuses) == "done skipped failed skipped delivered skipped done skipped"
    assert tools.jobs() == []


def test_a_delivery_that_turns_out_to_have_failed_is_tried_again(tools):
    tools.timer(every="1m", check="ci")
    poll(tools, output("a"), "delivered")
    tools.ack_event(event_id=tools.runs()[0]["event_id"], outcome="failed")
    assert poll(tools, output("a")) == "done"


def test_a_check_that_fails_only_now_and_then_does_not_pause_its_job(tools):
    job, broken = tools.timer(every="1m", check="ci"), CheckResult("error", "exited with 2")
    assert [poll(tools, it) for it in [broken, NO] * 10] == ["failed", "skipped"] * 10
    for _ in range(10):
        poll(tools, broken)
    assert tools.job(job)["state"] == "paused"


def test_a_replay_has_the_output_that_its_run_had(tools):
    tools.timer(after="1m", check="ci")
    poll(tools, YES, "failed")
    tools.fire_cron(event_id=tools.runs()[0]["event_id"])
    assert "\ngreen\n</data-" in tools.claim()["message"]


def test_a_one_shot_that_is_skipped_says_that_it_has_ended(tools):
    tools.timer(name="once", after="1m", check="ci")
    assert poll(tools, NO) == "skipped"
    assert findings(tools) == [
        "once did not run: the check 'ci' said no, and the job has no later run."
    ]
