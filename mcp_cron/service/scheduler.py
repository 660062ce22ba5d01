"""The one thread that watches the clock and the store. It fires jobs, and tells those who wait."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from math import inf
from threading import Event, Lock, Thread
from time import monotonic

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.arguments import AckEvent, ClaimEvents
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.limits import LONGEST_WAIT_SECONDS
from mcp_cron.agenda.next_wake import summarise
from mcp_cron.errors import CronError
from mcp_cron.runs.advance import TIME_TO_RENEW, extend_leases, reconcile
from mcp_cron.runs.outbox import claim_order, inbox
from mcp_cron.service.listeners import Listener, Listeners
from mcp_cron.service.replies import Claimed, EventView
from mcp_cron.service.retention import Pruner
from mcp_cron.service.service import Service
from mcp_cron.service.views import event_view
from mcp_cron.timing.zones import ZONE_DATA

log = logging.getLogger(__name__)
TAKEOVER_SECONDS = 2.0  # a frozen leader keeps its lock, so others sweep what is this overdue
SHORTEST_POLL_SECONDS = 0.001
UNATTENDED_POLL_SECONDS = 1.0  # no longer, since laptops suspend and clocks jump
STUCK_SECONDS = 30.0


@dataclass(eq=False)
class _Waiter:
    """A claim that is waiting for an event."""

    caller: Caller
    request: ClaimEvents
    deadline: float
    reply: Future[Claimed] = field(default_factory=Future)
    tried: bool = False
    wake_at: datetime | None = None  # when its agenda next changes with no edit

    def __post_init__(self) -> None:
        # If a claim finds nothing, so would every other that wants the same.
        self.wants = replace(self.caller, client=None), self.request.event_id


class Scheduler:
    """Polls the store on a thread of its own. Other threads register claims and listeners."""

    def __init__(self, service: Service, look_seconds: float = 0) -> None:
        """`look_seconds` spaces out the polls of an idle store, if longer than the store's own."""
        self.service = service
        self._store = service.store
        self._poll_seconds = max(look_seconds, service.store.poll_interval)
        self._mutex = Lock()
        self._waiters: list[_Waiter] = []
        self._listeners = Listeners(service.store)
        self._observers: list[Callable[[frozenset[str]], None]] = []
        self._wakeup = Event()
        self._stopping = False
        self._reconciled = False
        self._pruner = Pruner(service.prune, service.limits.keep_runs)
        self._fault: str | None = None
        self.store_error: CronError | None = None  # of the latest round
        self.on_fault: Callable[[], None] = lambda: None  # told of a new one. It must not block
        self._last_round = monotonic()
        self._thread = Thread(target=self._run, name="scheduler", daemon=True)

    def start(self) -> None:
        self._store.on_change = self._wakeup.set
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wakeup.set()
        self._thread.join(timeout=1)  # longer only if it is waiting for a lock

    @property
    def fault(self) -> str | None:
        """What keeps jobs from firing, if anything does."""
        if not self._thread.is_alive() or monotonic() - self._last_round > STUCK_SECONDS:
            return "The scheduler is not running."
        return self._fault

    def claim(
        self, caller: Caller, request: ClaimEvents, seconds: float | None = None
    ) -> Future[Claimed]:
        """Claim as soon as there is an event, waiting `seconds` or else the request's own time.

        Meanwhile the caller counts as a consumer that is there. Cancel the future to give up.
        """
        wait = min(request.wait_seconds, LONGEST_WAIT_SECONDS) if seconds is None else seconds
        waiter = _Waiter(caller, request, monotonic() + (0 if self.service.disabled else wait))
        self.service.presence.arrive(caller)
        with self._mutex:
            self._waiters.append(waiter)
        waiter.reply.add_done_callback(lambda _: self._dismiss(waiter))
        self._wakeup.set()
        return waiter.reply

    def _dismiss(self, waiter: _Waiter) -> None:
        with self._mutex:
            self._waiters.remove(waiter)
        self.service.presence.leave(waiter.caller)
        self._wakeup.set()

    def listen(
        self, identity: str, listener: Listener, since: Agenda | None = None
    ) -> Callable[[], None]:
        """Tell the listener soon what has changed `since`, and then each later change.

        Calling the returned function ends that. The listener runs on the scheduler's thread, so it
        must not block.
        """
        stop_listening = self._listeners.add(
            identity, listener, Agenda() if since is None else since
        )
        self._wakeup.set()
        return stop_listening

    def observe(self, observer: Callable[[frozenset[str]], None]) -> None:
        """Tell the observer which identities have changed. Like a listener, it must not block."""
        self._observers.append(observer)

    def _run(self) -> None:
        while not self._stopping:
            self._wakeup.clear()
            try:
                pause = self._round()
                self._fault = self.store_error = None
            except Exception as error:
                self._report(error)
                pause = 1.0
            self._last_round = monotonic()
            self._wakeup.wait(pause)
        self.service.presence.withdraw()

    def _report(self, error: Exception) -> None:
        self.store_error = error if isinstance(error, CronError) else None
        if self._fault != str(error):
            self._fault = str(error)
            log.error("%s", error, exc_info=not isinstance(error, CronError))
            self.on_fault()
        for waiter in self._waiters.copy():
            self._serve(waiter)

    def _round(self) -> float:
        """Do what there is to do, and say how many seconds may pass before the next round."""
        changed, due_at = self._store.poll()
        now = self._store.now()
        self._listeners.mark_changed(changed)
        for observer in self._observers if changed else ():
            observer(changed)
        self._after_sleep(now)

        # Waiters go first: a claim fires what is due in the same write that leases it.
        for identity, waiters in self._worth_trying(changed, now).items():
            self._serve_in_turn(identity, waiters)
        if self._listeners.notify_some():
            self._wakeup.set()

        until_due = (due_at - now).total_seconds() if due_at and not self.service.disabled else inf
        if not (self._reconciled or self.service.disabled):
            self._reconcile()
        if until_due <= 0 and (self._store.leads() or until_due <= -TAKEOVER_SECONDS):
            self._store.sweep(self.service.advance)
        with suppress(CronError):  # a failed heartbeat must not delay a slot
            self.service.presence.publish()
        if not self.service.disabled and until_due > 0 and self._pruner.step():
            return 0
        return self._pause(until_due - (self._store.now() - now).total_seconds(), until_due <= 0)

    def _after_sleep(self, now: datetime) -> None:
        if gap := self.service.sleep.gap(now):
            for identity, summary in self._store.summaries().items():
                if summary.open_events and summary.is_due(now + TIME_TO_RENEW):
                    self._extend_leases(identity, gap)
        self.service.sleep.awake(now)

    def _extend_leases(self, identity: str, gap: tuple[datetime, datetime]) -> None:
        with suppress(CronError):  # a claim would meet the same fault, and report it
            self._store.update(identity, lambda agenda, _: extend_leases(agenda, *gap))

    def _pause(self, until_due: float, was_due: bool) -> float:
        if was_due:
            # The leader is about to write: poll often at first, then less and less often.
            until_due = max(SHORTEST_POLL_SECONDS, -until_due / 8)
        deadline = min((waiter.deadline for waiter in self._waiters.copy()), default=inf)
        attended = self._waiters or self._listeners
        usual = self._poll_seconds if attended else UNATTENDED_POLL_SECONDS
        return max(0, min(usual, until_due, deadline - monotonic()))

    def _reconcile(self) -> None:
        self._store.leads()  # the first process to start is the one that leads
        for identity, summary in self._store.summaries().items():
            if self.service.limits.max_age or summary.zone_data - {ZONE_DATA}:
                try:
                    self._store.update(identity, partial(reconcile, limits=self.service.limits))
                except CronError as error:
                    if error.code != "store_unreadable":  # that affects only the one identity
                        raise
        self._reconciled = True

    def _worth_trying(self, changed: frozenset[str], now: datetime) -> dict[str, list[_Waiter]]:
        by_identity: dict[str, list[_Waiter]] = {}
        clock = monotonic()
        for waiter in self._waiters.copy():
            is_due = waiter.deadline <= clock or (waiter.wake_at and waiter.wake_at <= now)
            if is_due or not waiter.tried or waiter.caller.identity in changed:
                by_identity.setdefault(waiter.caller.identity, []).append(waiter)
        return by_identity

    def _serve_in_turn(self, identity: str, waiters: list[_Waiter]) -> None:
        """Serve one identity's waiting claims, oldest first.

        The store is asked once for each claim that gets an answer, not for each that waits.
        """
        in_vain = set()
        for waiter in waiters:
            if waiter.wants not in in_vain or waiter.deadline <= monotonic():
                self._serve(waiter)
                if not waiter.reply.done():
                    in_vain.add(waiter.wants)
        if in_vain:
            wake_at = summarise(self._store.read(identity)).wake_at
            for waiter in waiters:
                waiter.tried, waiter.wake_at = True, wake_at

    def _serve(self, waiter: _Waiter) -> None:
        if waiter.reply.done():
            return
        try:
            reply = self.service.claim(waiter.caller, waiter.request)
            if not reply["events"] and monotonic() < waiter.deadline:
                return
        except Exception as error:
            with suppress(InvalidStateError):
                waiter.reply.set_exception(error)
            return
        try:
            waiter.reply.set_result(reply)
        except InvalidStateError:  # it gave up just as its claim was made
            self.release(waiter.caller, reply)

    def fire_due(self, caller: Caller) -> None:
        """Make an event of every slot that has come, whichever process leads."""
        self._store.update(caller.identity, self.service.advance)

    def inbox(self, caller: Caller, limit: int | None = None) -> list[EventView]:
        """What a runner could claim, in that order. Any other caller is shown all that waits."""
        agenda, now = self._store.read(caller.identity), self._store.now()
        events = (
            inbox(agenda, caller) if caller.runner else [e for e in agenda.events if e.in_inbox]
        )
        first = sorted(events, key=claim_order)[:limit]
        return [event_view(event, now, brief=True) for event in first]

    def release(self, caller: Caller, claimed: Claimed) -> None:
        """Give back events that never reached their consumer, sooner than the lease would."""
        for event in claimed["events"]:
            report = AckEvent(
                event_id=event["event_id"], outcome="release", attempt=event["attempt"]
            )
            with suppress(CronError):
                self.service.ack(caller, report)
