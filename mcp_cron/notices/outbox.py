"""Handing each notice to one sender at a time, for each of its addresses.

A sender offers the addresses that it has. It gets the lease of the most urgent notice that is due
for one of them, sends it, and records what came of that. If it dies, the lease runs out.
"""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

from mcp_cron.agenda.agenda import Agenda, tick_of
from mcp_cron.agenda.caller import DEFAULT_CHANNEL
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.notice_records import Delivery, DeliveryState, Notice, SentMessage
from mcp_cron.agenda.records import Run
from mcp_cron.agenda.window import stage
from mcp_cron.notices.order import SERVICE_IN_TROUBLE, known_since, next_for
from mcp_cron.notices.problems import drop_unsent_of_stand_in
from mcp_cron.notices.requests import LAST_RESORT, ClaimNotice, RecordDelivery
from mcp_cron.runs.endings import end_event
from mcp_cron.runs.followers import start_followers
from mcp_cron.runs.notice_causes import SECOND, reminder_id, write_notices
from mcp_cron.runs.outbox import settle
from mcp_cron.text import counted, cut
from mcp_cron.timing.times import floor_second

LEASE_SECONDS = 30
FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 15 * 60
MOST_ADDRESSES = 32  # of one notice
LIST_BYTES = 32 * 1024


class Claimed(NamedTuple):
    """A notice whose lease was taken, and its delivery to the address that it is for."""

    notice: Notice
    delivery: Delivery


def claim_notice(
    agenda: Agenda, request: ClaimNotice, now: datetime, limits: Limits
) -> Claimed | float | None:
    """Lease the next notice. If none is due, gives the seconds until one is, or None."""
    tick = tick_of(now)
    write_notices(agenda, now)  # a reminder may be from an earlier release
    if not request.is_stand_in:
        drop_unsent_of_stand_in(agenda)
    for notice in list(agenda.notices.values()):
        _address(agenda, notice, request, tick)
    later = []
    for offer in request.offers:
        due = None if offer.is_busy else next_for(agenda, offer, request, tick)
        if due and due.tick <= tick:
            notice = _as_one(agenda, due.notices, offer.address, tick)
            _end_sent_reminders(agenda, now, limits)
            return _lease(agenda, notice, offer.address, tick)
        if due:
            later.append((due.tick - tick) / SECOND)
    _end_sent_reminders(agenda, now, limits)
    return min(later, default=None)


def _address(agenda: Agenda, notice: Notice, request: ClaimNotice, tick: int) -> None:
    """Give a notice a delivery for each of the sender's addresses that is to get it."""
    is_wanted = request.sends_results or not notice.optional
    if notice.is_sealed or not is_wanted or (request.is_stand_in and not _is_unplaced(notice)):
        return
    offers = [it for it in request.offers if it.channel == (notice.channel or DEFAULT_CHANNEL)]
    if not offers:
        if notice.channel and not (notice.deliveries or notice.channel_unknown):
            _put(agenda, replace(notice, channel_unknown=True))
        return
    kept = notice.deliveries
    new = [offer for offer in offers if notice.delivery_to(offer.address) is None]
    if not _is_unplaced(notice) or (request.is_one_off and kept):
        # Another runner had it first. This one adds only the addresses that it had at the time.
        new = [it for it in new if known_since(it, tick) < notice.created_tick]
    elif any(known_since(offer, tick) > notice.created_tick for offer in new):
        # A new URL takes the place of those that failed.
        kept = tuple(it for it in kept if it.address in {offer.address for offer in offers})
    added = [Delivery(address=offer.address) for offer in new][: MOST_ADDRESSES - len(kept)]
    if added:
        _put(agenda, replace(notice, deliveries=(*kept, *added), channel_unknown=False))


def _is_unplaced(notice: Notice) -> bool:
    """Whether any new address may have it. One that is set up for the first time gets nothing
    about earlier runs, which had only the desktop to go to."""
    if notice.has_left:
        return False
    return notice.kind in ("reminder", "pause", "problem") or not notice.delivery_to(LAST_RESORT)


def _as_one(agenda: Agenda, notices: list[Notice], address: str, tick: int) -> Notice:
    """The notice itself, or a list that takes the place of several at this address."""
    first = notices[0]
    if len(notices) == 1:
        return first
    titles_by_text: dict[str, list[str]] = {}
    for notice in notices:
        titles_by_text.setdefault(notice.text, []).append(notice.title)
        listed = Delivery(address=address, state="listed", since_tick=tick)
        agenda.put_notice(_with(notice, listed))
    lines = (
        f"- {', '.join(titles)}: {text}".removesuffix(": ")
        for text, titles in titles_by_text.items()
    )
    return agenda.put_notice(
        Notice(
            id=f"list-{uuid4()}",
            identity=first.identity,
            durable=any(notice.durable for notice in notices),
            kind=first.kind,
            channel=first.channel,
            created_tick=first.created_tick,
            title=counted(len(notices), "more notice"),
            text=cut("\n".join(lines), LIST_BYTES),
            is_list=True,
            is_sealed=True,
            deliveries=(Delivery(address=address),),
        )
    )


def _lease(agenda: Agenda, notice: Notice, address: str, tick: int) -> Claimed:
    was = notice.delivery_to(address) or Delivery(address=address)
    delivery = replace(
        was, state="sending", since_tick=tick, wait_seconds=LEASE_SECONDS, attempt=was.attempt + 1
    )
    return Claimed(agenda.put_notice(_with(notice, delivery)), delivery)


def _with(notice: Notice, delivery: Delivery) -> Notice:
    own = (delivery if it.address == delivery.address else it for it in notice.deliveries)
    return replace(notice, deliveries=tuple(own))


def record_delivery(agenda: Agenda, report: RecordDelivery, now: datetime, limits: Limits) -> bool:
    """Keep what came of an attempt. False if the sender no longer holds the notice."""
    tick, notice = tick_of(now), agenda.notices.get(report.notice_id)
    was = notice.delivery_to(report.address) if notice else None
    if notice is None or was is None or was.is_over or not was.attempt:
        return False
    # That a notice has arrived counts even from a sender whose lease has run out.
    if report.outcome != "sent" and (was.state, was.attempt) != ("sending", report.attempt):
        return False
    _put(agenda, _with(notice, _after(was, report, tick)))
    if report.outcome == "sent":
        _end_waits(agenda, report.address)
        _end_sent_reminders(agenda, now, limits)
        run = agenda.runs.get(notice.run_id or "")
        if run:
            _note_arrival(agenda, run, report)
    return True


def _after(was: Delivery, report: RecordDelivery, tick: int) -> Delivery:
    if report.outcome == "sent":
        return Delivery(address=was.address, state="sent", since_tick=tick)
    delivery = replace(was, since_tick=tick, progress=report.progress)
    if sum(report.progress.values()) > sum(was.progress.values()):
        delivery = replace(delivery, failing_since_tick=None)  # the next part starts afresh
    if report.outcome == "sending":
        return delivery
    if report.outcome == "released":
        return replace(delivery, state="waiting", wait_seconds=0)
    # To wait for as long as it has been failing is to double the wait each time.
    failing_since = min(delivery.failing_since_tick or tick, tick)
    wait = min((tick - failing_since) // SECOND + FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
    state: DeliveryState = report.outcome
    if report.retry_after is not None:
        state, wait = "limited", max(report.retry_after, 1)
    return replace(
        delivery,
        state=state,
        wait_seconds=wait,
        failing_since_tick=failing_since,
        error=report.error,
    )


def _end_waits(agenda: Agenda, address: str) -> None:
    """Free the notices that were held up by the service at this address, which works again."""
    for notice in list(agenda.notices.values()):
        delivery = notice.delivery_to(address)
        if delivery and delivery.state in SERVICE_IN_TROUBLE:
            agenda.put_notice(_with(notice, replace(delivery, state="waiting", wait_seconds=0)))


def _put(agenda: Agenda, notice: Notice) -> None:
    """Store a changed notice, and show on its run why it has not arrived."""
    agenda.put_notice(notice)
    error = " ".join(notice.errors) or None
    event, run = agenda.events.get(notice.run_id or ""), agenda.runs.get(notice.run_id or "")
    if event and event.notice_error != error:
        agenda.events.put(replace(event, notice_error=error))
    elif run and run.notice_error != error:
        stage(agenda, run, notice_error=error)


def _note_arrival(agenda: Agenda, run: Run, report: RecordDelivery) -> None:
    others = [message for message in run.sent_to if message.address != report.address]
    message = SentMessage(address=report.address, message_id=report.message_id)
    sent_to = (*others[1 - MOST_ADDRESSES :], message)
    stage(agenda, run, sent_to=sent_to, unread=run.unread and not report.is_whole)


def _end_sent_reminders(agenda: Agenda, now: datetime, limits: Limits) -> None:
    """End each reminder whose notice has arrived. One that was only listed ends unread."""
    for event in list(agenda.events):
        notice = agenda.notices.get(reminder_id(event.event_id))
        if notice and notice.has_arrived and not event.leased:
            sent = event.with_claims(claimed_at_utc=floor_second(now), by_runner=False)
            sent = replace(sent, attempt=event.attempt + 1)
            run = end_event(agenda, sent, "done", now, result=event.prompt)
            start_followers(agenda, run, now, limits)
            settle(agenda, now, limits)
            if all(delivery.state != "sent" for delivery in notice.deliveries):
                stage(agenda, run, unread=True)
