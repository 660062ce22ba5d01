"""What every store must do."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.desk import Desk
from tests.support.waiting import until


@pytest.fixture
def desk(connect, clock):
    return Desk(connect(), clock)


@pytest.fixture
def other(connect, clock):
    """The same store, as another process has it."""
    return Desk(connect(), clock)


def test_a_new_store_is_empty(desk):
    assert not desk.agenda
    assert desk.store.summaries() == {}
    assert desk.store.poll().due_at is None


def test_every_kind_of_record_reads_back_equal(desk, other):
    job = desk.cron("* * * * *", prompt='naïve ☃ "quoted" \\ \n\u2028 %s', max_delay="1h")
    desk.run(job, "failed", result="no 😀")
    desk.wait("3m")
    desk.timer(every="90m", jitter="5m", name="Ünïcode", remember=True, expires_at="3d")
    desk.schedule_trigger(prompt="Triage", durable=True, source="webhook")
    assert [len(desk.agenda.jobs), len(desk.agenda.events), len(desk.agenda.runs)] == [3, 1, 1]
    assert other.agenda == desk.agenda


def test_a_rule_that_raises_changes_nothing(desk, other):
    job = desk.cron()

    def half_done(agenda, now):
        agenda.jobs.clear()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        desk.store.update("default", half_done)
    assert desk.jobs() == other.jobs() == [job]


def test_identities_see_nothing_of_each_other(desk):
    ours, theirs = desk.cron(name="build"), desk.seen_by(identity="team/b").cron(name="build")
    assert desk.jobs() == [ours]
    assert desk.refusal("cancel_cron", job_id=theirs["id"]).code == "not_found"
    assert desk.store.owner_of(theirs["id"]) == "team/b"
    assert desk.store.owner_of("unknown") is None


def test_a_sweep_fires_each_due_identity_once(desk, other):
    for identity, cron in {"a": "0 9 * * *", "b": "0 9 * * *", "c": "0 10 * * *"}.items():
        desk.seen_by(identity=identity).cron(cron)
    desk.jump("1h")
    other.sweep()
    counts = {name: summary.open_events for name, summary in other.store.summaries().items()}
    assert counts == {"a": 1, "b": 1, "c": 0}


def test_it_knows_who_has_a_file_job(desk, other, tmp_path):
    desk.cron()
    watcher = desk.seen_by(identity="a", workspace=str(tmp_path))
    job = watcher.schedule_trigger(prompt="Look", durable=True, source="file", path="*.txt")["job"]
    assert other.store.watching_files() == {"a"}
    watcher.cancel_cron(job_id=job["id"])
    assert other.store.watching_files() == set()


def test_a_poll_tells_what_another_process_changed_and_when_to_wake(desk, other):
    other.store.poll()
    desk.seen_by(identity="a").cron("0 9 * * *")
    pulse = until(lambda: (pulse := other.store.poll()).changed and pulse)
    assert pulse == ({"a"}, datetime(2026, 6, 1, 9, tzinfo=UTC))


def test_a_rule_that_changes_nothing_is_no_news(desk):
    desk.cron()
    until(lambda: desk.store.poll().changed)
    revision = desk.agenda
    desk.claim_events()
    assert desk.agenda is revision


def test_a_job_dated_by_a_wrong_clock_is_due_at_once(desk, clock):
    desk.cron()
    desk.jump("30d")
    clock.now -= timedelta(days=30)
    assert until(lambda: desk.store.poll().due_at <= clock.now)
    desk.sweep()
    assert desk.jobs()[0]["next_run_at_utc"] == "2026-06-01T09:00:00Z"


def test_an_edit_and_a_firing_in_two_processes_are_both_kept(desk, other, clock):
    edited, fired = desk.cron("0 12 * * *"), desk.cron("0 9 * * *")
    assert len(other.jobs()) == 2
    desk.update_cron(job_id=edited["id"], prompt="Reworded")
    other.jump("1h")
    assert desk.job(edited)["prompt"] == "Reworded"
    assert [run["job_id"] for run in desk.runs()] == [fired["id"]]


def test_racing_writers_lose_nothing_and_racing_claims_share_nothing(desk, other):
    desks = [desk, other] * 20
    with ThreadPoolExecutor(4) as pool:
        jobs = list(pool.map(lambda n: desks[n].cron(prompt=f"job {n}"), range(40)))
        desk.jump("1h")
        events = list(pool.map(lambda one: one.claim(), desks))
    assert sorted(event["job_id"] for event in events) == sorted(job["id"] for job in jobs)


def test_the_shelf_keeps_documents_by_kind_and_key(desk, other):
    shelf = desk.store.shelf
    shelf.put("tokens", "a/1_%", {"n": 1})
    shelf.put("tokens", "a/1_%", {"n": 2})
    shelf.put("tokens", "b", {"n": 3}, synced=False)
    shelf.put("consumers", "a", {"n": 4})
    assert other.store.shelf.items("tokens", "a") == {"a/1_%": {"n": 2}}
    shelf.delete("tokens", "b")
    shelf.delete("tokens", "never there")
    assert other.store.shelf.get("tokens", "b") is None
    assert other.store.shelf.get("consumers", "a") == {"n": 4}
