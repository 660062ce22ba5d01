"""Approving what a turn was denied: the one way for the command line, the dashboard and a chat.

Everything here goes by this machine's own record of the turn. A front end does this:

    turn = approvals.blocked(identity, run_id)      # show each of `turn.denied` with `show_call`
    proposed = proposal_for(turn)                   # show `proposed.in_words()`
    approved = await approvals.approve(source, turn, for_good=proposed)     # or with neither

It then runs that turn itself. A chat, which leaves the turn to a runner, calls `record` and `grant`
in place of `approve`. Either does so only for a person who has seen those.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mcp_cron.agenda.turn_records import Denied, describe_call
from mcp_cron.agents.headless import TurnOptions
from mcp_cron.agents.registry import is_open
from mcp_cron.config import Profile
from mcp_cron.errors import CronError
from mcp_cron.permissions.grants import Allowance, Grant, terms_of
from mcp_cron.permissions.proposals import propose
from mcp_cron.permissions.records import Approval, LocalRecords, TurnRecord
from mcp_cron.permissions.rules import Rules
from mcp_cron.protocol import EVENT_ID_VARIABLE
from mcp_cron.runner.turns.programs import agent_of
from mcp_cron.service.replies import EventView
from mcp_cron.worker.source import EventSource

APPROVAL = "I approve these calls. Repeat each just as you made it, and go on with the task."
REFUSAL = "I do not approve these. Do without them."
NOT_GRANTED = "The job has changed or ended since that run, so this is allowed only once."
SHOWN_CHARACTERS = 1500  # of each call, so that the reply stays within a prompt's size


class Approved(NamedTuple):
    """The claimed reply in whose turn the calls are allowed, and whether the job got a grant."""

    event: EventView
    granted: bool


def refuse_inside_a_turn(command: str) -> None:
    """Raise unless a person may be there. Only a person widens what a turn may do."""
    if os.environ.get(EVENT_ID_VARIABLE):
        message = f"Only a person can use `mcp-cron {command}`, never a scheduled turn."
        raise CronError("not_allowed", message)


def proposal_for(turn: TurnRecord) -> Allowance:
    """Give what to grant for all that a turn was denied, as far as its agent can enforce that."""
    proposed = Allowance()
    for call in turn.denied:
        if not proposed.covers(call, Path(turn.folder), turn.agent):
            proposed |= proposal_for_call(turn, call)
    return proposed


def proposal_for_call(turn: TurnRecord, call: Denied) -> Allowance:
    """Give what to grant for one call. Where the agent cannot keep a rule, it is the exact call."""
    proposed = propose(call, Path(turn.folder), turn.agent)
    for allowance in (proposed, Allowance(calls=(call,))) if proposed else ():
        if why_not(turn, allowance) is None:
            return allowance
    return Allowance()


def why_not(turn: TurnRecord, allowance: Allowance) -> str | None:
    """Say why the turn's agent cannot be told to allow this and no more, if it cannot."""
    agent = agent_of(Profile.model_construct(agent=turn.agent, command=turn.command))
    options = TurnOptions(turn.args, folder=Path(turn.folder), env=os.environ | turn.env)
    try:
        if agent:
            agent.check_rules(allowance.rules)
            agent.launch(with_allowance(options, allowance))
    except CronError as error:
        return error.message
    return None


def once_beside(turn: TurnRecord, for_good: Allowance) -> Allowance:
    """Give `for_good` with the denied calls that it leaves out, or raise if the agent refuses."""
    rest = [
        call for call in turn.denied if not for_good.covers(call, Path(turn.folder), turn.agent)
    ]
    allowance = for_good | Allowance(calls=tuple(rest))
    if reason := why_not(turn, allowance):
        raise CronError("not_allowed", reason)
    return allowance


def with_allowance(options: TurnOptions, allowance: Allowance) -> TurnOptions:
    """Add what a person has allowed to a turn's options."""
    rules = options.rules
    if allowance.rules != Rules():
        rules = (rules or Rules()) | allowance.rules
    return replace(options, rules=rules, allowed=[*options.allowed, *allowance.calls])


def approval_message(approved: list[Denied], refused: list[Denied]) -> str:
    """Give the reply that tells the model what the person decided."""
    lines = [APPROVAL, *map(_as_the_model_knows_it, approved)]
    if refused:
        lines += [REFUSAL, *map(_as_the_model_knows_it, refused)]
    return "\n".join(line[:SHOWN_CHARACTERS] for line in lines)


def _as_the_model_knows_it(call: Denied) -> str:
    """A command alone, since its arguments on record may not have the names that the model used."""
    command = (call["input"] or {}).get("command")
    return f"The command: {command}" if isinstance(command, str) else describe_call(call)


class Approvals:
    """The approvals and grants that are kept in one folder of this machine."""

    def __init__(self, folder: Path) -> None:
        self._records = LocalRecords(folder)

    def blocked(self, identity: str, run_id: str) -> TurnRecord:
        """Give the turn of a run that was denied something and can go on, or raise."""
        refuse_inside_a_turn("allow")
        turn = self._records.turns.get(run_id)
        if not turn or not (turn.url or turn.identity == identity):
            raise CronError(
                "not_found",
                "No agent's turn for that run is on record on this machine. If an agent ran it "
                "on another, allow it there.",
            )
        if not turn.denied:
            message = "Nothing was denied in that run, so there is nothing to allow."
            raise CronError("conflict", message)
        if turn.conversation and is_open(turn.agent, turn.conversation, turn.env):
            raise CronError("conflict", "Its conversation is open. Go on there, or close it first.")
        return turn

    async def approve(
        self, source: EventSource, turn: TurnRecord, for_good: Allowance | None = None
    ) -> Approved:
        """Reply to a run with its denied calls allowed once, and grant `for_good` to its job.

        `source` is a runner's, whose replies come back claimed. So no turn can start before the
        approval is on record.
        """
        if self.blocked(turn.identity, turn.event_id) != turn:
            raise CronError("conflict", "The run has had another attempt meanwhile. Look again.")
        once_beside(turn, for_good or Allowance())  # so that a refusal comes before any change
        granted = await self.grant(source, turn, for_good) if for_good else False
        event = await source.reply(turn.event_id, approval_message(turn.denied, []))
        if not event["message"] or not turn.is_continued_by(event):
            raise CronError("conflict", "The reply was queued, but nothing is allowed in it.")
        self.record(event["event_id"], turn, for_good or Allowance())
        return Approved(event, granted)

    def record(self, reply_id: str, turn: TurnRecord, for_good: Allowance) -> None:
        """Allow a turn's denied calls, and `for_good`, in the turn of the reply with this id."""
        allowance = once_beside(turn, for_good)
        approval = Approval(
            agent=turn.agent,
            denied=list(allowance.calls),
            rules=allowance.rules,
            grant_terms=None if turn.has_typed_reply else turn.terms,
        )
        self._records.approvals.put(reply_id, approval)

    async def grant(self, source: EventSource, turn: TurnRecord, allowance: Allowance) -> bool:
        """Add to the grant of a turn's job. It is refused if the job has changed or gone since."""
        job = await source.job(turn.job_id)
        if job is None or terms_of(job) != turn.terms:
            return False
        earlier = self._records.grants.get(turn.job_id)
        if earlier and earlier.holds_for(job) and earlier.agent == turn.agent:
            allowance = earlier.allowance | allowance
        grant = Grant(
            job_id=turn.job_id,
            identity=turn.identity,
            title=turn.title,
            terms=turn.terms,
            url=turn.url,
            agent=turn.agent,
            calls=list(allowance.calls),
            rules=allowance.rules,
        )
        self._records.grants.put(turn.job_id, grant.renewed_for(job))
        return True

    async def allowed(self, source: EventSource, event: EventView, agent: str | None) -> Allowance:
        """Give what an event's turn is allowed, by its approval and by its job's grant."""
        approval = self._records.approvals.get(event["event_id"])
        if approval is None:
            # Whoever holds a token can type a reply, so a grant is not for one.
            terms = None if event.get("reply_to") else terms_of(event)
            return await self._granted(source, event, agent, terms)
        if approval.agent != agent:
            return Allowance()
        granted = await self._granted(source, event, agent, approval.grant_terms)
        return granted | Allowance(approval.rules, tuple(approval.denied))

    async def _granted(
        self, source: EventSource, event: EventView, agent: str | None, terms: str | None
    ) -> Allowance:
        grant = self._records.grants.get(event["job_id"])
        if grant is None or grant.identity != event["identity"]:
            return Allowance()
        job = await source.job(grant.job_id)
        if job and not grant.holds_for(job):
            self._records.grants.delete(grant.job_id)
            return Allowance()
        # A job is gone by the time of its last run. After that, nobody could see or revoke it.
        if job is None and (event["replay_of"] or event.get("reply_to")):
            return Allowance()
        return grant.allowance if (grant.terms, grant.agent) == (terms, agent) else Allowance()
