"""The notices for problems that begin, last and end."""

from collections.abc import Sequence
from datetime import datetime

from mcp_cron.agenda.agenda import Agenda, tick_of
from mcp_cron.agenda.caller import DEFAULT_CHANNEL
from mcp_cron.agenda.notice_records import Notice, ToldProblem
from mcp_cron.notices.requests import STAND_IN, ReportProblems
from mcp_cron.runs.notice_causes import is_due_again, prune
from mcp_cron.text import hashed_key


def note_problems(agenda: Agenda, identity: str, report: ReportProblems, now: datetime) -> None:
    """Tell each problem once and then daily, on the channel of each job that it holds up, and
    tell the end of those that are gone."""
    tick = tick_of(now)
    for problem in report.problems:
        told = ToldProblem(
            code=problem.code, subject=problem.subject, reporter=report.reporter, over=problem.over
        )
        for channel in _channels_of(agenda, problem.job_ids):
            notice = Notice(
                id=f"problem-{hashed_key(problem.code, problem.subject, channel)}",
                identity=identity,
                kind="problem",
                channel=channel,
                created_tick=tick,
                title=problem.title,
                text=problem.text,
                remedy=problem.remedy,
                problem=told,
            )
            known = agenda.notices.get(notice.id)
            if known is None or is_due_again(known.created_tick, tick):
                agenda.put_notice(notice)
    _end_those_gone(agenda, report, tick)
    prune(agenda, tick)


def drop_unsent_of_stand_in(agenda: Agenda) -> None:
    """Drop what a stdio server has yet to tell of waiting prompts, now that a runner is there."""
    for notice in list(agenda.notices.values()):
        if notice.problem and notice.problem.reporter == STAND_IN and not notice.has_left:
            del agenda.notices[notice.id]


def _end_those_gone(agenda: Agenda, report: ReportProblems, tick: int) -> None:
    present = {(problem.code, problem.subject) for problem in report.problems}
    for notice in list(agenda.notices.values()):
        told = notice.problem
        if told and told.reporter == report.reporter and (told.code, told.subject) not in present:
            _end_problem(agenda, notice, told, tick)


def _channels_of(agenda: Agenda, job_ids: Sequence[str]) -> set[str | None]:
    """The channels on which these jobs are told of. None stands for the default.

    A job that has fired for the last time is known by its open events.
    """
    turns = [agenda.jobs[job_id].turn for job_id in job_ids if job_id in agenda.jobs]
    turns += [event.turn for job_id in job_ids for event in agenda.events.of(job_id)]
    if not turns:
        return {None}
    channels = {turn.channel for turn in turns if turn.notify_on != "never"}
    return {None if channel == DEFAULT_CHANNEL else channel for channel in channels}


def _end_problem(agenda: Agenda, notice: Notice, told: ToldProblem, tick: int) -> None:
    """Drop a problem's notice, and tell its end if its beginning was told.

    One that ends in silence is remembered, so that it is not told each time it comes back.
    """
    if told.over or not notice.has_left:
        del agenda.notices[notice.id]
    if told.over and notice.has_left:
        agenda.put_notice(
            Notice(
                id=f"over-{notice.id}",
                identity=notice.identity,
                kind="recovery",
                channel=notice.channel,
                created_tick=tick,
                title=told.over,
                text=f"This is over: {notice.title}.",
            )
        )
