"""No accepted job or slot is lost, and no slot makes two events."""

from collections import defaultdict
from datetime import UTC, datetime

from torture.checker.facts import Finding


def slots_run(facts):
    """For each job that goes by the clock: each slot, and the events that stood for it."""
    by_job = defaultdict(lambda: defaultdict(set))
    for event_id, descriptions in facts.events.items():
        for event in descriptions:
            if event.job_id in facts.fired_jobs:
                continue
            job = facts.jobs.get(event.job_id)  # none, if its making was never answered
            step = (job.period or 0) * (-1 if job.latest_wins else 1) if job else 0
            for index in range(event.missed + 1):
                by_job[event.job_id][event.slot + index * step].add(event_id)
    return by_job


def losses(facts):
    for event_id in (facts.fired | facts.events.keys()) - facts.finished:
        if not any(event.job_id in facts.edited_jobs for event in facts.events.get(event_id, ())):
            yield Finding("lost", f"event {event_id} was never worked to its end")
    if facts.next_slots is None:
        yield Finding("lost", "the jobs could not be listed at the end")
        return
    run = slots_run(facts)
    for job_id, job in facts.jobs.items():
        if job_id in facts.edited_jobs:
            continue  # a pause skips slots
        if missing := _owed(job, run[job_id], facts.next_slots.get(job_id)):
            yield Finding("lost", f"job {job_id} never ran {_some(missing)}")


def _owed(job, run, next_slot):
    """The slots that have neither run nor are yet to come."""
    if next_slot is not None:
        # After a long step back of the clock, a job starts again before slots that it has run.
        last = min(max([next_slot - 1, *run]), job.end)
    elif job.period and job.end == float("inf"):
        return [max([job.first - job.period, *run]) + job.period]
    else:
        last = job.end if job.period else job.first
    slots = range(job.first, int(last) + 1, job.period or 10**10)
    return [slot for slot in slots if slot not in run]


def doubled_slots(facts):
    for job_id, slots in slots_run(facts).items():
        if doubled := [slot for slot, event_ids in slots.items() if len(event_ids) > 1]:
            yield Finding("twice", f"job {job_id} made two events for {_some(doubled)}")
    # A slot's second event may well have the id of the first.
    for event_id, closed in facts.closed.items():
        if any(claim.began > closed for claim in facts.claims[event_id]):
            yield Finding("twice", f"event {event_id} was handed out after it was done")


def _some(slots):
    first = f"{datetime.fromtimestamp(min(slots), UTC):%Y-%m-%dT%H:%M:%SZ}"
    return f"{first} and {len(slots) - 1} more" if len(slots) > 1 else first
