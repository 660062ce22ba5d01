"""Every event is on record once, and as it was reported."""

from collections import Counter

from torture.checker.facts import Finding


def record_faults(facts):
    if facts.runs is None:
        yield Finding("record", "the runs could not be listed at the end")
        return
    times = Counter(run["event_id"] for run in facts.runs)
    for event_id in times.keys() | facts.events.keys():
        if times[event_id] != 1:
            yield Finding("record", f"event {event_id} has {times[event_id]} runs")
    for run in facts.runs:
        results = facts.results.get(run["event_id"])
        if results and (run["status"] != "done" or run.get("result_bytes", 0) not in results):
            yield Finding("record", f"the run of event {run['event_id']} is not what was reported")
