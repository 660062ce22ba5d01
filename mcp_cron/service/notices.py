"""A runner's two calls for notices: what there is to tell, and how far one has come."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from mcp_cron.core.agenda import Agenda, tick_of, time_of
from mcp_cron.core.argument_types import Text
from mcp_cron.core.arguments import Arguments
from mcp_cron.core.capabilities import REMINDER
from mcp_cron.core.limits import RESULT_BYTES, Limits
from mcp_cron.core.records import FAILURES, Event, NotifyOn, Run
from mcp_cron.core.rules import notices
from mcp_cron.core.rules.window import recall
from mcp_cron.core.schedules import state_reason
from mcp_cron.service.history import History
from mcp_cron.service.replies import JobView, RunView
from mcp_cron.service.views import job_view, run_view
from mcp_cron.stores.base import Store
from mcp_cron.text import cut, shorten

MOST_RUNS = 5000  # the latest to end
MOST_LONG_RESULTS = 20
LONG_RESULT_BYTES = 32 * 1024


class Subject(TypedDict):
    """A run that may be worth a notice, or a reminder, whose `result` is then its prompt."""

    run: RunView
    tick: int
    is_reminder: bool
    notify_on: NotifyOn | None
    channel: str | None
    sent_to: list[str]


class News(TypedDict):
    identity: str  # a runner with only a token has no other way to know it
    tick: int  # the `since` of the next call
    subjects: list[Subject]
    stopped_jobs: list[JobView]
    running: list[str | None]  # the channels of the turns in progress


class NoticeReport(Arguments):
    address: Annotated[Text, Field(max_length=100)]
    step: notices.Step
    event_ids: Annotated[list[Text], Field(max_length=MOST_RUNS)]
    error: Annotated[Text, AfterValidator(shorten)] | None = None


def news(store: Store, identity: str, since: int | None) -> News:
    """Of the runs that ended after the tick `since`, or else of none."""
    history, now = History(store, identity), store.now()
    agenda = history.agenda
    runs = []
    if since is not None and since < agenda.last_tick:
        # A run's time is cut to the second, and ticks stay ahead of a clock that was set back.
        start = time_of(max(0, min(since, tick_of(now))))
        runs = history.ended_since(start - timedelta(seconds=1), since, MOST_RUNS)
    subjects = [_of_run(run) for run in runs if _is_worth_telling(run)]
    _add_long_results(subjects, history)
    reminders = filter(notices.is_due_reminder, agenda.events)
    stopped = [job_view(job, brief=True) for job in agenda.jobs.values() if state_reason(job)]
    return News(
        identity=identity,
        tick=agenda.last_tick,
        subjects=[*subjects, *map(_of_reminder, reminders)],
        stopped_jobs=[job for job in stopped if job["state"] != "active"],
        running=list({event.turn.channel for event in agenda.events if event.leased}),
    )


def _is_worth_telling(run: Run) -> bool:
    if run.reason and run.reason.code == "check_ended_job":
        return True
    if run.status == "skipped" and run.reason:
        waited = bool(run.entered_tick)  # in the inbox, so the machine was on
        return run.reason.code == "too_late" and waited
    if run.status == "done" and run.profile == REMINDER.name:
        reached_only_some = {record.sent for record in run.notices} == {True, False}
        return run.unread or reached_only_some
    return run.status in (*FAILURES, "expired", "done") and not run.quiet


def _add_long_results(subjects: list[Subject], history: History) -> None:
    """A run's view has only the start of its result, and many services take more."""
    views = [it["run"] for it in subjects if (it["run"]["result_bytes"] or 0) > RESULT_BYTES]
    for view in views[-MOST_LONG_RESULTS:]:
        if isinstance(run := history.find(view["event_id"]), Run) and run.whole_result:
            view["result"] = cut(run.whole_result, LONG_RESULT_BYTES)


def _of_run(run: Run) -> Subject:
    return Subject(
        run=run_view(run),
        tick=run.ended_tick,
        is_reminder=run.status == "done" and run.profile == REMINDER.name,
        notify_on=run.notify_on,
        channel=run.channel,
        sent_to=[record.address for record in run.notices if record.sent],
    )


def _of_reminder(event: Event) -> Subject:
    return Subject(
        run=run_view(event) | {"result": event.prompt},
        tick=event.entered_tick,
        is_reminder=True,
        notify_on=event.turn.notify_on,
        channel=event.turn.channel,
        sent_to=[],
    )


def report(
    store: Store, identity: str, told: NoticeReport, limits: Limits
) -> dict[str, notices.Answer]:
    """For each run, whether the caller is to send its notice."""
    history = History(store, identity)
    found = [history.find(event_id, whole=False) for event_id in told.event_ids]
    if not all(found):
        history.raise_fault()

    def step(agenda: Agenda, now: datetime) -> dict[str, notices.Answer]:
        for entry in found:
            recall(agenda, entry)
        answers = {
            event_id: notices.take_step(agenda, event_id, told.address, told.step, told.error, now)
            for event_id in told.event_ids
        }
        notices.end_sent_reminders(agenda, now, limits)
        return answers

    return store.update(identity, step)
