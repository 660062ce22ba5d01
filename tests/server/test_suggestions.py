"""The call that a refusal offers works, and is the caller's own wherever it can be."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_cron.errors import CronError
from mcp_cron.timing.durations import parse_duration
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
        ("schedule_cron", CRON | {"recurring": False}, {"cron": "30 7 1 6 *"}, {}),
        ("schedule_timer", TOKYO, {"at": "2027-02-30 10:00"}, {"at": "2027-02-28 10:00"}),
        ("schedule_timer", TOKYO, {"at": "tomorrow at 6pm"}, {"at": "2026-06-02 18:00"}),
        ("schedule_timer", TOKYO, {"at": "18:30"}, {"at": "2026-06-01 18:30"}),
        ("schedule_timer", TOKYO, {"at": "16:30"}, {"at": "2026-06-02 16:30"}),
        ("schedule_timer", TOKYO, {"after": "2027-01-05 10:00"}, {"at": "2027-01-05 10:00"}),
        ("schedule_timer", WORK, {"delay": 3600}, {"after": "3600s"}),
        ("schedule_timer", HOURLY, {"every": "hourly"}, {}),
        ("schedule_timer", HOURLY, {"at": "2020-01-01T00:10Z"}, {"at": "2026-06-01T08:10:00Z"}),
        ("update_cron", JOB, {}, {"paused": False}),
        ("update_cron", JOB | {"priority": "low"}, {"every": "1h", "durable": True}, {}),
        ("update_cron", JOB, {"clear": ["jitter", "prompt"]}, {"clear": "jitter"}),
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
    ("cron", "every"), [("*/90 * * * *", "90m"), ("@every 2h", "2h"), ("* * * * *", "5m")]
)
def test_an_interval_that_cron_cannot_give_becomes_a_timer_for_the_same_work(cron, every):
    tools = ToolCaller(min_interval=parse_duration("5m"))
    offered = tools.suggestion("schedule_cron", **CRON | {"cron": cron})
    assert offered == ("schedule_timer", WORK | {"every": every})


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
    _, offered = tools.suggestion("schedule_timer", prompt="x" * 9000, durable=True, after="20")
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
def test_any_mix_of_slips_gets_a_call_that_works_for_the_same_prompt(call, slips, in_a_turn):
    tools = ToolCaller(min_interval=parse_duration("1m")).seen_by(workspace="/project")
    tools.cron(name="ferns")
    tools = tools.seen_by(turn="an event" if in_a_turn else None, in_scheduled_turn=in_a_turn)
    tool, arguments = call[0], call[1] | dict(slips)
    try:
        getattr(tools, tool)(**arguments)
    except CronError:
        suggested, offered = tools.suggestion(tool, **arguments)
        getattr(tools, suggested)(**offered)
        if "prompt" in arguments or suggested == tool:
            assert offered.get("prompt") == arguments.get("prompt")
