"""What reading one file has found: its jobs, and what is wrong with it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from mcp_cron.agenda.caller import Caller, Capabilities
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.records import Job, Origin
from mcp_cron.agenda.schedules import fault_of, next_slot
from mcp_cron.errors import CronError, together
from mcp_cron.jobs.checks import check_not_nested
from mcp_cron.text import first_few, hashed_key, quoted
from mcp_cron.timing.times import format_local

MOST_FAULTS = 1000  # a file with more is not a list of jobs
PLACES_NAMED = 5


class Place(NamedTuple):
    """A line or an entry of the file, counting from 1, or a whole file."""

    noun: str
    number: int | None = None

    def __str__(self) -> str:
        return f"{self.noun} {self.number}" if self.number else self.noun


class Fault(NamedTuple):
    """A refusal, and the place that it is about."""

    place: Place
    error: CronError


def refusal(faults: list[Fault]) -> CronError:
    """One error that lists all the faults, in the file's order."""
    # Without its backticks, a field of the file is not taken for an argument of the command.
    errors = [
        CronError(error.code, f"{place}: {error.message.replace('`', '')}")
        for place, error in sorted(faults, key=lambda fault: fault.place)
    ]
    return together("Nothing was imported. Fix or remove what follows, and try again.", errors)


@dataclass
class Reading:
    """The state of one import. Each format's reader adds jobs, warnings and faults to it."""

    caller: Caller
    limits: Limits
    now: datetime
    find_zone: Callable[[], str]
    known: Capabilities = field(default_factory=Capabilities)  # the names that a job may be given
    file: Path | None = None
    zone_is_given: bool = False  # by --timezone, and not by this machine
    profile: str | None = None  # for other schedulers' jobs that have none
    agent: str | None = None  # of the profile that would run those
    zone_used: str | None = None
    jobs: list[tuple[Place, Job]] = field(default_factory=list)
    names: Counter[str] = field(default_factory=Counter)  # as the file has them, in lower case
    left_out: dict[Place, str] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    entry: str = ""  # the id of the current entry in its own scheduler, if it has one
    exported: dict[Place, Origin | None] = field(default_factory=dict)  # see `note_export`
    _warnings: dict[str, list[Place]] = field(default_factory=dict)
    _place: Place = field(init=False)

    @contextmanager
    def at(self, noun: str, number: int | None = None) -> Iterator[None]:
        """Read one line or entry. A refusal is noted, and the reading goes on."""
        self._place, self.entry = Place(noun, number), ""
        try:
            yield
        except CronError as error:
            self.faults.append(Fault(self._place, error))
        if len(self.faults) > MOST_FAULTS:
            raise refusal(self.faults)
        self._check_count()

    def _check_count(self) -> None:
        if len(self.jobs) > self.limits.max_jobs:
            raise CronError(
                "limit_reached",
                f"Nothing was imported. The file has more jobs than the limit, "
                f"{self.limits.max_jobs:,} (--max-jobs).",
            )

    def identify(self, source: str, own_id: object, created: object = None) -> None:
        """Note what the current entry is known by there, whatever is edited in it."""
        self.entry = hashed_key(repr((source, own_id, created))) if own_id else ""

    def note_export(self, origin: Origin | None) -> None:
        """Note that the current entry is in our own format, and what it said when exported."""
        self.exported[self._place] = origin

    def default_zone(self) -> str:
        """The zone for a job whose file names none."""
        self.zone_used = self.zone_used or self.find_zone()
        return self.zone_used

    def take(self, job: Job) -> None:
        """Add a job, or leave it out if it would never run again."""
        self._check_count()
        if reason := self._why_over(job):
            self.leave_out(job.name or job.prompt, reason)
            return
        if job.recurring:
            check_not_nested(self.caller, self.limits)
        self.jobs.append((self._place, job))

    def leave_out(self, name: str, reason: str) -> None:
        """Note that the current entry is not imported, and why."""
        self.left_out[self._place] = f"{quoted(name)} {reason}."

    def _why_over(self, job: Job) -> str | None:
        zone = job.schedule.timezone or "UTC"
        if fault_of(job):
            return None
        if not job.recurring and (due := job.progress.next_run_at_utc) and due < self.now:
            shown = format_local(next_slot(job) or due, zone)
            return f"is a one-shot whose time has passed: {shown}"
        if job.ends_at and job.ends_at <= self.now:
            return f"has expired: {format_local(job.ends_at, zone)}"
        if job.policy.max_runs is not None and job.progress.run_count >= job.policy.max_runs:
            return "has had all its runs"
        return None

    def warn(self, text: str) -> None:
        """Note a warning about the current entry."""
        self._warnings.setdefault(text, []).append(self._place)

    @property
    def warnings(self) -> list[str]:
        """Each warning once, with the places that it is about."""
        names = {place: f" ({quoted(job.name)})" for place, job in self.jobs if job.name}

        def named(places: list[Place]) -> str:
            return first_few([f"{place}{names.get(place, '')}" for place in places], PLACES_NAMED)

        about_taken = {
            text: [place for place in places if place not in self.left_out]
            for text, places in self._warnings.items()
        }
        return [f"{named(places)}: {text}" for text, places in about_taken.items() if places]
