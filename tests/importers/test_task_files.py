"""Codex's automations and Claude's scheduled tasks, which have a file each."""

from datetime import timedelta
from pathlib import Path

import pytest

SAMPLES = Path(__file__).with_name("samples")
SKILL = (SAMPLES / "SKILL.md").read_text(encoding="utf-8")


def automation(rule, status="ACTIVE"):
    return f'name = "A"\nprompt = "Look"\nstatus = "{status}"\nrrule = "{rule}"\ncreated_at = 0'


def test_an_automation_is_a_job_in_each_folder_and_in_step_with_its_first_week(bring):
    jobs = bring((SAMPLES / "automation.toml").read_bytes())  # made on Monday 25 May
    assert bring.format == "codex"
    assert [(job["name"], Path(job["workspace"]).name) for job in jobs] == [
        ("Triage (shop)", "shop"),
        ("Triage (blog)", "blog"),
    ]
    assert (jobs[0]["next_run_at_utc"], jobs[0]["model"]) == ("2026-06-08T07:15:00Z", "gpt-5")
    for lost in ("worktree", "reasoning_effort"):
        assert lost in str(bring.reading.warnings)


@pytest.mark.parametrize(
    ("rule", "due"),
    [
        ("FREQ=DAILY;BYHOUR=9;BYMINUTE=0", "2026-06-02T07:00:00Z"),
        ("FREQ=MINUTELY;INTERVAL=30", "2026-06-01T12:30:00Z"),
        ("FREQ=MINUTELY;INTERVAL=20;BYDAY=TU,WE;BYHOUR=9", "2026-06-02T07:00:00Z"),
        (r"DTSTART;TZID=Asia/Tokyo:20260101T083000\nRRULE:FREQ=DAILY", "2026-06-01T23:30:00Z"),
    ],
)
def test_the_forms_of_a_rule(bring, rule, due):
    assert bring(automation(rule))[0]["next_run_at_utc"] == due


@pytest.mark.parametrize("created_at", ["1779693300", "1779693300000"])
def test_the_time_of_creation_may_be_in_seconds(bring, created_at):
    text = automation("FREQ=WEEKLY;INTERVAL=2").replace("= 0", f"= {created_at}")
    assert bring(text)[0]["next_run_at_utc"] == "2026-06-08T07:15:00Z"


def test_an_automation_with_no_time_of_creation_is_known_again_later(bring):
    text = automation("FREQ=DAILY;BYHOUR=9;BYMINUTE=0").removesuffix("created_at = 0")
    assert len(bring(text)) == 1
    bring.now += timedelta(days=3)
    assert bring(text) == []
    assert not bring.imported.differing


@pytest.mark.parametrize("setting", ['script = "a.sh"', 'allowedTools = ["a"]', 'condition = "a"'])
def test_an_automation_with_a_script_or_a_tool_list_is_left_out(bring, setting):
    assert bring(f"{automation('FREQ=DAILY')}\n{setting}") == []
    assert setting.split()[0] in str(bring.reading.left_out)


def test_an_unknown_setting_of_an_automation_is_named(bring):
    bring(automation("FREQ=DAILY") + '\nsandbox = "read-only"\nversion = 1')
    [warning] = bring.reading.warnings
    assert "'sandbox' is not carried over" in warning


def test_a_paused_automation_stays_so_and_one_that_is_over_is_left_out(bring):
    assert bring(automation("FREQ=DAILY", "PAUSED"))[0]["state"] == "paused"
    for text in (automation("FREQ=DAILY", "DELETED"), automation("FREQ=DAILY;UNTIL=20200101")):
        assert bring(text) == []
        assert len(bring.reading.left_out) == 1


def test_a_task_with_a_schedule(bring):
    [job] = bring(SKILL)
    assert (job["name"], job["cron"], job["model"]) == ("morning-brief", "0 8 * * 1-5", "haiku")
    assert (job["prompt"], bring.format) == ("Sum up the café's mail.", "claude-task")
    assert "line 4: " in bring.refusal(SKILL.replace("0 8 * * 1-5", "each morning"))
    assert "line 4: " in bring.refusal(SKILL.replace("0 8 * * 1-5", "{daily: 8am}"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("schedule: 0 8 * * 1-5\n", "", "Add a line such as schedule:"),
        ("model: haiku", "allowed-tools: [Read]", "allowed_tools"),
    ],
)
def test_a_task_with_no_schedule_or_a_tool_list_is_left_out(bring, old, new, cause):
    assert bring(SKILL.replace(old, new)) == []
    assert cause in str(bring.reading.left_out)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('title = "Notes"\nowner = "me"', "no known format"),
        ('rrule = "FREQ=DAILY', "not valid TOML"),
        ("---\ncron: '@daily'\n---\nLook", "mcp-cron apply"),
        (b"SQLite format 3\0\xff", "openclaw cron list"),
    ],
)
def test_another_kind_of_file_is_never_an_empty_success(bring, content, cause):
    assert cause in bring.refusal(content)
