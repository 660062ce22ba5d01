"""Days off, and what must not change in silence, by the guides' commands."""

import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from mcp_cron.agenda.arguments import ClaimEvents
from mcp_cron.agenda.caller import Caller
from mcp_cron.service.service import Service
from mcp_cron.stores.opening import open_store
from tests.support.programs import MCP_CRON


def write_job(person, name, settings):
    return person.write(f"project/jobs/{name}.md", f"---\n{settings}\n---\nDo it.\n")


def claimed(person):
    """The names of the events that a runner would get now."""
    with closing(open_store(str(person.store))) as store:
        events = Service(store).claim(Caller(runner=True), ClaimEvents(max_events=9))["events"]
    return [event["name"] for event in events]


def test_two_weeks_off_cut_short_keep_the_public_holidays(person):
    today = datetime.now(ZoneInfo("Asia/Tokyo")).date()
    first, last = today - timedelta(days=3), today + timedelta(days=10)
    standup = write_job(person, "standup", "# Not on holidays\ncron: 0 9 * * *\nskip: holidays:US")
    write_job(person, "report", "cron: 0 9 29 2 *")
    write_job(person, "publish", "follows: report")
    person.run("apply", "jobs")
    usual = {job["name"]: job["next_run_at_utc"] for job in person.jobs()}

    booked = person.run("skip", "--all", f"{first}..{last}").stdout
    assert all(f"  {name} (" in booked for name in usual)
    assert person.jobs("standup")[0]["next_run_at_utc"][:10] > str(last)
    person.run("fire", "report")
    person.finish("done", "The report")
    assert claimed(person) == []
    assert "days that its job skips" in person.json("runs", "publish")["runs"][0]["reason"]

    write_job(person, "report", "cron: 0 9 29 2 *\npriority: low")
    assert person.json("apply", "jobs")["updated"] == ["report"]
    assert all(str(last) in job["skip"] for job in person.jobs())

    person.run("skip", "--all", f"today..{last}", "--remove")
    assert {job["name"]: job["next_run_at_utc"] for job in person.jobs()} == usual
    assert person.jobs("standup")[0]["skip"].endswith("holidays:US")
    assert claimed(person) == ["publish"]
    person.run("export", "--to", "jobs")
    assert "# Not on holidays" in standup.read_text()
    assert person.json("apply", "jobs")["updated"] == []


def test_a_renamed_file_keeps_its_job_and_a_misnamed_one_is_pointed_out(person):
    file = write_job(person, "old", "every: 1h")
    person.run("apply", "jobs")
    [job] = person.jobs()
    file.rename(file.with_name("new.md"))
    person.write("project/jobs/job.md.txt", "---\nevery: 1h\n---\nLook")
    assert "job.md.txt was not read" in person.run("apply", "jobs").stdout
    assert [it["id"] for it in person.jobs()] == [job["id"]]


def test_an_export_whose_cron_is_edited_runs_at_the_new_time(person, tmp_path):
    person.run("add", "Look", "--cron", "0 9 * * *", "--timezone", "UTC")
    edited = person.run("export").stdout.replace("0 9 * * *", "0 7 * * *")
    [job] = person.json("import", "-", "--store", tmp_path / "other", stdin=edited)["jobs"]
    assert job["next_run_at_utc"].endswith("T07:00:00Z")


def test_a_change_of_the_machines_zone_is_said_until_the_user_has_chosen(person):
    def codes():
        return [it["code"] for it in person.json("list", TZ="Europe/Paris")["problems"]]

    person.add("Look", "--name", "here")
    person.add("Look", "--name", "elsewhere", "--timezone", "UTC")
    assert "changed_zone" in codes()
    assert "zone is now Europe/Paris" in person.run("doctor", TZ="Europe/Paris").stdout
    person.run("edit", "here", "--timezone", "Asia/Tokyo", TZ="Europe/Paris")
    assert "changed_zone" not in codes()


@pytest.mark.parametrize(
    ("at", "is_said"),
    [
        ("4:30", True),
        ("9:00", True),
        ("tomorrow 4:30", True),
        ("04:30", False),
        ("tomorrow 9:00", False),
    ],
)
def test_a_time_that_may_have_meant_the_afternoon_is_pointed_out(tools, at, is_said):
    tools.clock.now = datetime(2026, 6, 1, 15, 25, tzinfo=UTC)
    reply = tools.schedule_timer(prompt="Call", durable=True, at=at, timezone="UTC")
    assert any("read as the morning" in warning for warning in reply["warnings"]) == is_said


def test_an_endless_prompt_is_refused(person):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        words = [MCP_CRON, "add", "-", "--after", "1h"]
        done = subprocess.run(words, stdin=endless.stdout, env=person.env, capture_output=True)
        endless.kill()
    assert (done.returncode, b"16 KiB" in done.stderr) == (1, True)


def test_a_codex_automation_brings_its_notes(person):
    person.write("automations/a/automation.toml", 'prompt = "Look"\nrrule = "FREQ=DAILY"\n')
    person.write("automations/a/memory.md", "Last seen: 12\n")
    [job] = person.json("import", person / "automations")["jobs"]
    assert person.jobs(job["id"])[0]["memory"] == "Last seen: 12"
