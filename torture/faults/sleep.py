"""The machine sleeps during a turn."""

import time
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from torture.faults.clocks import HOUR, move_clocks
from torture.turn import LONG

HEAD_START_SECONDS = 1


def sleep(trial, times):
    """Everything stops, and wakes an hour later. The turn must go on, and must not be repeated."""
    for number in range(times):
        _sleep_once(trial, f"{LONG}/{number}")


def _sleep_once(trial, name):
    job = {"name": name, "prompt": LONG, "deliver": "background", "priority": "high"}
    make = partial(trial.witness.call, "schedule_timer", after="1s", durable=True, **job)
    job_id = trial.until(make, "a job to be taken")["job"]["id"]
    turn = trial.until(lambda: trial.turns.get(job_id), "the long turn to start")
    event = turn["event"]
    holder = next(member for member in trial.cluster.members if member.voice == turn["who"])
    # The turn's runner wakes last, so that the others find its lease long over.
    with _stopped([holder]):
        with _stopped([member for member in trial.cluster.members if member is not holder]):
            move_clocks(trial, HOUR)
        time.sleep(HEAD_START_SECONDS)
    trial.work()
    trial.end_long_turn(event["event_id"])
    run = trial.until(partial(_ended, trial, event["event_id"]), "the long turn to end", pause=0.2)
    if (run["status"], run["attempts"]) != ("done", event["attempt"]):
        text = f"{turn['who']}'s turn was {run['status']} at attempt {run['attempts']}"
        trial.complain("interrupted", text)
    trial.note("sleeps during a turn")


def _ended(trial, event_id):
    listed = trial.witness.call("list_runs", event_id=event_id)
    return listed and listed["runs"][0]["ended_at_utc"] and listed["runs"][0]


@contextmanager
def _stopped(members):
    """With their turns and watchdogs."""
    parents = [psutil.Process(member.process.pid) for member in members]
    for parent in parents:
        parent.suspend()
    children = [child for parent in parents for child in parent.children(recursive=True)]
    try:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for process in [*children, *parents]:
            with suppress(psutil.NoSuchProcess):
                process.resume()
