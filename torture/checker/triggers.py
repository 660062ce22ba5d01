"""Each accepted delivery of a webhook and each new file is in exactly one event."""

from torture.checker.facts import Finding


def trigger_faults(facts):
    for label, event_ids in facts.carriers.items():
        if len(event_ids) > 1:
            yield Finding("twice", f"{label} is in {len(event_ids)} events")
    # Any file may be in an event that died with no claim of it on record.
    unread = {event_id for event_id in facts.dead if not facts.claims[event_id]}
    if not any(e.job_id in facts.watchers for i in unread for e in facts.events[i]):
        for label in facts.files - facts.carriers.keys():
            yield Finding("lost", f"{label} is in no event")
