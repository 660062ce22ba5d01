"""What a history shows, gathered for the rules.

A call took effect at some moment between its `began` and its `ended`. One that was never
answered, or was answered `store_unavailable`, may or may not have.
"""

from collections import Counter, defaultdict
from datetime import datetime
from math import inf
from typing import NamedTuple

RUNNER_LEASE_SECONDS = 30
PERIODS = {None: None, "* * * * *": 60}
# Any other refusal of this workload is a fault of the product's.
MAY_BE_REFUSED = {"ack_event": ("conflict", "not_found"), "fire_cron": ("limit_reached",)}


class Finding(NamedTuple):
    kind: str
    text: str


class Job(NamedTuple):
    first: int
    period: int | None
    end: float
    latest_wins: bool  # an event stands for missed slots before its own, not after


class Event(NamedTuple):
    job_id: str
    slot: int
    missed: int


class Lease(NamedTuple):
    """A claim or a renewal."""

    who: str
    attempt: int
    began: float
    ended: float
    seconds: int


def instant(text):
    return int(datetime.fromisoformat(text).timestamp())


class Facts:
    def __init__(self, records):
        self.jobs = {}  # those that were accepted
        self.fired = set()  # the ids of the events that `fire_cron` accepted
        self.fired_jobs = set()
        self.events = defaultdict(set)  # each event id, with every way that it was described
        self.claims = defaultdict(list)
        self.renewals = defaultdict(list)
        self.released = {}  # (event id, attempt): when its holder began to hand it back
        self.finished = set()  # worked to the end, or on record as dead
        self.closed = {}  # event id: when an ending was first confirmed
        self.next_slots = None  # job id: from when its slots are still to come, at the end
        self.jumps = []  # when the store's clock was put forward, and by how much
        self.complaints = []
        self.tally = Counter()
        self._calls = {}
        self._fired_through = 0
        self._free_since = {}
        for record in records:
            getattr(self, f"_on_{record['kind'].replace(' ', '_')}")(record)

    def _on_start(self, record):
        self._free_since[record["who"]] = record["at"]

    def _on_fault(self, record):
        self.tally[record["what"]] += 1

    def _on_clock(self, record):
        if record["step"] > 0:
            self.jumps.append((record["began"], record["at"], record["step"]))

    def _on_complaint(self, record):
        self.complaints.append(Finding(record["about"], f"{record['who']}: {record['text']}"))

    def _on_turn(self, record):
        """The runner claimed the event at some time since it started its turn before."""
        runner, event = record["who"], record["event"]
        since, self._free_since[runner] = self._free_since[runner], record["at"]
        lease = Lease(runner, event["attempt"], since, record["at"], RUNNER_LEASE_SECONDS)
        self._saw(event)
        self.claims[event["event_id"]].append(lease)

    def _on_turn_done(self, record):
        self.finished.add(record["event_id"])

    def _on_call(self, call):
        self._calls[call["who"], call["number"]] = call
        arguments = call["arguments"]
        if arguments.get("outcome") == "done":
            self.finished.add(arguments["event_id"])
        elif arguments.get("outcome") == "release":
            self.released.setdefault((arguments["event_id"], arguments["attempt"]), call["at"])

    def _on_answer(self, answer):
        call = self._calls.pop((answer["who"], answer["number"]))
        if not answer["refusal"]:
            getattr(self, f"_{call['tool']}")(call, answer["result"], answer["at"])
            return
        code = answer["refusal"].partition(":")[0]
        if code == "store_unavailable":
            self.tally["store_unavailable answers"] += 1
        elif code not in MAY_BE_REFUSED.get(call["tool"], ()):
            self.complaints.append(Finding("refusal", f"{call['tool']}: {answer['refusal']}"))

    def _saw(self, event):
        described = Event(event["job_id"], instant(event["slot_at_utc"]), event["missed"])
        self.events[event["event_id"]].add(described)

    def _schedule_timer(self, call, result, _ended):
        asked, job = call["arguments"], result["job"]
        every = asked.get("every")
        self.jobs[job["id"]] = Job(
            first=instant(result["next_runs_utc"][0]),
            period=int(every.removesuffix("s")) if every else PERIODS[asked.get("cron")],
            end=instant(job["expires_at_utc"]) if "expires_at" in asked else inf,
            latest_wins=asked.get("misfire") == "latest",
        )

    _schedule_cron = _schedule_timer

    def _fire_cron(self, _call, result, _ended):
        self.fired.add(result["event"]["event_id"])
        self.fired_jobs.add(result["event"]["job_id"])

    def _claim_events(self, call, result, ended):
        self._fired_through = instant(result["now_utc"])  # a claim first fires what is due
        seconds = call["arguments"]["lease_seconds"]
        for event in result["events"]:
            self._saw(event)
            lease = Lease(call["who"], event["attempt"], call["at"], ended, seconds)
            self.claims[event["event_id"]].append(lease)

    def _ack_event(self, call, result, ended):
        asked, event_id = call["arguments"], result["event_id"]
        if asked["outcome"] == "done":
            self.closed.setdefault(event_id, ended)
        elif asked["outcome"] == "working" and result["status"] == "running":
            claim = next(c for c in reversed(self.claims[event_id]) if c.who == call["who"])
            self.renewals[event_id].append(claim._replace(began=call["at"], ended=ended))

    def _list_runs(self, _call, result, _ended):
        for run in result["runs"]:
            if run["status"] == "dead":
                self._saw(run)
                self.finished.add(run["event_id"])

    def _list_cron(self, _call, result, _ended):
        listed = (job for job in result["jobs"] if "next_run_at_utc" in job)
        self.next_slots = {
            job["id"]: max(instant(job["next_run_at_utc"]), self._fired_through + 1)
            for job in listed
        }
