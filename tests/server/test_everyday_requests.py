"""What a model is told when it passes on everyday requests from a chat."""

from uuid import UUID

import pytest
from mcp import Client

from mcp_cron.problems.situation import RemedyReader
from mcp_cron.server.app import CronServer
from mcp_cron.service.scheduler import Scheduler
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.timing.zones import zone_named
from tests.support.tools import ToolCaller

REMINDER = {"prompt": "Take the pills", "durable": True}


def in_chat(tools):
    tools.service.reader_for = lambda _: RemedyReader(has_terminal=False)
    return tools.seen_by(local=True)


async def call(tools, tool, **arguments):
    server = CronServer(Scheduler(tools.service), lambda _: tools.caller)
    async with Client(server.mcp) as client:
        return await client.call_tool(tool, arguments)


@pytest.mark.anyio
async def test_every_tool_takes_the_short_ids_that_notices_show(tools):
    async def reply(tool, **arguments):
        result = await call(tools, tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    job = tools.cron()
    job_id, run_id = job["id"][:8], tools.run(job, "failed")["event_id"]
    assert (await reply("list_runs", event_id=run_id[:8].upper()))["runs"][0]["event_id"] == run_id
    again = (await reply("fire_cron", event_id=run_id[:8]))["event"]["event_id"]
    assert (await reply("claim_events", event_id=again[:8]))["events"][0]["event_id"] == again
    assert (await reply("ack_event", event_id=again[:8], outcome="done"))["status"] == "done"
    assert (await reply("update_cron", job_id=job_id, paused=True))["job"]["id"] == job["id"]

    named_so = tools.cron(name=job_id, prompt="Another")
    assert (await reply("cancel_cron", job_id=job_id))["job_id"] == named_so["id"]


@pytest.mark.anyio
async def test_a_short_id_of_two_jobs_is_refused(tools, monkeypatch):
    ids = (UUID(int=0xABCDEF12 << 96 | number) for number in range(9))
    monkeypatch.setattr("mcp_cron.jobs.creating.uuid4", lambda: next(ids))
    tools.fill(2)
    result = await call(tools, "cancel_cron", job_id="abcdef12")
    assert "Several ids start with" in result.content[0].text
    assert len(tools.jobs()) == 2


@pytest.mark.anyio
async def test_a_refusal_tells_a_chat_of_due_work(tools):
    tools = in_chat(tools)
    tools.timer(after="1m")
    assert "Due now" not in (await call(tools, "cancel_cron", job_id="tea")).content[0].text
    tools.wait("1m")
    text = (await call(tools, "cancel_cron", job_id="tea")).content[0].text
    assert text.startswith("not_found: ")
    assert "Due now: 1 scheduled event" in text


@pytest.mark.anyio
@pytest.mark.parametrize("is_gone", [False, True])
async def test_a_damaged_store_is_mended_without_a_command(tmp_path, is_gone):
    tools = in_chat(ToolCaller(FolderStore(tmp_path)))
    tools.cron(name="first")
    tools.cron(name="second")
    state = tmp_path / "state.json"
    state.unlink()
    if not is_gone:
        state.write_text("{")
    text = (await call(tools, "list_cron")).content[0].text
    assert "a copy of state.previous.json" in text
    assert "mcp-cron doctor" not in text

    state.write_bytes((tmp_path / "state.previous.json").read_bytes())
    assert [job["name"] for job in tools.jobs()] == ["first"]
    tools.store.close()


def test_a_timer_in_a_new_zone_says_how_to_keep_its_time_of_day(tools):
    job = tools.timer(at="tomorrow 10:00", timezone="America/New_York")
    warnings = tools.update_cron(job_id=job["id"], timezone="America/Chicago")["warnings"]
    [warning] = [it for it in warnings if "keeps its moment" in it]
    assert "10:00 America/New_York is Tue 2026-06-02 09:00 America/Chicago" in warning
    reply = tools.update_cron(job_id=job["id"], at=warning.split("'")[1])
    assert "10:00 America/Chicago" in reply["note"]
    assert "keeps its moment" not in str(reply["warnings"])


def test_a_timer_without_a_zone_is_told_in_the_callers_alone(tools, monkeypatch):
    monkeypatch.setattr("mcp_cron.service.notes.machine_zone", lambda: zone_named("Europe/Berlin"))
    note = in_chat(tools).schedule_timer(after="20m", **REMINDER)["note"]
    assert note.startswith("Scheduled: Once, on Mon 2026-06-01 10:20 Europe/Berlin. It")
    assert "UTC" not in note


def test_a_cancelled_jobs_failure_and_question_stay_until_they_are_handled(tools):
    tools = in_chat(tools)
    news, other = tools.cron(name="news"), tools.cron(name="other")
    question = tools.run(news, "blocked")["event_id"]
    own_failure = tools.run(news, "failed")["event_id"]
    failure = tools.run(other, "failed")["event_id"]
    assert tools.cancel_cron(job_id="news")["note"].startswith("Cancelled. ")
    reply = tools.list_cron()
    about_runs = [it["subject"] for it in reply["problems"] if it["code"] != "no_consumer"]
    assert sorted(about_runs) == sorted([question, own_failure, failure])
    assert "your agent" not in str(reply)


def test_unskip_takes_back_one_holiday_and_refuses_a_working_day(tools):
    tools.cron(name="standup", skip="holidays:US")
    job = tools.update_cron(job_id="standup", unskip="2027-01-18")["job"]
    assert job["skip"] == "holidays:US,except:2027-01-18"
    other = tools.refusal("update_cron", job_id="standup", unskip="2027-01-19").message
    assert other.startswith("There is no")


def test_an_ended_job_is_scheduled_anew_and_its_name_keeps_its_runs(tools):
    tools.timer(name="tea", after="1m")
    tools.wait("1m")
    tools.ack(tools.claim())
    assert "schedule it anew" in tools.refusal("update_cron", job_id="tea", after="10m").message
    again = tools.timer(name="tea", after="10m")
    assert (len(tools.runs(job_id="tea")), len(tools.runs(job_id=again["id"]))) == (1, 0)

    tools.run(again)
    tools.update_cron(job_id="tea", name="coffee")
    tools.timer(name="tea", after="1h")
    assert len(tools.runs(job_id="tea")) == 1


@pytest.mark.parametrize(
    ("at", "meant"),
    [
        ("Tonight 11:55pm", "2026-06-01T23:55:00Z"),
        ("at 21:00 tonight", "2026-06-01T21:00:00Z"),
        ("tonight at 12am", "2026-06-02T00:00:00Z"),
        ("tonight 01:30", "2026-06-02T01:30:00Z"),
    ],
)
def test_tonight_lasts_until_the_morning(tools, at, meant):
    assert tools.timer(at=at, timezone="UTC")["next_run_at_utc"] == meant


@pytest.mark.parametrize("at", ["tonight 11:55", "tonight 9am", "tonight 12pm"])
def test_tonight_needs_a_time_at_night(tools, at):
    refusal = tools.refusal("schedule_timer", at=at, timezone="UTC", **REMINDER)
    assert "clearly at night" in refusal.message
