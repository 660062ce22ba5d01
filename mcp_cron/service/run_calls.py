"""The use cases for runs: asking for one, claiming it, reporting on it, and listing them."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.arguments import AckEvent, ClaimEvents, FireCron, ListRuns
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.records import Event, Job, Run
from mcp_cron.agenda.turn_records import NO_DETAILS, TurnDetails
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.runs import answers, leases, triggers
from mcp_cron.runs.guards import check_own, guard_against_loops
from mcp_cron.runs.notice_causes import note_optional_result
from mcp_cron.runs.trying import begin_try
from mcp_cron.service import notes, replies
from mcp_cron.service.base import Applied, ServiceBase
from mcp_cron.service.listing import page_of_runs
from mcp_cron.service.presence import unsent_reminders
from mcp_cron.service.views import acknowledged_view, event_view, totals_view


class RunCalls(ServiceBase):
    """The half of `Service` that is about runs."""

    def fire(self, caller: Caller, request: FireCron) -> replies.Fired:
        """Run a job now, replay a run, or reply to one."""
        if bool(request.job_id) == bool(request.event_id):
            message = "Give `job_id` to run a job now, or `event_id` to replay a run, not both."
            raise CronError("invalid_argument", message)
        refuse_if(request.reply and request.job_id, "`reply` goes with a run's `event_id`.")
        if self.disabled:
            raise notes.disabled_error()
        rule = triggers.fire_now if request.job_id else triggers.replay
        reference = request.job_id or request.event_id or ""
        run = self.history(caller).get(request.event_id) if request.event_id else None

        def fire(agenda: Agenda, now: datetime) -> tuple[Event, Job | None]:
            if request.reply:
                event = answers.reply(agenda, caller, reference, request.reply, now, self.limits)
            else:
                event = rule(agenda, reference, now, self.limits)
            check_own(agenda, caller.turn, event)
            event = guard_against_loops(agenda, event, caller, self.limits)
            return event, agenda.jobs.get(event.job_id)

        applied = self._apply(caller, fire, run)
        event, job = applied.answer
        queued = self.agenda(caller).events.get(event.event_id)
        waits = self.diagnoser.holding_up(caller, [queued] if queued else []).values()
        note = notes.fired(event, run, job)
        reply = self._reply(caller, applied, " ".join([note, *map(str, waits)]))
        return {**reply, "event": event_view(event, applied.now)}

    def begin_try(self, runner: Caller, job_id: str) -> replies.EventView:
        """Make a run of a job that is claimed already, for a person who attends it."""
        applied = self._apply(
            runner, lambda agenda, now: begin_try(agenda, runner, job_id, now, self.limits)
        )
        return event_view(applied.answer, applied.now)

    def claim(self, caller: Caller, request: ClaimEvents) -> replies.Claimed:
        """Claim what is there now. `Scheduler.claim` is the one that waits."""

        def fire_and_claim(taker: Caller, agenda: Agenda, now: datetime) -> list[Event]:
            if self.disabled:
                return []
            # In one write, and with no need of a leader.
            self.advance(agenda, now)
            return leases.claim(agenda, taker, request, now, self.limits)

        try:
            taker = replace(caller, leaves_reminders=True)
            applied = self._apply(caller, partial(fire_and_claim, taker))
            if not applied.answer and unsent_reminders(applied.inbox, self.presence):
                applied = self._apply(caller, partial(fire_and_claim, caller))
        except CronError as error:
            if not (error.code == "not_found" and request.event_id):
                raise
            self.history(caller).get(request.event_id)  # a run in the log is known, and is over
            applied = self._read(caller, lambda _agenda, _now: [])
        events = [event_view(event, applied.now) for event in applied.answer]
        reply = self._reply(caller, applied, notes.CLAIMED if events else notes.NOTHING_CLAIMED)
        return {**reply, "events": events}

    def ack(
        self, caller: Caller, report: AckEvent, told: TurnDetails = NO_DETAILS
    ) -> replies.Acknowledged:
        """Take a consumer's report on an event. `told` has the details of its turn."""
        is_wanted = report.outcome == "done" and self.notices.are_results_wanted(caller.identity)

        def acknowledge(agenda: Agenda, now: datetime) -> Event | Run:
            began = agenda.last_tick
            entry = leases.acknowledge(
                agenda, report, now, self.limits, told, by_runner=caller.runner
            )
            if is_wanted and isinstance(entry, Run) and entry.ended_tick > began:
                note_optional_result(agenda, entry, now)
            return entry

        def if_open(agenda: Agenda, now: datetime) -> Event | Run | None:
            return acknowledge(agenda, now) if agenda.events.get(report.event_id) else None

        applied = self._apply(caller, if_open)
        if (entry := applied.answer) is None:  # a late report, on a run that may be in the log
            run = self.history(caller).get(report.event_id)
            entry = self._apply(caller, acknowledge, run).answer
        reply = self._reply(caller, applied, notes.acknowledged(entry, report.outcome))
        return acknowledged_view(reply, entry, for_runner=caller.runner)

    def list_runs(
        self, caller: Caller, request: ListRuns, search: str | None = None
    ) -> replies.RunPage:
        """A page of runs. Showing one run to the user marks it as read."""
        if request.event_id and caller.shows_the_user and self._writes:
            self.history(caller).mark_read(request.event_id)
        history, now = self.history(caller), self.store.now()
        (runs, cursor), totals = page_of_runs(history, request, now, search)
        shown = filter(None, (history.agenda.events.get(run["event_id"]) for run in runs))
        held = self.diagnoser.holding_up(caller, [event for event in shown if event.in_inbox])
        for run in runs:
            problem = held.get(run["event_id"])
            if problem and problem.reason and not run["reason"]:
                run["reason"], run["reason_code"] = str(problem.reason), problem.reason.code
        warnings = self.diagnoser.log_warnings(caller, history)
        note = " ".join([notes.runs_listed(runs, bool(cursor), bool(request.event_id)), *warnings])
        reply = self._reply(caller, Applied.of(None, history.agenda, caller, now), note)
        return {
            **reply,
            "runs": runs,
            "totals": totals_view(totals),
            "warnings": warnings,
            "next_cursor": cursor,
        }
