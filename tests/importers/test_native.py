import json
from collections import Counter
from dataclasses import fields

import pytest

from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.kinds import KINDS
from mcp_cron.agenda.records import CheckProgress, Job, Policy, Progress, Turn
from mcp_cron.agenda.schedules import next_slot
from mcp_cron.importers.native import export
from tests.jobfiles.test_export import EVERY_OPTION
from tests.support import format1
from tests.support.format1 import state
from tests.support.tools import ScriptedClock, ToolCaller

JOB = format1.JOB | {"next_run_at_utc": "2026-05-30T09:00:00Z"}
OTHER = JOB | {"id": "00000000-8b3d-4c57-9a10-2d7e5b9c0f31"}


def test_a_state_file_keeps_its_ids_states_and_overdue_slots(bring):
    jobs = bring(state(JOB, OTHER | {"state": "paused"}), enable=False)
    assert [(job["id"], job["state"], job["next_run_at_utc"]) for job in jobs] == [
        (JOB["id"], "active", JOB["next_run_at_utc"]),
        (OTHER["id"], "paused", None),
    ]


def test_each_identity_gets_a_copy_with_its_own_id_and_the_same_slot(bring):
    file = state(JOB | {"jitter": "1h"})
    for identity in ("ada", "default", "bo"):
        assert bring(file, caller=Caller(identity))[0]["identity"] == identity
        assert bring(file, caller=Caller(identity)) == []
    jobs = [
        job for name in ("ada", "default", "bo") for job in bring.store.read(name).jobs.values()
    ]
    assert len({job.id for job in jobs}) == 3
    assert len(set(map(next_slot, jobs))) == 1


def test_an_id_that_another_identity_has_is_never_stored_twice(bring):
    bring(state(JOB))
    [copy] = bring(state(JOB | {"identity": "ada"}), caller=Caller("ada"))
    assert copy["id"] != JOB["id"]


def test_a_file_of_several_identities_says_whose_jobs_were_taken(bring):
    assert len(bring(state(JOB, OTHER | {"identity": "ada", "run_count": 2.0}))) == 2
    assert bring.reading.warnings == ["entry 2: Taken over from another identity, 'ada'."]


def test_a_job_without_a_next_run_starts_from_now(bring):
    [job] = bring(state(JOB | {"next_run_at_utc": None}))
    assert job["next_run_at_utc"] == "2026-06-02T09:00:00Z"


@pytest.mark.parametrize(
    ("made", "edit", "next_run"),
    [
        ({"cron": "0 9 * * *"}, {"cron": "30 14 * * *"}, "01T14:30"),
        ({"cron": "0 9 * * *"}, {"cron": "0 9,20 * * *"}, "01T20:00"),
        ({"cron": "0 9 * * *"}, {"timezone": "America/Los_Angeles"}, "01T16:00"),
        ({"cron": "0 9 * * *", "skip": "next"}, {"cron": "0 8 * * *"}, "03T08:00"),
        ({"after": "9d"}, {"at_utc": "2026-06-03T10:00:00Z"}, "03T10:00"),
        ({"after": "1d", "every": "1h"}, {"at_utc": "2026-06-03T10:00:00Z"}, "03T10:00"),
        ({"every": "9d"}, {"every": "1h"}, "01T13:00"),
    ],
)
def test_a_schedule_that_was_edited_in_an_export_counts(bring, made, edit, next_run):
    tools = ToolCaller(clock=ScriptedClock(bring.now.isoformat()))
    (tools.cron if "cron" in made else tools.timer)(**made)
    [entry] = export(tools.agenda)["jobs"]
    [job] = bring(state(entry | edit))
    assert job["next_run_at_utc"] == f"2026-06-{next_run}:00Z"


def test_a_state_file_keeps_its_secret_and_an_export_has_none(bring):
    bring(state(JOB | {"kind": "webhook", "cron": None, "secret": "whsec_kept"}))
    agenda = bring.store.read("default")
    assert (agenda.jobs[JOB["id"]].schedule.secret, bring.imported.new_secrets) == (
        "whsec_kept",
        {},
    )
    assert "whsec" not in json.dumps(export(agenda))


def test_a_job_that_was_exported_broken_arrives_broken(bring):
    [job] = bring(state(JOB | {"timezone": "Mars/Olympus", "broken": True}))
    assert job["state"] == "broken"
    assert export(bring.store.read("default"))["jobs"][0]["broken"] is True


@pytest.mark.parametrize(
    "change",
    [
        {"recurring": False},
        {"expires_at_utc": "2026-06-01T00:00:00Z"},
        {"max_runs": 2, "run_count": 2},
    ],
)
def test_a_job_that_is_over_is_left_out(bring, change):
    assert bring(state(JOB | change)) == []
    assert len(bring.reading.left_out) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": JOB["id"]}, "duplicate"),
        ({"name": "FIRST"}, "The name 'FIRST' belongs to"),
        ({"colour": "red"}, "unknown field at 'colour'"),
        ({"cron": "61 * * * *"}, "out of range"),
        ({"timezone": "Mars/Olympus"}, "Mars/Olympus"),
        ({"prompt": " "}, "must say what to do"),
        ({"last_result": "a\0b"}, "NUL"),
        ({"durable": False}, "not durable"),
        ({"max_runs": 0}, "max_runs"),
        ({"kind": "timer", "at_utc": "2030-01-01T00:00:00Z"}, "recurring timer"),
        ({"next_run_at_utc": "9000-12-31T00:00:00Z"}, "before the year"),
    ],
)
def test_a_bad_entry_is_named_by_its_number(bring, change, cause):
    file = state(JOB | {"name": "first"}, OTHER | change)
    assert cause in bring.refusal(file).partition("\n  entry 2: ")[2]


def test_a_later_version_is_not_guessed_at(bring):
    assert bring.refusal(state(JOB) | {"version": 4}).startswith("store_too_new: ")


@pytest.mark.parametrize("identity", ["default", "ada"])
def test_an_export_carries_rules_starts_skips_and_followers(bring, identity):
    tools = ToolCaller(clock=ScriptedClock(bring.now.isoformat()))
    tools.cron(name="a", starts_at="2026-07-01", skip="2026-07-02,holidays:US,next")
    tools.timer(name="b", rrule="FREQ=WEEKLY;INTERVAL=2", at="2020-01-06 09:00", timezone="UTC")
    tools.schedule_trigger(name="c", prompt="Go on", durable=True, source="job", follows="b")
    brought = {job["name"]: job for job in bring(export(tools.agenda), caller=Caller(identity))}
    for job in tools.jobs():
        here = {"id": brought[job["name"]]["id"], "identity": identity}
        here |= {"follows": brought["b"]["id"]} if job["name"] == "c" else {}
        assert brought[job["name"]] == job | here
    assert bring(export(tools.agenda), caller=Caller(identity)) == []


def test_an_export_carries_every_option_and_what_a_check_has_said(bring):
    tools = ToolCaller(clock=ScriptedClock(bring.now.isoformat()))
    job, said = tools.cron(**EVERY_OPTION), CheckProgress(name="ci", has_passed=True)
    tools.store.update("default", lambda it, _: it.edit_progress(job["id"], last_check=said))
    assert bring(export(tools.agenda)) == tools.jobs()
    assert bring.store.read("default").jobs[job["id"]].progress.last_check == said


def test_no_two_parts_of_a_job_share_a_field_since_an_export_is_flat():
    for kind in KINDS.values():
        names = [field.name for part in (Job, kind, Policy, Progress) for field in fields(part)]
        assert [name for name, n in Counter([*names, *Turn.model_fields]).items() if n > 1] == []


def test_followers_in_a_circle_are_refused(bring):
    def follower(job, leader):
        return {"id": job["id"], "kind": "job", "follows": leader["id"], "prompt": "Go on"}

    assert "circle" in bring.refusal(state(follower(JOB, OTHER), follower(OTHER, JOB)))
