"""What the jobs of all other schedulers have in common."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from math import ceil
from typing import Annotated, Any, NamedTuple, Self, TypeVar
from uuid import NAMESPACE_URL, uuid5

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel, to_snake

from mcp_cron.agenda.agenda import EPOCH
from mcp_cron.agenda.argument_values import LOOKS_LIKE_ID, Number
from mcp_cron.agenda.arguments import Options, ScheduleCron, ScheduleTimer
from mcp_cron.agenda.caller import REMINDER, find
from mcp_cron.agenda.kinds.timer import Timer
from mcp_cron.agenda.limits import NAME_CHARACTERS
from mcp_cron.agenda.reasons import because
from mcp_cron.agenda.records import Job, Origin
from mcp_cron.agenda.schedules import due_at_slot, slot_after
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.importers.changes import fingerprints
from mcp_cron.importers.native import flatten
from mcp_cron.importers.reading import Reading
from mcp_cron.jobs.checks import check_interval, check_will_fire
from mcp_cron.jobs.creating import new_job, touch
from mcp_cron.jobs.requests import ScheduleRequest
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.stores.codec import first_problem
from mcp_cron.text import UNPRINTABLE, one_line, quoted, shorten
from mcp_cron.timing.durations import format_duration
from mcp_cron.timing.times import ceil_second, floor_second

OptionValues = dict[str, Any]
PAUSED_BY_IMPORT = because("imported")
SETTINGS_IN_ID = (
    *("kind", "workspace", "recurring", "durable", "timezone", "repeated_time", "every", "path"),
    *("max_runs", "misfire", "max_delay", "overlap", "jitter", "priority", "deliver", "remember"),
)
# With one of these, a job is not only a prompt.
GUARDS = ("script", "no_agent", "monitor_script", "monitor_url", "hooks", "trigger", "condition")
# Without one of these, it might have more tools here than it had.
TOOL_LISTS = ("tools", "allowed_tools", "disallowed_tools", "enabled_toolsets", "tools_allow")
NEEDS_A_PROFILE = (
    "To bring it in, define a profile that allows what it needs, and import again with "
    "--profile NAME, or with --profile default"
)
YEAR_8000 = 190_288_396_800_000
ROOM_FOR_A_NUMBER = 10
Value = TypeVar("Value")
Milliseconds = Annotated[float, Field(ge=0, lt=YEAR_8000, allow_inf_nan=False), Number]


def model(reading: Reading, name: str | None) -> OptionValues:
    """The option for the job's model, if its name is valid here."""
    try:
        name = Options.parse({"model": name}).model
    except CronError:
        reading.warn(f"The model {quoted(name)} is not carried over: that is no plain name.")
        return {}
    if not name:
        return {}
    reading.warn(f"Its model, {quoted(name)}, needs a runner whose agent knows it by that name.")
    return {"model": name}


def timeout(reading: Reading, seconds: float | None) -> OptionValues:
    """The option for the job's timeout, in whole seconds."""
    if not seconds:
        return {}
    duration = timedelta(seconds=ceil(seconds))
    if duration > timedelta(hours=1):
        reading.warn("Its timeout is over an hour. It counts only if its profile's is as long.")
    return {"timeout": format_duration(duration)}


def profile(reading: Reading, agent: str | None) -> OptionValues:
    """The option for the profile with this agent's name, if the user has defined one."""
    if not (agent := (agent or "").strip()):
        return {}
    if (found := find(reading.known.profiles, agent.lower())) and found != REMINDER:
        return {"profile": found.name}
    if reading.agent in (agent, f"{agent}-code"):  # the program `claude` is the agent `claude-code`
        return {}
    reading.warn(
        f"The agent {quoted(agent)} is not carried over: no profile has that name. The "
        f"{reading.profile or 'default'} one runs the job."
    )
    return {}


def sent_to(reading: Reading, channel: str | None, recipient: object = None) -> OptionValues:
    """The options for a job whose results went to a chat."""
    if found := find(reading.known.channels, (channel or "").strip().lower()):
        if recipient:
            reading.warn(f"Results go to the channel {found.name!r}, not to the job's recipient.")
        return {"notify_on": "all", "channel": found.name}
    where = f"to {quoted(channel)}, which is no channel here" if channel else "to a chat"
    reading.warn(f"Its delivery was {where}. Results go to the runner's default notices, if any.")
    return {"notify_on": "all"}


def warn_of_lost(reading: Reading, /, **settings: object) -> None:
    """Warn that each of these settings that has a value is not carried over."""
    for name, value in settings.items():
        if value:
            reading.warn(f"The setting {quoted(name)} is not carried over.")


class Extras(NamedTuple):
    """Settings that are left out of a job's id, so that importing again finds the same job.

    They change as the job runs in its old scheduler, or version 0.1.0 did not import them.
    """

    enabled: bool = True
    options: Mapping[str, Any] = {}  # of the turn
    runs_so_far: int = 0
    memory: str | None = None
    in_step_with: datetime | None = None  # any one time at which an interval is due


NO_EXTRAS = Extras()


class ForeignModel(BaseModel):
    """Part of another program's file. Keys that are not declared are ignored."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, defer_build=True)

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Read a JSON object. One of the wrong shape is a `CronError`."""
        if not isinstance(given, dict):
            raise CronError("invalid_argument", "It is not a JSON object.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise CronError("invalid_argument", f"{first_problem(error)}.") from None


class SnakeCaseModel(ForeignModel):
    """A `ForeignModel` whose keys are in snake case."""

    model_config = ConfigDict(alias_generator=None)


def moment(milliseconds: float) -> datetime:
    """The time that so many milliseconds since 1970 stand for."""
    return EPOCH + timedelta(milliseconds=milliseconds)


def needed(value: Value | None, key: str) -> Value:
    """The value, or a refusal that says that its key is missing."""
    if value is None:
        raise CronError("invalid_argument", f"{key} is missing.")
    return value


def why_guarded(reading: Reading, *parts: Mapping[str, Any]) -> str | None:
    """The reason to leave out a job that has these settings, if there is one."""
    keys = [key for part in parts for key in part if part[key]]
    if guards := [key for key in keys if to_snake(key) in GUARDS]:
        return f"would lose its {' and '.join(guards)}"
    return why_without_tools(reading, [key for key in keys if to_snake(key) in TOOL_LISTS])


def why_without_tools(reading: Reading, lists: list[str]) -> str | None:
    """The reason to leave out a job that has these tool lists, unless a profile stands in."""
    if lists and not reading.profile:
        return f"would lose its {' and '.join(lists)}. {NEEDS_A_PROFILE}"
    for key in lists:
        reading.warn(f"Its {key} is not carried over. Its profile says what it may do.")
    return None


def unique_name(name: str | None, names: Counter[str]) -> str | None:
    """A name that is valid here, with a number if the file has used it before.

    Other schedulers' names are free text, and may repeat.
    """
    name = shorten(one_line(name or ""), NAME_CHARACTERS - ROOM_FOR_A_NUMBER)
    if not name or LOOKS_LIKE_ID.fullmatch(name):
        return None
    names[name.casefold()] += 1
    return name if (count := names[name.casefold()]) == 1 else f"{name} ({count})"


def folder(path: str) -> str:
    """A job's own folder, as a workspace."""
    refuse_if(UNPRINTABLE.search(path), f"The folder {quoted(path)} holds a control character.")
    return os.path.realpath(os.path.expanduser(path.strip()))  # noqa: PTH111


def take_cron(
    reading: Reading,
    given: dict[str, Any],
    extras: Extras = NO_EXTRAS,
    *,
    since: datetime | None = None,
) -> None:
    """Add a cron job to the import.

    `given` holds arguments of `schedule_cron`. It is due at the first match after `since`.
    """
    zone = (given.get("timezone") or "").strip() or reading.default_zone()
    job = _draft(reading, ScheduleCron, {"recurring": True, **given, "timezone": zone})
    _take(reading, job, slot_after(job, floor_second(since or reading.now)), extras)


def take_timer(
    reading: Reading,
    given: dict[str, Any],
    extras: Extras = NO_EXTRAS,
    *,
    anchor: datetime | None = None,
) -> None:
    """Add a timer to the import.

    `given` holds arguments of `schedule_timer`. Periods count from `anchor`, if any.
    """
    job, now = _draft(reading, ScheduleTimer, given), ceil_second(reading.now)
    if anchor and isinstance(job.schedule, Timer):
        job = replace(job, schedule=replace(job.schedule, at_utc=ceil_second(anchor)))
    start = anchor or extras.in_step_with
    start = start and ceil_second(start)
    slot = start if start and start > now else job.schedule.slot_after(now, start)
    if slot:
        _take(reading, job, slot, extras)
    else:
        reading.leave_out(job.name or job.prompt, "has had all its runs")


def _draft(reading: Reading, request: type[ScheduleRequest], given: dict[str, Any]) -> Job:
    """Make a job from a tool's arguments.

    `given` may hold the job's own `workspace`. The caller's is for those that have none.
    """
    given = given | {"durable": True}
    workspace = given.pop("workspace", None) or reading.caller.workspace
    spec = JobSpec.requested(request.parse(given), workspace, reading.now)
    return new_job(spec, reading.caller, reading.now)


def _take(reading: Reading, job: Job, slot: datetime | None, extras: Extras) -> None:
    check_interval(job, reading.limits)
    options = dict(extras.options)
    if reading.profile and options.get("deliver") != "foreground":
        options.setdefault("profile", reading.profile)
    spec = JobSpec.of(job, reading.now).with_arguments(options, reading.now)
    job = replace(new_job(spec, reading.caller, reading.now), id=_id_for(job))
    job = replace(job, origin=Origin(entry=reading.entry, settings=fingerprints(job)))
    job = touch(job, reading.now, reading.limits)
    reason = PAUSED_BY_IMPORT if extras.enabled else because("switched_off")
    job = due_at_slot(job, slot, state="paused", state_reason=reason)
    check_will_fire(job, reading.now)
    run_count = extras.runs_so_far if job.policy.max_runs else 0
    reading.take(job.with_progress(run_count=run_count, memory=extras.memory))


def _id_for(job: Job) -> str:
    """The id of an imported job, derived from its settings.

    By this id a job is known again, even after it has been edited here. Earlier versions
    made the same ids, so the formula must not change.
    """
    flat = flatten(job) | {"overlap": job.overlap_rule}
    times = (
        flat.get("after") or getattr(job.schedule, "at_utc", None),
        job.policy.expires_after or job.policy.expires_at_utc,
    )
    settings = tuple(map(flat.get, SETTINGS_IN_ID))
    rule = flat.get("cron") or flat.get("rrule", "")
    parts = ((job.name or "").casefold(), rule.lower(), *times, settings)
    key = f"mcp-cron:import:{job.identity!r}:{job.prompt!r}:{list(map(str, parts))}"
    return str(uuid5(NAMESPACE_URL, key))
