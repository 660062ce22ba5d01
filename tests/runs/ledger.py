"""What the state machines share: bookkeeping of their own, and what must always hold."""

from collections import Counter
from datetime import datetime, timedelta
from unittest.mock import patch

from hypothesis.stateful import RuleBasedStateMachine, invariant

from mcp_cron.agenda.kinds.follower import leader_of
from mcp_cron.agenda.records import Event
from mcp_cron.agenda.schedules import jitter_of, next_slot
from mcp_cron.agenda.window import trim
from mcp_cron.errors import CronError
from mcp_cron.service.notes import unseen
from mcp_cron.stores.folder.glance import glance_at
from mcp_cron.stores.folder.snapshot import SnapshotCodec
from mcp_cron.stores.snapshot_store import BLANK, Page
from tests.support.tools import ToolCaller

MAX_JOBS, MAX_EVENTS = 4, 6
# Schedules whose slots plain arithmetic can count, with their periods in seconds.
PERIODS = {"* * * * *": 60, "*/5 * * * *": 300, "0 * * * *": 3600, "7s": 7, "90s": 90, "1h": 3600}
PERIODS |= {"FREQ=HOURLY;INTERVAL=2": 7200, "FREQ=HOURLY;BYMINUTE=0,15,30,45": 900}


def spelling(job):
    view = job.schedule.view()
    return view.get("cron") or view.get("every") or view.get("rrule")


class Ledger(RuleBasedStateMachine):
    """Counts the slots that jobs pass by plain arithmetic. Subclasses add the rules."""

    def __init__(self):
        super().__init__()
        self.tools = ToolCaller(max_jobs=MAX_JOBS, max_events=MAX_EVENTS)
        self.writer, self.reader = SnapshotCodec(), SnapshotCodec()
        self.owed = Counter()  # by job, the slots that it has passed
        self.jobs_before = {}
        self.uncounted = set()  # jobs whose slots arithmetic cannot count
        self.ended = {}  # every run, also those that the history has since evicted
        self.by_hand = set()
        ids = (f"00000000-0000-4000-8000-{number:012}" for number in range(10**6))
        self.patches = [
            patch("mcp_cron.runs.outbox.trim", self.note_runs_and_trim),
            patch("mcp_cron.jobs.creating.uuid4", lambda: next(ids)),  # jitter follows the id
        ]
        for one in self.patches:
            one.start()

    def teardown(self):
        for one in self.patches:
            one.stop()

    def note_runs_and_trim(self, agenda):
        self.ended |= agenda.runs.by_id
        trim(agenda)

    def call(self, tool, **given):
        """The reply, or None for a refusal, which must have changed nothing."""
        before = self.tools.agenda
        try:
            return getattr(self.tools, tool)(**given)
        except CronError:
            assert self.tools.agenda == before
            return None
        finally:
            self.count_slots()

    def some_job(self, number):
        jobs = sorted(self.tools.agenda.jobs)
        return jobs[number % len(jobs)] if jobs else "none"

    @property
    def now(self):
        return self.tools.clock.now

    def count_slots(self):
        """Add to `owed` the slots that each job has left behind since the last look."""
        jobs = self.tools.agenda.jobs
        for old in self.jobs_before.values():
            if leader_of(old):
                continue  # its slots are counted in `report_outcome`
            new, front = jobs.get(old.id), next_slot(old)
            period = timedelta(seconds=PERIODS.get(spelling(old), 10**9))
            if new and spelling(new) == spelling(old):
                self.owed[old.id] += (next_slot(new) - front) // period
            else:
                until = min(self.now, old.ends_at or self.now) - jitter_of(old)
                self.owed[old.id] += max(0, (until - front) // period + 1)
                is_behind = old.turn.check and (old.paused or old.progress.stalled)
                if (
                    new is None
                    and old.policy.max_runs
                    and (old.policy.misfire == "all" or is_behind)
                ):
                    self.uncounted.add(old.id)  # it may have ended in the middle of its backlog
        self.jobs_before = dict(jobs)

    def sweep(self):
        for _ in range(MAX_JOBS + 2):
            self.tools.sweep()
            self.count_slots()
        due_at = self.tools.store.poll().due_at
        assert due_at is None or due_at > self.now, "the scheduler would spin"
        for job in self.tools.jobs():
            if job["state"] == "active" and not job["state_reason"] and job["kind"] != "job":
                assert datetime.fromisoformat(job["next_run_at_utc"]) > self.now

    def wait(self, span):
        end = self.now + timedelta(seconds=int(span[:-1]) * (60 if span[-1] == "m" else 1))
        while (due_at := self.tools.store.poll().due_at) and due_at <= end:
            self.tools.clock.now = max(self.now, due_at)
            self.sweep()
        self.tools.clock.now = end

    def report_outcome(self, event, **given):
        """A run that turns done owes each follower of its job one slot."""
        earlier = (self.ended | self.tools.agenda.runs.by_id).get(event["event_id"])
        followers = [
            job.id
            for job in self.tools.agenda.jobs.values()
            if leader_of(job) == event["job_id"] and self.now <= (job.ends_at or self.now)
        ]
        reply = self.call("ack_event", event_id=event["event_id"], **given)
        if reply and reply["status"] == "done" and not (earlier and earlier.status == "done"):
            self.owed.update(followers)
        return reply

    @invariant()
    def every_slot_is_accounted_for_once(self):
        agenda = self.tools.agenda
        runs = [run for run in (self.ended | agenda.runs.by_id).values() if run.status != "expired"]
        accounted = Counter()
        for entry in [*runs, *agenda.events]:
            missed = entry.scheduling.missed if isinstance(entry, Event) else entry.missed
            accounted[entry.job_id] += (entry.event_id not in self.by_hand) + missed
        for job_id in (accounted.keys() | self.owed.keys()) - self.uncounted:
            assert accounted[job_id] == self.owed[job_id]
        assert all(run.reason for run in runs if run.status in ("skipped", "cancelled", "dead"))

    @invariant()
    def a_follower_has_an_end_once_its_leader_is_gone(self):
        agenda = self.tools.agenda
        for job in agenda.jobs.values():
            if leader := leader_of(job):
                assert leader in agenda.jobs or agenda.events.of(leader) or job.ends_at

    @invariant()
    def limits_hold(self):
        agenda = self.tools.agenda
        assert len(agenda.jobs) <= MAX_JOBS
        assert len(agenda.events) <= MAX_EVENTS
        assert max(Counter(run.job_id for run in agenda.runs).values(), default=0) <= 20
        for job in agenda.jobs.values():
            assert job.progress.run_count < (job.policy.max_runs or 10**9)
            assert not job.progress.stalled or self.tools.job({"id": job.id})["state_reason"]

    @invariant()
    def a_glance_rules_out_only_what_the_engine_does(self):
        page = Page(self.tools.agenda)
        content, wake_at = self.writer.encode({"default": page}), page.summary.wake_at
        for now in filter(None, [self.now, self.now - timedelta(days=2), wake_at]):
            seen = glance_at(content, now)
            assert not (seen.is_nothing_due and (page.agenda.events or page.summary.is_due(now)))
            assert not (seen.is_nothing_unseen and unseen(page.agenda, now))

    @invariant()
    def what_is_stored_reads_back_equal(self):
        durable = self.tools.agenda.copy()
        durable.extract_volatile()
        read = self.reader.decode(self.writer.encode({"default": Page(durable)}), "state.json")
        assert read.get("default", BLANK).agenda == durable
