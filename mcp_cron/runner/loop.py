"""The runner's loop: claim, run a turn, report."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from time import monotonic

from mcp_cron.errors import CronError
from mcp_cron.runner.claiming import Claimer, OnceClaimer
from mcp_cron.runner.console import Outage, say, title
from mcp_cron.runner.lease import LEASE_SECONDS, Lease
from mcp_cron.runner.notices import Notice
from mcp_cron.runner.source import RETRY_SECONDS, Source
from mcp_cron.runner.turn import CannotStartError, Ending, Settings, Turn
from mcp_cron.runner.turn_limit import TurnLimit
from mcp_cron.runner.wakeup import Wakeup
from mcp_cron.text import counted

CEILING_LOOK_SECONDS = 5


class Runner:
    def __init__(
        self,
        source: Source,
        settings: Settings,
        ceiling: TurnLimit,
        wakeup: Wakeup,
        *,
        once: bool,
        tell: Callable[[Notice], None],
    ) -> None:
        self._source = source
        self._settings = settings
        self._ceiling = ceiling
        self._wakeup = wakeup
        self._once = once
        self._tell = tell
        self._claimer = OnceClaimer(source) if once else Claimer(source)
        self._outage = Outage()
        self._urgent: Lease | None = None  # claimed already, to interrupt the turn before
        self._said_ceiling = False

    def run(self) -> None:
        self._source.watch(self._wakeup.ring)
        while first := self._urgent or self._next():
            self._urgent = None
            leases = [first]
            with suppress(CronError):  # the turn goes ahead with those that it has
                leases.extend(self._claimer.companions(first.event, self._settings.batch - 1))
            self._take_turn(leases)

    def _next(self) -> Lease | None:
        while not self._wakeup.stopping:
            try:
                if self._outage:
                    self._source.inbox()  # the claim below may not answer for a long time
                    self._outage.over()
                if not self._at_ceiling():
                    return self._claimer.next(self._wakeup)
                if self._once:
                    break
                self._wakeup.sleep(CEILING_LOOK_SECONDS)
            except CronError as error:
                if self._once or not error.may_pass:
                    raise
                self._outage.note(error)
                self._wakeup.sleep(RETRY_SECONDS)
        return None

    def _at_ceiling(self) -> bool:
        if (until := self._ceiling.reached_until()) is None:
            self._said_ceiling = False
            return False
        if not self._said_ceiling and self._source.inbox():
            self._said_ceiling = True
            text = (
                f"The limit of {counted(self._ceiling.turns, 'turn')} in 24 hours is reached "
                "(--max-turns-per-day). Events wait until "
                f"{datetime.fromtimestamp(until, UTC).astimezone():%Y-%m-%d %H:%M %Z}."
            )
            say(text, err=True)
            self._tell(Notice("ceiling", "The daily limit of turns is reached", text, "warning"))
        return True

    def _take_turn(self, leases: list[Lease]) -> None:
        def must_yield() -> bool:
            lower = leases[0].event["priority"] != "high"
            if self._settings.interrupt and lower and not self._ceiling.reached_until():
                self._urgent = self._claimer.urgent()
            return self._urgent is not None

        began = monotonic()
        turn = Turn(self._source, self._settings, leases, self._wakeup, self._outage)
        try:
            ending = turn.run(self._ceiling.count_turn, must_yield)
        except CannotStartError as error:
            self._report(leases, Ending("release", str(error)), began)
            message = f"{error}. Check the command and the runner's PATH. The event still waits."
            self._tell(Notice("cannot-start", "The runner has stopped", message, "failure"))
            raise CronError("invalid_argument", message) from None
        self._report(leases, ending, began)

    def _report(self, leases: list[Lease], ending: Ending, began: float) -> None:
        seconds = monotonic() - began
        for lease in leases:
            if self._deliver(lease, ending):
                status, detail = _in_words(lease, ending)
                self._settings.progress.show(status, lease.event, detail, seconds)
            else:
                text = f"No report on {title(lease.event)} could be given. It will be run again."
                say(text, err=True)

    def _deliver(self, lease: Lease, ending: Ending) -> bool:
        """Keep at it until the report is taken, or the runner has to end."""
        patience = monotonic() + LEASE_SECONDS if self._once else inf
        while True:
            try:
                lease.renew()  # to learn whether the turn has reported for itself
                if ending.outcome == "release":
                    lease.report("release")
                else:
                    lease.report(*ending)
            except CronError as error:
                if not error.may_pass:
                    raise
                self._outage.note(error)
                if self._wakeup.stopping or monotonic() > patience:
                    return False
                self._wakeup.sleep(RETRY_SECONDS)
            else:
                self._outage.over()
                return True


def _in_words(lease: Lease, ending: Ending) -> tuple[str, str]:
    if lease.standing == "lost":
        return "given up", "it was handed back, or claimed by another"
    if lease.standing == "reported":
        return lease.status, "as the turn itself reported"
    if lease.status == "waiting":
        return "retry" if ending.outcome == "retry" else "released", ending.text
    return lease.status, "" if lease.status == "cancelled" else ending.text
