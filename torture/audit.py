"""The end of a trial: with every other process dead, one client finishes the work that is left."""

import time

from torture.checker import Facts
from torture.history import Reader

LAST_FILES_SECONDS = 30
PAUSE_SECONDS = 0.2


def audit(auditor, history, until):
    """List the jobs, and finish the event of every slot before those that they have next.
    Last, list every run."""
    for job in auditor.list_all("list_cron", "jobs"):
        if job["state"] == "paused":  # its events would be held for ever
            auditor.call("update_cron", job_id=job["id"], paused=False)
    _finish_events(auditor)
    _await_last_files(auditor, Reader(history))
    auditor.list_all("list_cron", "jobs")
    catch_up(auditor, until)
    auditor.list_all("list_runs", "runs")


def catch_up(auditor, until):
    """Finish events until each job has been seen without an open one.

    It follows jobs, because with `misfire: latest` a waiting event takes a new id at every slot.
    """
    behind = {run["job_id"] for run in _open_runs(auditor)}

    def has_caught_up():
        _finish_events(auditor)
        behind.intersection_update(run["job_id"] for run in _open_runs(auditor))
        return not behind

    until(has_caught_up, "the outbox to empty", PAUSE_SECONDS)


def _await_last_files(auditor, reader):
    """Finish events until every file has come in one. The checker calls a late file lost."""
    facts, deadline = Facts([]), time.monotonic() + LAST_FILES_SECONDS
    while time.monotonic() < deadline:
        facts.add(reader.news())
        if facts.files <= facts.carriers.keys():
            return
        time.sleep(PAUSE_SECONDS)
        _finish_events(auditor)


def _open_runs(auditor):
    # In this order, an event whose lease ends in between is still seen.
    lists = [auditor.list_all("list_runs", "runs", status=one) for one in ("running", "waiting")]
    return [run for runs in lists for run in runs]


def _finish_events(auditor):
    # The holders are dead. A client's lease ends at this release, and a runner's must run out.
    for run in auditor.list_all("list_runs", "runs", status="running"):
        auditor.call(
            "ack_event", event_id=run["event_id"], outcome="release", attempt=run["attempts"]
        )
    for event in auditor.call("claim_events", max_events=1000, lease_seconds=900)["events"]:
        auditor.call("ack_event", event_id=event["event_id"], outcome="done")
