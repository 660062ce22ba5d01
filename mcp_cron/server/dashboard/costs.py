"""Cost by day and by job, for the chart."""

from collections.abc import Mapping
from datetime import datetime, time, timedelta

from mcp_cron.errors import refuse_if
from mcp_cron.server.dashboard.viewer import Json, Viewer
from mcp_cron.service.costs import costs_by_day, costs_by_job
from mcp_cron.timing.zones import zone_named

PERIODS = ("7", "30", "90")  # in days
CHARTED_JOBS = 5  # the dearest, as many as costs.js has colours for


def by_day_and_job(viewer: Viewer, query: Mapping[str, str]) -> Json:
    period = query.get("days", "30")
    refuse_if(period not in PERIODS, f"`days` must be one of {', '.join(PERIODS)}.")
    history, now, count = viewer.history(), viewer.service.now(), int(period)
    zone = zone_named(query.get("timezone", "UTC"))
    first = now.astimezone(zone).date() - timedelta(days=count - 1)
    jobs, totals = costs_by_job(history, datetime.combine(first, time.min, zone))
    charted = {job["job_id"] for job in jobs[:CHARTED_JOBS]}
    names = (str(first + timedelta(days=later)) for later in range(count))
    days: dict[str, Json] = {day: {"day": day, "cost_usd": 0, "jobs": {}} for day in names}
    for cost in costs_by_day(history, now, count, zone):
        days[cost["day"]]["cost_usd"] += cost["cost_usd"]
        if cost["job_id"] in charted:
            days[cost["day"]]["jobs"][cost["job_id"]] = cost["cost_usd"]
    history.raise_fault()
    return {
        "totals": totals,
        "jobs": [
            {**job, "id": job["job_id"], "title": job["name"] or job["prompt"]} for job in jobs
        ],
        "days": [*days.values()],
    }
