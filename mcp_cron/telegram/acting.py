"""Carrying out what the owner asked for.

The store takes each answer once, by its key. So a runner that is killed at any point here leaves
a wish that the next one can simply do again.
"""

import anyio.to_thread
from pydantic import ValidationError

from mcp_cron.errors import CronError
from mcp_cron.notices.requests import AnswerNotice
from mcp_cron.permissions.grants import Allowance, terms_of
from mcp_cron.permissions.machine import machine_id
from mcp_cron.permissions.records import LocalRecords
from mcp_cron.runner.approving import NOT_GRANTED, Approvals, approval_message, proposal_for
from mcp_cron.runner.backends.base import Backend
from mcp_cron.stores.codec import first_problem
from mcp_cron.telegram.denials import denial_of
from mcp_cron.telegram.rules import Wish

DONE = {
    "reply": "Your reply is passed on.",
    "once": "Allowed once. The run goes on.",
    "always": "Allowed, also in this job's later runs. The run goes on.",
    "no": "Not allowed. Nothing more is run for it.",
    "again": "It runs again.",
}
TURN_CHANGED = "What would run is no longer what is shown, so nothing was allowed."
JOB_CHANGED = "The job has changed or ended since that run, so nothing was allowed."


async def carry_out(wish: Wish, key: str, backend: Backend) -> str:
    """Do it, and say what was done. A refusal or a fault is a `CronError`."""
    run_id = wish.notice.run_id
    if wish.action in ("once", "always"):
        return await _allow(wish, key, backend)
    if wish.action == "no":
        await _answer(backend, key=key, run_id=run_id, action="dismiss")
    elif wish.action == "again":
        await _answer(backend, key=key, run_id=run_id, action="replay")
    else:
        await _answer(backend, key=key, run_id=run_id, action="reply", text=wish.text)
    return DONE[wish.action]


async def _allow(wish: Wish, key: str, backend: Backend) -> str:
    turn = LocalRecords(backend.folder).turns.get(wish.notice.run_id)
    if turn is None or await anyio.to_thread.run_sync(denial_of, turn) != wish.notice.denial:
        raise CronError("conflict", TURN_CHANGED)
    job = await backend.source.job(turn.job_id)
    # A job that runs only once is gone before its notice is sent.
    has_changed = terms_of(job) != turn.terms if job else wish.notice.has_job
    if has_changed:
        raise CronError("conflict", JOB_CHANGED)

    approvals = Approvals(backend.folder)
    for_good = proposal_for(turn) if wish.action == "always" else Allowance()
    # First, so that the turn cannot start without it. If the store refuses, no turn has this id.
    approvals.record(AnswerNotice.event_id_for(key), turn, for_good)
    await _answer(
        backend,
        key=key,
        run_id=turn.event_id,
        action="approve",
        text=approval_message(turn.denied, []),
        machine=machine_id(),
    )
    if for_good and not await approvals.grant(backend.source, turn, for_good):
        return NOT_GRANTED
    return DONE[wish.action]


async def _answer(backend: Backend, **fields: object) -> None:
    try:
        request = AnswerNotice.model_validate(fields)
    except ValidationError as error:
        raise CronError(
            "invalid_argument", f"That cannot be used: {first_problem(error)}"
        ) from None
    refusal = (await backend.outbox(request))["refusal"]
    if refusal:
        raise CronError("conflict", refusal)
