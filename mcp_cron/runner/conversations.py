"""Continuing a conversation, and allowing what a person approved, by this machine's own records."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from mcp_cron.agents.headless import AgentReport
from mcp_cron.agents.registry import is_open
from mcp_cron.errors import CronError
from mcp_cron.install.files import FOLDER_VARIABLES
from mcp_cron.permissions.grants import terms_of
from mcp_cron.permissions.records import KnownConversation, LocalRecords, TurnRecord
from mcp_cron.permissions.rules import Rules
from mcp_cron.runner.approving import Approvals, with_allowance
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.console import say
from mcp_cron.runner.profiles import Profiles
from mcp_cron.runner.turns.launcher import Plan, TurnEnding
from mcp_cron.runner.turns.programs import agent_of
from mcp_cron.runner.worktrees.lifecycle import Work, WorktreeOrigin
from mcp_cron.runner.worktrees.records import in_checkout
from mcp_cron.runs.verdict import Seen
from mcp_cron.service.message import reply_message
from mcp_cron.service.replies import EventView
from mcp_cron.text import SHORT_CHARACTERS, title
from mcp_cron.worker.turn import RELEASE, RunningTurn

IS_OPEN = "Its conversation is open, and is continued once that has closed."
PLACES = ("PATH", *FOLDER_VARIABLES)  # a profile's other variables may hold secrets


def origin_of(turn: TurnRecord) -> WorktreeOrigin:
    """The run that a turn's worktree is named after, and what that turn left."""
    return WorktreeOrigin(
        turn.first_run,
        turn.job_id,
        turn.name,
        turn.event_id,
        turn.base,
        turn.branch,
        turn.base_branch,
    )


class Conversations:
    """Records each turn that could be continued, and plans the turns that go on from one."""

    def __init__(self, backend: Backend, profiles: Profiles) -> None:
        self._backend = backend
        self._profiles = profiles
        self._records = LocalRecords(backend.folder)
        self._approvals = Approvals(backend.folder)
        self._postponed: dict[str, Callable[[], bool]] = {}  # whether its conversation is open
        self._records.turns.delete_old()
        self._records.usage.delete_old()
        self._records.approvals.delete_old()

    def needs_own_turn(self, event: EventView) -> bool:
        """Whether the event's job has a grant, which the other jobs of a batch would share."""
        return self._records.grants.get(event["job_id"]) is not None

    def place_of(self, event: EventView) -> tuple[str | None, WorktreeOrigin]:
        """The event's folder, and whose worktree it would get: its own or an earlier run's."""
        attempt = self._records.turns.get(event["event_id"])
        if earlier := self._earlier(event):
            return earlier.workspace, origin_of(attempt or earlier)
        profile = self._profiles.of(event)
        known = self._known(event, profile.agent) if profile and profile.agent else None
        own = WorktreeOrigin(event["event_id"], event["job_id"], event["name"])
        return known.folder if known else event["workspace"], origin_of(attempt) if attempt else own

    def note_work(self, event: EventView, work: Work) -> None:
        """Record where a turn's work is, from which a reply or a retry goes on."""
        with suppress(CronError):  # `_record` has said so
            turn = self._records.turns.get(event["event_id"])
            if turn and work.base:
                turn = replace(
                    turn, base=work.base, base_branch=work.base_branch, branch=work.branch
                )
                self._records.turns.put(turn.event_id, turn)

    def _known(self, event: EventView, agent: str) -> KnownConversation | None:
        return self._records.origins(agent).get(event.get("conversation_id") or "")

    def _earlier(self, event: EventView) -> TurnRecord | None:
        earlier = self._records.turns.get(event.get("reply_to") or "")
        return earlier if earlier and earlier.is_continued_by(event) else None

    async def run(
        self, turn: RunningTurn, plan: Plan, launch: Callable[[Plan], Awaitable[TurnEnding]]
    ) -> TurnEnding:
        """Continue the event's conversation if it has one, and else start afresh."""
        event, agent = turn.event, plan.profile.agent
        earlier = self._earlier(event)
        allowed = await self._approvals.allowed(self._backend.source, event, agent)
        if earlier and self._records.approvals.get(event["event_id"]):
            turn.add_details(approved=tuple(earlier.denied))
        plan = replace(
            plan,
            options=with_allowance(plan.options, allowed)
            if len(turn.leases) == 1
            else plan.options,
            on_report=lambda plan, reported: self._record(turn, plan, reported, earlier),
        )
        if agent and (conversation := self._to_continue(event, plan)):
            if (is_in_use := partial(is_open, agent, conversation, plan.profile.env))():
                return self._postpone(turn, is_in_use)
            ending = await launch(self._continuing(plan, event, conversation))
            if not ending.reported.conversation_gone:
                return ending
        if agent and (event.get("reply_to") or event.get("conversation_id")):
            turn.add_details(afresh=True)
        return await launch(plan)

    def _to_continue(self, event: EventView, plan: Plan) -> str | None:
        if self._known(event, plan.profile.agent or ""):
            return event["conversation_id"]
        earlier = self._earlier(event)
        if earlier and (earlier.agent, earlier.folder) == (plan.profile.agent, str(plan.folder)):
            return earlier.conversation
        return None

    def _postpone(self, turn: RunningTurn, is_in_use: Callable[[], bool]) -> TurnEnding:
        """Hand the event back until its conversation has closed.

        A turn from outside would be refused, or lost to the window that has it open.
        """
        self._postponed[turn.event["event_id"]] = is_in_use
        turn.released_because = "its conversation is open"
        turn.add_details(put_off=IS_OPEN)
        return TurnEnding(RELEASE, AgentReport(Seen()))

    def still_open(self) -> Collection[str]:
        """The events that wait for their conversation to close."""
        self._postponed = {key: it for key, it in self._postponed.items() if it()}
        return self._postponed.keys()

    def _continuing(self, plan: Plan, event: EventView, conversation: str) -> Plan:
        reply, agent = event.get("reply"), agent_of(plan.profile)
        used = agent.used_so_far(conversation, plan.profile.env) if agent else None
        return replace(
            plan,
            messages=[reply_message(reply)] if reply else plan.messages,
            options=replace(plan.options, conversation=conversation),
            earlier_usage=used or self._records.usage.get(conversation),
        )

    def _record(
        self, turn: RunningTurn, plan: Plan, reported: AgentReport, earlier: TurnRecord | None
    ) -> None:
        """Record the turn on this machine. A failure to write does not fail the turn."""
        if not (reported.conversation or reported.denied or plan.profile.worktree):
            return
        try:
            approval = self._records.approvals.get(turn.event["event_id"])
            is_own = approval.grant_terms if approval else not turn.event.get("reply_to")
            if approval and not (reported.outage or reported.conversation_gone):
                self._records.approvals.delete(turn.event["event_id"])
            if reported.conversation and reported.usage and reported.cumulative:
                self._records.usage.put(reported.conversation, reported.usage)
            for event in (lease.event for lease in turn.leases):
                record = TurnRecord(
                    event_id=event["event_id"],
                    job_id=event["job_id"],
                    identity=event["identity"],
                    title=title(event, SHORT_CHARACTERS),
                    terms=earlier.terms if earlier else terms_of(event),
                    url=self._backend.url,
                    config=str(self._profiles.file.path),
                    profile=self._profiles.name_in_file(event),
                    agent=plan.profile.agent or "",
                    command=plan.profile.command,
                    args=plan.profile.args,
                    env={name: it for name, it in plan.profile.env.items() if name in PLACES},
                    workspace=str(in_checkout(plan.folder)),
                    folder=str(plan.folder),
                    first_run=earlier.first_run if earlier else event["event_id"],
                    name=event["name"] if earlier is None else earlier.name,
                    conversation=reported.conversation,
                    denied=reported.denied,
                    rules=plan.options.rules or Rules(),
                    has_typed_reply=not is_own,
                )
                self._records.turns.put(record.event_id, record)
        except CronError as error:
            say(f"This turn cannot be continued later: {error}", err=True)
