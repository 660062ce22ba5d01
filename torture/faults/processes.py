"""Processes that are killed or frozen. Only the cluster's own are ever signalled."""

import signal
import time
from contextlib import contextmanager
from functools import partial

import psutil

from torture.stores import Folder

AIM_SECONDS = 0.2
ROLES = {  # how often each is the victim
    "stdio server": 3,
    "HTTP server": 2,
    "runner": 4,
    "remote runner": 3,
    "stdio client": 1,
    "HTTP client": 2,
    "outsider": 0,
}


def kill(trial, times):
    """Mostly a process that has begun to work, and in a folder often one that holds the lock."""
    for _ in range(times):
        victim = _victim(trial, at_work=trial.dice.random() < 0.9)
        trial.wait(trial.dice.uniform(0, 0.05))
        if isinstance(trial.store, Folder) and trial.dice.random() < 0.4:
            victim = _writer(trial) or victim
        _kill(trial, victim)


def _victim(trial, at_work=True):
    def candidates():
        return [member for member in trial.cluster.members if member.has_worked or not at_work]

    def few_are_starting():
        return sum(not member.has_worked for member in trial.cluster.product_members) <= 3

    trial.until(few_are_starting, "new processes to begin work")
    members = candidates()
    return trial.dice.choices(members, [ROLES[member.role] for member in members])[0]


def _writer(trial):
    members = {member.process.pid: member for member in trial.cluster.product_members}
    end = time.monotonic() + AIM_SECONDS
    while time.monotonic() < end:
        for pid in trial.store.writers(members):
            return members[pid]
        time.sleep(0.001)
    return None


def _kill(trial, victim):
    if isinstance(trial.store, Folder):
        _stop(victim)  # to see for certain whether it dies with the lock
        if trial.store.writers([victim.process.pid]):
            trial.note("kills of the lock's holder")
    victim.kill()
    trial.note(f"{victim.role}s killed")
    trial.tend()


def _stop(member):
    member.process.send_signal(signal.SIGSTOP)
    while member.process.poll() is None:
        if psutil.Process(member.process.pid).status() == psutil.STATUS_STOPPED:
            return
        time.sleep(0.001)


@contextmanager
def _frozen(members):
    try:
        for member in members:
            member.process.send_signal(signal.SIGSTOP)
        for member in members:
            _stop(member)
        yield
    finally:
        for member in members:
            member.process.send_signal(signal.SIGCONT)


def freeze(trial, times):
    """For about as long as a client's lease, so that it wakes up stale."""
    for _ in range(times):
        victim = _victim(trial)
        with _frozen([victim]):
            trial.wait(trial.dice.uniform(1, 4))
        trial.note("processes frozen")
        trial.work(5)


def freeze_writer(trial, times):
    """The holder of the lock stays frozen until the witness has had an answer to a write."""
    for _ in range(times):
        with trial.store.looking_for_writers() as writers:
            trial.until(partial(_freeze_if_writing, trial, writers), "a writer", pause=0.002)
        trial.note("lock holders frozen")
        trial.work()


def _freeze_if_writing(trial, writers):
    members = {member.process.pid: member for member in trial.cluster.product_members}
    if not (suspects := writers(members)):
        return False
    with _frozen([members[pid] for pid in suspects]):
        time.sleep(0.05)  # for a COMMIT that is on its way
        if not writers(suspects):
            return False
        written = trial.can_write()
        if isinstance(trial.store, Folder) and written:
            trial.complain("two writers", "a write went ahead while another held the lock")
        elif not isinstance(trial.store, Folder):
            trial.until(trial.can_write, "the database to take the lock away")
    return True
