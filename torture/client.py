"""A client with a seeded workload: `python -m torture.client HISTORY NAME SEED [PORT]`.

It makes jobs and works on events, mostly well. Without a port, its standard input and output
are the pipes of a stdio server.
"""

import sys
import time
from itertools import count
from random import Random

from torture.history import Recorder
from torture.session import Session
from torture.wire import Http, Pipes

MANUAL = "manual"  # the job that is only ever fired by hand
BACKLOG = 15  # with more events waiting than this, a client makes no new work
PAUSE_SECONDS = 0.06


class Workload:
    def __init__(self, session, name, dice):
        self._session = session
        self._names = (f"{name}/{number}" for number in count(1))
        self._dice = dice
        self._waiting = 0

    def step(self):
        if self._waiting < BACKLOG:
            makers = [self._once, self._repeating, self._fire, self._read_runs]
            self._dice.choices(makers, [4, 2, 6, 0.3])[0]()
        self._consume()

    def _schedule(self, **when):
        name, after = next(self._names), f"{self._dice.randint(1, 2)}s"
        self._session.call(
            "schedule_timer", prompt=name, name=name, durable=True, after=after, **when
        )

    def _once(self):
        self._schedule()

    def _repeating(self):
        self._schedule(
            every=f"{self._dice.randint(1, 2)}s",
            expires_at=f"{self._dice.randint(3, 6)}s",
            misfire=self._dice.choice(["earliest", "latest", "all"]),
        )

    def _fire(self):
        self._session.call("fire_cron", job_id=MANUAL)

    def _read_runs(self):
        self._session.call("list_runs", limit=5)

    def _consume(self):
        claimed = self._session.call(
            "claim_events",
            max_events=self._dice.randint(1, 3),
            wait_seconds=self._dice.choice([0, 0, 0.5]),
            lease_seconds=self._dice.randint(1, 3),
        )
        if claimed:
            self._waiting = claimed["waiting"]
            for event in claimed["events"]:
                self._work_on(event)

    def _work_on(self, event):
        # The empty list walks away, and leaves the lease to run out.
        reports = [["done"], ["working", "done"], ["release"], ["working"], []]
        for outcome in self._dice.choices(reports, [75, 10, 7, 2, 6])[0]:
            self.pause()
            report = {"outcome": outcome, "attempt": event["attempt"]}
            if outcome == "done":  # some results are longer than the snapshot keeps
                report["result"] = "x" * self._dice.choices([10, 5000], [9, 1])[0]
            self._session.call("ack_event", event_id=event["event_id"], **report)

    def pause(self):
        time.sleep(self._dice.uniform(0, PAUSE_SECONDS))


def main(history, name, seed, port=None):
    wire = Http(int(port)) if port else Pipes(0, 1)
    workload = Workload(Session(wire, Recorder(history, name)), name, Random(f"{seed} {name}"))
    while True:
        try:
            workload.step()
        except ConnectionError:
            if not port:
                return
            time.sleep(0.2)  # the server comes back on the same port
        workload.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
