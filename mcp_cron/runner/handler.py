"""The runner's side of the worker: which events may start, and a program for each turn."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import anyio.to_thread

from mcp_cron.errors import CronError
from mcp_cron.runner.backend import Backend
from mcp_cron.runner.console import Progress, say, title
from mcp_cron.runner.launcher import Launcher, Plan
from mcp_cron.runner.notices import Notice
from mcp_cron.runner.profiles import Profiles
from mcp_cron.runner.programs import CannotStartError
from mcp_cron.runner.turn_limit import TurnLimit
from mcp_cron.service.replies import EventView
from mcp_cron.service.troubles import Trouble
from mcp_cron.text import counted
from mcp_cron.worker.lease import RELEASE, Lease, Report
from mcp_cron.worker.turn import EventFilter, Handler, Turn, any_event


@dataclass(frozen=True, kw_only=True)
class Settings:
    profiles: Profiles
    folder: Path | None  # for events with no workspace. None: the current one
    turns_per_day: int
    parallel: int | None  # None: as the configuration file says


class Runner(Handler):
    """Starts a program for each turn, one at a time in a workspace and within the daily limit."""

    turn_has_last_word = True  # an exit status says less than the turn's own `ack_event`

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        launcher: Launcher,
        progress: Progress,
        tell: Callable[[Notice], None],
    ) -> None:
        self._backend = backend
        self._settings = settings
        self._profiles = settings.profiles
        self._launcher = launcher
        self._progress = progress
        self._tell = tell
        self._limit = TurnLimit(backend.key_values, backend.key, settings.turns_per_day)
        self._counted: set[Turn] = set()
        self._said_limit = False
        self._noted_until: float | None = 0  # unlike any answer, so that the first is noted
        self._cannot_start: CronError | None = None

    def parallel(self) -> int:
        return self._settings.parallel or self._profiles.config.parallel

    def may_batch(self, event: EventView) -> bool:
        return not self._has_worktree(event)

    def _has_worktree(self, event: EventView) -> bool:
        return bool((profile := self._profiles.of(event)) and profile.worktree)

    async def may_start(self, running: Sequence[Turn]) -> EventFilter | None:
        if self._cannot_start and not running:  # the other turns have finished first
            raise self._cannot_start
        if self._cannot_start or await self._at_limit(starting=len(set(running) - self._counted)):
            return None
        busy = {turn.event["workspace"] for turn in running if not self._has_worktree(turn.event)}
        if not (busy := busy - {None}):
            return any_event
        return lambda event: event["workspace"] not in busy or self._has_worktree(event)

    async def _at_limit(self, starting: int) -> bool:
        until = await anyio.to_thread.run_sync(self._limit.reached_until, starting)
        if not starting and until != self._noted_until:
            self._noted_until = until
            await anyio.to_thread.run_sync(self._note_limit, until)
        if until is None:
            self._said_limit = False
        elif not (starting or self._said_limit) and await self._backend.source.inbox(whole=False):
            self._said_limit = True
            text = self._limit_text(until)
            say(text, err=True)
            self._tell(Notice("ceiling", "The daily limit of turns is reached", text, "warning"))
        return until is not None

    def _note_limit(self, until: float | None) -> None:
        if until is None:
            self._backend.troubles.clear("turn_limit")
        else:
            self._backend.troubles.note(Trouble("turn_limit", self._limit_text(until), until))

    def _limit_text(self, until: float) -> str:
        return (
            f"The limit of {counted(self._limit.turns, 'turn')} in 24 hours is reached "
            "(--max-turns-per-day). Events wait until "
            f"{datetime.fromtimestamp(until, UTC).astimezone():%Y-%m-%d %H:%M %Z}."
        )

    async def run(self, turn: Turn) -> Report:
        if (profile := self._profiles.of(turn.event)) is None:
            turn.released_because = "its profile has changed"
            return RELEASE
        folder = Path(turn.event["workspace"] or self._settings.folder or _current_folder())
        if not (os.path.isdir(folder) and os.access(folder, os.X_OK)):  # noqa: PTH112
            return Report("failed", f"The folder {folder} is gone, or cannot be entered.")
        plan = self._launcher.plan(turn, profile, folder)
        return await self._launch(turn, plan)

    async def _launch(self, turn: Turn, plan: Plan) -> Report:
        """Only from here on does a turn count towards a limit."""
        try:
            ending = await self._launcher.run(turn, plan, partial(self._on_start, turn))
        except CronError as refusal:  # the agent cannot take the plan's options
            return Report("failed", refusal.message)
        except CannotStartError as error:
            message = f"{error}. Check the command and the runner's PATH. The event still waits."
            self._tell(Notice("cannot-start", "The runner has stopped", message, "failure"))
            self._cannot_start = CronError("invalid_argument", message)
            turn.released_because = str(error)
            return RELEASE
        return ending.report

    async def _on_start(self, turn: Turn) -> None:
        for lease in turn.leases:
            self._progress.show("running", lease.event)
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._limit.count_turn)
        self._counted.add(turn)
        self._backend.source.changes.notify()

    def ended(self, turn: Turn, lease: Lease) -> None:
        self._counted.discard(turn)
        if lease.closed:
            status, detail = _in_words(turn, lease)
            self._progress.show(status, lease.event, detail, anyio.current_time() - turn.began_at)
        else:
            text = f"No report on {title(lease.event)} could be given. It will be run again."
            say(text, err=True)


def _current_folder() -> Path:
    """A service outlives the folder that it was installed in."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path.home()


def _in_words(turn: Turn, lease: Lease) -> tuple[str, str]:
    outcome, result = turn.report
    if lease.standing == "lost":
        return "given up", "it was handed back, or claimed by another"
    if lease.standing == "forgotten":
        return "given up", "it is no longer on record"
    if lease.standing == "reported":
        return lease.status, "as the turn itself reported"
    if lease.status == "cancelled":
        return "cancelled", ""
    if outcome == "release":
        return "released", turn.released_because or "the runner was stopped"
    return "retry" if lease.status == "waiting" else lease.status, result or ""
