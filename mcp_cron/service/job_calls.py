"""The use cases for jobs: making, changing, cancelling and listing them."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.arguments import CancelCron, ListCron, ScheduleTrigger, UpdateCron
from mcp_cron.agenda.caller import Caller, Capabilities, with_zone
from mcp_cron.agenda.kinds.webhook import secret_of
from mcp_cron.agenda.limits import EVERYTHING, PROBLEMS_SHOWN
from mcp_cron.agenda.lookup import find_job, job_named, job_with
from mcp_cron.agenda.records import Job
from mcp_cron.errors import CronError
from mcp_cron.jobs.creating import cancel, create, is_in_callers_zone
from mcp_cron.jobs.editing import replace_spec
from mcp_cron.jobs.ending_records import with_cancelled
from mcp_cron.jobs.requests import ScheduleRequest
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.jobs.updating import EVERY_JOB, update_all, updated
from mcp_cron.permissions.grants import ending_notice
from mcp_cron.problems.finding import problems
from mcp_cron.runs.followers import followers_of
from mcp_cron.runs.outbox import settle
from mcp_cron.service import notes, outcomes, replies
from mcp_cron.service.base import ServiceBase
from mcp_cron.service.job_warnings import (
    fallback_warnings,
    morning_warnings,
    moved_zone_warnings,
    warnings_for,
)
from mcp_cron.service.listing import page_of_jobs
from mcp_cron.service.situations import part_of, problem_view
from mcp_cron.service.views import available_view, job_for_grants, scheduled_view
from mcp_cron.text import hashed_key
from mcp_cron.watching.jobs import watched_path


class JobCalls(ServiceBase):
    """The half of `Service` that is about jobs."""

    def schedule(self, caller: Caller, request: ScheduleRequest) -> replies.Scheduled:
        """Create a job, or give the one that is there already."""
        if self.one_of_many and not request.durable:
            raise CronError(
                "not_allowed",
                "This server is one of several equals, so a job in its memory could be out of "
                "reach at the next call. Use durable=true.",
            )
        wants_conversation = getattr(request, "deliver", None) == "conversation"
        caller, path = self._asking(caller, wants_conversation), None
        if isinstance(request, ScheduleTrigger) and request.source == "file" and request.path:
            path = self._confined(caller, request.path)
            request = request.model_copy(update={"path": path})

        def add(agenda: Agenda, now: datetime) -> tuple[Job, bool]:
            spec = JobSpec.requested(request, caller.workspace, now, caller.zone)
            return create(agenda, caller, spec, now, self.limits)

        with self.files.starting(caller.identity, path, writes=self._writes):
            applied = self._apply(caller, add)
        job, created = applied.answer
        verb = "Scheduled" if created else "Already scheduled"
        reader = self.reader_for(caller)
        note = notes.scheduled(verb, job, caller, reader, is_new=created, shows_secret=created)
        warnings = self._warnings(caller, job, applied.now)
        warnings += fallback_warnings(wants_conversation, job, reader)
        warnings += morning_warnings(getattr(request, "at", None), job, applied.now)
        reply = self._reply(caller, applied, note)
        return scheduled_view(reply, job, warnings, created=created, shows_secret=created)

    def update(self, caller: Caller, request: UpdateCron) -> replies.Scheduled:
        """Change one job, as `update_cron` says."""
        change = partial(updated, request, zone=with_zone(caller).zone)
        return self.edit(caller, request.job_id, change, request.at)

    def edit(
        self,
        caller: Caller,
        reference: str,
        change: Callable[[JobSpec, datetime], JobSpec],
        at: str | None = None,
    ) -> replies.Scheduled:
        """Replace a job's spec with the one that `change` makes of it.

        `change` is called twice: first to learn what the new spec needs of this machine. `at` is
        the time as it was typed, if one was.
        """
        job, now = find_job(self.agenda(caller), reference), self.now()
        present = JobSpec.of(job, now)
        foreseen = change(present, now)
        wants_conversation = foreseen.lacks_conversation
        caller = self._asking(caller, wants_conversation)
        new_path = None
        if foreseen.path and foreseen.path != present.path:
            new_path = self._confined(caller, foreseen.path)

        def step(agenda: Agenda, now: datetime) -> tuple[Job, Job]:
            before = find_job(agenda, reference)
            spec = change(JobSpec.of(before, now), now)
            if new_path and spec.path:
                spec = spec.with_arguments({"path": new_path}, now)
            edited = replace_spec(agenda, caller, before, spec, now, self.limits)
            # Whoever edits the job has seen its zone.
            agenda.edit_progress(edited.id, in_machine_zone=is_in_callers_zone(spec, caller))
            settle(agenda, now, self.limits)
            return before, agenda.jobs.get(edited.id, edited)

        with self.files.starting(caller.identity, new_path, writes=self._writes):
            applied = self._apply(caller, step)
        before, job = applied.answer
        rotated = secret_of(job) not in (None, secret_of(before))  # also by becoming a webhook
        reader = self.reader_for(caller)
        note = notes.scheduled("Updated", job, caller, reader, is_new=False, shows_secret=rotated)
        old = self._warnings(caller, before, applied.now)
        news = [it for it in self._warnings(caller, job, applied.now) if it not in old]
        reply = self._reply(caller, applied, note)
        warnings = news + fallback_warnings(wants_conversation, job, reader)
        warnings += self.end_grant(before, job)
        warnings += morning_warnings(at, job, applied.now)
        if not at:
            warnings += moved_zone_warnings(before, job)
        return scheduled_view(reply, job, warnings, created=False, shows_secret=rotated)

    def end_grant(self, before: Job, after: Job) -> list[str]:
        """End the grant of a job whose terms an edit has changed, and give a warning if it did."""
        if before.progress.terms_version == after.progress.terms_version:
            return []
        grant = self.grants.get(before.id)
        if grant is None or not grant.holds_for(job_for_grants(before)):
            return []
        if self._writes:
            self.grants.delete(before.id)
            self.on_grant_ended(grant.renewed_for(job_for_grants(after)))
        return [ending_notice(grant)]

    def update_all(self, caller: Caller, request: UpdateCron) -> replies.UpdatedAll:
        """Apply one change to every job that can take it, and say what became of each."""
        caller = with_zone(caller)
        applied = self._apply(
            caller, lambda agenda, now: update_all(agenda, caller, request, now, self.limits)
        )
        views = outcomes.outcomes(applied.answer, applied.now)
        return {
            **self._reply(caller, applied, outcomes.note_on(views)),
            "job_ids": sorted(view["job_id"] for view in views if view["changed"]),
            "outcomes": views,
            "warnings": outcomes.not_applied(applied.answer),
        }

    def update_one_or_all(
        self, caller: Caller, request: UpdateCron
    ) -> replies.Scheduled | replies.UpdatedAll:
        """Answer `update_cron`, where `*` stands for every job unless one has that name."""
        if request.job_id == EVERY_JOB and not job_named(self.agenda(caller), EVERY_JOB):
            return self.update_all(caller, request)
        return self.update(caller, request)

    def cancel(self, caller: Caller, request: CancelCron) -> replies.Cancelled:
        """Remove a job, and drop its runs that have not started."""
        before = self.agenda(caller)
        job = job_with(before, request.job_id)
        applied = self._apply(
            caller,
            lambda agenda, now: cancel(agenda, request.job_id, now, self.limits, caller.turn),
        )
        job_id, dropped = applied.answer
        if job and self._writes:
            self._note_cancelled(caller, job)
        warnings = notes.followers_ending(followers_of(before, job_id))
        reply = self._reply(caller, applied, " ".join([notes.cancelled(dropped), *warnings]))
        return {**reply, "job_id": job_id, "dropped_events": dropped, "warnings": warnings}

    def list_jobs(self, caller: Caller, request: ListCron) -> replies.JobPage:
        """A page of jobs, with the problems and the names that are available."""
        seen = self._read(caller, lambda agenda, now: page_of_jobs(agenda, request, now))
        views, cursor = seen.answer
        if caller.runner and request.job_id and views:
            views = [job_for_grants(find_job(self.agenda(caller), request.job_id))]
        note = notes.listed(len(views), "job", bool(cursor))
        note += notes.held_up(sum(bool(view["state_reason"]) for view in views))
        note += notes.slots_cut(views)
        if caller.runner:  # it reads the jobs often, and has its own call for problems
            known, found = self.diagnoser.known_names(caller), []
        else:
            situation = self.diagnoser.situation(caller)
            if request.job_id:
                job_ids = [view["id"] for view in views]
                situation = replace(situation, agenda=part_of(situation.agenda, job_ids))
            known, found = situation.known or Capabilities(), problems(situation)
        if request.job_id:
            found = [it for it in found if it.job_ids]
        note += notes.problems_listed(found, self.reader_for(caller))
        shown = found if request.limit == EVERYTHING else found[:PROBLEMS_SHOWN]
        return {
            **self._reply(caller, seen, note),
            "jobs": views,
            "problems": [problem_view(problem) for problem in shown],
            "available": available_view(known),
            "next_cursor": cursor,
        }

    def _warnings(self, caller: Caller, job: Job, now: datetime) -> list[str]:
        known = partial(self.diagnoser.known_names, caller)
        mistake = partial(self.diagnoser.config_mistake, caller)
        warnings = warnings_for(job, now, known, mistake, self.reader_for(caller))
        if caller.conversation and caller.conversation == job.turn.conversation_id:
            return warnings  # it is open, though no hook waits for it during its first turn
        return self.diagnoser.untaken_warnings(caller, [job]) + warnings

    def _asking(self, caller: Caller, wants_conversation: bool) -> Caller:
        caller = with_zone(caller)
        return self.find_conversation(caller) if caller.local and wants_conversation else caller

    def _confined(self, caller: Caller, path: str) -> str:
        store = self.files.indexes.store
        return watched_path(path, caller.workspace, self.watch_roots, store, self.how_to_watch_more)

    def _note_cancelled(self, caller: Caller, job: Job) -> None:
        """Let `apply` know that this job did not end by itself."""
        key = hashed_key(caller.identity)
        endings = self.endings.get(key) or {}
        marked = with_cancelled(endings, job)
        if marked != endings:
            self.endings.put(key, marked)
