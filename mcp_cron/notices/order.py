"""What an address gets next: questions first, nothing while its service is down, and a list
in the place of a flood."""

import sys
from collections import Counter
from typing import NamedTuple

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.notice_records import Delivery, Notice, NoticeKind
from mcp_cron.notices.requests import ClaimNotice, Offer
from mcp_cron.runs.notice_causes import SECOND, URGENCY

SERVICE_IN_TROUBLE = ("delayed", "limited")
LOOK_FOR_DESKTOP_SECONDS = 60
TRIES_BEFORE_ANOTHER = 4  # of a notice that the service fails on, for each try of one behind it
# After so many notices of a kind to one address, the next ones are gathered into lists.
FEW = 5
SINGLES: dict[NoticeKind, int] = {
    "question": 20,
    "failure": FEW,
    "pause": FEW,
    "problem": FEW,
    "recovery": FEW,
}
GATHER_SECONDS = (30, 60, 300, 900)  # for the first list, the second, the third and all later ones
GATHER_WHEN_IDLE_SECONDS = 2


class Due(NamedTuple):
    """What an address is to get next, and when."""

    tick: int
    notices: list[Notice]  # several go as one list


def known_since(offer: Offer, tick: int) -> int:
    """Since when the sender has had the address, by the store's clock."""
    return tick - int(offer.known_seconds * SECOND)


def next_for(agenda: Agenda, offer: Offer, request: ClaimNotice, tick: int) -> Due | None:
    """The most urgent of what is due for the address, or else what will be due first."""
    own = [
        (notice, delivery)
        for notice in agenda.notices.values()
        if (delivery := notice.delivery_to(offer.address))
    ]
    in_trouble = (delivery for _, delivery in own if delivery.state in SERVICE_IN_TROUBLE)
    hold = max(in_trouble, key=lambda delivery: delivery.since_tick, default=None)
    sent = Counter(notice.kind for notice, it in own if it.state in ("sent", "sending"))
    choices: list[Due] = []
    floods: dict[NoticeKind, list[Due]] = {}
    for notice, delivery in own:
        if not delivery.is_over:
            due = Due(_due_tick(notice, delivery, hold, offer, tick), [notice])
            is_begun = (
                any(delivery.progress.values()) or delivery.state == "sending" or notice.is_list
            )
            if sent[notice.kind] >= _singles(notice.kind, offer) and not is_begun:
                floods.setdefault(notice.kind, []).append(due)
            else:
                choices.append(due)
    for kind, flood in floods.items():
        lists_sent = sent[kind] - _singles(kind, offer)
        seconds = 0 if request.is_last_round else _gather_seconds(agenda, lists_sent)
        choices.append(_joined(flood, seconds))
    return min(choices, key=lambda due: _precedence(due, tick), default=None)


def _singles(kind: NoticeKind, offer: Offer) -> int:
    return FEW if offer.is_small else SINGLES.get(kind, sys.maxsize)


def _due_tick(
    notice: Notice, delivery: Delivery, hold: Delivery | None, offer: Offer, tick: int
) -> int:
    """When a notice may next be tried at an address.

    `hold` is the address's latest delivery that found the service in trouble.
    """
    is_asked_for = notice.kind in ("reminder", "result") and not notice.optional
    if offer.is_absent and not is_asked_for:  # it waits for a desktop, and nobody is nagged
        return tick + LOOK_FOR_DESKTOP_SECONDS * SECOND
    own = 0 if delivery.state in SERVICE_IN_TROUBLE else _free_at(delivery, offer, tick)
    if hold is None:
        return own
    # Unless the service has said to wait, a notice that is newer than the trouble gets one try.
    # So does any other now and then, since the trouble may be with that one notice alone.
    is_new = delivery.attempt == 0 and notice.created_tick > hold.since_tick
    has_its_turn = hold.attempt >= TRIES_BEFORE_ANOTHER * (delivery.attempt + 1)
    if hold.state == "delayed" and (is_new or has_its_turn):
        return own
    return max(own, _free_at(hold, offer, tick))


def _free_at(delivery: Delivery, offer: Offer, tick: int) -> int:
    """When a delivery's lease or wait ends. A sender that has just started tries at once."""
    is_fresh = known_since(offer, tick) > delivery.since_tick
    if delivery.since_tick > tick or (is_fresh and delivery.state in ("delayed", "refused")):
        return 0  # the former, if the clock was set back
    return delivery.since_tick + delivery.wait_seconds * SECOND


def _precedence(due: Due, tick: int) -> tuple[int, int, int]:
    first = due.notices[0]
    return max(due.tick, tick), URGENCY[first.kind], first.created_tick


def _gather_seconds(agenda: Agenda, lists_sent: int) -> int:
    """How long a list waits for more notices.

    The longer a flood lasts, the longer a list waits. One that seems over is told at once.
    """
    if lists_sent >= len(GATHER_SECONDS) - 1:
        return GATHER_SECONDS[-1]
    is_busy = any(event.in_inbox or event.leased for event in agenda.events)
    return GATHER_SECONDS[lists_sent] if is_busy else GATHER_WHEN_IDLE_SECONDS


def _joined(gathered: list[Due], seconds: int) -> Due:
    notices = sorted((due.notices[0] for due in gathered), key=lambda it: it.created_tick)
    ready_at = notices[0].created_tick + seconds * SECOND if seconds else 0
    return Due(max(ready_at, *(due.tick for due in gathered)), notices)
