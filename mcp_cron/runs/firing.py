"""Turning a job's overdue slots into events, at a cost that does not grow with their number."""

from datetime import datetime

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.limits import EVENTS_PER_JOB, Limits
from mcp_cron.agenda.reasons import Reason, because
from mcp_cron.agenda.records import Job
from mcp_cron.agenda.schedules import (
    fault_of,
    first_free_slot,
    free_slots_after,
    jitter_of,
    next_slot,
    skipped_time,
    slot_id,
    timetable,
)
from mcp_cron.runs.counting import has_run_enough
from mcp_cron.runs.endings import end_event
from mcp_cron.runs.outbox import end_job, record_end_of_job, slot_event
from mcp_cron.runs.overlap import place
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.skips import Skipped
from mcp_cron.timing.slots import SECOND
from mcp_cron.timing.times import floor_second, format_utc


class Backlog:
    """A job's overdue slots. Each step deals with some of them, from the front.

    The steps do not see the slots that `skip` leaves out. `advance_job` records those.
    """

    def __init__(self, agenda: Agenda, job: Job, slot: datetime, now: datetime) -> None:
        self._agenda, self._job, self._now = agenda, job, now
        self._first = slot
        self._schedule = free_slots_after(job, slot)
        self._passed = slot - SECOND
        self.jitter = jitter_of(job)
        self.until = floor_second(min(now, job.ends_at or now)) - self.jitter
        self.front = first_free_slot(job)
        self.last = job.progress.last_slot_at_utc
        self.made = 0
        self.stalled = False
        while self.front and agenda.knows(slot_id(job.id, self.front)):
            self._pass(self.front)

    def _pass(self, slot: datetime) -> None:
        self.last = self._passed = slot
        self.front = self._schedule.after(slot)

    def _slots(self, through: datetime, most: int) -> tuple[int, list[datetime]]:
        """How many slots there are up to then, and the last few of them."""
        if self.front is None or self.front > through:
            return 0, []
        if (second := self._schedule.after(self.front)) is None or second > through:
            return 1, [self.front]
        latest = [self.front, *self._schedule.latest(self.front, through, most)]
        return 1 + self._schedule.count(self.front, through), latest[-most:]

    def skip(self, through: datetime, reason: Reason) -> None:
        """Record the slots up to this time as skipped."""
        count, latest = self._slots(min(through, self.until), 1)
        if self.front and count:
            self._record_skipped(self.front, count, reason)
            self._pass(latest[-1])

    def _record_skipped(self, first: datetime, count: int, reason: Reason) -> None:
        event = slot_event(self._agenda, self._job, first, self._now)
        event = event.with_scheduling(missed=count - 1)
        if not self._agenda.knows(event.event_id):
            end_event(self._agenda, event, "skipped", self._now, reason=reason)

    def run_one(self, limits: Limits) -> None:
        """Make one event for all the slots: at the earliest of them, or the latest."""
        keeps_later = self._job.policy.max_delay and self._job.policy.misfire == "earliest"
        count, latest = self._slots(self.until, EVENTS_PER_JOB if keeps_later else 1)
        if self.front and count:
            slot = latest[-1] if self._job.policy.misfire == "latest" else self.front
            merged = tuple(later for later in latest if later > slot) if keeps_later else ()
            if self._place(slot, limits, missed=count - 1, merged_slots=merged):
                self._pass(latest[-1])

    def run_each(self, limits: Limits) -> None:
        """Make an event for each slot, as far as there is room."""
        _, latest = self._slots(self.until, EVENTS_PER_JOB)
        if latest:
            self.skip(latest[0] - SECOND, because("too_many_overdue", EVENTS_PER_JOB))
        for slot in latest:
            if has_run_enough(self._job, self.made) or not self._place(slot, limits):
                return
            self._pass(slot)

    def _place(self, slot: datetime, limits: Limits, **scheduling: object) -> bool:
        event = slot_event(self._agenda, self._job, slot, self._now).with_scheduling(**scheduling)
        how = place(self._agenda, self._job, event, self._now, limits).how
        self.made += how == "made" and not event.scheduling.uncounted
        self.stalled = how == "full"
        return not self.stalled

    def _pass_skipped_time(self, skipped: Skipped) -> datetime | None:
        """Record the skipped slots that the job has left behind, and give its next slot of all."""
        stopped = has_run_enough(self._job, self.made) or (self.front and self.front <= self.until)
        through = self._passed if stopped else max(self._passed, self.until)
        if through < self._first:
            return self._first
        slots = timetable(self._job).slots_after(self._first)
        for start, end in skipped.spans(self._first - SECOND, through):
            first = self._first if start < self._first else slots.after(start)
            if first and first <= end:
                self._record_skipped(first, 1 + slots.count(first, end), because("skip"))
                [last] = slots.latest(first, end, 1) or [first]
                self.last = max(last, self.last or last)
        return slots.after(through)

    def advance_job(self) -> Job:
        """Move the job past the slots that have been dealt with."""
        skipped = skipped_time(self._job)
        slot = self._pass_skipped_time(skipped) if skipped else self.front
        return self._agenda.edit_progress(
            self._job.id,
            next_run_at_utc=slot and slot + self.jitter,
            last_slot_at_utc=self.last,
            run_count=self._job.progress.run_count + self.made,
            stalled=self.stalled,
            zone_data=self._job.schedule.zone_data,
        )


def fire_slots(agenda: Agenda, job: Job, slot: datetime, now: datetime, limits: Limits) -> None:
    """Fire a job's overdue slots as its policy says, and end the job if it has no more."""
    backlog = Backlog(agenda, job, slot, now)
    if job.policy.max_delay:
        deadline = floor_second(now) - backlog.jitter - parse_duration(job.policy.max_delay)
        backlog.skip(deadline, because("too_late"))
    if job.policy.misfire == "all":
        backlog.run_each(limits)
    else:
        backlog.run_one(limits)
    job = backlog.advance_job()
    if job.progress.next_run_at_utc is None or has_run_enough(job):
        end_job(agenda, job, now)
    elif job.ends_at and job.progress.next_run_at_utc > job.ends_at:
        expire(agenda, job, now)


def skip_overdue(agenda: Agenda, job: Job, reason: Reason, now: datetime) -> Job:
    """Record the slots that are being passed over, so that none goes unaccounted for."""
    if job.schedule.IS_TRIGGER or fault_of(job) or (slot := next_slot(job)) is None:
        return job
    backlog = Backlog(agenda, job, slot, now)
    backlog.skip(backlog.until, reason)
    return backlog.advance_job()


def pass_skipped_days(agenda: Agenda, job: Job, now: datetime) -> Job:
    """Record the skipped slots that have passed, so that taking back their days revives none."""
    if job.schedule.IS_TRIGGER or fault_of(job) or (slot := next_slot(job)) is None:
        return job
    return Backlog(agenda, job, slot, now).advance_job()


def expire(agenda: Agenda, job: Job, now: datetime) -> None:
    """End a job whose time is up, and leave a run that says so."""
    end = job.ends_at or now
    limit = "expires_at" if end == job.policy.expires_at_utc else "the server's --max-age"
    job = skip_overdue(agenda, job, because("expired_before_firing"), now)
    reason = because("job_expired", limit, format_utc(end))
    record_end_of_job(agenda, job, min(end, now), reason, now)
    end_job(agenda, job, now)
