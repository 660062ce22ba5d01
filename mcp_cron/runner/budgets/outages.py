"""Waiting for a profile whose agent cannot work: no credit, a usage limit, no login and so on.

What is known is in a table, so that it outlasts a restart and other runners share it.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import time

import anyio.to_thread

from mcp_cron.agents.headless import Outage
from mcp_cron.config import Profile
from mcp_cron.errors import CronError
from mcp_cron.problems.diagnoses import runner as notes
from mcp_cron.problems.situation import Note
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.budgets.common_errors import CommonError
from mcp_cron.runner.budgets.tally import DAY_SECONDS
from mcp_cron.runner.lookout import Lookout
from mcp_cron.runner.profiles import Profiles, profile_name
from mcp_cron.runner.turns.launcher import TurnEnding
from mcp_cron.runner.turns.programs import CannotStartError, find_program
from mcp_cron.service.replies import EventView
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.text import cut, hashed_key, one_line, shorten
from mcp_cron.worker.turn import EventFilter, RunningTurn, any_event

SHORTEST_PAUSE_SECONDS = 60
LONGEST_PAUSE_SECONDS = 14 * 60  # so that, with a try's own time, there is one every 15 minutes
LONGEST_RESET_SECONDS = 32 * DAY_SECONDS  # a later one is a mistake, or the clock was wrong
CAUSES = {
    "payment": "has no credit left",
    "usage_limit": "has reached a usage limit",
    "login": "is not logged in",
    "network": "cannot reach the network",
    "program": "cannot be started",
    "unknown": "fails in the same way for different jobs",
}


@dataclass(frozen=True)
class Hold:
    """One profile's outage, as of its latest try."""

    cause: str  # in words
    since: float
    tried_at: float
    retry_at: float
    resets: bool  # `retry_at` is the agent's own reset time
    settings: str  # a hash of the profile, and of where its program is


HOLDS = Kind("outages", Hold)
COMMON_ERRORS = Kind("common-errors", CommonError)


class Outages:
    """Holds back the profiles whose agents cannot work, and says when to try them again."""

    def __init__(
        self,
        backend: Backend,
        profiles: Profiles,
        lookout: Lookout,
        clock: Callable[[], float] = time,
    ) -> None:
        self._backend = backend
        self._profiles = profiles
        self._lookout = lookout
        self._clock = clock
        self._table = Table(backend.key_values, HOLDS)
        self._errors = Table(backend.key_values, COMMON_ERRORS)
        self._started_at = clock()
        self._holds: dict[str, Hold] = {}
        self._unsaved: set[str] = set()  # a full disk must not have an agent started without end
        self._put_off: set[str] = set()  # the ids of events
        self._mutex = anyio.Lock()

    def _key(self, name: str, profile: Profile) -> str:
        """The profile's key in the table. Two runners may mean different agents by one name."""
        return f"{self._backend.key}-{hashed_key(name, profile.agent)}"

    async def held(self, running: Sequence[RunningTurn]) -> set[str]:
        """The profiles of which no turn may start. One turn at a time finds out if it is over."""
        held, busy = set(), {profile_name(turn.event) for turn in running}
        async with self._mutex:
            await self._load()
            for name, profile in self._profiles.offered.items():
                if hold := self._holds.get(self._key(name, profile)):
                    if waits := self._is_too_early(hold, profile):
                        await self._lookout.note(_note_of(name, hold))
                    if waits or name in busy:
                        held.add(name)
        return held

    async def jobs_to_try_later(
        self, running: Collection[RunningTurn], may_start: EventFilter
    ) -> set[str]:
        """The jobs that have met an unforeseen error, while another job could show whose it is."""
        later: set[str] = set()
        for name, profile in self._profiles.offered.items():
            if (key := self._key(name, profile)) in self._holds or self._put_off:
                have_met_it = (await self._common_error(key)).job_ids
                if have_met_it and await self._has_other_job(name, have_met_it, running, may_start):
                    later.update(have_met_it)
        return later

    async def put_off(
        self, turn: RunningTurn, profile: Profile, running: Collection[RunningTurn]
    ) -> bool:
        """Decide whether a turn that failed is repeated, once another job has been tried.

        That happens once, to the first job that meets an unforeseen error.
        """
        name, event = profile_name(turn.event), turn.event
        have_met_it = (await self._common_error(self._key(name, profile))).job_ids
        if event["job_id"] in have_met_it and event["event_id"] not in self._put_off:
            with suppress(CronError):
                is_shared = len(have_met_it) > 1  # a turn beside it has just met it too
                if is_shared or await self._has_other_job(name, have_met_it, running, any_event):
                    self._put_off.add(event["event_id"])
                    return True
        return False

    def forget(self, event: EventView) -> None:
        """Forget that an event was put off, since it has had another turn."""
        self._put_off.discard(event["event_id"])

    async def _has_other_job(
        self,
        name: str,
        job_ids: Collection[str],
        running: Collection[RunningTurn],
        may_start: EventFilter,
    ) -> bool:
        """Whether a further job of the profile is running here, or waits and may start."""
        waiting = filter(may_start, await self._backend.source.inbox())
        return any(
            profile_name(event) == name
            and event["job_id"] not in job_ids
            and event["event_id"] not in self._put_off
            for event in (*waiting, *(turn.event for turn in running))
        )

    async def judge(
        self, turn: RunningTurn, profile: Profile, ending: TurnEnding, began_at: float
    ) -> Outage | None:
        """The outage that has ended a turn, if one has. A turn that worked ends the last one."""
        if ending.reported.outage and ending.report.outcome != "done":
            return ending.reported.outage
        name, job_id = profile_name(turn.event), turn.event["job_id"]
        error = error_before_first_step(ending) if profile.agent else None
        if error and turn.event.get("model") not in (None, profile.model):
            return None  # it says nothing of the profile's own model
        async with self._mutex:
            key = self._key(name, profile)
            before = await self._common_error(key)
            if error:
                common = before.after_error(job_id, error, self._clock())
            else:  # a turn that began before the error shows nothing
                common = before.after_work(job_id) if began_at >= before.since else before
            if common != before:
                with suppress(CronError):
                    await anyio.to_thread.run_sync(self._errors.put, key, common)
        if not error:
            await self._end(name, profile, began_at)
        return Outage("unknown", error) if error and common.is_outage_for(job_id) else None

    async def _common_error(self, key: str) -> CommonError:
        try:
            return await anyio.to_thread.run_sync(self._errors.get, key) or CommonError()
        except CronError:
            return CommonError()

    async def _load(self) -> None:
        stored = await anyio.to_thread.run_sync(self._table.items, self._backend.key)
        unsaved = {key: self._holds[key] for key in self._unsaved}
        self._holds = stored | unsaved

    def _is_too_early(self, hold: Hold, profile: Profile) -> bool:
        """Whether the profile must wait longer before its next try.

        A changed profile is tried at once. So is one with no reset time, by a new runner.
        """
        known = hold.resets or hold.tried_at >= self._started_at
        same = hold.settings == _settings(profile)
        return known and same and hold.tried_at <= self._clock() < hold.retry_at

    async def begin(self, name: str, profile: Profile, outage: Outage) -> str:
        """Note that a turn has met an outage, which may be known already. Gives it in words."""
        async with self._mutex:
            with suppress(CronError):  # another process may have met it first
                await self._load()
            key, now = self._key(name, profile), self._clock()
            since = min(now, self._holds[key].since) if key in self._holds else now
            reset = outage.resets_at.timestamp() if outage.resets_at else 0
            resets = now < reset < now + LONGEST_RESET_SECONDS
            pause = min(max(now - since, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
            said = shorten(one_line(cut(outage.message, 1024)), 300).removesuffix(".")
            hold = self._holds[key] = Hold(
                cause=f"The agent of the profile {name} {CAUSES[outage.kind]} ({said}).",
                since=since,
                tried_at=now,
                retry_at=reset if resets else now + pause,
                resets=resets,
                settings=_settings(profile),
            )
            self._unsaved.add(key)
            with suppress(CronError):
                await anyio.to_thread.run_sync(self._table.put, key, hold)
                self._unsaved.discard(key)
            await self._lookout.note(_note_of(name, hold))
        return _note_of(name, hold).message

    async def _end(self, name: str, profile: Profile, began_at: float) -> None:
        """End the outage, since a turn has worked. One that began before it does not count."""
        async with self._mutex:
            key = self._key(name, profile)
            if not (hold := self._holds.get(key)):
                await self._lookout.clear("outage", name)  # of an agent that it had before
                return
            if began_at < hold.tried_at <= self._clock():
                return
            del self._holds[key]
            self._unsaved.discard(key)
            with suppress(CronError):
                await anyio.to_thread.run_sync(self._table.delete, key)
        await self._lookout.clear("outage", name)


def error_before_first_step(ending: TurnEnding) -> str | None:
    """The agent's own error, if that ended the turn before it had done anything."""
    reported, report = ending.reported, ending.report
    if reported.steps or reported.denied or report.outcome not in ("failed", "retry"):
        return None
    return report.result if report.result == reported.verdict.result else None  # not a timeout


def _settings(profile: Profile) -> str:
    try:
        return hashed_key(profile, find_program(profile))
    except CannotStartError:
        return hashed_key(profile)


def _note_of(name: str, hold: Hold) -> Note:
    # Without a reset time, it counts as lasting for as long as it is being tried.
    until = hold.retry_at if hold.resets else hold.retry_at + LONGEST_PAUSE_SECONDS
    return notes.outage(name, hold.cause, hold.retry_at, until)
