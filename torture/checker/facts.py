"""What a history shows, gathered for the rules.

A call took effect at some moment between its `began` and its `ended`. One that was never
answered, or was answered `store_unavailable`, may or may not have.
"""

import json
from collections import Counter, defaultdict, deque
from datetime import datetime
from math import inf
from typing import NamedTuple

RUNNER_LEASE_SECONDS = 30
PERIODS = {None: None, "* * * * *": 60}
# Any other refusal of this workload is a fault of the product's.
MAY_BE_REFUSED = {
    "ack_event": ("conflict", "not_found"),
    "cancel_cron": ("not_found",),  # when it is repeated
    "fire_cron": ("limit_reached",),
}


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


class Edit(NamedTuple):
    what: str
    confirmed: float
    undone: float = inf  # when the call that resumes a paused job was first sent
    wording: str | None = None


def instant(text):
    return int(datetime.fromisoformat(text).timestamp())


class Facts:
    def __init__(self, records):
        self.jobs = {}  # those that were accepted
        self.fired = set()  # the ids of the events that `fire_cron` or a webhook accepted
        self.fired_jobs = set()  # by hand or by a trigger
        self.watchers = set()  # the jobs that watch files
        self.files = set()  # the labels of those that were written
        self.carriers = defaultdict(set)  # a delivery's or a file's label: the events that have it
        self.edited_jobs = set()  # an edit of these was sent
        self.edits = defaultdict(list)  # job id: those that were confirmed
        self.wordings = {}  # event id: the label of the prompt that it was first claimed with
        self.results = {}  # event id whose `done` was confirmed: the sizes of the results sent
        self.dead = set()
        self.runs = None  # all of them, at the end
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
        self._turn_starts = {}
        self._sizes_sent = defaultdict(set)
        self.add(records)

    def add(self, records):
        for record in records:
            getattr(self, f"_on_{record['kind'].replace(' ', '_')}")(record)

    def _on_start(self, record):
        # Turns that run side by side may start in another order than they were claimed in.
        remembered = 1 if record["parallel"] == 1 else 2 * record["parallel"]
        self._turn_starts[record["who"]] = deque([record["at"]], remembered)

    def _on_fault(self, record):
        self.tally[record["what"]] += 1

    def _on_clock(self, record):
        if record["step"] > 0:
            self.jumps.append((record["began"], record["at"], record["step"]))

    def _on_complaint(self, record):
        self.complaints.append(Finding(record["about"], f"{record['who']}: {record['text']}"))

    def _on_turn(self, record):
        """The runner claimed the event at some time since it started an earlier turn."""
        runner, event = record["who"], record["event"]
        since = self._turn_starts[runner][0]
        self._turn_starts[runner].append(record["at"])
        lease = Lease(runner, event["attempt"], since, record["at"], RUNNER_LEASE_SECONDS)
        self._saw(event)
        self.claims[event["event_id"]].append(lease)

    def _on_turn_done(self, record):
        self._sizes_sent[record["event_id"]].add(0)
        self.finished.add(record["event_id"])

    def _on_file(self, record):
        self.files.add(record["label"])

    def _on_delivery(self, record):
        if record["status"] == 202:
            event_id = json.loads(record["body"])["event_id"]
            self.fired.add(event_id)
            self.carriers[record["label"]].add(event_id)
        elif record["status"] not in (429, 503):
            self.complaints.append(Finding("refusal", f"a webhook: {record['body']}"))

    def _on_call(self, call):
        self._calls[call["who"], call["number"]] = call
        arguments = call["arguments"]
        if arguments.get("outcome") == "done":
            self.finished.add(arguments["event_id"])
            self._sizes_sent[arguments["event_id"]].add(arguments.get("result_bytes", 0))
        elif arguments.get("outcome") == "release":
            self.released.setdefault((arguments["event_id"], arguments["attempt"]), call["at"])
        elif call["tool"] == "cancel_cron" or arguments.keys() & {"paused"}:
            self.edited_jobs.add(arguments["job_id"])
        if arguments.get("paused") is False:
            edits = self.edits[arguments["job_id"]]
            edits[-1] = edits[-1]._replace(undone=min(edits[-1].undone, call["at"]))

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
        for label in event.get("labels", ()):
            if label.startswith("wording"):
                self.wordings.setdefault(event["event_id"], label)
            else:
                self.carriers[label].add(event["event_id"])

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

    def _schedule_trigger(self, call, result, _ended):
        self.fired_jobs.add(result["job"]["id"])
        if call["arguments"]["source"] == "file":
            self.watchers.add(result["job"]["id"])

    def _update_cron(self, call, _result, ended):
        asked = call["arguments"]
        if asked.get("paused"):
            self.edits[asked["job_id"]].append(Edit("a pause", ended))
        elif "prompt" in asked:
            self.edits[asked["job_id"]].append(Edit("a new prompt", ended, wording=asked["prompt"]))

    def _cancel_cron(self, call, _result, ended):
        self.edits[call["arguments"]["job_id"]].append(Edit("its job was cancelled", ended))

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
            if result["status"] == "done":
                self.results[event_id] = self._sizes_sent[event_id]
        elif asked["outcome"] == "working" and result["status"] == "running":
            claim = next(c for c in reversed(self.claims[event_id]) if c.who == call["who"])
            self.renewals[event_id].append(claim._replace(began=call["at"], ended=ended))

    def _list_runs(self, call, result, _ended):
        if call["who"] == "auditor" and "status" not in call["arguments"]:
            self.runs = result["runs"]
        for run in result["runs"]:
            if run["status"] == "dead":
                self._saw(run)
                self.dead.add(run["event_id"])
                self.finished.add(run["event_id"])

    def _list_cron(self, _call, result, _ended):
        listed = (job for job in result["jobs"] if "next_run_at_utc" in job)
        self.next_slots = {
            job["id"]: max(instant(job["next_run_at_utc"]), self._fired_through + 1)
            for job in listed
        }
