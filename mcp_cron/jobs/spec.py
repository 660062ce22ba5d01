"""What a person says about a job, and how the tools' flat arguments change that."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from datetime import date, datetime
from typing import Any, Literal, Self, cast

from mcp_cron.agenda.argument_values import time_or_duration
from mcp_cron.agenda.arguments import Options
from mcp_cron.agenda.kinds import KINDS, AnySchedule, JobKind
from mcp_cron.agenda.kinds.rrule import Recurrence
from mcp_cron.agenda.kinds.timer import Timer
from mcp_cron.agenda.records import Job, Policy
from mcp_cron.agenda.turn_options import MEANINGS, Turn
from mcp_cron.errors import refuse_if
from mcp_cron.jobs.requests import ScheduleRequest, kind_and_arguments
from mcp_cron.jobs.skipping import days_that_matter, runs_to_skip
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.skips import (
    Days,
    check_not_over,
    check_regions,
    says_next,
    single_dates,
    skipped_days,
)
from mcp_cron.timing.times import looks_like_time, to_wall_time
from mcp_cron.timing.zones import zone_named

POLICY_ARGUMENTS = {"expires_at", *(field.name for field in fields(Policy))}
TURN_ARGUMENTS = {name for name, meaning in MEANINGS.items() if meaning.help}
DURATIONS = ("timeout", "max_delay", "jitter")

_unmatched = TURN_ARGUMENTS ^ (Options.model_fields.keys() - POLICY_ARGUMENTS - {"name"})
if _unmatched:
    raise TypeError(f"{_unmatched} must be both in Options and, with a help, in Turn.")


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    """All that a person decides about a job. The rules work out the rest, its progress."""

    name: str | None = None
    durable: bool = True
    schedule: AnySchedule
    policy: Policy
    turn: Turn

    pause: Literal["own", "with_all"] | None = None
    """Resuming every job at once ends only a pause that came from pausing them all."""

    runs_to_skip: int = 0
    """How many of the coming runs are left out. Each `next` in `skip` adds one."""

    memory: str | None = None
    """The notes that its turns keep, which a person can clear."""

    @classmethod
    def blank(cls, kind: JobKind) -> Self:
        """A spec of this kind, with nothing said yet."""
        return cls(schedule=_blank_schedule(kind, None), policy=Policy(), turn=Turn(prompt=""))

    @classmethod
    def requested(
        cls, request: ScheduleRequest, workspace: str | None, now: datetime, zone: str | None = None
    ) -> Self:
        """The spec that a request for a new job asks for. `zone` is for its days off."""
        kind, given = kind_and_arguments(request)
        if zone and "skip" in given and given.keys().isdisjoint({"at", "rrule"}):
            given.setdefault("timezone", zone)
        spec = cls.blank(kind).with_arguments(given | {"workspace": workspace}, now)
        spec.check_requested_skip(given.get("skip"), now)
        return spec

    @classmethod
    def of(cls, job: Job, now: datetime) -> Self:
        """The spec that a job has now."""
        pause: Literal["own", "with_all"] = "with_all" if job.progress.paused_with_all else "own"
        return cls(
            name=job.name,
            durable=job.durable,
            schedule=job.schedule,
            policy=replace(job.policy, skip=days_that_matter(job, now)),
            turn=job.turn,
            pause=pause if job.paused else None,
            runs_to_skip=runs_to_skip(job, now),
            memory=job.progress.memory,
        )

    @property
    def kind(self) -> JobKind:
        return self.schedule.shown_kind

    @property
    def path(self) -> str | None:
        """What it watches, if it is a file trigger."""
        return self.schedule.path if self.schedule.kind == "file" else None

    @property
    def lacks_conversation(self) -> bool:
        """Whether it is to go back to a conversation that is yet to be found."""
        return self.turn.deliver == "conversation" and not self.turn.conversation_id

    def with_blank_schedule(self, kind: JobKind) -> Self:
        """The spec with an empty schedule of this kind, in the same zone."""
        return replace(self, schedule=_blank_schedule(kind, self.schedule.timezone))

    def with_turn(self, **options: Any) -> Self:
        """The spec with these fields of its turn replaced."""
        return replace(self, turn=self.turn.model_copy(update=options))

    def with_arguments(self, given: Mapping[str, Any], now: datetime) -> Self:
        """The spec with the tools' arguments applied. None resets one, and `skip` adds."""
        rest = {name: default_of(name) if value is None else value for name, value in given.items()}

        def take(names: Collection[str]) -> dict[str, Any]:
            return {name: rest.pop(name) for name in list(rest) if name in names}

        for name in DURATIONS:
            if rest.get(name):
                parse_duration(rest[name], name)
        if rest.get("timezone"):
            rest["timezone"] = zone_named(rest["timezone"]).key
        own, skip = take({"name", "durable", "memory"}), take({"skip"})
        turn, policy = take(Turn.model_fields), take(POLICY_ARGUMENTS)
        if "paused" in rest:
            own["pause"] = "own" if rest.pop("paused") else None
        if "deliver" in turn:
            turn["conversation_id"] = None  # it goes to the one that says so, if there is one
        schedule = schedule_for(self.schedule, rest).with_arguments(rest, now)
        has_coming_runs = schedule.recurring and not schedule.IS_TRIGGER
        spec = replace(
            self.with_turn(**turn),
            **own,
            schedule=schedule,
            policy=_edited_policy(self.policy, policy, schedule.timezone, now),
            runs_to_skip=self.runs_to_skip if has_coming_runs else 0,
        )
        return spec._with_skip(skip["skip"], now) if skip else spec

    def without_skip(self, text: str, now: datetime) -> Self:
        """The spec with what this value of `skip` would add taken back."""
        days = self._skipped_days().without(self._days_in(text, now))
        return self._skipping(days, max(0, self.runs_to_skip - says_next(text)))

    def unskipped(self, text: str, now: datetime) -> Self:
        """As `without_skip`, but a date that is named alone also takes back that one holiday."""
        worked = self._skipped_days().holidays_among(single_dates(text, self._today(now)))
        rest = self.without_skip(text, now)
        days = rest._skipped_days()
        if not days.calendars:
            return rest
        return rest._skipping(days.joined(Days(worked=worked)), rest.runs_to_skip)

    def check_requested_skip(
        self, text: str | None, now: datetime, before: "JobSpec | None" = None
    ) -> None:
        """Refuse days that have passed, and a new calendar that needs a region.

        Only a request is checked, since a file or an export has to go on opening.
        """
        if text:
            check_not_over(text, to_wall_time(now, self.schedule.timezone or "UTC").date())
            calendars_before = before._skipped_days().calendars if before else ()
            check_regions(self._skipped_days(), now.year, calendars_before)

    def in_conversation(self, conversation: str | None) -> Self:
        """Settle deliver=conversation. With none to go back to, it becomes foreground."""
        if self.turn.deliver != "conversation":
            return self.with_turn(conversation_id=None)
        conversation = self.turn.conversation_id or conversation
        if conversation is None:
            return self.with_turn(deliver="foreground")
        return self.with_turn(conversation_id=conversation)

    def _with_skip(self, text: str | None, now: datetime) -> Self:
        if text is None:
            return self._skipping(Days(), 0)
        days, is_trigger = self._days_in(text, now), self.schedule.IS_TRIGGER
        refuse_if(
            is_trigger and days == Days(),
            "A trigger has no next run to skip. Give it days, or pause it.",
        )
        runs = 0 if is_trigger else self.runs_to_skip + says_next(text)
        days = self._skipped_days().joined(days)
        refuse_if(days.has_stray_exception, "except:DATE in `skip` needs holidays:CODE.")
        return self._skipping(days, runs)

    def _skipping(self, days: Days, runs: int) -> Self:
        return replace(self, policy=replace(self.policy, skip=str(days) or None), runs_to_skip=runs)

    def _skipped_days(self) -> Days:
        return skipped_days(self.policy.skip) if self.policy.skip else Days()

    def _days_in(self, text: str, now: datetime) -> Days:
        return skipped_days(text, self._today(now))

    def _today(self, now: datetime) -> date | None:
        zone = self.schedule.timezone
        return to_wall_time(now, zone).date() if zone else None


def _blank_schedule(kind: JobKind, zone: str | None) -> AnySchedule:
    return cast(AnySchedule, KINDS[kind](kind=kind, timezone=zone))


def schedule_for(schedule: AnySchedule, given: Mapping[str, Any]) -> AnySchedule:
    """The schedule to apply these arguments to. A timer changes between `every` and `rrule`."""
    if isinstance(schedule, Timer) and "rrule" in given:
        zone, at = given.get("timezone", schedule.timezone), schedule.at_utc
        start = to_wall_time(at, zone) if at and zone else None
        return Recurrence(kind="rrule", timezone=zone, at_local=start, at_given=bool(start))
    if isinstance(schedule, Recurrence) and "every" in given and "rrule" not in given:
        return Timer(kind="timer", timezone=schedule.timezone)
    return schedule


def _edited_policy(
    policy: Policy, given: dict[str, Any], zone: str | None, now: datetime
) -> Policy:
    if "expires_at" in given:
        end = given.pop("expires_at")
        given["expires_at_utc"] = end and time_or_duration(end, zone, "expires_at", now)
        given["expires_after"] = end if end and not looks_like_time(end) else None
    return replace(policy, **given)


def default_of(argument: str) -> object:
    """The value that an argument has when nobody has set it."""
    if argument in Turn.model_fields:
        return Turn.model_fields[argument].default
    of_schedules = {"repeated_time": "both", "recurring": True}
    return of_schedules.get(argument, getattr(Policy(), argument, None))
