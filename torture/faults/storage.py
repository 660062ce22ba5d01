"""A store that is full, read-only, robbed of its locks, or down."""

from torture.stores import Folder

OUTAGE_SECONDS = 2.5  # longer than most of the clients' leases


def break_locks(trial, times):
    """Delete the lock files or, in a database, end every session."""
    for _ in range(times):
        trial.store.break_locks()
        trial.note("locks broken")
        trial.wait(trial.dice.uniform(0, 0.2))


def _see_outage(trial, is_refused):
    trial.until(is_refused, "a write to be refused")
    trial.wait(OUTAGE_SECONDS)


def _see_recovery(trial):
    trial.until(trial.can_write, "a write to be taken again")
    trial.work()


def read_only(trial, times):
    for _ in range(times):
        with trial.store.read_only():
            _see_outage(trial, lambda: not trial.can_write())
            # A read-only database is taken for a standby, and is not read either.
            if isinstance(trial.store, Folder) and not trial.witness.call("list_runs", limit=1):
                trial.complain("refusal", "a read-only folder could not be read")
        trial.note("read-only spells")
        _see_recovery(trial)


def fill_disk(trial, times):
    """A few pages are left free at first, so that writes fail halfway."""

    def is_refused():
        trial.disk.fill()
        return not trial.can_write(size=4000)  # a database has room to spare in its pages

    for _ in range(times):
        trial.disk.fill(but_pages=trial.dice.randint(1, 8))
        trial.wait(0.5)
        _see_outage(trial, is_refused)
        trial.disk.clear()
        trial.note("full disks")
        _see_recovery(trial)


def crash_database(trial, times):
    for _ in range(times):
        with trial.store.server.stopped("immediate"):
            _see_outage(trial, lambda: not trial.can_write())
        trial.note("database crashes")
        _see_recovery(trial)
