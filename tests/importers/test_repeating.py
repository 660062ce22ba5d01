"""Importing again brings what has changed in the file, and makes no second job."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from mcp_cron.agenda.arguments import UpdateCron
from mcp_cron.agenda.caller import Caller
from mcp_cron.importers import native
from mcp_cron.service.service import Service
from mcp_cron.service.views import job_view
from mcp_cron.stores.memory import MemoryStore

SAMPLES = Path(__file__).with_name("samples")
LINE = "0 9 * * * Review my open pull requests"


@pytest.fixture(autouse=True)
def from_one_file(bring, tmp_path):
    bring.file = tmp_path / "tasks"


def jobs(bring):
    return [job_view(job) for job in bring.store.read("default").jobs.values()]


def edit(bring, job, **given):
    Service(bring.store).update(Caller(), UpdateCron(job_id=job["id"], **given))


def task(**settings):
    return {"id": "t1", "cron": "0 9 * * *", "prompt": "Look", "recurring": True} | settings


@pytest.mark.parametrize(
    "name",
    [
        "SKILL.md",
        "automation.toml",
        "hermes.json",
        "jobs.json",
        "nanobot.json",
        "scheduled_tasks.json",
    ],
)
def test_an_entry_that_was_edited_there_keeps_its_job(bring, name):
    text = (SAMPLES / name).read_text("utf-8")
    first = bring(text)
    word = first[0]["prompt"].split()[0]
    assert bring(text.replace(f"{word} ", "Rewritten ")) == []
    assert [job["id"] for job in jobs(bring)] == [job["id"] for job in first]
    assert jobs(bring)[0]["prompt"].startswith("Rewritten ")
    assert bring(text) == []
    assert jobs(bring)[0]["prompt"] == first[0]["prompt"]


def test_what_was_changed_here_stays_and_the_last_import_starts_the_job(bring):
    [job] = bring([task()], enable=False)
    edit(bring, job, prompt="Mine", timezone="Asia/Tokyo", priority="high")
    bring([task(cron="0 8 * * *")])
    [job] = jobs(bring)
    assert (job["prompt"], job["priority"], job["state"]) == ("Mine", "high", "active")
    assert job["next_run_at_utc"] == "2026-06-01T23:00:00Z"


def test_a_new_entry_may_say_what_an_edited_one_once_said(bring):
    bring([task()])
    for _ in range(2):
        bring([task(id="t2"), task(prompt="Listen")])
        assert [job["prompt"] for job in jobs(bring)] == ["Listen", "Look"]


def test_an_automation_gains_a_folder_and_keeps_its_first_job(bring, tmp_path):
    def automation(*names):
        folders = json.dumps([str(tmp_path / name) for name in names])
        return f'id = "a"\nname = "A"\nprompt = "Look"\nrrule = "FREQ=DAILY"\ncwds = {folders}'

    [job] = bring(automation("shop"))
    assert [it["name"] for it in bring(automation("blog", "shop"))] == ["A (blog)"]
    assert (jobs(bring)[0]["id"], jobs(bring)[0]["name"]) == (job["id"], "A (shop)")


@pytest.mark.parametrize(
    "edited", [LINE.replace("9", "8"), f"{LINE} and issues", f"CRON_TZ=Asia/Tokyo\n{LINE}"]
)
def test_a_line_that_may_be_an_earlier_one_edited_is_refused(bring, edited):
    [job] = bring(LINE)
    assert job["id"][:8] in bring.refusal(edited)
    assert len(bring(f"{LINE}\n{edited}")) == 1


def test_a_line_is_known_again_once_its_job_has_had_the_same_edit(bring):
    [job] = bring(LINE)
    edit(bring, job, cron="0 8 * * *")
    assert bring(LINE.replace("9", "8")) == []
    assert len(bring("0 9 * * * Water the plants")) == 1


def test_an_export_brings_its_own_edits_and_undoes_none_that_were_made_since(bring):
    [job] = bring(LINE)
    edit(bring, job, max_runs=5)
    export = native.export(bring.store.read("default"))
    edit(bring, job, prompt="Mine")
    [entry] = export["jobs"]
    entry["cron"] = "0 8 * * *"
    del entry["max_runs"]
    assert bring(export) == []
    [job] = jobs(bring)
    assert (job["prompt"], job.get("max_runs")) == ("Mine", None)
    assert job["next_run_at_utc"] == "2026-06-02T06:00:00Z"
    assert [names for _, names in bring.imported.differing] == [["prompt"]]


@pytest.mark.parametrize("is_moved", [False, True])
def test_an_edit_of_an_export_is_brought_only_once(bring, is_moved):
    [job] = bring(LINE)
    export = native.export(bring.store.read("default"))
    if is_moved:
        bring.store = MemoryStore(lambda: bring.now)
    for prompt in ("First", "Second"):
        export["jobs"][0]["prompt"] = prompt
        bring(export)
        assert jobs(bring)[0]["prompt"] == prompt
        edit(bring, job, prompt="Mine")
        bring(export)
        assert jobs(bring)[0]["prompt"] == "Mine"


def test_a_later_export_may_repeat_the_edit_of_an_earlier_one(bring):
    [job] = bring(LINE)
    for _ in range(2):
        export = native.export(bring.store.read("default"))
        export["jobs"][0]["prompt"] = "Edited"
        bring(export)
        assert jobs(bring)[0]["prompt"] == "Edited"
        bring.now += timedelta(minutes=1)
        edit(bring, job, prompt=job["prompt"])


def test_the_days_off_of_an_export_can_be_edited_beside_a_country_with_no_region(bring):
    bring(LINE)
    export = native.export(bring.store.read("default"))
    for skip in ("holidays:GB", "2026-08-05,holidays:GB"):
        export["jobs"][0]["skip"] = skip
        bring(export)
        assert jobs(bring)[0]["skip"] == skip


@pytest.mark.parametrize(
    "skip", ["next", "2026-12-25,next", "except:2026-12-25", "2026-06-03,except:2026-12-25"]
)
def test_an_export_whose_skip_no_job_could_hold_is_refused(bring, skip):
    bring(LINE)
    export = native.export(bring.store.read("default"))
    export["jobs"][0]["skip"] = skip
    bring.store = MemoryStore(lambda: bring.now)
    assert "only dates and holidays" in bring.refusal(export)


def test_a_repeat_that_names_no_zone_moves_no_job(bring):
    bring([task()], zone="Asia/Tokyo")
    bring([task(cron="0 8 * * *")])
    assert [(job["cron"], job["timezone"]) for job in jobs(bring)] == [("0 8 * * *", "Asia/Tokyo")]
    bring([task(cron="0 8 * * *")], zone="Europe/London")
    assert jobs(bring)[0]["timezone"] == "Europe/London"
