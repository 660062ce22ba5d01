from datetime import timedelta
from pathlib import Path

import pytest

from mcp_cron.agenda.arguments import UpdateCron
from mcp_cron.agenda.caller import Caller
from mcp_cron.importers.formats import MOST_BYTES
from mcp_cron.service.service import Service

SAMPLES = sorted(Path(__file__).with_name("samples").iterdir())
SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "indented by tabs": lambda text: "\n\t" + text.replace("\n", " \n\t"),
    "no last newline": str.rstrip,
}
every_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)


@every_sample
@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_it_holds_the_same_jobs(bring, sample, way):
    text = sample.read_text(encoding="utf-8")
    ids = [job["id"] for job in bring(text)]
    assert bring(SAVED[way](text)) == []
    assert [job.id for job in bring.imported.already_there] == ids


def test_json_may_have_comments_and_trailing_commas(bring):
    task = '{"cron": "@daily", "prompt": "See https://example.com/*,]", "recurring": true,}'
    [job] = bring(f'// mine\n{{"tasks": [{task}, /* more to come */]}}')
    assert job["prompt"] == "See https://example.com/*,]"


@every_sample
def test_jobs_arrive_paused_and_a_later_enable_starts_them_from_then(bring, sample):
    assert {job["state"] for job in bring(sample.read_bytes(), enable=False)} == {"paused"}
    bring.now += timedelta(days=30)
    assert bring(sample.read_bytes(), enable=True) == []
    enabled = bring.imported.enabled
    assert len(enabled) == {"crontab": 3, "SKILL.md": 1}.get(sample.name, 2)
    assert all(not job.paused and job.progress.next_run_at_utc > bring.now for job in enabled)


def test_a_job_that_was_edited_or_paused_here_is_left_as_it_is(bring):
    [job] = bring("@daily Look")
    Service(bring.store).update(Caller(), UpdateCron(job_id=job["id"], prompt="Peek", paused=True))
    before = bring.store.read("default")
    bring("@daily Look")
    assert bring.store.read("default") == before


@pytest.mark.parametrize("content", ["", "# nothing\n", "[]", '{"tasks": []}', '{"jobs": []}'])
def test_an_empty_file_holds_no_jobs(bring, content):
    assert bring(content) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"tasks": [\n{"cron"', "line 2"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ("```json\n[]\n```", "not valid JSON"),
        ('{"name": "x"}', "no known format"),
        ('{"tasks": {}}', 'no list of "tasks"'),
        ("# ok\n@daily Café".encode("latin-1"), "not UTF-8 at line 2"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(bring, content, cause):
    assert cause in bring.refusal(content)


def test_the_size_limit_is_exact(bring):
    largest = "@daily Look\n".ljust(MOST_BYTES, "#")
    assert "over 5 MB" in bring.refusal(largest + "#")
    assert len(bring(largest)) == 1


def test_reading_stops_as_soon_as_a_limit_is_passed(bring):
    assert "--max-jobs" in bring.refusal("".join(f"@daily {n}\n" for n in range(300_000)))
    assert len(bring.reading.jobs) == 1001
    assert bring.refusal("prose\n" * 300_000).count("\n") == 1001


def test_the_limits_of_the_tools_hold(bring):
    bring("@daily One")
    assert "--max-jobs" in bring.refusal("@daily Two\n@daily Three", max_jobs=2)
    assert "--min-interval" in bring.refusal("* * * * * Look", min_interval=timedelta(hours=1))
    nested = Caller(in_scheduled_turn=True)
    assert bring.refusal("@daily Look", caller=nested).startswith("not_allowed: ")
    [job] = bring("@daily Look", max_age=timedelta(days=7))
    assert job["expires_at_utc"] == "2026-06-08T12:00:00Z"


def test_a_flood_of_ended_jobs_is_refused_before_any_is_read(bring):
    ended = {"cron": "0 9 1 1 *", "prompt": "Look", "createdAt": 0}
    assert "5,001 entries" in bring.refusal([ended] * 5001)
    assert not bring.reading.left_out
    assert bring([ended] * 5000) == []
    assert len(bring.reading.left_out) == 5000
