"""Gathering a `Situation` from the store, and keeping what runners note for it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import Caller, Capabilities, LiveConsumer, with_zone
from mcp_cron.agenda.records import Event, Job
from mcp_cron.config import Config, ConfigFile
from mcp_cron.errors import CronError
from mcp_cron.notices.requests import Key, ProblemNews, Request
from mcp_cron.problems.finding import problems
from mcp_cron.problems.problem import Problem
from mcp_cron.problems.situation import Note, RemedyReader, Situation
from mcp_cron.service.history import History
from mcp_cron.service.presence import Presence
from mcp_cron.service.replies import ProblemView
from mcp_cron.stores.base import Store
from mcp_cron.stores.tables import Kind, Table, damaged_records
from mcp_cron.text import hashed_key

KEPT_SECONDS = 7 * 24 * 3600  # after its time, since an outage lasts until a turn has worked


def _has_expired(note: Note, now: float) -> bool:
    return note.until + KEPT_SECONDS < now


NOTES = Kind("troubles", Note, synced=False, has_expired=_has_expired)


class Notes:
    """What one identity's runners have noted."""

    def __init__(self, store: Store, identity: str) -> None:
        self._table = Table(store.key_values, NOTES, lambda: store.now().timestamp())
        self._prefix = hashed_key(identity)

    def change(self, noted: Iterable[Note], cleared: Iterable[tuple[str, str]] = ()) -> None:
        """Store some notes, and remove those with these codes and subjects."""
        for note in noted:
            self._table.put(f"{self._prefix}-{note.code}-{note.subject}", note)
        for code, subject in cleared:
            self._table.delete(f"{self._prefix}-{code}-{subject}")

    def all(self) -> list[Note]:
        """Every note, in a steady order."""
        return [note for _, note in sorted(self._table.items(self._prefix).items())]


class LookForProblems(Request):
    """A runner's call: change its notes, and give the problems that merit a notice."""

    NAME = "look_for_problems"

    noted: Annotated[list[Note], Field(max_length=1000)]
    cleared: Annotated[list[tuple[Key, Key]], Field(max_length=1000)]


@dataclass(frozen=True)
class Diagnoser:
    """Gathers a `Situation` from the store, and gives the problems in it or in a part of it."""

    store: Store
    presence: Presence
    config: ConfigFile | None
    reader_for: Callable[[Caller], RemedyReader]

    def situation(self, caller: Caller, reader: RemedyReader | None = None) -> Situation:
        """All that bears on the caller's jobs just now, for `problems`."""
        history = History(self.store, caller.identity)
        consumers = self._consumers(caller.identity)
        config, mistake = self.own_config()
        return Situation(
            agenda=history.agenda,
            now=self.store.now(),
            reader=reader or self.reader_for(caller),
            consumers=consumers,
            notes=self._notes(caller.identity),
            machine_zone=with_zone(caller).zone,
            is_firing=any(consumer.caller.runner for consumer in consumers),
            known=_known_names(config, consumers),
            config_mistake=mistake if caller.local else None,
            log_fault=next(iter(history.faults), None) or history.main_log.evident_damage(),
            log_loss=history.main_log.record_of_loss(),
            damaged=self._damage(),
        )

    def holding_up(self, caller: Caller, events: Sequence[Event]) -> dict[str, Problem]:
        """By event id, the problem that keeps each of these from being taken, if one does."""
        if not events:
            return {}
        situation = Situation(
            agenda=Agenda(events=events),
            now=self.store.now(),
            reader=self.reader_for(caller),
            consumers=self._consumers(caller.identity),
            notes=self._notes(caller.identity),
        )
        return {event_id: found for found in problems(situation) for event_id in found.event_ids}

    def log_warnings(self, caller: Caller, history: History) -> list[str]:
        """Why this reading of the history may have left runs out."""
        fault, loss = next(iter(history.faults), None), history.main_log.record_of_loss()
        if not (fault or loss):
            return []
        reader, now = self.reader_for(caller), self.store.now()
        situation = Situation(
            agenda=Agenda(), now=now, reader=reader, log_fault=fault, log_loss=loss
        )
        return [str(problem) for problem in problems(situation)]

    def untaken_warnings(self, caller: Caller, jobs: Sequence[Job]) -> list[str]:
        """A warning for each kind of consumer that these jobs need, and that is not there.

        A remedy that several share comes once, with the last of them.
        """
        situation = Situation(
            agenda=Agenda(jobs),
            now=self.store.now(),
            reader=self.reader_for(caller),
            consumers=self._consumers(caller.identity),
            is_firing=True,
        )
        found = [it for it in problems(situation) if it.code == "no_consumer"]
        last_with = {it.remedy: it for it in found}
        return [str(it) if it is last_with[it.remedy] else it.text for it in found]

    def look_for_problems(
        self, caller: Caller, request: LookForProblems, reader: RemedyReader
    ) -> list[ProblemNews]:
        """Store a runner's notes, and give the problems that merit a notice."""
        Notes(self.store, caller.identity).change(request.noted, request.cleared)
        found = problems(self.situation(caller, replace(reader, by_job=True)))
        return [news_of(problem) for problem in found if problem.title]

    def known_names(self, caller: Caller) -> Capabilities:
        """The profiles, checks and channels of this machine's file and of the live consumers."""
        return _known_names(self.own_config()[0], self.presence.consumers(caller.identity))

    def config_mistake(self, caller: Caller) -> str | None:
        """What is wrong with this machine's file. Only a caller on this machine is told."""
        return self.own_config()[1] if caller.local else None

    def _consumers(self, identity: str) -> list[LiveConsumer]:
        """The live consumers, each runner with what it is about to take up from the file."""
        return [self._up_to_date(consumer) for consumer in self.presence.consumers(identity)]

    def _up_to_date(self, consumer: LiveConsumer) -> LiveConsumer:
        caller, declared = consumer.caller, consumer.caller.capabilities
        if not (declared and self.config and declared.config == self.config.key):
            return consumer
        if any(note.code == "config" for note in self._notes(caller.identity)):
            return consumer
        both = Capabilities.union([declared, self.own_config()[0].capabilities()])
        declared = replace(declared, profiles=both.profiles, checks=both.checks)
        return LiveConsumer(replace(caller, capabilities=declared), consumer.in_this_process)

    def own_config(self) -> tuple[Config, str | None]:
        """This machine's configuration, or else an empty one and the mistake in the file."""
        try:
            return self.config.read() if self.config else Config(), None
        except CronError as error:
            return Config(), error.message

    def _notes(self, identity: str) -> list[Note]:
        """An identity's notes. A fault gives none, since the call may have taken effect already."""
        try:
            return Notes(self.store, identity).all()
        except CronError:
            return []

    def _damage(self) -> list[str]:
        """Where each damaged record is, and what is wrong with it."""
        try:
            damaged = damaged_records(self.store.key_values)
        except CronError:
            return []
        return [f"{it.kind}/{it.key} in {self.store.location} ({it.cause})" for it in damaged]


def _known_names(config: Config, consumers: Sequence[LiveConsumer]) -> Capabilities:
    live = (consumer.caller.capabilities for consumer in consumers)
    return Capabilities.union([config.capabilities(), *filter(None, live)])


def part_of(agenda: Agenda, job_ids: Sequence[str]) -> Agenda:
    """Give these jobs alone, with their events and runs."""
    return Agenda(
        [agenda.jobs[job_id] for job_id in job_ids if job_id in agenda.jobs],
        [event for job_id in job_ids for event in agenda.events.of(job_id)],
        [run for job_id in job_ids for run in agenda.runs.of(job_id)],
    )


def problem_view(problem: Problem) -> ProblemView:
    """A problem as the tools and the dashboard give it."""
    return ProblemView(
        code=problem.code,
        subject=problem.subject,
        severity=problem.severity,
        text=problem.text,
        remedy=problem.remedy,
    )


def news_of(problem: Problem) -> ProblemNews:
    """A problem as the outbox of notices takes it."""
    return ProblemNews(
        code=problem.code,
        subject=problem.subject,
        title=problem.title or problem.text,
        text=problem.text,
        remedy=problem.remedy or "",
        over=problem.over,
        job_ids=problem.job_ids,
    )
