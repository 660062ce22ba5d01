"""One turn: a program that is started for some events and watched until it ends."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from mcp_cron.core.records import Outcome
from mcp_cron.errors import CronError
from mcp_cron.protocol import (
    EVENT_ID_VARIABLE,
    IDENTITY_VARIABLE,
    JOB_ID_VARIABLE,
    STORE_VARIABLE,
)
from mcp_cron.runner.console import Outage, Progress
from mcp_cron.runner.lease import RENEWAL_SECONDS, Lease
from mcp_cron.runner.logs import Log
from mcp_cron.runner.process import Process
from mcp_cron.runner.programs import Program, Tail
from mcp_cron.runner.source import RETRY_SECONDS, Source
from mcp_cron.runner.wakeup import Wakeup
from mcp_cron.timing.durations import describe_duration

# A turn that is told of a cancel may be on its last line, having made that cancel itself.
LAST_WORDS_SECONDS = 1.0
# These are the runner's own. They would mislead a server in the turn, or hold a secret.
NOT_PASSED_ON = (STORE_VARIABLE, "MCP_CRON_WORKSPACE", "MCP_CRON_NOTIFY")


@dataclass(frozen=True, kw_only=True)
class Settings:
    program: Program
    folder: Path  # for events with no workspace
    timeout: timedelta
    batch: int
    interrupt: bool
    progress: Progress


class Ending(NamedTuple):
    outcome: Outcome
    text: str  # the result or, for a release, why


STOPPED = Ending("release", "the runner was stopped")


class CannotStartError(Exception):
    """The program is at fault, whatever the event."""


class Turn:
    def __init__(
        self,
        source: Source,
        settings: Settings,
        leases: Sequence[Lease],
        wakeup: Wakeup,
        outage: Outage,
    ) -> None:
        self._source = source
        self._settings = settings
        self._leases = leases
        self._wakeup = wakeup
        self._outage = outage
        self._judge = settings.program.judge()
        self._stderr = Tail()
        self._renew_at = 0.0

    def run(self, on_start: Callable[[], None], must_yield: Callable[[], bool]) -> Ending:
        """When this returns or raises, none of the turn's processes is left."""
        event = self._leases[0].event
        folder = Path(event["workspace"] or self._settings.folder)
        if not (os.path.isdir(folder) and os.access(folder, os.X_OK)):  # noqa: PTH112
            return Ending("failed", f"The folder {folder} is gone, or cannot be entered.")
        if self._wakeup.stopping:
            return STOPPED
        process = self._start(folder)
        log = Log(self._source.folder, event)
        try:
            self._attend(process, log)
            on_start()
            for lease in self._leases:
                self._settings.progress.show("running", lease.event)
            cut_short = self._watch(process, must_yield)
        finally:
            process.close()
            log.close()
        if process.ended_by_watchdog and process.exit_code != 0:
            return Ending("release", "the runner was frozen")
        if cut_short:
            return cut_short
        assert process.exit_code is not None
        if self._wakeup.stopping and process.exit_code != 0:
            return STOPPED  # at a shutdown, the turn may get the signal before the runner does
        return Ending(*self._judge.verdict(process.exit_code, str(self._stderr)))

    def _start(self, folder: Path) -> Process:
        event, program = self._leases[0].event, self._settings.program
        env = {name: value for name, value in os.environ.items() if name not in NOT_PASSED_ON}
        env |= self._source.environment
        env |= {
            EVENT_ID_VARIABLE: event["event_id"],
            JOB_ID_VARIABLE: event["job_id"],
            IDENTITY_VARIABLE: event["identity"],
            "PWD": str(folder),  # some hosts trust it over the real one
        }
        name, *arguments = program.words
        if (path := program.find()) is None:
            raise CannotStartError(f"{name} was not found, or is not executable")
        try:
            return Process([path, *arguments], folder, env)
        except OSError as error:
            raise CannotStartError(f"{name} cannot be started ({error.strerror})") from error

    def _attend(self, process: Process, log: Log) -> None:
        def on_stdout(chunk: bytes) -> None:
            log.write(chunk)
            self._judge.feed(chunk)

        def on_stderr(chunk: bytes) -> None:
            log.write(chunk)
            self._stderr.feed(chunk)

        for lease in self._leases:
            lease.log = log.path
        prompt = self._settings.program.prompt
        message = "\n\n".join(prompt(lease.event["message"] or "") for lease in self._leases)
        process.attend(message, on_stdout, on_stderr, self._wakeup.ring)

    def _watch(self, process: Process, must_yield: Callable[[], bool]) -> Ending | None:
        """Wait for the process to exit, or else say why it has to."""
        timeout_at = monotonic() + self._settings.timeout.total_seconds()
        unwanted_at = inf
        news = True
        while process.exit_code is None:
            if self._wakeup.stopping:
                return STOPPED
            if monotonic() >= unwanted_at:
                return Ending("release", "it was cancelled")
            if monotonic() >= timeout_at:
                limit = describe_duration(self._settings.timeout)
                ending = f"The turn timed out after {limit} (--timeout).\n{self._stderr}"
                return Ending("failed", ending.rstrip())
            if (news or monotonic() >= self._renew_at) and self._look(must_yield):
                return Ending("release", "a high event came first")
            standings = {lease.standing for lease in self._leases}
            if standings == {"lost"}:
                return Ending("release", "it was lost")
            if standings <= {"cancelled", "lost"}:
                unwanted_at = min(unwanted_at, monotonic() + LAST_WORDS_SECONDS)
            if process.exit_code is None:
                news = self._wakeup.wait(min(timeout_at, unwanted_at, self._renew_at) - monotonic())
        return None

    def _look(self, must_yield: Callable[[], bool]) -> bool:
        """Keep the leases, and say whether other work is to take over."""
        try:
            self._keep_leases()
            held = any(lease.standing == "held" for lease in self._leases)
            yields = held and must_yield()
        except CronError as error:
            if not error.may_pass:
                raise
            self._outage.note(error)
            self._renew_at = monotonic() + RETRY_SECONDS
            return False
        self._outage.over()
        return yields

    def _keep_leases(self) -> None:
        # A renewal is a write. Between renewals, only a lease that looks different gets one.
        due = monotonic() >= self._renew_at
        running = () if due else self._source.runs("running")
        unchanged = {(run["event_id"], run["attempts"]) for run in running}
        for lease in self._leases:
            if (lease.event["event_id"], lease.event["attempt"]) not in unchanged:
                lease.renew()
            if lease.standing == "cancelled" and len(self._leases) > 1:
                lease.report("release")  # the turn goes on, and its verdict is for the others
        if due:
            self._renew_at = monotonic() + RENEWAL_SECONDS
