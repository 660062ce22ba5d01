"""The daily limits on turns and on cost. An event that one of them holds back is not claimed."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from time import time

import anyio.to_thread

from mcp_cron.agenda.caller import DEFAULT_PROFILE, REMINDER
from mcp_cron.config import Profile
from mcp_cron.problems.diagnoses import runner as notes
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.budgets.tally import (
    DOLLARS,
    TURNS,
    TURNS_OF_JOBS,
    Tally,
    Use,
    reached_until,
    use_at,
)
from mcp_cron.runner.lookout import Lookout
from mcp_cron.runner.profiles import Profiles, profile_name
from mcp_cron.runner.turns.programs import agent_of
from mcp_cron.service.replies import JobView, RunView
from mcp_cron.worker.source import EventSource
from mcp_cron.worker.turn import EventFilter, RunningTurn, any_event


async def _uses(
    tally: Tally, source: EventSource, amount_of: Callable[[RunView], tuple[float, str]]
) -> list[Use]:
    """Read a tally. If it is damaged, count the day's runs instead, so that no limit is lifted."""
    uses, is_damaged = await anyio.to_thread.run_sync(lambda: (tally.uses(), tally.is_incomplete()))
    if not is_damaged:
        return uses
    recounted = [
        use_at(datetime.fromisoformat(run["claimed_at_utc"]).timestamp(), *amount_of(run))
        for status in ("done", "failed", "blocked", "dead", "cancelled")
        for run in await source.runs(status)
        if run["claimed_at_utc"] and run["profile"] != REMINDER.name
    ]
    recounted = [use for use in recounted if use.until > time()]
    return max(uses, recounted, key=lambda counted: sum(use.amount for use in counted))


def _turns_of(run: RunView) -> tuple[float, str]:
    return run["attempts"], ""


def _dollars_of(run: RunView) -> tuple[float, str]:
    dollars = run["usage"]["cost_usd"] if run["usage"] else None
    return dollars or 0, run["profile"] or DEFAULT_PROFILE


class TurnLimit:
    """Enforces `--max-turns-per-day`.

    Its last tenth is kept for the jobs that have had no turn in a day.
    """

    def __init__(self, backend: Backend, profiles: Profiles, lookout: Lookout, turns: int) -> None:
        self._source = backend.source
        self._profiles = profiles
        self._lookout = lookout
        self._most = turns
        self._kept = turns // 10
        self._turns = Tally(backend.key_values, TURNS, backend.key)
        self._jobs = Tally(backend.key_values, TURNS_OF_JOBS, backend.key)
        self._counted: dict[RunningTurn, list[tuple[Tally, Use]]] = {}

    async def count(self, turn: RunningTurn) -> bool:
        """Count a turn that is about to start, and say whether it is still within the limit.

        Each runner counts before it reads, so no two of them can both take the last turn.
        """

        def add() -> list[tuple[Tally, Use]]:
            jobs = [self._jobs.add(1, lease.event["job_id"]) for lease in turn.leases]
            return [(self._turns, self._turns.add(1)), *((self._jobs, use) for use in jobs)]

        self._counted[turn] = await anyio.to_thread.run_sync(add)
        uses = await _uses(self._turns, self._source, _turns_of)
        return not reached_until(uses, self._most + 1)

    async def take_back(self, turn: RunningTurn) -> None:
        """Stop counting a turn that never started, or whose agent could not work."""
        for tally, use in self._counted.pop(turn, ()):
            await anyio.to_thread.run_sync(tally.take_back, use)

    def forget(self, turn: RunningTurn) -> None:
        self._counted.pop(turn, None)

    async def allows(self, running: Sequence[RunningTurn]) -> EventFilter | None:
        """Which events the limit lets start now, or None if it lets none."""
        starting = len(set(running) - self._counted.keys())
        uses = [*await _uses(self._turns, self._source, _turns_of), self._turns.use(starting)]
        if until := reached_until(uses, self._most):
            if not starting:
                await self._lookout.clear("last_tenth")
                await self._lookout.note(notes.turn_limit(self._most, until))
            return None
        await self._lookout.clear("turn_limit")
        if not (until := reached_until(uses, self._most - self._kept)):
            await self._lookout.clear("last_tenth")
            return any_event
        if not (served := await self._jobs_to_hold(running)):
            await self._lookout.clear("last_tenth")
            return lambda _event: True  # a claim that waits would outlast this answer
        if not starting:
            await self._lookout.note(notes.last_tenth(self._most, until, served))
        return lambda event: event["job_id"] not in served

    async def _jobs_to_hold(self, running: Sequence[RunningTurn]) -> set[str]:
        """Those that have had a turn, if another one is due within a day."""
        served = {use.subject for use in await anyio.to_thread.run_sync(self._jobs.uses)}
        served |= {lease.event["job_id"] for turn in running for lease in turn.leases}
        if not (waiting := await self._source.inbox()):
            return set()
        due = {event["job_id"] for event in waiting if self._profiles.of(event)}
        if due <= served:
            due |= {job["id"] for job in await self._source.jobs() if self._is_due_here(job)}
        return set() if due <= served else served

    def _is_due_here(self, job: JobView) -> bool:
        slot, tomorrow = job["next_run_at_utc"], datetime.now(UTC) + timedelta(days=1)
        offered = (job.get("profile") or DEFAULT_PROFILE) in self._profiles.offered
        ours = offered and job["deliver"] != "foreground" and job["state"] == "active"
        return bool(ours and slot and datetime.fromisoformat(slot) <= tomorrow)


class CostLimits:
    """Enforces each profile's `max_cost_per_day`.

    A turn's cost is known only at its end, so one that is running counts as the most expensive that
    this runner has seen.
    """

    def __init__(self, backend: Backend, profiles: Profiles, lookout: Lookout) -> None:
        self._source = backend.source
        self._profiles = profiles
        self._lookout = lookout
        self._dollars = Tally(backend.key_values, DOLLARS, backend.key)
        self._highest_cost: dict[str, float] = {}

    async def count(self, turn: RunningTurn) -> None:
        """Count a turn that has ended. One that worked but gave no cost counts as the dearest."""
        name, told = profile_name(turn.event), [lease.details for lease in turn.leases]
        costs = [it.usage.cost_usd for it in told if it.usage and it.usage.cost_usd is not None]
        is_unknown = not costs and any(it.steps for it in told)
        if dollars := self._highest_cost.get(name, 0) if is_unknown else sum(costs):
            self._highest_cost[name] = max(dollars, self._highest_cost.get(name, 0))
            await anyio.to_thread.run_sync(self._dollars.add, dollars, name)

    async def held(self, running: Sequence[RunningTurn]) -> set[str]:
        """The profiles of which no further turn may start."""
        held, uses = set(), None
        for name, profile in self._profiles.offered.items():
            if (most := profile.max_cost_per_day) is None:
                await self._lookout.clear("cost_limit", name)
                continue
            uses = await _uses(self._dollars, self._source, _dollars_of) if uses is None else uses
            spent = [use for use in uses if use.subject == name]
            if until := reached_until(spent or [self._dollars.use(0)], most):
                await self._lookout.note(notes.cost_limit(name, most, until))
            else:
                await self._lookout.clear("cost_limit", name)
            turns = sum(profile_name(turn.event) == name for turn in running)
            expected = self._dollars.use(turns * self._expected(name, profile))
            if reached_until([*spent, expected], most):
                held.add(name)
        return held

    def _expected(self, name: str, profile: Profile) -> float:
        """The cost to count for a turn that is still running.

        Until a cost is known, one turn runs at a time.
        """
        reports_cost = (agent := agent_of(profile)) and agent.reports_cost
        return self._highest_cost.get(name, (profile.max_cost_per_day or 0) if reports_cost else 0)
