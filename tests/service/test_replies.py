"""Lists, notes and signs of life."""

import pytest

from mcp_cron.service.presence import LIFE_SECONDS
from tests.support.desk import Desk


def pages(read, key):
    cursor, found = None, []
    while True:
        page = read(limit=3, cursor=cursor)
        found += page[key]
        if not (cursor := page["next_cursor"]):
            return found


def test_jobs_come_soonest_first_and_runs_newest_first_across_pages(desk):
    for minutes in (5, 1, 4, 2, 7, 6, 3):
        desk.timer(after=f"{minutes}m", name=str(minutes))
    desk.update_cron(job_id="1", paused=True)
    assert [job["name"] for job in pages(desk.list_cron, "jobs")] == list("2345671")
    desk.wait("1h")
    assert [run["name"] for run in pages(desk.list_runs, "runs")] == list("765432")
    assert desk.refusal("list_runs", cursor="page 2").code == "invalid_argument"


def test_a_long_prompt_is_whole_only_when_its_job_is_asked_for(desk):
    job = desk.cron(prompt="x" * 5000)
    assert len(desk.jobs()[0]["prompt"]) == 200
    assert desk.list_cron(job_id=job["id"].upper())["jobs"] == [job]


def test_a_mistyped_name_gets_a_guess(desk):
    desk.cron(name="standup")
    for tool in ("list_cron", "list_runs", "cancel_cron", "fire_cron"):
        assert "'standup'" in desk.refusal(tool, job_id="stand up").message


def test_the_note_tells_of_waiting_work_only_when_nobody_would_take_it(desk):
    desk.cron()
    desk.wait("1h")
    assert "claim_events" in desk.list_runs()["note"]
    assert "claim" not in desk.seen_by(in_scheduled_turn=True).list_runs()["note"]
    with desk.service.presence.attending(desk.seen_by(runner=True).caller):
        reply = desk.list_runs()
    assert (reply["waiting"], "claim" in reply["note"]) == (1, False)


@pytest.mark.parametrize("end", ["leaves", "falls silent"])
def test_other_processes_see_a_consumer_until_it(desk, end):
    runner = Desk(desk.store, desk.clock).seen_by(runner=True)
    runner.service.presence.arrive(runner.caller)
    runner.service.presence.publish()
    assert len(desk.service.presence.consumers("default")) == 1
    assert desk.service.presence.consumers("other") == []
    if end == "leaves":
        runner.service.presence.leave(runner.caller)
        runner.service.presence.publish()
    else:
        desk.wait(f"{LIFE_SECONDS + 1}s")
    assert desk.service.presence.consumers("default") == []


def test_the_note_says_when_and_why_a_job_has_stopped_firing(desk):
    job = desk.cron()
    assert "Not firing" not in desk.list_cron()["note"]
    for _ in range(10):
        desk.run(job, "failed", result="No network")
    assert "Not firing: 1 job" in desk.list_cron()["note"]
    note = desk.update_cron(job_id=job["id"], prompt="Reworded")["note"]
    assert "No network. update_cron with paused=false" in note


def test_a_one_shot_whose_run_still_waits_is_not_said_to_be_over(desk):
    desk.timer(after="1m", name="tea")
    desk.wait("1m")
    assert "can still be cancelled" in desk.refusal("list_cron", job_id="tea").message
    desk.cancel_cron(job_id="tea")
    assert "has ended" in desk.refusal("list_cron", job_id="tea").message
