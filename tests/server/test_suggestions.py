"""The call that a refusal offers works and means what was asked for, or there is none."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_cron.errors import CronError
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.zones import zone_named
from tests.support.tools import ToolCaller

WORK = {"prompt": "Water the ferns", "durable": True}
TOKYO = WORK | {"timezone": "Asia/Tokyo"}  # where it is 17:00
CRON = TOKYO | {"cron": "30 7 * * *", "recurring": True}
HOURLY = WORK | {"every": "1h"}
JOB = {"job_id": "ferns"}


@pytest.mark.parametrize(
    ("tool", "kept", "slip", "meant"),
    [
        ("schedule_cron", CRON, {"cron": "0 30 7 * * *"}, {}),
        ("schedule_cron", CRON, {"cron": "'30 7 * * *'"}, {}),
        ("schedule_cron", CRON, {"timezone": None, "tz": "Asia/Tokyo"}, {}),
        ("schedule_cron", CRON, {"cron": "30 7 * *", "timezone": "tokyo", "max_runs": 0}, {}),
        ("schedule_cron", CRON, {"misfire": "skip"}, {"max_delay": "1m"}),
        ("schedule_cron", CRON, {"overlap": "replaced"}, {"overlap": "replace"}),
        ("schedule_cron", CRON, {"name": "Ferns"}, {"name": "Ferns 2"}),
        ("schedule_cron", CRON, {"durable": None, "recurring": None}, {}),
        ("schedule_timer", TOKYO, {"after": "2027-01-05 10:00"}, {"at": "2027-01-05 10:00"}),
        ("schedule_timer", WORK, {"delay": "1h"}, {"after": "1h"}),
        ("schedule_timer", HOURLY, {"every": "hourly"}, {}),
        ("schedule_timer", HOURLY, {"at": "2020-01-01T00:10Z"}, {"at": "2026-06-01T08:10:00Z"}),
        ("update_cron", JOB, {"clear": ["jitter", "name"]}, {"clear": "jitter,name"}),
        ("update_cron", JOB, {"pause": True}, {"paused": True}),
        ("cancel_cron", {}, {"name": "ferns"}, JOB),
        ("list_runs", JOB, {"cursor": "2", "status": "error"}, {"status": "failed"}),
        ("claim_events", {"max_events": 3}, {"lease_seconds": 10**6}, {"lease_seconds": 86_400}),
    ],
)
def test_only_what_was_wrong_is_changed(tools, tool, kept, slip, meant):
    tools.cron(name="ferns")
    given = {name: value for name, value in (kept | slip).items() if value is not None}
    assert tools.suggestion(tool, **given) == (tool, kept | meant)
    getattr(tools, tool)(**kept | meant)


@pytest.mark.parametrize(
    ("cron", "every"), [("*/90 * * * *", "90m"), ("@every 2h", "2h"), ("0 */36 * * *", "36h")]
)
def test_an_interval_that_cron_cannot_give_becomes_a_timer_for_the_same_work(cron, every):
    tools = ToolCaller(min_interval=parse_duration("5m"))
    offered = tools.suggestion("schedule_cron", **CRON | {"cron": cron, "max_runs": 4})
    assert offered == ("schedule_timer", TOKYO | {"every": every, "max_runs": 4})


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("update_cron", JOB),
        ("update_cron", JOB | {"colour": "red"}),
        ("update_cron", JOB | {"unpaused": True}),
        ("update_cron", JOB | {"priority": "low", "every": "1h"}),
        ("update_cron", JOB | {"cron": "*/90 * * * *"}),
        ("update_cron", JOB | {"expires_at": "2020-01-01 09:00"}),
        ("schedule_cron", CRON | {"cron": "0 17 XW * *"}),
        ("schedule_cron", CRON | {"cron": "*/90 9-18 * * *"}),
        ("schedule_cron", CRON | {"cron": "* * * * *"}),
        ("schedule_cron", CRON | {"cron": "30 7 1 6 *", "recurring": False}),
        ("schedule_cron", CRON | {"cron": "30 7 1 7 *", "recurring": None}),
        ("schedule_cron", CRON | {"only_when_raining": True}),
        ("schedule_cron", CRON | {"expires_at": "soon"}),
        ("schedule_cron", CRON | {"timezone": None}),
        ("schedule_cron", CRON | {"timezone": "CST"}),
        ("schedule_timer", TOKYO),
        ("schedule_timer", TOKYO | {"after": "20"}),
        ("schedule_timer", TOKYO | {"at": "2027-02-30 10:00"}),
        ("schedule_timer", TOKYO | {"at": "2026-06-01 10:00"}),
        ("schedule_trigger", WORK | {"source": "file"}),
    ],
)
def test_there_is_no_suggestion_where_it_would_be_a_guess(tool, arguments):
    tools = ToolCaller(min_interval=parse_duration("5m"))
    tools.cron(name="ferns")
    assert tools.suggestion(tool, **arguments) is None


def test_a_local_caller_that_gave_no_zone_is_offered_the_machines(tools, monkeypatch):
    monkeypatch.setattr(
        "mcp_cron.server.suggestions.machine_zone", lambda: zone_named("Asia/Tokyo")
    )
    tools = tools.seen_by(local=True)
    tools.schedule_trigger(**WORK, source="webhook", name="ferns")
    edit = JOB | {"expires_at": "2026-07-01 09:00"}
    assert tools.suggestion("update_cron", **edit)[1] == edit | {"timezone": "Asia/Tokyo"}
    job = tools.update_cron(**edit, timezone="Asia/Tokyo")["job"]
    assert (job["expires_at_utc"], job["state"]) == ("2026-07-01T00:00:00Z", "active")


def test_the_machines_zone_is_not_offered_for_another_fault(tools, monkeypatch):
    monkeypatch.setattr("mcp_cron.server.suggestions.machine_zone", lambda: zone_named("UTC"))
    tools.cron(name="ferns", timezone="Europe/Berlin")
    assert not tools.seen_by(local=True).suggestion("update_cron", **JOB)


def test_a_report_keeps_its_outcome_and_result_and_a_stale_one_is_not_made_an_ending(tools):
    job = tools.cron()
    tools.fire_cron(job_id=job["id"])
    event = {"event_id": tools.claim()["event_id"]}
    _, offered = tools.suggestion("ack_event", **event, outcome="error", result={"exit": 1})
    assert offered == event | {"outcome": "failed", "result": '{"exit": 1}'}
    assert tools.suggestion("ack_event", **event, outcome="working", attempt=2)[0] == "list_runs"


def test_one_kind_of_id_given_for_another_is_pointed_out(tools):
    job = {"job_id": tools.cron()["id"]}
    event_id = tools.fire_cron(**job)["event"]["event_id"]
    for tool in ("cancel_cron", "list_runs"):
        assert tools.suggestion(tool, job_id=event_id) == (tool, job)
        assert tools.suggestion(tool, job_id=job["job_id"][:8]) == (tool, job)
    assert tools.suggestion("claim_events", event_id=job["job_id"]) == ("list_runs", job)


def test_a_stored_option_that_is_in_the_way_is_cleared(tools):
    tools.run(tools.cron(name="ferns", max_runs=3))
    _, offered = tools.suggestion("update_cron", **JOB, recurring=False)
    assert offered == JOB | {"recurring": False, "clear": "max_runs"}


def test_a_long_prompt_is_not_said_back(tools):
    _, offered = tools.suggestion("schedule_timer", prompt="x" * 9000, durable=True, at="20m")
    assert offered["prompt"] == "<the same prompt>"


VALUES = {
    "cron": ["0 9 * * *", "0 7 1 6 *", "0 9 *", "*/90 * * * *"],
    "timezone": ["Asia/Tokyo", "EST", 8],
    "recurring": [True, False, "sometimes"],
    "at": ["2030-01-01T09:00Z", "2020-01-01 09:00", "9am", "20m", "9990-01-01T00:00Z"],
    "after": ["1h", "20", "2030-01-01 09:00"],
    "every": ["1h", "daily", "1s"],
    "name": ["ferns", "other", "two\nlines"],
    "max_runs": [0, 1, 5],
    "expires_at": ["1s", "2020-01-01T00:00Z", "2030-01-01", "noon"],
    "jitter": ["1h", "-1"],
    "deliver": ["background", "nowhere"],
    "clear": ["jitter", "cron"],
    "source": ["file", "webhook", "mail"],
    "path": ["a", "/elsewhere"],
}


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.sampled_from(
        [
            ("schedule_cron", CRON),
            ("schedule_timer", WORK | {"durable": False}),
            ("schedule_trigger", WORK),
            ("update_cron", JOB),
        ]
    ),
    st.lists(st.sampled_from([(k, v) for k, values in VALUES.items() for v in values]), max_size=4),
    st.booleans(),
)
def test_any_mix_of_slips_gets_no_call_or_one_that_works_for_the_same_work(call, slips, in_a_turn):
    tools = ToolCaller(min_interval=parse_duration("1m")).seen_by(workspace="/project")
    tools.cron(name="ferns")
    tools = tools.seen_by(turn="an event" if in_a_turn else None, in_scheduled_turn=in_a_turn)
    tool, arguments = call[0], call[1] | dict(slips)
    try:
        getattr(tools, tool)(**arguments)
    except CronError:
        if suggestion := tools.suggestion(tool, **arguments):
            suggested, offered = suggestion
            getattr(tools, suggested)(**offered)
            assert offered.get("prompt") == arguments.get("prompt")
            assert "paused" not in offered
            assert ("expires_at" in offered) == ("expires_at" in arguments)
