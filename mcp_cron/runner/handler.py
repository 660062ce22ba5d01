"""The runner's side of the worker: which events may start, and a program for each turn."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import time

import anyio

from mcp_cron.agents.headless import Outage
from mcp_cron.agents.job_folders import is_job_folder, job_folder, make_job_folder
from mcp_cron.errors import CronError
from mcp_cron.problems.diagnoses import runner as notes
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.budgets.daily import CostLimits, TurnLimit
from mcp_cron.runner.budgets.outages import Outages, error_before_first_step
from mcp_cron.runner.console import EventPrinter, say
from mcp_cron.runner.conversations import Conversations
from mcp_cron.runner.lookout import Lookout
from mcp_cron.runner.profiles import NO_PROGRAM, Profiles, profile_name
from mcp_cron.runner.turns.check_output import EarlierOutputs
from mcp_cron.runner.turns.checks import check_first
from mcp_cron.runner.turns.launcher import Launcher, Plan
from mcp_cron.runner.turns.programs import CannotStartError
from mcp_cron.runner.watches import ConfigWatch
from mcp_cron.runner.worktrees.git import GitError, outside_any_repository
from mcp_cron.runner.worktrees.lifecycle import Recipe, Work, WorktreeOrigin, worktree
from mcp_cron.runner.worktrees.preparing import run_prepare
from mcp_cron.service.replies import EventView
from mcp_cron.text import shorten, title
from mcp_cron.worker.turn import RELEASE, EventFilter, Handler, Lease, Report, RunningTurn

NO_TURN_LEFT = "Another runner has taken the last turn that --max-turns-per-day allows."


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a runner's command line says about its turns."""

    profiles: Profiles
    folder: Path | None  # for events with no workspace. None: the current one
    own_folders: bool = False  # instead of the current one, each job gets a folder of its own
    turns_per_day: int
    parallel: int | None  # None: as the configuration file says


class Runner(Handler):
    """Starts a program for each turn, under its event's profile and within the limits."""

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        launcher: Launcher,
        config_watch: ConfigWatch,
        conversations: Conversations,
        progress: EventPrinter,
        lookout: Lookout,
    ) -> None:
        self._backend = backend
        self._settings = settings
        self._profiles = settings.profiles
        self._launcher = launcher
        self._progress = progress
        self._lookout = lookout
        self._config_watch = config_watch
        self._conversations = conversations
        self._turn_limit = TurnLimit(backend, self._profiles, lookout, settings.turns_per_day)
        self._cost_limits = CostLimits(backend, self._profiles, lookout)
        self._outages = Outages(backend, self._profiles, lookout)
        self._cannot_start: CronError | None = None
        self._turns: set[RunningTurn] = set()

    def parallel(self) -> int:
        return self._settings.parallel or self._profiles.config.parallel

    def may_batch(self, event: EventView) -> bool:
        if event["prompt"].lstrip().startswith("/"):  # a slash command takes a whole turn
            return False
        if is_job_folder(self._folder_for(event, event["workspace"])):
            return False
        return not (self._has_worktree(event) or self._conversations.needs_own_turn(event))

    def _folder_for(self, event: EventView, workspace: str | None) -> Path:
        if chosen := workspace or self._settings.folder:
            return Path(chosen)
        return job_folder(event["job_id"]) if self._settings.own_folders else _current_folder()

    def _has_worktree(self, event: EventView) -> bool:
        return bool((profile := self._profiles.of(event)) and profile.worktree)

    async def may_start(self, running: Sequence[RunningTurn]) -> EventFilter | None:
        if self._cannot_start and not running:  # the other turns have finished first
            raise self._cannot_start
        if self._cannot_start or not (allowed := await self._turn_limit.allows(running)):
            return None
        held = await self._cost_limits.held(running) | await self._outages.held(running)
        held |= self._profiles.withheld
        busy = {turn.event["workspace"] for turn in running if not self._has_worktree(turn.event)}
        busy.discard(None)
        waiting = self._conversations.still_open()
        later: set[str] = set()

        def fits(event: EventView) -> bool:
            has_room = event["workspace"] not in busy or self._has_worktree(event)
            has_room &= event["event_id"] not in waiting and event["job_id"] not in later
            return has_room and profile_name(event) not in held and allowed(event)

        later = await self._outages.jobs_to_try_later(running, fits)
        return fits if busy or held or waiting or later else allowed

    async def run(self, turn: RunningTurn) -> Report:
        self._turns.add(turn)
        await self._config_watch.look()
        if (profile := self._profiles.of(turn.event)) is None:
            turn.released_because = "its profile has changed"
            return RELEASE
        workspace, origin = self._conversations.place_of(turn.event)
        folder = self._folder_for(turn.event, workspace)
        if is_job_folder(folder):
            try:
                make_job_folder(folder)
            except OSError as error:
                return Report("failed", f"The folder {folder} cannot be made: {error.strerror}.")
        if not (os.path.isdir(folder) and os.access(folder, os.X_OK)):  # noqa: PTH112
            return Report("failed", f"The folder {folder} is gone, or cannot be entered.")
        plan = self._launcher.plan(turn, profile, folder)
        if not (ready := await check_first(turn, plan, self._profiles.config, self._backend)):
            return RELEASE
        if profile is NO_PROGRAM:  # a reminder whose check has passed, for the notifier to send
            return Report("done", turn.event["prompt"])
        if profile.worktree:
            return await self._launch_in_worktree(turn, ready, origin)
        return await self._launch(turn, ready)

    async def _launch_in_worktree(
        self, turn: RunningTurn, plan: Plan, origin: WorktreeOrigin
    ) -> Report:
        def on_end(work: Work) -> None:
            turn.add_details(
                base=work.base,
                base_branch=work.base_branch,
                branch=work.branch,
                worktree=work.worktree,
                changed=work.changed,
            )
            turn.add_cautions(*work.cautions)
            self._conversations.note_work(turn.event, work)

        profile, env = plan.profile, outside_any_repository(plan.options.env)
        plan = replace(plan, options=replace(plan.options, env=env, checkout=plan.folder))
        prepare = partial(run_prepare, profile.prepare, plan) if profile.prepare else None
        recipe = Recipe(profile.base, profile.copies, prepare)
        try:
            async with worktree(plan.folder, turn.event["event_id"], origin, recipe, on_end) as own:
                options = replace(plan.options, writable=own.writable())
                messages = [f"{message}\n\n{own.describe()}" for message in plan.messages]
                plan = replace(plan, folder=own.folder, options=options, messages=messages)
                report = await self._launch(turn, plan)
                own.keep = report.outcome == "blocked"
                return report
        except GitError as error:
            return Report("failed", f"No worktree could be made: {error}")

    async def _launch(self, turn: RunningTurn, plan: Plan) -> Report:
        """Run the planned turn. Only from here on does it count towards a limit."""
        began_at = time()
        launch = partial(self._launcher.run, turn, on_start=partial(self._on_start, turn))
        try:
            if not await self._turn_limit.count(turn) and turn.may_wait:
                return await self._put_off(turn, NO_TURN_LEFT, "the daily limit is reached")
            ending = await self._conversations.run(turn, plan, launch)
        except CronError as error:  # the store is away, or the agent cannot take the options
            return Report("retry" if error.may_pass else "failed", error.message)
        except CannotStartError as error:
            if self._profiles.names:
                return await self._wait_out(turn, plan, Outage("program", str(error)))
            return await self._give_up(turn, error)
        finally:
            with anyio.CancelScope(shield=True):
                if not turn.has_started:
                    await self._turn_limit.take_back(turn)
                await self._cost_limits.count(turn)
        if ending.report is RELEASE:
            return RELEASE
        if outage := await self._outages.judge(turn, plan.profile, ending, began_at):
            return await self._wait_out(turn, plan, outage)
        cause = error_before_first_step(ending) if ending.report.outcome == "failed" else None
        if cause and turn.may_wait and await self._outages.put_off(turn, plan.profile, self._turns):
            words = f"Another job is tried first, to see whether this error is the agent's: {cause}"
            return await self._put_off(turn, shorten(words, 400), "another job is tried first")
        return ending.report

    async def _wait_out(self, turn: RunningTurn, plan: Plan, outage: Outage) -> Report:
        """Release the event until its agent works again. That turn counts towards no limit."""
        words = await self._outages.begin(profile_name(turn.event), plan.profile, outage)
        await self._turn_limit.take_back(turn)
        turn.add_details(outage=words)
        turn.released_because = "its agent cannot work"
        return RELEASE

    async def _put_off(self, turn: RunningTurn, reason: str, in_short: str) -> Report:
        """Release the event, to be claimed again soon. That turn counts towards no limit."""
        await self._turn_limit.take_back(turn)
        turn.add_details(put_off=reason)
        turn.released_because, turn.is_put_off = in_short, True
        return RELEASE

    async def _give_up(self, turn: RunningTurn, error: CannotStartError) -> Report:
        """Release the event and have the runner stop, since its program cannot start.

        A runner with only the one program has nothing else to do.
        """
        note = notes.stopped(error, time())
        await self._lookout.note(note)
        self._cannot_start = CronError("invalid_argument", str(notes.problem_of(note)))
        turn.released_because = str(error)
        return RELEASE

    async def _on_start(self, turn: RunningTurn) -> None:
        turn.has_started = True
        for lease in turn.leases:
            self._progress.show("running", lease.event)
        with anyio.CancelScope(shield=True):
            await self._lookout.clear("stopped")
        self._backend.source.changes.notify()

    def ended(self, turn: RunningTurn, lease: Lease) -> None:
        self._turns.discard(turn)
        self._turn_limit.forget(turn)
        if not turn.is_put_off:
            self._outages.forget(lease.event)
        if lease.status == "done" and lease.event.get("check"):
            EarlierOutputs(lease.event["job_id"]).mark_seen()
        if lease.closed:
            status, detail = _in_words(turn, lease)
            self._progress.show(status, lease.event, detail, anyio.current_time() - turn.began_at)
        else:
            text = f"No report on {title(lease.event)} could be given. It will be run again."
            say(text, err=True)


def _current_folder() -> Path:
    """The current folder, or the home folder if that has been deleted."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path.home()


def _in_words(turn: RunningTurn, lease: Lease) -> tuple[str, str]:
    report = turn.report_on(lease)
    if lease.standing == "lost":
        return "given up", "it was handed back, or claimed by another"
    if lease.standing == "forgotten":
        return "given up", "it is no longer on record"
    if (check := lease.details.check) and lease.standing == "reported":
        return (
            lease.status,
            "the check's output is the same" if check.answer == "yes" else check.text,
        )
    if lease.standing == "reported":
        return lease.status, "as was reported already"
    if lease.status == "cancelled":
        return "cancelled", ""
    if report.outcome == "release":
        status = "dead" if lease.status == "dead" else "released"
        return status, turn.released_because or "the runner was stopped"
    return "retry" if lease.status == "waiting" else lease.status, report.result or ""
