import json
from pathlib import Path

import pytest

SAMPLE = Path(__file__).with_name("samples") / "scheduled_tasks.json"
TASK = {"id": "a", "cron": "0 9 * * *", "prompt": "Look", "createdAt": 1, "recurring": True}


def test_a_one_shot_is_due_at_the_first_match_after_it_was_made(bring):
    jobs = bring(SAMPLE.read_bytes())
    assert [(job["recurring"], job["next_run_at_utc"]) for job in jobs] == [
        (True, "2026-06-02T07:07:00Z"),
        (False, "2100-02-28T13:30:00Z"),
    ]
    assert (bring.format, bring.reading.zone_used) == ("claude-code", "Europe/Berlin")
    [(place, reason)] = bring.reading.left_out.items()
    assert str(place) == "entry 3"
    assert "has passed: Fri 2026-01-02 15:00" in reason


def test_a_bare_list_and_unknown_keys_are_fine(bring):
    tasks = json.loads(SAMPLE.read_bytes())["tasks"]
    assert len(bring([task | {"permanent": True} for task in tasks])) == 2


def test_another_file_that_reuses_an_id_is_not_taken_for_the_same(bring):
    bring([TASK])
    assert len(bring([TASK | {"prompt": "Look again"}])) == 1


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("text", "not a JSON object"),
        ({"prompt": "Look"}, "'cron'"),
        (TASK | {"cron": "0 9 * *"}, "4 fields"),
        (TASK | {"prompt": ["Look"]}, "'prompt'"),
        (TASK | {"prompt": "\ud83d"}, "prompt"),
        (TASK | {"recurring": "sometimes"}, "'recurring'"),
        (TASK | {"createdAt": 1e30}, "'createdAt'"),
        (TASK | {"createdAt": float("nan")}, "'createdAt'"),
        ({"cron": "0 9 * * *", "prompt": "Look"}, "needs createdAt"),
    ],
)
def test_a_bad_entry_is_named_by_its_number(bring, entry, cause):
    assert cause in bring.refusal({"tasks": [TASK, entry]}).partition("\n  entry 2: ")[2]
