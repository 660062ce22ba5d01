"""No event has two holders."""

from collections import Counter
from math import inf

from torture.checker.facts import Finding


def double_holders(facts):
    for event_id, claims in facts.claims.items():
        for attempt, times in Counter(claim.attempt for claim in claims).items():
            if times > 1:
                text = f"attempt {attempt} of event {event_id} was handed out {times} times"
                yield Finding("two holders", text)
        for lease in claims + facts.renewals[event_id]:
            released = facts.released.get((event_id, lease.attempt), inf)
            for claim in claims:
                if claim.attempt > lease.attempt and _intrudes(claim, lease, released, facts.jumps):
                    text = f"{claim.who} got event {event_id} while {lease.who} held it"
                    yield Finding("two holders", text)


def _intrudes(claim, lease, released, jumps):
    """Whether the lease was still good at the latest moment that the claim can have been made."""
    skipped = sum(
        step for began, ended, step in jumps if lease.began < ended and began < claim.ended
    )
    return claim.ended < released and claim.ended + skipped < lease.began + lease.seconds
