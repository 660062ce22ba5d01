"""A glance at a folder. The state machines check that it never rules out what is there."""

import json
from datetime import timedelta

import pytest

from mcp_cron.agenda.arguments import AckEvent
from mcp_cron.agenda.turn_records import TurnDetails
from mcp_cron.service.notes import unseen
from mcp_cron.stores.folder.glance import Glance, glance
from mcp_cron.stores.folder.store import FolderStore
from tests.support.tools import ScriptedClock, ToolCaller

QUIET = Glance(is_nothing_due=True, is_nothing_unseen=True)
SECOND = timedelta(seconds=1)


@pytest.fixture
def tools(tmp_path):
    clock = ScriptedClock()
    return ToolCaller(FolderStore(tmp_path / "store", clock), clock)


def seen(tools, after=timedelta()):
    return glance(tools.store.folder, tools.clock.now + after)


def test_a_store_that_was_never_written_is_quiet_and_one_that_is_gone_is_not(tools):
    assert seen(tools) == QUIET
    tools.cron()
    tools.timer(after="1h")
    tools.store.state_file.unlink()
    assert seen(tools) == Glance()


def test_jobs_are_quiet_until_the_first_is_due(tools):
    leader = tools.cron("0 9 * * *")
    tools.update_cron(job_id=tools.timer(every="1m")["id"], paused=True)
    trigger = {"prompt": "Look", "durable": True}
    tools.schedule_trigger(**trigger, source="webhook")
    tools.schedule_trigger(**trigger, source="job", follows=leader["id"])
    assert seen(tools, timedelta(hours=1) - SECOND) == QUIET
    assert not seen(tools, timedelta(hours=1)).is_nothing_due


@pytest.mark.parametrize("outcome", ["done", "blocked"])
def test_a_runners_result_may_be_unseen_for_as_long_as_it_is_mentioned(tools, outcome):
    runner = tools.seen_by(runner=True)
    tools.fire_cron(job_id=tools.timer(after="30d")["id"])
    report = AckEvent(event_id=runner.claim()["event_id"], outcome=outcome, result="Two are new.")
    tools.service.ack(runner.caller, report, TurnDetails(log="turn.log"))
    day = timedelta(days=1)
    assert unseen(tools.agenda, tools.clock.now + day)
    assert seen(tools, day) == Glance(is_nothing_due=True)
    assert seen(tools, day + SECOND) == QUIET


@pytest.mark.parametrize(
    "change",
    [
        {"version": 4},
        {"jobs": None},
        {"jobs": [7]},
        {"jobs": [{"schedule": {"kind": "cron"}}]},
        {"jobs": [{"progress": {"next_run_at_utc": "2030-01-01T00:00:00"}}]},
        {"jobs": [{"progress": {"next_run_at_utc": "soon"}}]},
        {"outbox": None},
    ],
)
def test_what_it_does_not_understand_is_left_to_the_engine(tools, change):
    tools.cron()
    file = tools.store.state_file
    file.write_text(json.dumps(json.loads(file.read_bytes()) | change))
    assert not seen(tools).is_nothing_due
