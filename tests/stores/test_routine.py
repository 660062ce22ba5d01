"""Checks that find nothing are written beside a folder's snapshot, and all else into it."""

import json
import random
from datetime import timedelta

import pytest

from mcp_cron.agenda.arguments import AckEvent
from mcp_cron.agenda.caller import Capabilities, Named
from mcp_cron.agenda.turn_records import CheckResult, TurnDetails
from mcp_cron.stores import files
from mcp_cron.stores.folder.glance import glance
from mcp_cron.stores.folder.store import FolderStore
from tests.support.tools import ToolCaller


@pytest.fixture
def open_tools(tmp_path, clock):
    def open_tools():
        tools = ToolCaller(FolderStore(tmp_path, clock), clock)
        return tools.seen_by(capabilities=Capabilities(checks=(Named("ci"),)))

    return open_tools


@pytest.fixture
def tools(open_tools):
    """A store with three jobs, whose checks have each said no once."""
    tools = open_tools()
    for number in range(3):
        tools.timer(name=f"poll {number}", prompt=f"Look at {number}", every="1m", check="ci")
    poll(tools)
    return tools


def answer(tools, event, said):
    report = AckEvent(event_id=event["event_id"], attempt=event["attempt"], outcome="working")
    tools.service.ack(tools.caller, report, TurnDetails(check=CheckResult(said, "Not yet")))


def poll(tools, times=1):
    for _ in range(times):
        tools.wait("1m")
        for _ in range(3):
            answer(tools, tools.claim(), "no")


def snapshot(tools):
    return tools.store.state_file.read_bytes()


def missed(tools):
    return [run["missed"] for run in tools.runs()]


def test_polls_leave_the_snapshot_alone_and_every_process_sees_them(tools, open_tools, tmp_path):
    before = snapshot(tools)
    poll(tools, 25)
    poll(open_tools(), 25)
    assert snapshot(tools) == before
    assert (tmp_path / "leases.json").stat().st_size < 4096
    assert missed(tools) == missed(open_tools()) == [50] * 3
    tools.wait("1m")
    assert len({it.claim()["event_id"] for it in (tools, open_tools(), tools)}) == 3
    assert open_tools().claim_all() == []


@pytest.mark.parametrize("said", ["yes", "error"])
def test_any_other_answer_goes_into_the_snapshot_with_the_polls(tools, open_tools, tmp_path, said):
    poll(tools, 4)
    tools.wait("1m")
    answer(tools, tools.claim(), said)
    (tmp_path / "leases.json").unlink()
    assert open_tools().agenda == tools.agenda
    assert [run["missed"] for run in tools.runs(status="skipped")] == [4] * 3


@pytest.mark.parametrize("change", [{"paused": True}, {"every": "2m"}, {"skip": "next"}])
def test_what_a_person_says_goes_into_the_snapshot(tools, open_tools, tmp_path, change):
    poll(tools)
    tools.update_cron(job_id="poll 0", **change)
    expected = tools.agenda
    (tmp_path / "leases.json").unlink()
    assert open_tools().agenda == expected


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-9]])
def test_with_the_file_damaged_each_slot_is_still_accounted_for(tools, tmp_path, damage):
    poll(tools, 4)
    file = tmp_path / "leases.json"
    file.write_bytes(damage(file.read_bytes()))
    poll(tools)
    assert missed(tools) == [5] * 3


def test_a_next_run_that_is_edited_by_hand_counts_over_the_polls(tools, open_tools, tmp_path):
    poll(tools, 4)
    stored = json.loads(snapshot(tools))["jobs"][0]["progress"]["next_run_at_utc"]
    later = f"{tools.clock.now + timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"
    field = b'"next_run_at_utc":"%s"'
    edited = snapshot(tools).replace(field % stored.encode(), field % later.encode())
    tools.store.state_file.write_bytes(edited)
    tools.wait("1m")
    assert glance(tmp_path, tools.clock.now).is_nothing_due
    assert open_tools().claim_all() == []


def test_a_backup_has_the_polls(tools):
    poll(tools, 4)
    assert [run["missed"] for run in json.loads(tools.store.current_snapshot())["runs"]] == [4] * 3


def test_a_reader_that_is_overtaken_does_not_go_back_in_time(tools, open_tools, monkeypatch):
    poll(tools, 4)
    reader, read = open_tools(), files.read_if_there

    def read_late(path):
        monkeypatch.undo()
        tools.cron()
        poll(tools)
        return read(path)

    monkeypatch.setattr(files, "read_if_there", read_late)
    assert [run.missed for run in reader.agenda.runs] == [5] * 3


def test_a_glance_knows_of_the_polls(tools, tmp_path):
    poll(tools, 4)
    assert glance(tmp_path, tools.clock.now).is_nothing_due
    assert not glance(tmp_path, tools.clock.now + timedelta(minutes=1)).is_nothing_due
    tools.wait("1m")
    assert not glance(tmp_path, tools.clock.now).is_nothing_due


@pytest.mark.parametrize("seed", range(5))
def test_what_any_step_writes_reads_back_equal(tools, open_tools, seed):
    chance, processes, held = random.Random(seed), [tools, open_tools()], []
    for _ in range(80):
        one = chance.choice(processes)
        match chance.choice(["wait", "claim", "claim", "no", "no", "no", "yes", "fire", "done"]):
            case "wait":
                one.wait(chance.choice(["20s", "1m"]))
            case "claim":
                held += one.claim_all(lease_seconds=3600)
            case "fire":
                one.fire_cron(job_id="poll 0")
            case "done" if held:
                one.ack(held.pop())
            case "no" | "yes" as said if held:
                answer(one, held.pop(0), said)
        assert open_tools().agenda == one.agenda
