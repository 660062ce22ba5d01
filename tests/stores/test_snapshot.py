"""Snapshots that we did not write ourselves: minimal, edited, damaged or newer."""

import json
from functools import partial

import pytest

from mcp_cron.errors import CronError
from mcp_cron.runs.advance import reconcile
from mcp_cron.stores.folder.snapshot import SnapshotCodec
from mcp_cron.stores.folder.store import FolderStore
from tests.support import format1
from tests.support.tools import ToolCaller

JOB = format1.JOB | {"prompt": "Water the plants"}
SECOND_JOB = JOB | {"id": "3c9d2e41-7b60-4a85-b1f2-6e8a0d5c4b37"}

EARLIEST, LATEST = "1900-01-01T00:00:00Z", "9000-01-01T00:00:00Z"
EVENT = {
    "event_id": "9a41f6c2-0d37-4e58-a6b9-27c5e8d1f304",
    "job_id": JOB["id"],
    "identity": "default",
    "prompt": "Water the plants",
    "slot_at_utc": "2026-06-01T07:00:00Z",
    "attempt": 0,
}


def state(*jobs, **top):
    return json.dumps(format1.state(*jobs) | top, indent=2).encode()


@pytest.fixture
def tools_on(tmp_path, clock):
    def tools_on(content):
        (tmp_path / "state.json").write_bytes(content)
        return ToolCaller(FolderStore(tmp_path, clock), clock)

    return tools_on


@pytest.mark.parametrize(
    "content",
    [
        state(JOB),
        b"\xef\xbb\xbf" + state(JOB),
        state(JOB).replace(b"\n", b"\r\n"),
        state(JOB | {"next_run_at_utc": "2026-06-01T11:00:00.000+02:00"}),
        state(JOB | {"next_run_at_utc": None}),
        state(JOB | {"jitter": "", "max_delay": "", "every": ""}),
    ],
    ids=["minimal", "byte-order mark", "CRLF", "another offset", "no next run", "emptied options"],
)
def test_the_least_that_a_file_can_hold_opens_and_fires(tools_on, content):
    tools = tools_on(content)
    tools.wait("1h")
    assert tools.claim()["slot_at_utc"] == "2026-06-01T09:00:00Z"


def test_a_timer_that_recurs_with_no_period_is_listed_and_fires_once(tools_on):
    tools = tools_on(state(JOB | {"kind": "timer", "cron": None}))
    assert tools.job(JOB)["description"] == "Once, on Mon 2026-06-01 09:00 UTC"
    tools.wait("1h")
    assert tools.claim()["job_id"] == JOB["id"]
    assert not tools.jobs()


def test_a_job_moved_to_another_identity_may_run_a_slot_again(tools_on, tmp_path):
    tools_on(state(JOB)).wait("1h")
    outbox = json.loads((tmp_path / "state.json").read_bytes())["outbox"]
    tools_on(state(JOB | {"identity": "other"}, outbox=outbox)).sweep()
    reopened = FolderStore(tmp_path)
    assert [len(reopened.read(name).events) for name in ("default", "other")] == [1, 1]


@pytest.mark.parametrize(
    "oddity",
    [
        {"behind": True, "cancelled": "by hand"},
        {"slot_at_utc": LATEST, "skip_at_utc": EARLIEST, "merged_slots": [EARLIEST, LATEST]},
    ],
)
def test_an_event_that_contradicts_itself_stops_no_job(tools_on, oddity):
    tools = tools_on(state(JOB, outbox=[EVENT | oddity]))
    tools.wait("1h")
    assert tools.claim()["slot_at_utc"] == "2026-06-01T09:00:00Z"


def test_a_stored_next_run_is_trusted_even_off_the_schedule(tools_on):
    tools = tools_on(state(JOB | {"next_run_at_utc": "2026-06-01T08:00:07Z"}))
    tools.wait("1m")
    assert tools.claim()["slot_at_utc"] == "2026-06-01T08:00:07Z"
    assert tools.job(JOB)["next_run_at_utc"] == "2026-06-01T09:00:00Z"


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (b"", "store_unreadable", "empty"),
        (state(JOB)[:-20], "store_unreadable", "Invalid JSON"),
        (state(JOB).replace(b"Water", b"\xff\xfe"), "store_unreadable", "not UTF-8"),
        (state(JOB).decode().encode("utf-16"), "store_unreadable", "not UTF-8"),
        (b"[]", "store_unreadable", "object"),
        (b'{"version": 1}', "store_unreadable", "jobs"),
        (state(JOB, colour="red"), "store_unreadable", "unknown field at 'colour'"),
        (state(JOB | {"colour": "red"}), "store_unreadable", "unknown field at 'jobs.0.colour'"),
        (state(JOB | {"recurring": "no"}), "store_unreadable", "recurring"),
        (state(JOB | {"next_run_at_utc": "2026-06-01T09:00:00"}), "store_unreadable", "offset"),
        (state(JOB | {"durable": False}), "store_unreadable", "durable"),
        (state(JOB, JOB | {"identity": "other"}), "store_unreadable", "duplicate id"),
        (state(outbox=[EVENT | {"retries": -5}]), "store_unreadable", "outbox.0.claims.retries"),
        (state(outbox=[EVENT | {"jitter_seconds": 2**63}]), "store_unreadable", "jitter_seconds"),
        (state(outbox=[EVENT | {"lease_seconds": 2**63}]), "store_unreadable", "lease_seconds"),
        (state(outbox=[EVENT, EVENT]), "store_unreadable", "duplicate id"),
        (state(JOB, version=0), "store_unreadable", "version"),
        (state(JOB, version=4), "store_too_new", "version 4"),
        (b'{"version": 7, "tasks": {}}', "store_too_new", "Upgrade"),
    ],
)
def test_a_damaged_file_is_named_and_left_untouched(tools_on, tmp_path, content, code, cause):
    tools = tools_on(content)
    for use in (tools.cron, tools.list_runs, tools.claim_events, tools.sweep):
        with pytest.raises(CronError) as refused:
            use()
        assert refused.value.code == code
        assert str(tmp_path / "state.json") in refused.value.message
        assert cause in refused.value.message
    assert (tmp_path / "state.json").read_bytes() == content

    (tmp_path / "state.json").write_bytes(state(JOB))
    assert len(tools.jobs()) == 1


@pytest.mark.parametrize(
    "fault",
    [{"timezone": "Mars/Olympus_Mons"}, {"cron": "0 0 30 2 *"}, {"cron": None}, {"jitter": "7"}],
)
def test_a_job_that_cannot_be_computed_is_kept_as_broken_and_the_rest_fire(tools_on, fault):
    tools = tools_on(state(JOB | fault, SECOND_JOB))
    tools.wait("2h")
    assert [event["job_id"] for event in tools.claim_all()] == [SECOND_JOB["id"]]
    broken = tools.job(JOB)
    assert (broken["state"], broken["next_run_at_utc"]) == ("broken", None)
    assert broken["state_reason"]
    assert tools.update_cron(job_id=JOB["id"], prompt="Reworded")["job"]["state"] == "broken"
    assert tools.run(JOB)["prompt"] == "Reworded"

    tools.update_cron(job_id=JOB["id"], cron="0 11 * * *", timezone="UTC", clear="jitter")
    assert tools.job(JOB)["next_run_at_utc"] == "2026-06-01T11:00:00Z"


def test_future_runs_are_worked_out_again_under_other_zone_data(tools_on):
    stale = {"zone_data": "1999.1", "next_run_at_utc": "2026-06-01T10:00:00Z"}
    overdue = {"zone_data": "1999.1", "next_run_at_utc": "2026-05-31T10:00:00Z"}
    tools = tools_on(state(JOB | stale, SECOND_JOB | overdue))
    tools.store.update("default", partial(reconcile, limits=tools.service.limits))
    assert tools.job(JOB)["next_run_at_utc"] == "2026-06-01T09:00:00Z"
    assert tools.job(SECOND_JOB)["next_run_at_utc"] == "2026-05-31T10:00:00Z"


def test_a_changed_byte_reads_the_same_line_by_line_as_in_one_piece(tools_on, tmp_path):
    tools = tools_on(state(JOB, SECOND_JOB, outbox=[EVENT]))
    tools.run(JOB)
    written = (tmp_path / "state.json").read_bytes()
    codec = SnapshotCodec()

    def outcome(content):
        try:
            return {name: page.agenda for name, page in codec.decode(content, "state.json").items()}
        except CronError as error:
            return error.code

    assert outcome(written) == {"default": tools.agenda}
    for place in range(len(written) + 1):
        for byte in (b"", b'"', b",\n", b"2"):
            changed = written[:place] + byte + written[place + 1 :]
            assert outcome(changed) == outcome(b" " + changed)  # a space is not of our layout
