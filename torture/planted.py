"""The product with a bug planted in memory: `python -m torture.planted BUG COMMAND...`.

Each is named for the finding that the checker must then make.
"""

import sys
from dataclasses import replace
from uuid import uuid4
from zlib import crc32


def _unlucky(event):
    return crc32(event.event_id.encode()) % 2 == 0


def _lose_slots():
    """The job moves on, but now and then its event is not stored."""
    from mcp_cron.runs import firing, overlap

    def place(agenda, job, event, now, limits):
        if _unlucky(event):
            return overlap.Placed("made", event.event_id)
        return overlap.place(agenda, job, event, now, limits)

    firing.place = place


def _double_slots():
    """Now and then a slot is fired again, under a new id."""
    from mcp_cron.runs import firing, overlap

    def place(agenda, job, event, now, limits):
        if _unlucky(event):
            agenda.events.put(replace(event, event_id=str(uuid4())))
        return overlap.place(agenda, job, event, now, limits)

    firing.place = place


def _ignore_leases():
    """Now and then a claim is offered an event that is leased."""
    from mcp_cron.runs import leases, outbox

    def inbox(agenda, caller):
        leased = [event for event in agenda.events if event.leased and _unlucky(event)]
        return [*outbox.inbox(agenda, caller), *leased]

    leases.inbox = inbox


def _ignore_new_prompts():
    """An edit of the prompt is confirmed, but not stored."""
    from mcp_cron.jobs.updating import updated
    from mcp_cron.service import job_calls

    def with_old_prompt(request, spec, now, zone):
        return updated(request, spec, now, zone).with_turn(prompt=spec.turn.prompt)

    job_calls.updated = with_old_prompt


def _cut_results():
    """Only the start of a result is kept."""
    from mcp_cron.runs import endings

    endings.WHOLE_RESULT_BYTES = 5


BUGS = {
    "lost": _lose_slots,
    "twice": _double_slots,
    "two holders": _ignore_leases,
    "edit ignored": _ignore_new_prompts,
    "record": _cut_results,
}

if __name__ == "__main__":
    from mcp_cron.cli import main

    BUGS[sys.argv.pop(1)]()
    main()
