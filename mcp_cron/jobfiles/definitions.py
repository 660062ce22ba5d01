"""What a job file says, and the spec that a change to it asks for.

Only the settings that differ from the file's earlier version are applied. So what was changed
elsewhere stays, and a time such as `20m` goes on meaning what it did when it was first read.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from typing import Any

from mcp_cron.agenda.kinds.timer import Timer
from mcp_cron.agenda.records import Job, Source
from mcp_cron.errors import CronError, together
from mcp_cron.jobs.requests import KIND_OF, TIMING, kind_and_arguments, request_for
from mcp_cron.jobs.settings import arguments_of
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.timing.skips import says_next
from mcp_cron.timing.times import looks_like_time

KEY_FOR_CODE = {"invalid_cron": "cron", "invalid_timezone": "timezone"}
FAULTS_SHOWN = 50
WALL_TIMES = ("at", "starts_at", "expires_at")

Settings = Mapping[str, str]
"""One version of a file, to compare with another: its keys as text, the prompt as a digest."""


@dataclass(frozen=True)
class Export:
    """What a file that `export` wrote said then, or when it was last applied since."""

    job_id: str
    settings: dict[str, str]
    paused: bool | None = None


@dataclass(frozen=True, kw_only=True)
class JobFile:
    """One job's file, read but not yet checked."""

    file: str  # absolute
    shown: str  # as messages name it
    given: Mapping[str, str]  # the tools' arguments, as text
    lines: Mapping[str, int] = field(default_factory=dict)  # by key
    workspace: str | None = None
    job_id: str | None = None  # in an export
    paused: bool | None = None
    leader_id: str | None = None  # of the job that `follows` means, if another file made that

    @property
    def name(self) -> str | None:
        return self.given.get("name")

    @property
    def key(self) -> str:
        """What tells it from the other files."""
        return self.name.casefold() if self.name else self.file

    @property
    def settings(self) -> dict[str, str]:
        return _settings(self.given, self.workspace)

    def located(self, error: CronError) -> CronError:
        """The refusal, with the file and the line of the key that it is about."""
        keys = (KEY_FOR_CODE.get(error.code, ""), *re.findall(r"`(\w+)`", error.message), *KIND_OF)
        line = next((self.lines[key] for key in keys if key in self.lines), 1)
        return fault_at(self.shown, line, error)


def fault_at(shown: str, line: int, error: CronError) -> CronError:
    """The refusal, as one about this line of a file."""
    # Without its backticks, a key is not taken for a flag of the command.
    message = re.sub(r"`(\w+)`", r"\1", error.message)
    return CronError(error.code, f"{shown}, line {line}: {message}")


def refusal(faults: Sequence[CronError]) -> CronError:
    """One refusal for the mistakes in all the files."""
    heading = "Nothing was changed. Fix what follows, and try again."
    return together(heading, faults, most=FAULTS_SHOWN)


def plain_prompt(text: str) -> str:
    """The prompt as a file holds it: with no blank lines around it, and one kind of line end."""
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def _settings(arguments: Mapping[str, Any], workspace: str | None) -> dict[str, str]:
    settings = {name: str(value) for name, value in arguments.items()}
    prompt = plain_prompt(settings["prompt"]).encode(errors="replace")
    settings["prompt"] = sha256(prompt).hexdigest()
    return settings | ({"workspace": workspace} if workspace else {})


def earlier_settings(
    job: Job, file: JobFile, source: Source | None, export: Export | None
) -> Settings:
    """What to compare a file with. `source` is given if the job was last applied from it."""
    if export and export.job_id == job.id:
        return export.settings
    if source and source.settings:
        return source.settings
    present = _settings(arguments_of(job), job.turn.workspace)
    if source is None:
        return present  # an export that has moved, or is not on record: all that it says counts
    # Format 2 kept only the file's times. An option that the file lacks was set elsewhere.
    times = dict(re.findall(r"^(\w+): (.*) \(.*\)$", "\n".join(source.times), re.MULTILINE))
    known = {*file.given, *KIND_OF, "workspace"} - {*WALL_TIMES, "skip"}
    return {name: text for name, text in present.items() if name in known} | times


def spec_in(file: JobFile, zone: str | None, now: datetime) -> JobSpec:
    """The spec of a new job. `zone` is for a file that names none."""
    # Any kind will do, since the file's own replaces it.
    spec = JobSpec.blank("timer")
    if not file.job_id:  # an export without a zone is of a job without one
        spec = spec.with_arguments({"timezone": zone}, now)
    spec = with_changes(spec, {}, file, zone, now)
    if isinstance(spec.schedule, Timer):  # a file outlives the start of its interval
        spec = replace(spec, schedule=spec.schedule.in_step(now))
    return spec.with_arguments({"paused": file.paused}, now)


def with_changes(
    spec: JobSpec, earlier: Settings, file: JobFile, zone: str | None, now: datetime
) -> JobSpec:
    """The spec with what has changed in a file. `zone` is for a job that comes to need one."""
    settings = file.settings
    changed = {name for name in {*earlier, *settings} if earlier.get(name) != settings.get(name)}
    if not changed:
        return spec
    zone = zone or spec.schedule.timezone
    kind, arguments = kind_and_arguments(request_for({"timezone": zone, **file.given}))
    arguments["workspace"] = file.workspace
    if file.leader_id:
        arguments["follows"] = file.leader_id

    if "timezone" in changed:  # on another clock, the same words are another time
        changed |= {name for name in WALL_TIMES if looks_like_time(settings.get(name, ""))}
    timing = changed.intersection(TIMING) - {"timezone"}
    has_lost_a_time = any(name in KIND_OF and name not in settings for name in timing)
    if has_lost_a_time or (timing and kind != spec.kind):
        # A schedule cannot be edited into another kind, nor do without one of its times.
        spec = spec.with_blank_schedule(kind)
        changed = (changed - timing) | (settings.keys() & set(TIMING))

    given = {name: arguments.get(name) for name in changed - {"source", "skip"}}
    if "skip" in changed:
        # Resetting it would also take back what was skipped elsewhere.
        taken_back, added = _skip_change(earlier.get("skip", ""), arguments.get("skip", ""))
        spec = spec.without_skip(taken_back, now) if taken_back else spec
        given |= {"skip": added} if added else {}
    if spec.schedule.timezone is None and _needs_zone(spec, given, now):
        given.setdefault("timezone", zone)
    return spec.with_arguments(given, now)


def _skip_change(earlier: str, present: str) -> tuple[str, str]:
    """What to take back from `skip`, and what to add.

    A `next` that stays is not counted again, and a calendar that stays keeps its exceptions.
    """
    old, new = (re.findall(r"[^,\s][^,\n]*", text) for text in (earlier, present))
    if says_next(earlier) and says_next(present):
        old, new = ([term for term in terms if not says_next(term)] for terms in (old, new))
    staying = {term.strip() for term in new if term.lower().startswith("holiday")}
    old = [term for term in old if term.strip() not in staying]
    return ",".join(old), ",".join(new)


def _needs_zone(spec: JobSpec, given: Mapping[str, Any], now: datetime) -> bool:
    """Whether these arguments fail for a spec that has no zone. Any other mistake shows again."""
    try:
        spec.with_arguments(given, now).schedule.check_computable()
    except CronError:
        return True
    return False
