"""Lists, notes and signs of life."""

import pytest

from mcp_cron.service.presence import LIFE_SECONDS
from tests.support.tools import ToolCaller


def pages(read, key):
    cursor, found = None, []
    while True:
        page = read(limit=3, cursor=cursor)
        found += page[key]
        if not (cursor := page["next_cursor"]):
            return found


def test_jobs_come_soonest_first_and_runs_newest_first_across_pages(tools):
    for minutes in (5, 1, 4, 2, 7, 6, 3):
        tools.timer(after=f"{minutes}m", name=str(minutes))
    tools.update_cron(job_id="1", paused=True)
    assert [job["name"] for job in pages(tools.list_cron, "jobs")] == list("2345671")
    tools.wait("1h")
    assert [run["name"] for run in pages(tools.list_runs, "runs")] == list("765432")
    assert tools.refusal("list_runs", cursor="page 2").code == "invalid_argument"


def test_a_long_prompt_is_whole_only_when_its_job_is_asked_for(tools):
    job = tools.cron(prompt="x" * 5000)
    assert len(tools.jobs()[0]["prompt"]) == 200
    assert tools.list_cron(job_id=job["id"].upper())["jobs"] == [job]


def test_a_mistyped_name_gets_a_guess(tools):
    tools.cron(name="standup")
    for tool in ("list_cron", "list_runs", "cancel_cron", "fire_cron"):
        assert "'standup'" in tools.refusal(tool, job_id="stand up").message


def test_the_note_tells_of_waiting_work_only_when_nobody_would_take_it(tools):
    tools.cron()
    tools.wait("1h")
    assert "claim_events" in tools.list_runs()["note"]
    assert "claim" not in tools.seen_by(in_scheduled_turn=True).list_runs()["note"]
    with tools.service.presence.attending(tools.seen_by(runner=True).caller):
        reply = tools.list_runs()
    assert (reply["waiting"], "claim" in reply["note"]) == (1, False)


@pytest.mark.parametrize("end", ["leaves", "falls silent"])
def test_other_processes_see_a_consumer_until_it(tools, end):
    runner = ToolCaller(tools.store, tools.clock).seen_by(runner=True)
    runner.service.presence.arrive(runner.caller)
    runner.service.presence.publish()
    assert len(tools.service.presence.consumers("default")) == 1
    assert tools.service.presence.consumers("other") == []
    if end == "leaves":
        runner.service.presence.leave(runner.caller)
        runner.service.presence.publish()
    else:
        tools.wait(f"{LIFE_SECONDS + 1}s")
    assert tools.service.presence.consumers("default") == []


def test_the_note_says_when_and_why_a_job_has_stopped_firing(tools):
    job = tools.cron()
    assert "Not firing" not in tools.list_cron()["note"]
    for _ in range(10):
        tools.run(job, "failed", result="No network")
    assert "Not firing: 1 job" in tools.list_cron()["note"]
    note = tools.update_cron(job_id=job["id"], prompt="Reworded")["note"]
    assert "No network. update_cron with paused=false" in note


def test_a_one_shot_whose_run_still_waits_is_not_said_to_be_over(tools):
    tools.timer(after="1m", name="tea")
    tools.wait("1m")
    assert "can still be cancelled" in tools.refusal("list_cron", job_id="tea").message
    tools.cancel_cron(job_id="tea")
    assert "has ended" in tools.refusal("list_cron", job_id="tea").message
