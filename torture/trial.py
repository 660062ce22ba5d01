"""One trial: a fresh store, a cluster at work on it, some faults, and then the audit."""

import time
from contextlib import ExitStack, contextmanager
from itertools import count
from random import Random
from subprocess import TimeoutExpired

from torture.audit import audit
from torture.client import MANUAL
from torture.clock import FakeClock
from torture.cluster import Cluster, Product
from torture.disk import tiny_disk
from torture.history import Reader, Recorder
from torture.session import Session
from torture.stores import STORES
from torture.wire import Pipes

STALL_SECONDS = 120
HISTORY = "history.jsonl"


class StalledError(Exception):
    pass


class Trial:
    """What a fault has to work with."""

    def __init__(self, stack, work, store, seed, *, needs, bug=None):
        self.dice = Random(seed)
        self.recorder = Recorder(work / HISTORY, "trial")
        stack.callback(self.recorder.close)
        self.disk = stack.enter_context(tiny_disk(work / "disk")) if "disk" in needs else None
        self.clock = self.database_clock = None
        if "clock" in needs:
            self.clock = FakeClock(work / "clock")
            self.database_clock = FakeClock(work / "database-clock")
        self.store = stack.enter_context(STORES[store](work, self.disk, self.database_clock))
        environment = self.clock and self.clock.environment
        self.product = Product(work, self.store.location, environment, bug)
        self.product.watched.mkdir()
        self.turns = {}  # job id: the record of its latest turn
        self._reader = Reader(work / HISTORY)
        self._finished = 0
        self._numbers = count(1)
        # No fault is aimed at the witness, and it writes only when it is asked to.
        self.witness = stack.enter_context(self._session("witness", "--disabled"))
        self._make_standing_jobs()
        self.cluster = Cluster(self.product, work / HISTORY, seed, self.complain)
        stack.callback(self.cluster.kill_all)

    @contextmanager
    def _session(self, name, *flags):
        recorder = Recorder(self._reader.path, name)
        with self.product.serve(*flags) as server:
            try:
                yield Session(Pipes(server.stdout.fileno(), server.stdin.fileno()), recorder)
            finally:
                server.kill()
                recorder.close()

    def _make_standing_jobs(self):
        def make(tool, name, **when):
            self.witness.call(tool, name=name, prompt=name, durable=True, **when)

        make("schedule_timer", MANUAL, after="3650d")
        make("schedule_trigger", "files", source="file", path=str(self.product.watched))
        make("schedule_cron", "minutely", cron="* * * * *", timezone="UTC", recurring=True)
        make("schedule_timer", "earliest", every="1s")
        make("schedule_timer", "latest", every="1s", misfire="latest")

    def note(self, what):
        self.recorder.write("fault", what=what)

    def complain(self, about, text):
        self.recorder.write("complaint", about=about, text=text)

    def tend(self):
        for record in self._reader.news():
            if record["kind"] in ("answer", "turn"):
                self.cluster.heard(record["who"])
            if record["kind"] == "turn":
                self.turns[record["event"]["job_id"]] = record
            self._finished += (record.get("result") or {}).get("status") == "done"
        self.cluster.revive()

    def until(self, condition, what, pause=0.02):
        """The condition's first truthy value. Meanwhile the cluster is kept whole."""
        deadline = time.monotonic() + STALL_SECONDS
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise StalledError(f"waited {STALL_SECONDS} s for {what}")
            time.sleep(pause)
            self.tend()
        return value

    def wait(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end, "time to pass", min(seconds, 0.02))

    def work(self, events=10):
        """Wait until clients have finished this many more events."""
        self.tend()
        goal = self._finished + events
        self.until(lambda: self._finished >= goal, f"{events} more events to be done")

    def end_long_turn(self, event_id):
        self._reader.path.with_name(event_id).touch()

    def can_write(self, size=1):
        """Have the witness make a job, and say whether the store took it."""
        name = f"probe/{next(self._numbers)}"
        prompt = self.dice.randbytes(size).hex()
        made = self.witness.call(
            "schedule_timer", name=name, prompt=prompt, durable=True, after="1s"
        )
        return made is not None

    def end(self):
        """Kill everything, and have a new client finish the work."""
        self.cluster.kill_all()
        with self._session("auditor") as auditor:
            audit(auditor, self._reader.path, self.until)
        if "Traceback" in self.product.log.read_text(errors="replace"):
            self.complain("crash", f"there is a traceback in {self.product.log}")


def run_trial(work, store, faults, seed, bug=None):
    """Apply each fault so many times, and leave the history in the work folder."""
    needs = {need for fault in faults for need in fault.needs}
    with ExitStack() as stack:
        trial = Trial(stack, work, store, seed, needs=needs, bug=bug)
        with _noting_hangs(trial):
            for fault, times in faults.items():
                trial.until(lambda: trial.cluster.all_at_work, "every process to begin work")
                fault.apply(trial, times)
                trial.work()
        with _noting_hangs(trial):
            trial.end()


@contextmanager
def _noting_hangs(trial):
    try:
        yield
    except (StalledError, TimeoutExpired, TimeoutError) as error:
        trial.complain("hang", str(error))
