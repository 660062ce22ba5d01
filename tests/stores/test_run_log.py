"""Runs that have left the agenda, on both durable stores."""

import json
from collections import Counter
from datetime import timedelta

import pytest

from mcp_cron.agenda.arguments import AckEvent
from mcp_cron.agenda.limits import LATEST_RUNS
from mcp_cron.agenda.run_query import Window
from mcp_cron.agenda.turn_records import TurnDetails, Usage
from mcp_cron.agenda.window import recall, stage
from mcp_cron.errors import CronError
from mcp_cron.protocol import RUNS
from mcp_cron.server.subscriptions import contents
from mcp_cron.service.history import History
from mcp_cron.stores.layered import LayeredStore
from mcp_cron.timing.durations import parse_duration
from tests.support.runs import add_runs
from tests.support.tools import ToolCaller

LONG = 'Line "☃" \\ 😀\n' * 5000


pytestmark = pytest.mark.parametrize("connect", ["folder", "postgres"], indirect=True)


@pytest.fixture
def tools(connect, clock):
    return ToolCaller(connect(), clock)


@pytest.fixture
def job(tools):
    return tools.cron("0 9 29 2 *", name="Nightly", prompt="long " * 100)


def push_out(tools):
    """Have the agenda drop the runs of jobs that have ended, and the older ones of the rest."""
    for number in range(6):
        add_runs(tools, tools.timer(after="300d", prompt=f"Other {number}"), 20, "failed")


def whole_result(tools, event):
    parts, cursor = [], None
    while not parts or cursor:
        page = tools.list_runs(event_id=event["event_id"], cursor=cursor)
        assert len(json.dumps(page, ensure_ascii=False)) <= 24_000
        parts.append(page["runs"][0]["result"])
        cursor = page["next_cursor"]
    return "".join(parts)


def prune(tools):
    for _ in tools.service.prune():
        pass


@pytest.mark.parametrize("durable", [True, False])
def test_a_long_result_is_cut_in_lists_and_whole_by_its_id(connect, clock, durable):
    tools = ToolCaller(LayeredStore(connect()) if not durable else connect(), clock)
    job = tools.timer(every="300d", remember=True, durable=durable)
    event = tools.run(job, result=LONG)
    assert len(tools.run(job)["previous_result"].encode()) <= 4096
    add_runs(tools, job, 40)
    assert not tools.agenda.knows(event["event_id"])

    listed = tools.runs()[-1]
    assert len(listed["result"].encode()) <= 4096
    assert listed["result_bytes"] == len(LONG.encode())
    assert whole_result(tools, event) == LONG


def test_a_result_of_200_kb_is_whole_after_a_thousand_other_runs(tools, job):
    result = "".join(f"Line {number:04}\n" for number in range(10_000)) * 2
    event = tools.run(job, result=result)
    add_runs(tools, job, 1000)
    prune(tools)
    assert tools.list_runs()["totals"]["runs"] == 1001
    assert whole_result(tools, event) == result


def test_a_result_is_cut_at_a_mebibyte(tools, job):
    event = tools.run(job, result="x" * 2**21)
    result = History(tools.store, "default").get(event["event_id"]).whole_result
    assert (len(result.encode()), result.endswith("[cut: too long]")) == (2**20, True)


def test_pages_and_totals_cover_each_run_once(tools, job):
    add_runs(tools, job, 45)
    add_runs(tools, job, 3, "blocked")
    tools.run(job, "failed")
    tools.fire_cron(job_id=job["id"])
    tools.seen_by(identity="b").run(tools.seen_by(identity="b").cron())
    for wanted, count in [({}, 50), ({"status": "problems"}, 4), ({"job_id": "nightly"}, 50)]:
        ids, cursor = [], None
        while not ids or cursor:
            page = tools.list_runs(limit=7, cursor=cursor, **wanted)
            assert page["totals"]["runs"] == count
            ids += [run["event_id"] for run in page["runs"]]
            cursor = page["next_cursor"]
        assert (len(ids), len(set(ids))) == (count, count)


def test_a_page_with_no_limit_fits_a_model(tools, job):
    add_runs(tools, job, 20, result="x" * 4000)
    tools.fill(60)
    for tool, key, total in [(tools.list_runs, "runs", 20), (tools.list_cron, "jobs", 61)]:
        page = tool()
        assert 18_000 < len(json.dumps(page)) <= 24_000
        assert len(page[key] + tool(cursor=page["next_cursor"], limit=100)[key]) == total


def test_an_unknown_cost_is_not_free_and_a_reported_zero_is(tools, job):
    def costs(**query):
        totals = tools.list_runs(**query)["totals"]
        return totals["cost_usd"], totals["runs_without_cost"]

    assert costs() == (0, 0)
    event = tools.run(job)
    assert costs() == (None, 1)
    free = TurnDetails(usage=Usage(cost_usd=0))
    tools.service.ack(tools.caller, AckEvent(event_id=event["event_id"], outcome="done"), free)
    add_runs(tools, job, 60)
    assert costs() == costs(since="1h") == (0, 60)


def test_a_logged_run_is_amended_in_place_and_totals_follow(tools, job):
    event = tools.run(job, result=LONG)
    add_runs(tools, job, 40)
    run = History(tools.store, "default").get(event["event_id"])

    def amend(agenda, _now):
        recall(agenda, run)
        usage = Usage(model="m", input_tokens=7, output_tokens=2, cost_usd=0.1)
        stage(agenda, agenda.runs.get(run.event_id), usage=usage, details=None)

    tools.store.update("default", amend)
    totals = {"runs": 41, "input_tokens": 7, "output_tokens": 2, "cost_usd": 0.1}
    totals["runs_without_cost"] = 40
    assert tools.list_runs()["totals"] == tools.list_runs(since="1h")["totals"] == totals
    add_runs(tools, job, 20)
    assert tools.list_runs()["totals"] == totals | {"runs": 61, "runs_without_cost": 60}
    assert tools.runs()[-1]["usage"]["model"] == "m"
    assert whole_result(tools, event) == LONG


def test_since_and_until(tools, job):
    for day in range(4):
        tools.clock.now += timedelta(days=bool(day))
        add_runs(tools, job, 10)
    for wanted, days in [
        ({"since": "25h"}, [4, 3]),
        ({"until": "2 days ago"}, [2, 1]),
        ({"since": "2026-06-02", "until": "3 June 2026", "timezone": "UTC"}, [3, 2]),
        ({"until": "2026-06-01", "timezone": "Pacific/Honolulu"}, [2, 1]),
        ({"since": "2026-06-03T08:00:01Z"}, [4]),
    ]:
        page = tools.list_runs(limit=100, **wanted)
        assert [int(run["slot_at_utc"][8:10]) for run in page["runs"][::10]] == days
        assert page["totals"]["runs"] == 10 * len(days)
    for wrong in ({"since": "2026-06-02"}, {"since": "1h", "until": "2h"}, {"until": "soon"}):
        assert tools.refusal("list_runs", **wrong).code == "invalid_argument"


def test_a_run_that_left_the_agenda_still_answers_to_its_ids(tools, job):
    # In this order, since a failure stays until it is handled or a later run does the work.
    failed, delivered = tools.run(job, "failed"), tools.run(job, "delivered")
    tools.cancel_cron(job_id=job["id"])
    push_out(tools)
    assert not tools.agenda.runs.of(job["id"])
    assert len(tools.agenda.runs) <= LATEST_RUNS + 20

    assert len(tools.runs(job_id="NIGHTLY")) == len(tools.runs(job_id=job["id"])) == 2
    assert job["id"] in tools.refusal("list_runs", job_id=failed["event_id"]).message
    assert tools.claim_all(event_id=failed["event_id"]) == []
    assert tools.ack(failed, "done") == "failed"
    assert tools.ack(delivered, "blocked", result=LONG) == "blocked"
    assert whole_result(tools, delivered) == LONG
    for old in (delivered, failed):
        replay = tools.claim(
            event_id=tools.fire_cron(event_id=old["event_id"])["event"]["event_id"]
        )
        tools.ack(replay)
        assert (replay["prompt"], tools.runs()[0]["replay_of"]) == (job["prompt"], old["event_id"])
    assert tools.list_runs(job_id=job["id"])["totals"]["runs"] == 4


@pytest.mark.parametrize("options", [{}, {"max_runs": 1}, {"expires_at": "1h"}])
def test_a_repeated_delivery_is_the_same_event_for_three_days(connect, clock, options):
    tools = ToolCaller(connect(), clock, keep_runs=timedelta(hours=1))
    hook = tools.schedule_trigger(prompt="Triage", durable=True, source="webhook")
    job_id, secret = hook["job"]["id"], hook["webhook_secret"]
    tools.update_cron(job_id=job_id, name="hook", **options)
    first = tools.service.webhooks.receive(job_id, secret, "{}", "key")
    tools.ack(tools.claim())
    if not options:
        add_runs(tools, hook["job"], 30)
    tools.jump("71h")
    push_out(tools)
    prune(tools)
    assert not tools.agenda.knows(first)

    other = ToolCaller(connect(), clock).service
    assert other.webhooks.receive(job_id, secret, "{}", "key") == first
    assert not tools.agenda.events
    for shown, key in [("wrong", "key"), *([(secret, "another")] if options else [])]:
        with pytest.raises(CronError, match="not_found"):
            other.webhooks.receive(job_id, shown, "{}", key)


def test_a_process_with_the_default_does_not_undo_a_longer_keep_runs(connect, clock, tools, job):
    add_runs(tools, job, 30)
    prune(ToolCaller(connect(), clock, keep_runs=timedelta(days=500)))
    for away, left in [("499d", 30), ("2d", 20)]:
        clock.now += parse_duration(away)
        prune(tools)
        assert len(tools.runs()) == left


def test_keep_runs_is_for_ones_own_runs_and_counts_as_given(connect, clock, tools, job):
    def left_after(identity, age):
        prune(ToolCaller(connect(), clock, keep_runs=parse_duration(age), own_identity=identity))
        prune(tools)
        return len(tools.runs())

    add_runs(tools, job, 30)
    assert left_after("default", "500d") == 30
    clock.now += timedelta(days=400)
    assert (left_after("bob", "5s"), left_after(None, "5s")) == (30, 30)
    assert left_after("default", "365d") == 20


def test_runs_are_kept_by_age_and_each_jobs_latest_twenty_in_any_case(tools, job):
    weekly = tools.timer(every="900d", name="weekly")
    add_runs(tools, weekly, 25)
    add_runs(tools, job, 30)
    tools.jump("364d")
    push_out(tools)
    add_runs(tools, job, 5)
    before = tools.list_runs()["totals"]["runs"]
    prune(tools)
    assert tools.list_runs()["totals"]["runs"] == before
    tools.jump("2d")
    prune(tools)
    assert [len(tools.runs(job_id=name)) for name in ("weekly", "nightly")] == [20, 20]
    assert tools.list_runs()["totals"]["runs"] == len(tools.runs()) == before - 20


def test_the_oldest_runs_make_room_in_a_full_log(tools, job):
    for _ in range(30):
        tools.clock.now += timedelta(seconds=1)
        add_runs(tools, job, 1, result="x" * 70_000)
    newest = tools.runs()[:25]
    tools.store.run_logs()[-1].capacity = 25 * 75_000
    prune(tools)
    assert tools.runs() == newest


def test_an_overview_has_the_runs_of_a_rare_job_beside_frequent_ones(tools, job):
    add_runs(tools, job, 8)
    for number in range(10):
        add_runs(tools, tools.timer(every="300d", prompt=f"Frequent {number}"), 55)
    resource = contents(RUNS, tools.service, tools.caller, whole_inbox=False)
    assert (len(resource["runs"]), resource["total"]) == (50, 558)
    now, day = tools.clock.now, timedelta(days=1)
    runs = Counter()
    for mark in History(tools.store, "default").marks(Window(now - day, now + day, day)):
        runs[mark.job_id] += mark.runs
    assert sorted(runs.values()) == [8] + [55] * 10


def test_a_renewal_reaches_other_processes_and_is_no_news(connect, tools, job, clock):
    other = ToolCaller(connect(), clock)
    tools.fire_cron(job_id=job["id"])
    event = tools.claim(lease_seconds=60)
    other.store.poll()
    for one, another in [(tools, other), (other, tools)] * 2:
        clock.now += timedelta(seconds=50)
        assert one.ack(event, "working") == "running"
        another.sweep()
        assert another.agenda == one.agenda
        assert not other.store.poll().changed

    other.cron()
    assert ToolCaller(connect(), clock).agenda == tools.agenda == other.agenda
    tools.jump("59s")
    assert not other.claim_all()
    tools.jump("1s")
    assert other.claim()["attempt"] == 2
