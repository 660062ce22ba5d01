"""The checker, on histories small enough to judge by eye."""

import json
import subprocess
import sys
from itertools import count

import pytest

from tests.support.programs import PROJECT
from torture.checker import Facts, check
from torture.history import Reader, Recorder


def slot(second):
    return f"2027-01-01T09:00:{second:02}Z"


def claimed(second, *events):
    return {"now_utc": slot(second), "events": events}


class History:
    """A job with the slots 0, 2 and 4. Each call is answered a tenth of a second after `at`."""

    def __init__(self, **options):
        self.records = []
        self._numbers = count()
        job = {"id": "job", "expires_at_utc": slot(5)}
        arguments = {"every": "2s", "expires_at": "5s", **options}
        self.call(0, "ada", "schedule_timer", arguments, {"job": job, "next_runs_utc": [slot(0)]})

    def call(self, at, who, tool, arguments, result=None, refusal=None):
        same = {"who": who, "number": next(self._numbers)}
        self.note("call", at, tool=tool, arguments=arguments, **same)
        if result or refusal:
            self.note("answer", at + 0.1, result=result, refusal=refusal, **same)

    def note(self, kind, at, **details):
        self.records.append({"kind": kind, "at": at, **details})

    @staticmethod
    def event(second, event_id=None, attempt=1, missed=0, job_id="job", labels=()):
        names = {"event_id": event_id or f"e{second}", "job_id": job_id, "labels": labels}
        return {**names, "slot_at_utc": slot(second), "attempt": attempt, "missed": missed}

    def claim(self, at, who, second, **details):
        event = self.event(second, **details)
        self.call(at, who, "claim_events", {"lease_seconds": 3}, claimed(0, event))
        return event

    def ack(self, at, who, event, outcome, status=None):
        arguments = {"event_id": event["event_id"], "attempt": event["attempt"], "outcome": outcome}
        result = status and {"event_id": event["event_id"], "status": status}
        self.call(at, who, "ack_event", arguments, result)

    def run(self, at, second, **details):
        self.ack(at + 0.5, "bob", self.claim(at, "bob", second, **details), "done", "done")
        return self

    def findings(self, next_slot=None, runs=None):
        """By default, every event that was seen is on record as done."""
        if runs is None:
            runs = [{"event_id": one, "status": "done"} for one in Facts(self.records).events]
        self.call(98, "auditor", "list_runs", {}, {"runs": runs})
        jobs = [] if next_slot is None else [{"id": "job", "next_run_at_utc": slot(next_slot)}]
        self.call(99, "auditor", "list_cron", {}, {"jobs": jobs})
        return {finding.kind for finding in check(Facts(self.records))}


def test_each_slot_once_is_clean():
    assert History().run(1, 0).run(2, 2).run(4, 4).findings() == set()


@pytest.mark.parametrize("seconds", [(), (2, 4), (0, 4), (0, 2)])
def test_a_slot_that_never_ran_is_lost(seconds):
    history = History()
    for second in seconds:
        history.run(second, second)
    assert history.findings() == {"lost"}


def test_only_the_slots_before_a_jobs_next_are_owed():
    assert History().run(1, 0).findings(next_slot=2) == set()
    assert History().run(1, 0).findings(next_slot=4) == {"lost"}


def test_a_job_that_is_stuck_in_the_past_has_lost_its_slots():
    history = History().run(1, 0)
    history.call(9, "auditor", "claim_events", {"lease_seconds": 3}, claimed(2))
    assert history.findings(next_slot=2) == {"lost"}


def test_an_event_stands_for_the_slots_merged_into_it():
    assert History().run(5, 0, missed=2).findings() == set()
    assert History(misfire="latest").run(5, 4, missed=2).findings() == set()
    assert History().run(5, 0, missed=2).run(6, 4).findings() == {"twice"}


def test_an_abandoned_event_must_come_back_or_be_on_record_as_dead():
    history = History()
    event = history.claim(5, "ada", 0, missed=2)
    assert history.findings() == {"lost"}
    history.call(20, "ada", "list_runs", {}, {"runs": [event | {"status": "dead"}]})
    assert history.findings() == set()


def test_an_event_fired_by_hand_must_run():
    history = History().run(5, 0, missed=2)
    history.call(6, "ada", "fire_cron", {}, {"event": {"event_id": "fired", "job_id": "manual"}})
    assert history.findings() == {"lost"}


def test_a_second_event_for_a_slot_is_found_under_any_id():
    assert History().run(5, 0, missed=2).run(9, 0, event_id="other").findings() == {"twice"}
    assert "twice" in History().run(5, 0, missed=2).run(9, 0).findings()


def second_claim(at, between=lambda history, event: None, attempt=2):
    """The findings when Ada claims at 10 for three seconds, and Bob gets the same event."""
    history = History()
    between(history, history.claim(10, "ada", 0, missed=2))
    return history.run(at, 0, missed=2, attempt=attempt).findings()


def test_a_lease_is_exclusive_until_it_runs_out():
    assert second_claim(12) == {"two holders"}
    assert second_claim(13) == set()
    assert second_claim(13, attempt=1) == {"two holders"}


def test_a_renewal_extends_a_lease():
    def renew(history, event):
        history.ack(12, "ada", event, "working", "running")

    assert second_claim(14, renew) == {"two holders"}
    assert second_claim(15, renew) == set()


def test_a_release_may_have_taken_effect_without_an_answer():
    assert second_claim(12, lambda it, event: it.ack(11, "ada", event, "release")) == set()


def test_a_jump_forward_shortens_only_the_leases_that_it_falls_in():
    assert second_claim(12, lambda it, _: it.note("clock", 11, began=11, step=60)) == set()
    assert second_claim(12, lambda it, _: it.note("clock", 9, began=9, step=60)) == {"two holders"}


@pytest.mark.parametrize(("at", "found"), [(20, {"two holders"}), (40, set())])
def test_a_runners_turn_is_a_lease(at, found):
    history = History()
    history.note("start", 9, who="runner", parallel=1)
    history.note("turn", 10, who="runner", event=history.event(0, missed=2))
    assert history.run(at, 0, missed=2, attempt=2).findings() == found


def with_a_trigger(source):
    history = History().run(5, 0, missed=2)
    history.call(6, "ada", "schedule_trigger", {"source": source}, {"job": {"id": "trigger"}})
    return history


def test_a_delivery_makes_one_event_which_must_run():
    history = with_a_trigger("webhook")

    def deliver(event_id):
        body = json.dumps({"event_id": event_id})
        history.note("delivery", 7, label="delivery-1", status=202, body=body)

    deliver("first")
    assert history.findings() == {"lost"}
    history.run(8, 8, event_id="first", job_id="trigger", labels=["delivery-1"])
    deliver("first")
    assert history.findings() == set()
    deliver("second")
    assert "twice" in history.findings()


def test_a_new_file_is_in_one_event():
    history = with_a_trigger("file")
    history.note("file", 7, label="file-1")
    assert history.findings() == {"lost"}
    assert history.run(8, 8, job_id="trigger", labels=["file-1"]).findings() == set()
    assert history.run(9, 9, job_id="trigger", labels=["file-1"]).findings() == {"twice"}


@pytest.mark.parametrize(
    ("tool", "edit"),
    [("cancel_cron", {}), ("update_cron", {"paused": True}), ("update_cron", {"prompt": "new"})],
)
@pytest.mark.parametrize(("claimed_at", "found"), [(9, set()), (11, {"edit ignored"})])
def test_an_edit_binds_the_claims_that_follow_it(tool, edit, claimed_at, found):
    history = History()
    history.call(10, "ada", tool, {"job_id": "job", **edit}, {"job_id": "job"})
    assert history.run(claimed_at, 0, missed=2, labels=["wording-0"]).findings() == found


def test_a_resumed_job_runs_with_its_new_prompt():
    history = History()
    for at, edit in enumerate([{"prompt": "wording-1"}, {"paused": True}, {"paused": False}]):
        history.call(at, "ada", "update_cron", {"job_id": "job", **edit}, {"job_id": "job"})
    assert history.run(5, 4, labels=["wording-1"]).findings() == set()


def test_every_event_is_on_record_once_and_as_it_was_reported():
    history, run = History().run(5, 0, missed=2), {"event_id": "e0", "status": "done"}
    assert history.findings(runs=[run]) == set()
    for runs in ([], [run, run], [run | {"status": "failed"}], [run | {"result_bytes": 1}]):
        assert history.findings(runs=runs) == {"record"}


@pytest.mark.parametrize(
    ("code", "found"), [("store_unavailable", set()), ("store_unreadable", {"refusal"})]
)
def test_a_fault_may_make_the_store_unavailable_but_never_unreadable(code, found):
    history = History().run(5, 0, missed=2)
    history.call(6, "ada", "claim_events", {}, refusal=f"{code}: why")
    assert history.findings() == found


def test_a_line_cut_short_by_a_kill_spoils_no_other(tmp_path):
    path = tmp_path / "history"
    path.write_text('{"kind": "ans')
    recorder = Recorder(path, "ada")
    recorder.write("start")
    recorder.close()
    assert [record["kind"] for record in Reader(path).news()] == ["start"]


def test_the_checker_and_the_clients_share_no_code_with_the_product():
    programs = "torture.checker, torture.client, torture.outsider, torture.turn"
    code = f"import sys, {programs}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT, text=True).split()
    assert "torture.checker.slots" in modules
    assert not [name for name in modules if name.startswith("mcp")]
