"""Once an edit is confirmed, the claims that follow it obey it."""

from torture.checker.facts import Finding


def ignored_edits(facts):
    for event_id, claims in facts.claims.items():
        job_id = next((event.job_id for event in facts.events[event_id]), None)
        for edit in facts.edits[job_id]:
            # An event that was claimed before the edit is not held back, and keeps its prompt.
            after = [c for c in claims if c.attempt == 1 and edit.confirmed < c.began]
            if any(claim.ended < edit.undone for claim in after) and (
                edit.wording is None or facts.wordings[event_id] != edit.wording
            ):
                yield Finding("edit ignored", f"event {event_id} was handed out after {edit.what}")
