"""What the page reads, in a browser and in a host alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from mcp_cron.agenda.caller import LiveConsumer
from mcp_cron.agenda.limits import RUNS_PER_JOB
from mcp_cron.agenda.records import Run
from mcp_cron.agenda.run_query import RunQuery
from mcp_cron.agenda.schedules import next_slot, upcoming
from mcp_cron.agenda.turn_options import ENDING_A_GRANT
from mcp_cron.dashboard import actions, costs, runs, timeline
from mcp_cron.dashboard.permissions import granted_to
from mcp_cron.dashboard.results import excerpt
from mcp_cron.dashboard.viewer import Json, Viewer, digest
from mcp_cron.errors import CronError
from mcp_cron.jobs.settings import skip_of
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.problems.finding import problems
from mcp_cron.problems.problem import Problem
from mcp_cron.runs.triggers import replayable
from mcp_cron.service.history import History
from mcp_cron.service.situations import problem_view
from mcp_cron.service.threads import once_each
from mcp_cron.service.views import available_view, job_view
from mcp_cron.text import quoted, title
from mcp_cron.timing.times import format_utc


def attention(viewer: Viewer, found: list[Problem], history: History) -> Json:
    """Sort the problems into general ones and `concerns`.

    The problems of single jobs and runs are `concerns`, and so are jobs paused by hand.
    """
    agenda, general, concerns = history.agenda, [], []
    for problem in found:
        run, job = agenda.runs.get(problem.subject), agenda.jobs.get(problem.subject)
        said = {"kind": problem.code, "text": problem.text, "remedy": problem.remedy}
        if run:
            concerns.append(said | _about_run(run, history))
        elif job and problem.topic == "jobs":
            concerns.append(said | {"job_id": job.id, "title": title(job)})
        else:
            waiting = filter(None, map(agenda.events.get, problem.event_ids))
            here = next((event for event in waiting if viewer.caller.takes(event)), None)
            to_run_here = here and {"event_id": here.event_id, "title": title(here)}
            general.append(
                {**problem_view(problem), "job_ids": problem.job_ids, "here": to_run_here}
            )
    listed = {problem.subject for problem in found if problem.topic == "jobs"}
    for job in agenda.jobs.values():
        if job.paused and not job.progress.paused_with_all and job.id not in listed:
            concerns.append({"job_id": job.id, "title": title(job), "kind": "paused", "text": None})
    return {"problems": general, "concerns": concerns}


def _about_run(run: Run, history: History) -> Json:
    job = history.agenda.jobs.get(run.job_id)
    return {
        "job_id": run.job_id,
        "title": title(job or run),
        "excerpt": excerpt(run, history),
        "event_id": run.event_id,
        "at_utc": format_utc(run.ended_at_utc),
        "replayable": replayable(run),
        "job_is_gone": job is None,
    }


def read(viewer: Viewer, view: str, query: Mapping[str, str]) -> Json:
    """The data of the view with this name."""
    if view not in VIEWS:
        raise CronError("not_found", f"The dashboard has no view {quoted(view)}.")
    return VIEWS[view](viewer, query)


def overview(viewer: Viewer, query: Mapping[str, str]) -> Json:
    """A summary and the timeline's rows. Both are None if the revision is still `since`."""
    service, history = viewer.service, viewer.history()
    agenda, now = history.agenda, service.now()
    # The page's own server fires jobs, unless it is disabled.
    situation = replace(service.diagnoser.situation(viewer.caller), is_firing=not service.disabled)
    consumers, found = situation.consumers, problems(situation)
    words = "".join(map(str, found))
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    records = [*agenda.jobs.values(), *agenda.events, *agenda.runs]
    revision = digest([*records, *consumers, words, today, now.hour, service.disabled])
    view: Json = {"now_utc": format_utc(now), "revision": revision, "summary": None, "rows": None}
    if revision != query.get("since"):
        summary = _summary(viewer, history, consumers, now)
        view["summary"] = summary | attention(viewer, found, history)
        view["rows"] = timeline.rows_of(agenda, today)
    return view


def _summary(
    viewer: Viewer, history: History, consumers: Sequence[LiveConsumer], now: datetime
) -> Json:
    jobs = history.agenda.jobs.values()
    return {
        "identity": history.identity,
        "flags": viewer.flags(),
        "url": viewer.url,
        "at_own_machine": bool(viewer.own_store),
        "disabled": viewer.service.disabled,
        "runner": any(consumer.caller.runner for consumer in consumers),
        "host": any(not consumer.caller.runner for consumer in consumers),
        "paused_with_all": sum(job.paused and job.progress.paused_with_all for job in jobs),
        "feed": runs.feed(history, now),
    }


def job_in_full(viewer: Viewer, query: Mapping[str, str]) -> Json:
    """A job, or what is left of one that has ended, and its latest threads, newest first."""
    history, job_id = viewer.history(), query.get("id", "")
    job = history.agenda.jobs.get(job_id)
    of_job = RunQuery(identity=history.identity, job_ids=frozenset([job_id]))
    threads = once_each(history, history.entries(of_job, RUNS_PER_JOB), of_job.matches)
    return {
        **_job_and_settings(viewer, job_id),
        "id": job_id,
        "next_runs_utc": [format_utc(time) for time in upcoming(job, 3)] if job else [],
        "runs": [runs.listed(entry, history, thread) for entry, thread in threads],
    }


def job_form(viewer: Viewer, query: Mapping[str, str]) -> Json:
    """What the form for a new or an existing job needs."""
    return {
        **_job_and_settings(viewer, query.get("id", "")),
        "available": available_view(viewer.service.diagnoser.known_names(viewer.caller)),
        "can_watch": bool(
            viewer.own_store or viewer.caller.workspace or viewer.service.watch_roots
        ),
        "ending_a_grant": ENDING_A_GRANT,
    }


def _job_and_settings(viewer: Viewer, job_id: str) -> Json:
    """The job as the tools show it, with what only the page needs of it."""
    job = viewer.service.agenda(viewer.caller).jobs.get(job_id)
    if job is None:
        return {"job": None}
    skipped, slot = skip_of(JobSpec.of(job, viewer.service.now())), next_slot(job)
    settings = {
        "days_off": skipped.split(",") if skipped else [],
        "granted": granted_to(viewer, job),
        "next_slot_utc": slot and format_utc(slot),
        "own_end_utc": job.policy.expires_at_utc and format_utc(job.policy.expires_at_utc),
    }
    return {"job": {**job_view(job), **settings}}


VIEWS: dict[str, Callable[[Viewer, Mapping[str, str]], Json]] = {
    "overview": overview,
    "marks": timeline.marks,
    "ended": timeline.ended_rows,
    "job": job_in_full,
    "form": job_form,
    "preview": actions.preview,
    "run": runs.thread_in_full,
    "history": runs.search,
    "costs": costs.by_day_and_job,
}
