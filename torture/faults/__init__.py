"""Every fault, in the order in which one trial applies them."""

from collections.abc import Callable
from typing import NamedTuple

from torture.faults import clocks, deaf, processes, sleep, storage


class Fault(NamedTuple):
    apply: Callable  # takes the trial, and how many times
    full: int
    short: int
    needs: tuple[str, ...] = ()
    stores: tuple[str, ...] = ("folder", "postgres")


def _leave_alone(trial, events):
    trial.wait(3)  # for the first timers to fall due
    trial.work(events)


CALM = Fault(_leave_alone, 0, 0)
FAULTS = {
    "kill": Fault(processes.kill, 1000, 12),
    "freeze": Fault(processes.freeze, 20, 2),
    "frozen-writer": Fault(processes.freeze_writer, 5, 1),
    "deaf-client": Fault(deaf.stop_reading, 3, 1),
    "broken-lock": Fault(storage.break_locks, 200, 10),
    "read-only": Fault(storage.read_only, 5, 1),
    "full-disk": Fault(storage.fill_disk, 5, 1, needs=("disk",)),
    "database-crash": Fault(storage.crash_database, 5, 1, stores=("postgres",)),
    "sleep": Fault(sleep.sleep, 10, 1, needs=("clock",)),
    "clock": Fault(clocks.jump, 4, 1, needs=("clock",)),
}
