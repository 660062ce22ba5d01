"""The wall clock jumps, both ways."""

import time

from torture.stores import Folder

HOUR, DAY = 3600, 86400


def jump(trial, times):
    for _ in range(times):
        for step in (trial.dice.randint(2, 30), -trial.dice.randint(2, 6), HOUR):
            _jump(trial, step)
        if not isinstance(trial.store, Folder):
            _skew(trial, trial.dice.choice([HOUR, -HOUR]))
    # Jobs wait out a step back of up to a day. After a longer one they start again from now.
    for step in (-HOUR, -2 * DAY):
        _jump(trial, step)


def move_clocks(trial, step):
    began = time.monotonic()
    trial.clock.jump(step)
    trial.database_clock.jump(step)
    trial.recorder.write("clock", step=step, began=began)


def _jump(trial, step):
    move_clocks(trial, step)
    trial.note("jumps forward" if step > 0 else "jumps back")
    trial.wait(1)
    trial.work()


def _skew(trial, step):
    """Only the servers' clocks are wrong. The checker is not told, since it must not matter."""
    for there_and_back in (step, -step):
        trial.clock.jump(there_and_back)
        trial.note("jumps of the servers' clocks alone")
        trial.wait(1)
        trial.work()
