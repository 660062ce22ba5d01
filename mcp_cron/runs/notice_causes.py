"""Which notices a step writes: for a run's end, a due reminder and a job that pauses itself."""

import re
from dataclasses import replace
from datetime import datetime

from mcp_cron.agenda.agenda import Agenda, tick_of
from mcp_cron.agenda.caller import REMINDER, is_plain_reminder, is_reminder
from mcp_cron.agenda.notice_records import Notice, NoticeKind, Streak
from mcp_cron.agenda.records import FAILURES, Event, Job, Run
from mcp_cron.text import counted, hashed_key, one_line, shorten, title

SECOND = 10**6  # in ticks
HOUR = 3600 * SECOND
REPEATED_AFTER = 23 * HOUR  # under a day, so that a daily job's failure is told each day
TRIED_FOR = 72 * HOUR
UNSENT_KEPT = 14 * 24 * HOUR  # for a machine that is off, or has no sender
# A notice that has been sent is kept this long, to count towards a flood.
TROUBLE_KEPT = HOUR
NEWS_KEPT = 120 * SECOND
MOST_NOTICES = 2000
MOST_CAUSES = 3  # of one job's failures, that are told in a day
MOST_CAUTIONS = 16  # that a job remembers having told
RELAPSE_FACTOR = 8  # each relapse takes this many times more good runs to count as over

URGENCY: dict[NoticeKind, int] = {
    "question": 0,
    "reminder": 1,
    "failure": 2,
    "pause": 2,
    "problem": 2,
    "recovery": 2,
    "result": 3,
}
ENDINGS = {
    "done": "is done",
    "failed": "failed",
    "blocked": "was blocked",
    "dead": "is a dead letter",
    "expired": "has expired",
    "skipped": "was skipped",
}
WORD_WITH_A_DIGIT = re.compile(r"\b[^\W\d]*\d\w*")  # such as a time, a count or an id


def write_notices(agenda: Agenda, now: datetime) -> None:
    """Write the notices for what this step has done, and drop those that have had their time."""
    for run in filter(None, map(agenda.runs.get, dict.fromkeys(agenda.just_ended))):
        _note_run(agenda, run, tick_of(now))
    for job in filter(None, map(agenda.jobs.get, agenda.just_paused)):
        if job.turn.notify_on != "never":
            agenda.put_notice(of_pause(job, tick_of(now)))
    agenda.just_ended.clear()
    agenda.just_paused.clear()
    _note_reminders(agenda, tick_of(now))
    prune(agenda, tick_of(now))


# Runs


def kind_of(run: Run) -> NoticeKind | None:
    """What kind of notice a run merits, whatever its job asks for."""
    reason = run.reason.code if run.reason else None
    if run.status == "done" and run.profile == REMINDER.name:
        return "reminder" if run.unread else None  # only one with a check ends before it is sent
    if run.status == "done":
        return None if run.quiet else "result"
    if run.status == "blocked":
        return "question"
    waited_in_vain = reason == "too_late" and run.entered_tick  # so the machine was on
    if run.status in (*FAILURES, "expired") or reason == "check_ended_job" or waited_in_vain:
        return "failure"
    return None


def of_run(run: Run, kind: NoticeKind, tick: int) -> Notice:
    """A run's notice. It is `optional` unless the job or a reply asks for it."""
    heading = f"{title(run)} {ENDINGS[run.status]}"
    if kind == "reminder":
        heading = _reminder_title(run)
    elif run.reason and run.reason.code == "check_ended_job":
        heading = f"{title(run)} has ended without a turn"
    return Notice(
        id=f"run-{run.event_id}",
        identity=run.identity,
        durable=run.durable,
        kind=kind,
        channel=run.channel,
        created_tick=tick,
        title=heading,
        text=shorten(one_line(run.result or str(run.reason or "")), 100),
        job_id=run.job_id,
        run_id=run.event_id,
        optional=kind == "result" and not (run.notify_on or run.channel or run.reply_to),
    )


def is_wanted(run: Run, kind: NoticeKind) -> bool:
    """Whether the job's `notify_on` lets a notice of this kind out. The answer to a reply goes
    wherever the question may have gone."""
    if run.notify_on == "never":
        return kind == "reminder"
    return kind != "result" or run.notify_on != "failures" or bool(run.reply_to)


def note_optional_result(agenda: Agenda, run: Run, now: datetime) -> None:
    """Write the notice of a result that only a runner's `--notify-on all` asks for."""
    if kind_of(run) == "result":
        notice = of_run(run, "result", tick_of(now))
        written = agenda.notices.get(notice.id)  # for the run's cautions
        if notice.optional and not (written and written.kind == "result"):
            agenda.put_notice(notice)


def _note_run(agenda: Agenda, run: Run, tick: int) -> None:
    kind = kind_of(run)
    if run.notify_on != "never" and not _update_streak(agenda, run, kind, tick):
        return
    has_new_caution = run.notify_on != "never" and _note_cautions(agenda, run)
    if has_new_caution and run.status == "done":
        notice = of_run(run, "result", tick)
        agenda.put_notice(replace(notice, title=f"{notice.title}, with a caution", optional=False))
    elif kind and is_wanted(run, kind):
        notice = of_run(run, kind, tick)
        if not notice.optional:
            agenda.put_notice(notice)


def _note_cautions(agenda: Agenda, run: Run) -> bool:
    """Remember the run's cautions, and say whether its job has not had one of them before."""
    job = agenda.jobs.get(run.job_id)
    told = job.progress.told_cautions if job else ()
    # What stands in brackets is a command, which a model words anew each time.
    causes = [hashed_key(caution.partition("(")[0]) for caution in run.cautions]
    new = [cause for cause in dict.fromkeys(causes) if cause not in told]
    if job and new:
        agenda.edit_progress(job.id, told_cautions=(*told, *new)[-MOST_CAUTIONS:])
    return bool(new)


def _update_streak(agenda: Agenda, run: Run, kind: NoticeKind | None, tick: int) -> bool:
    """Count the run into its job's failures. False if it only repeats what was told."""
    job = agenda.jobs.get(run.job_id)
    if job is None:
        return True
    streak, is_news = job.progress.streak, True
    if run.reply_to:  # a person is dealing with it, so whatever comes next is news
        streak = None
    elif kind in ("question", "failure"):
        streak, is_news = _after_failure(streak, run, tick)
    elif streak and (run.status == "done" or (run.reason and run.reason.code == "check")):
        streak = _after_good_run(agenda, job, streak, tick)
    if streak != job.progress.streak:
        agenda.edit_progress(job.id, streak=streak)
    return is_news


def _after_failure(streak: Streak | None, run: Run, tick: int) -> tuple[Streak, bool]:
    """Count a failure into the streak, and say whether it is news.

    A failure is news if it is the first of the day, has a new cause, or is a relapse.
    """
    said = f"{run.status} {run.reason or ''} {run.result or ''}"
    is_question = run.status == "blocked"
    # In a question, a number is likely to be what it is about.
    cause = (
        hashed_key(said, run.denied) if is_question else hashed_key(WORD_WITH_A_DIGIT.sub("", said))
    )
    if streak is None or (streak.has_recovered and is_due_again(streak.told_tick, tick)):
        return Streak(told_tick=tick, causes=(cause,)), True
    counted_in = replace(streak, failures=streak.failures + 1, good_runs=0, has_recovered=False)
    if is_due_again(streak.told_tick, tick):
        return replace(counted_in, told_tick=tick, causes=(cause,)), True
    # An agent words one failure differently each time, so only the first few wordings are told.
    is_new = cause not in streak.causes and (is_question or len(streak.causes) < MOST_CAUSES)
    if is_new or streak.has_recovered:
        causes = tuple(dict.fromkeys((*streak.causes, cause)))[-MOST_CAUSES:]
        return replace(counted_in, told_tick=tick, causes=causes), True
    return counted_in, False


def _after_good_run(agenda: Agenda, job: Job, streak: Streak, tick: int) -> Streak | None:
    """Tell the end of a failure that repeated. A job that keeps relapsing has to work for longer
    each time, or each good run would bring two notices."""
    if streak.has_recovered:
        return None if is_due_again(streak.told_tick, tick) else streak
    streak = replace(streak, good_runs=streak.good_runs + 1)
    if streak.failures == 1:  # it is remembered, in case every other run fails
        return None if is_due_again(streak.told_tick, tick) else streak
    if streak.good_runs < RELAPSE_FACTOR ** min(streak.recoveries, 2):
        return streak
    agenda.put_notice(
        Notice(
            id=f"recovery-{job.id}",
            identity=job.identity,
            durable=job.durable,
            kind="recovery",
            channel=job.turn.channel,
            created_tick=tick,
            title=f"{title(job)} works again",
            text=f"It had {counted(streak.failures, 'run')} that failed or were blocked.",
            job_id=job.id,
        )
    )
    return replace(streak, told_tick=tick, recoveries=streak.recoveries + 1, has_recovered=True)


def is_due_again(told_tick: int, tick: int) -> bool:
    """Whether it is time to repeat what was told then."""
    return abs(tick - told_tick) >= REPEATED_AFTER  # also after the clock was set back


def of_pause(job: Job, tick: int) -> Notice:
    """The notice for a job that has paused itself."""
    return Notice(
        id=f"pause-{job.id}",
        identity=job.identity,
        durable=job.durable,
        kind="pause",
        channel=job.turn.channel,
        created_tick=tick,
        title=f"{title(job)} is paused",
        text=str(job.progress.state_reason or ""),
        job_id=job.id,
    )


# Reminders


def reminder_id(event_id: str) -> str:
    """The id of the notice for a reminder that is open. Nobody claims such an event: it ends
    when this notice has been sent."""
    return f"due-{event_id}"


def _is_due_reminder(event: Event | None) -> bool:
    return event is not None and event.in_inbox and is_plain_reminder(event.turn)


def _reminder_title(work: Event | Run) -> str:
    return f"Reminder: {title(work)}" if work.name else "Reminder"


def _note_reminders(agenda: Agenda, tick: int) -> None:
    reminders = [event for event in agenda.events if is_reminder(event.turn)]  # the cheapest test
    for event in filter(_is_due_reminder, reminders):
        known = agenda.notices.get(reminder_id(event.event_id))
        if known is None or known.channel != event.turn.channel:
            agenda.put_notice(
                Notice(
                    id=reminder_id(event.event_id),
                    identity=event.identity,
                    durable=event.durable,
                    kind="reminder",
                    channel=event.turn.channel,
                    created_tick=tick,
                    title=_reminder_title(event),
                    text=shorten(one_line(event.prompt), 100),
                    job_id=event.job_id,
                    run_id=event.event_id,
                )
            )


# Keeping the outbox small


def prune(agenda: Agenda, tick: int) -> None:
    """Drop the notices that have had their time and, past the limit, the least urgent."""
    for notice in [it for it in agenda.notices.values() if _has_had_its_time(agenda, it, tick)]:
        del agenda.notices[notice.id]
    if len(agenda.notices) > MOST_NOTICES:
        by_worth = sorted(
            agenda.notices.values(),
            key=lambda it: (it.is_over and not it.problem, URGENCY[it.kind], -it.created_tick),
        )
        for notice in by_worth[MOST_NOTICES:]:
            del agenda.notices[notice.id]


def _has_had_its_time(agenda: Agenda, notice: Notice, tick: int) -> bool:
    is_too_old = tick - notice.created_tick > UNSENT_KEPT
    if not notice.deliveries:  # with no sender there may be thousands, and every write asks
        return is_too_old or not _is_still_true(agenda, notice)
    if notice.is_over and not notice.problem:
        sent_tick = max(delivery.since_tick for delivery in notice.deliveries)
        kept = NEWS_KEPT if notice.kind in ("result", "reminder") else TROUBLE_KEPT
        return abs(tick - sent_tick) > kept
    if not (notice.has_left or _is_still_true(agenda, notice)):
        return True
    tried_for = [
        delivery.since_tick - (delivery.failing_since_tick or delivery.since_tick)
        for delivery in notice.deliveries
        if not delivery.is_over
    ]
    is_given_up = min(tried_for, default=0) > TRIED_FOR and not notice.is_being_sent
    return is_given_up or is_too_old


def _is_still_true(agenda: Agenda, notice: Notice) -> bool:
    """Whether what an unsent notice says still holds.

    A job may be resumed before its notice is sent, and a reminder cancelled or taken.
    """
    if notice.kind == "pause" and notice.job_id:
        return notice.job_id in agenda.jobs and agenda.jobs[notice.job_id].paused
    if notice.run_id and notice.id == reminder_id(notice.run_id):
        return _is_due_reminder(agenda.events.get(notice.run_id))
    return True
