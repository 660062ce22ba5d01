"""Denied calls and grants. Only `mcp-cron ui` can allow or revoke, on the runner's machine."""

import json
from threading import Lock

import anyio

from mcp_cron.agenda.caller import DEFAULT_PROFILE, Caller, Capabilities, Named
from mcp_cron.agenda.records import Job, Run
from mcp_cron.agenda.turn_records import Denied, TurnDetails
from mcp_cron.dashboard.viewer import Json, Viewer
from mcp_cron.errors import CronError
from mcp_cron.permissions.grants import TRUST_FOLDER, TRUSTING, Allowance, visible
from mcp_cron.permissions.machine import machine_id
from mcp_cron.permissions.records import TurnRecord
from mcp_cron.service.scheduler import Scheduler
from mcp_cron.service.views import job_for_grants
from mcp_cron.stores.opening import folder_for

TOO_LONG = "Its arguments were too long to keep. The turn's steps show how they begin."
HANDED_OVER = "You allowed it, and it waits for a runner on this machine."
_approving = Lock()  # so that two tabs cannot both allow one run


def call_view(call: Denied) -> Json:
    """A call with each argument apart, in its own lines. No character can hide in it."""
    if call == TRUST_FOLDER:
        return {"tool": "Trust this folder", "arguments": [], "note": TRUSTING}
    arguments = [[visible(name), _lines(value)] for name, value in (call["input"] or {}).items()]
    note = TOO_LONG if call["input"] is None else None
    return {"tool": visible(call["tool"]), "arguments": arguments, "note": note}


def _lines(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, indent=2)
    return "\n".join(map(visible, text.split("\n")))


def denied_view(viewer: Viewer, run: Run) -> Json:
    """A blocked run's denied calls, and what this viewer is offered or why nothing is.

    What can be allowed is shown as this machine recorded it, whatever the store says.
    """
    calls, offer, note = list(run.denied), None, None
    if not run.replied_by:
        try:
            turn = _allowable_turn(viewer, run.event_id)
            calls, offer = turn.denied, _offer(turn)
        except CronError as error:
            note = error.message
    return {"calls": [call_view(call) for call in calls], "offer": offer, "note": note}


def _allowable_turn(viewer: Viewer, run_id: str) -> TurnRecord:
    if not viewer.own_store:
        message = f"On its runner's machine, `mcp-cron allow {run_id}` can allow this."
        raise CronError("not_allowed", message)
    from mcp_cron.runner.approving import Approvals, once_beside  # it imports every agent

    turn = Approvals(folder_for(viewer.own_store)).blocked(viewer.caller.identity, run_id)
    once_beside(turn, Allowance())
    return turn


def _offer(turn: TurnRecord) -> Json:
    from mcp_cron.runner.approving import proposal_for

    proposed = proposal_for(turn)
    return {
        "folder": visible(turn.folder),
        "rules": proposed.in_words(),
        "warning": (Allowance(turn.rules) | proposed).warning() if proposed else None,
    }


def allow(viewer: Viewer, arguments: Json) -> Json:
    """Allow a run's denied calls once, and leave the turn that goes on to the runner.

    With `always`, the job is also granted the proposed rule.
    """
    from mcp_cron.runner.approving import Approvals, proposal_for
    from mcp_cron.runner.backends.local import LocalSource

    turn = _allowable_turn(viewer, str(arguments.get("event_id")))
    for_good = proposal_for(turn) if arguments.get("always") is True else None
    profile = Capabilities(profiles=(Named(turn.profile or DEFAULT_PROFILE),), machine=machine_id())
    runner = Caller(viewer.caller.identity, runner=True, capabilities=profile)

    async def approve() -> Json:
        source = LocalSource(Scheduler(viewer.service), runner)
        approvals = Approvals(folder_for(viewer.own_store or ""))
        approved = await approvals.approve(source, turn, for_good)
        details = TurnDetails(approved=tuple(turn.denied), put_off=HANDED_OVER)
        await source.ack(approved.event, "release", None, details)
        return {"always": approved.granted}

    with _approving:
        run = viewer.history().get(turn.event_id)
        if isinstance(run, Run) and run.replied_by:
            raise CronError("conflict", "That run has been answered already.")
        return anyio.run(approve)


def granted_to(viewer: Viewer, job: Job) -> list[str]:
    """What the job is always allowed on this machine, a phrase for each thing."""
    grant = viewer.service.grants.get(job.id) if viewer.own_store else None
    return grant.allowance.in_words() if grant and grant.holds_for(job_for_grants(job)) else []


def revoke(viewer: Viewer, arguments: Json) -> Json:
    """End the grant of one of the viewer's jobs."""
    job = viewer.history().agenda.jobs.get(str(arguments.get("job_id")))
    if not (job and granted_to(viewer, job)):
        raise CronError("not_found", "That job has no grant here.")
    viewer.service.grants.delete(job.id)
    return {}
