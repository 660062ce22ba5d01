"""Runs, tokens and cost by job, and by day."""

from datetime import UTC, datetime, time, timedelta, tzinfo

from mcp_cron.core.run_query import RunQuery, Totals
from mcp_cron.service.history import History
from mcp_cron.service.replies import TotalsView
from mcp_cron.service.views import totals_view
from mcp_cron.text import shorten


class JobCost(TotalsView):
    job_id: str
    name: str | None
    prompt: str


class DayCost(TotalsView):
    day: str
    job_id: str


def costs_by_job(history: History, since: datetime | None) -> tuple[list[JobCost], TotalsView]:
    """The dearest first, and their sum."""
    found = history.totals_by_job(RunQuery(identity=history.identity, since=since))
    costs: list[JobCost] = []
    for job_id, totals in sorted(found.items(), key=lambda item: item[1][::-1], reverse=True):
        name, prompt = _title(history, job_id)
        costs.append({"job_id": job_id, "name": name, "prompt": prompt, **totals_view(totals)})
    return costs, totals_view(Totals.sum(found.values()))


def _title(history: History, job_id: str) -> tuple[str | None, str]:
    query = RunQuery(identity=history.identity, job_ids=frozenset([job_id]))
    record = history.agenda.jobs.get(job_id) or next(iter(history.entries(query, 1)), None)
    return (record.name, shorten(record.prompt)) if record else (None, "")


def costs_by_day(history: History, now: datetime, days: int, zone: tzinfo = UTC) -> list[DayCost]:
    """Oldest first, up to today. A job has a row for each day on which a run of it ended."""
    costs: list[DayCost] = []
    for back in reversed(range(days)):
        day = now.astimezone(zone).date() - timedelta(days=back)
        since, until = (datetime.combine(day, at, zone) for at in (time.min, time.max))
        query = RunQuery(identity=history.identity, since=since, until=until)
        for job_id, totals in sorted(history.totals_by_job(query).items()):
            costs.append({"day": day.isoformat(), "job_id": job_id, **totals_view(totals)})
    return costs
