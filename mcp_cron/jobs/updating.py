"""`update_cron`: the spec that its arguments ask for, for one job or for every job."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.arguments import Options, UpdateCron
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.kinds import KINDS, JobKind
from mcp_cron.agenda.kinds.timer import Timer
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.records import Event, Job
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.jobs.editing import replace_spec
from mcp_cron.jobs.settings import skip_of
from mcp_cron.jobs.spec import JobSpec, schedule_for
from mcp_cron.runs.days_off import released, waits_out_days
from mcp_cron.runs.guards import check_own
from mcp_cron.runs.open_events import last_runs, pause_last_run
from mcp_cron.runs.outbox import settle
from mcp_cron.text import quoted
from mcp_cron.timing.skips import check_not_over, check_regions, skipped_days
from mcp_cron.timing.times import to_wall_time

EVERY_JOB = "*"
FOR_EVERY_JOB = ("unskip", "skip", "paused")  # in the order in which they are applied
SCHEDULE_ARGUMENTS = {name for kind in KINDS.values() for name in kind.ARGUMENTS}
CLEARABLE = [*Options.model_fields, "repeated_time", "starts_at", "memory"]


def updated(request: UpdateCron, spec: JobSpec, now: datetime, zone: str | None = None) -> JobSpec:
    """The spec with the arguments of `update_cron` applied.

    `zone` is the caller's, which a job without one takes when it is given days to skip.
    """
    given = request.model_dump(exclude_none=True, exclude={"job_id"})
    refuse_if(not given, "Say what to change.")
    given = _for_its_kind(spec, given)
    cleared = _cleared(spec, given.pop("clear", ""), given)
    if "every" in given and "at" not in given and isinstance(spec.schedule, Timer):
        spec = replace(spec, schedule=spec.schedule.restarted_for(given["every"], now))
    if "skip" in given and zone and not (spec.schedule.timezone or spec.policy.skip):
        given.setdefault("timezone", zone)
    if "unskip" in given:
        spec = _unskipped(spec, given.pop("unskip"), now)
    changed = spec.with_arguments(cleared | given, now)
    changed.check_requested_skip(request.skip, now, before=spec)
    return changed


def edited(
    request: UpdateCron, kind: JobKind | None, workspace: str | None, spec: JobSpec, now: datetime
) -> JobSpec:
    """The spec after a person's edit, which can do two things that `update_cron` cannot.

    It gives the job this workspace and, with a `kind`, a new schedule of that kind.
    """
    if kind:
        spec = spec.with_blank_schedule(kind)
    spec = spec.with_turn(workspace=workspace)
    if request.model_dump(exclude_none=True, exclude={"job_id"}):
        return updated(request, spec, now)
    return spec.with_arguments({}, now)  # a webhook or a workspace needs no argument


def _unskipped(spec: JobSpec, text: str, now: datetime) -> JobSpec:
    """The spec without these skips. To have none of them is refused, as it is likely a slip."""
    try:
        rest = spec.unskipped(text, now)
    except CronError as error:
        raise _about_unskip(error) from None
    if rest != spec:
        return rest
    message = f"There is no {quoted(text)} to take back: it skips {skip_of(spec) or 'nothing'}."
    if ".." in text and "holidays:" in (spec.policy.skip or ""):
        message += " To take back a holiday, name its date alone."
    raise CronError("invalid_argument", message)


def _about_unskip(error: CronError) -> CronError:
    return CronError(error.code, error.message.replace("`skip`", "`unskip`"))


def _for_its_kind(spec: JobSpec, given: dict[str, Any]) -> dict[str, Any]:
    """Leave out the arguments of other kinds of schedule, and refuse any that asks for a change."""
    own = schedule_for(spec.schedule, given).ARGUMENTS
    others = SCHEDULE_ARGUMENTS - own
    # Models fill in every flag, and neither of these asks for a change.
    harmless = {"rotate_secret": False, "recurring": spec.schedule.recurring}
    for name in sorted(given.keys() & others):
        what = "follower" if spec.kind == "job" else f"{spec.kind} job"
        refuse_if(
            given[name] != harmless.get(name),
            f"`{name}` does not apply to a {what}, whose kind cannot change. It takes "
            f"{', '.join(sorted(own))}. For another kind, cancel it and schedule anew.",
        )
    return {name: value for name, value in given.items() if name not in others}


def _cleared(spec: JobSpec, text: str, given: dict[str, Any]) -> dict[str, None]:
    """The arguments that `clear` resets."""
    names = text.lower().replace(",", " ").split()
    for name in names:
        refuse_if(
            name not in CLEARABLE, f"`clear` takes {', '.join(CLEARABLE)}; not {quoted(name)}."
        )
        refuse_if(name in given, f"`{name}` is both set and cleared. Choose one.")
    of_other_kinds = SCHEDULE_ARGUMENTS - spec.schedule.ARGUMENTS
    return {name: None for name in names if name not in of_other_kinds}


class JobChange(NamedTuple):
    """What a change to every job did to one of them."""

    before: Job
    after: Job
    refusals: list[str]  # why it could not take a part of the change


class AllUpdated(NamedTuple):
    """What a change to every job did."""

    jobs: list[JobChange]
    last_runs: list[Event]  # of jobs that have ended, which were held or freed too


def update_all(
    agenda: Agenda,
    caller: Caller,
    request: UpdateCron,
    now: datetime,
    limits: Limits,
) -> AllUpdated:
    """Pause, resume, skip or unskip every job. One that cannot take the change is left as it is."""
    changes = []
    parts = _parts_for_all(request, now)
    for before in sorted(agenda.jobs.values(), key=lambda job: (job.name or "", job.id)):
        refusals = []
        for part in parts:
            job = agenda.jobs[before.id]
            if part.paused == job.paused:
                continue
            try:
                spec = _with_change_to_all(JobSpec.of(job, now), part, now, caller.zone)
                replace_spec(agenda, caller, job, spec, now, limits)
            except CronError as error:
                refusals.append(error.message)
        changes.append(JobChange(before, agenda.jobs[before.id], refusals))
    events = _change_last_runs(agenda, caller, request, now)
    settle(agenda, now, limits)
    return AllUpdated(changes, events)


def _parts_for_all(request: UpdateCron, now: datetime) -> list[UpdateCron]:
    """A request for each argument, so that a job which cannot take one still takes the others."""
    given = request.model_dump(exclude_none=True, exclude={"job_id"})
    if not request.rotate_secret:  # models fill in every flag
        given.pop("rotate_secret", None)
    refuse_if(
        not given or given.keys() - set(FOR_EVERY_JOB),
        "Only `paused`, `skip` and `unskip` can be set for every job at once. Give one of them, "
        "and no other argument.",
    )
    # A mistake is refused once, for all. In no zone is the date earlier than this.
    today = (now - timedelta(hours=12)).date()
    if request.skip:
        check_regions(skipped_days(request.skip, today), today.year)
        check_not_over(request.skip, today)
    if request.unskip:
        try:
            skipped_days(request.unskip, today)
        except CronError as error:
            raise _about_unskip(error) from None
    names = [name for name in FOR_EVERY_JOB if name in given]
    return [UpdateCron(job_id=EVERY_JOB, **{name: given[name]}) for name in names]


def _change_last_runs(
    agenda: Agenda, caller: Caller, request: UpdateCron, now: datetime
) -> list[Event]:
    """Hold or free the runs of jobs that have ended, and give the waiting ones that changed."""
    changed = []
    for event in last_runs(agenda):
        try:
            check_own(agenda, caller.turn, event)
        except CronError:  # a turn reaches only the work of its own profile
            continue
        has_changed = False
        if request.unskip and waits_out_days(event):
            today = to_wall_time(now, event.timezone or "UTC").date()
            if skipped_days(request.unskip, today).between(today, today):
                event, has_changed = agenda.events.put(released(event, now)), True
        if request.paused is not None:
            has_changed |= pause_last_run(agenda, event, paused=request.paused)
        if has_changed and not event.leased:
            changed.append(agenda.events.by_id[event.event_id])
    return changed


def _with_change_to_all(
    spec: JobSpec, part: UpdateCron, now: datetime, zone: str | None
) -> JobSpec:
    if part.paused is None:
        return updated(part, spec, now, zone)
    refuse_if(spec.pause == "own", "It was paused separately, so resume it separately.")
    return replace(spec, pause="with_all" if part.paused else None)
