"""Making and changing jobs over HTTP, where the form can do all that the command line can.

It sends a tool's arguments, and beside them these, which no tool has:

    kind          that of a schedule which replaces the job's own, and takes nothing over
    workspace     the job's folder, or "" for none. Only in `mcp-cron ui`, as is the next
    keep_grant    that the job's grant is to outlast the change
"""

import os
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from mcp_cron.agenda.arguments import ScheduleCron, ScheduleTimer, UpdateCron
from mcp_cron.agenda.kinds import KINDS
from mcp_cron.agenda.lookup import find_job
from mcp_cron.dashboard.viewer import Json, Viewer
from mcp_cron.errors import refuse_if
from mcp_cron.jobs.requests import ScheduleRequest, TriggerWithOptions
from mcp_cron.jobs.updating import EVERY_JOB, edited
from mcp_cron.service.service import Service
from mcp_cron.text import quoted

REQUESTS: dict[str, type[ScheduleRequest]] = {
    "schedule_cron": ScheduleCron,
    "schedule_timer": ScheduleTimer,
    "schedule_trigger": TriggerWithOptions,
}
TOOLS = (*REQUESTS, "update_cron")


def save(viewer: Viewer, tool: str, arguments: Json) -> Json:
    """Make or change a job, and give what the tool would answer."""
    if tool == "update_cron":
        return _update(viewer, arguments)
    workspace = _workspace(viewer, arguments, viewer.caller.workspace)
    request = REQUESTS[tool].parse(arguments)
    service = _able_to_watch(viewer, arguments.get("path"), workspace)
    return dict(service.schedule(replace(viewer.caller, workspace=workspace), request))


def _update(viewer: Viewer, arguments: Json) -> Json:
    if arguments.get("job_id") == EVERY_JOB:
        return dict(viewer.service.update_one_or_all(viewer.caller, UpdateCron.parse(arguments)))
    job = find_job(viewer.service.agenda(viewer.caller), str(arguments.get("job_id", "")))
    kind, keeps_grant = arguments.pop("kind", None), arguments.pop("keep_grant", False)
    refuse_if(kind not in (None, *KINDS), f"There is no kind of schedule {quoted(kind)}.")
    workspace = _workspace(viewer, arguments, job.turn.workspace)
    request = UpdateCron.parse(arguments)
    service = _able_to_watch(viewer, request.path, workspace)
    if viewer.own_store and keeps_grant is True:
        service.on_grant_ended = lambda grant: service.grants.put(grant.job_id, grant)
    caller = replace(viewer.caller, workspace=workspace) if viewer.own_store else viewer.caller
    return dict(service.edit(caller, job.id, partial(edited, request, kind, workspace)))


def _workspace(viewer: Viewer, arguments: Json, present: str | None) -> str | None:
    """Take the folder out of the arguments. Only the machine's owner may choose one."""
    if not viewer.own_store or "workspace" not in arguments:
        return present
    text = str(arguments.pop("workspace")).strip()
    if not text:
        return None
    folder = _expanded(text)
    is_there = folder.is_absolute() and os.path.isdir(folder)  # noqa: PTH112 (it never raises)
    refuse_if(not is_there, f"`workspace` must be the whole path of a folder, not {quoted(text)}.")
    return str(folder.resolve())


def _able_to_watch(viewer: Viewer, path: str | None, workspace: str | None) -> Service:
    """A copy of the service. The machine's owner has no flags here, so may watch any path."""
    service = copy(viewer.service)
    if viewer.own_store and path:
        root = _expanded(path.strip()).anchor
        refuse_if(
            not (root or workspace),
            "`path` must be a whole path, such as ~/Downloads/*.pdf, unless the job has a folder.",
        )
        if root:
            service.watch_roots = [Path(root)]
    return service


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (it leaves an unknown user)
