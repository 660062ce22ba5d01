"""A run that a person attends, as under `mcp-cron try`.

At each denial the person is asked, and the conversation goes on with what they allowed. All of that
is one run under one lease. So a denial that is settled is never recorded or told as `blocked`.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from mcp_cron.agenda.turn_records import Denied, Usage
from mcp_cron.agents.headless import AgentReport
from mcp_cron.agents.headless.reader import Steps
from mcp_cron.permissions.grants import Allowance, show_call
from mcp_cron.permissions.records import TurnRecord
from mcp_cron.permissions.rules import Rules
from mcp_cron.runner.approving import NOT_GRANTED, approval_message, with_allowance
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.conversations import Conversations
from mcp_cron.runner.profiles import Profiles
from mcp_cron.runner.turns.launcher import Plan, TurnEnding
from mcp_cron.worker.turn import RELEASE, RunningTurn

StartTurn = Callable[[Plan], Awaitable[TurnEnding]]


class Decision(NamedTuple):
    """What a person said to a denied call. With both parts empty, they refused it."""

    for_good: Allowance = Allowance()
    once: Allowance = Allowance()


class Person(Protocol):
    """Whoever attends the run."""

    def tell(self, text: str) -> None:
        """Show a sentence."""

    async def decide(self, turn: TurnRecord, call: Denied, so_far: Allowance) -> Decision:
        """Ask about a denied call. `so_far` is what the job is allowed already."""


class Trial(Conversations):
    """Runs one event's turn, and continues it for as long as the person allows something new."""

    def __init__(self, backend: Backend, profiles: Profiles, person: Person) -> None:
        super().__init__(backend, profiles)
        self._person = person
        self._refused = Allowance()
        self._usage: Usage | None = None
        self._steps = Steps()

    async def run(self, turn: RunningTurn, plan: Plan, launch: StartTurn) -> TurnEnding:
        async def counted(plan: Plan) -> TurnEnding:
            return await launch(self._counting(turn, plan))

        try:
            return await self._run_until_settled(turn, plan, counted)
        finally:
            turn.add_details(usage=self._usage, steps=tuple(self._steps.all()))

    async def _run_until_settled(
        self, turn: RunningTurn, plan: Plan, launch: StartTurn
    ) -> TurnEnding:
        event = turn.event
        lasting = await self._approvals.allowed(self._backend.source, event, plan.profile.agent)
        lasting |= Allowance(plan.options.rules or Rules())
        if warning := lasting.warning():
            self._person.tell(warning)
        once = Allowance()
        ending = await super().run(turn, plan, launch)
        while ending.reported.denied and not (ending.reported.outage or ending.report is RELEASE):
            blocked = self._records.turns.get(event["event_id"])
            if blocked is None:  # the record could not be written, which has been said
                break
            approved, for_good, once = await self._settle(blocked, lasting, once)
            if not approved:
                break
            turn.add_details(approved=(*turn.leases[0].details.approved, *approved))
            # A job that has to start again makes its earlier calls again.
            lasting |= for_good if blocked.conversation else for_good | once
            refused = [call for call in blocked.denied if call not in approved]
            afresh = replace(
                plan,
                options=with_allowance(plan.options, lasting | once),
                on_report=lambda plan, reported: self._record(turn, plan, reported, None),
            )
            reply = approval_message(approved, refused)
            ending = await self._go_on(turn, afresh, launch, blocked.conversation, reply)
        return ending

    async def _settle(
        self, blocked: TurnRecord, lasting: Allowance, had_once: Allowance
    ) -> tuple[list[Denied], Allowance, Allowance]:
        """Ask about a turn's denials. Give the approved calls, and what allows them."""
        place = Path(blocked.folder), blocked.agent
        approved: list[Denied] = []
        for_good = once = Allowance()
        for call in blocked.denied:
            if (lasting | had_once).covers(call, *place):
                self._person.tell(
                    f"The agent denied {show_call(call)} although it is allowed here. Look for a "
                    "deny rule in the agent's own settings, which wins."
                )
                continue
            if not (for_good | once | self._refused).covers(call, *place):
                decision = await self._person.decide(blocked, call, lasting | for_good)
                if decision.for_good:
                    await self._grant(blocked, decision.for_good)
                for_good, once = for_good | decision.for_good, once | decision.once
            if (lasting | for_good | once).covers(call, *place):
                approved.append(call)
            else:
                self._refused |= Allowance(calls=(call,))
        return approved, for_good, once

    async def _grant(self, blocked: TurnRecord, allowance: Allowance) -> None:
        if await self._approvals.grant(self._backend.source, blocked, allowance):
            self._person.tell("Granted to this job. `mcp-cron allow --list` shows it.")
        else:
            self._person.tell(NOT_GRANTED)

    async def _go_on(
        self,
        turn: RunningTurn,
        afresh: Plan,
        launch: StartTurn,
        conversation: str | None,
        reply: str,
    ) -> TurnEnding:
        if conversation:
            event = turn.event.copy()
            event["reply"] = reply
            ending = await launch(self._continuing(afresh, event, conversation))
            if not ending.reported.conversation_gone:
                return ending
        self._person.tell("There is no conversation to continue, so the job starts again.")
        return await launch(afresh)

    def _counting(self, turn: RunningTurn, plan: Plan) -> Plan:
        """Have the usage and steps of this launch added to those of the earlier ones."""

        def on_report(launched: Plan, reported: AgentReport) -> None:
            details = turn.leases[0].details
            if details.usage:
                self._usage = self._usage.plus(details.usage) if self._usage else details.usage
            for step in details.steps:
                self._steps.add(step)
            # An attempt's usage is counted once, so a renewal must not carry a part of it.
            turn.add_details(usage=None)
            if plan.on_report:
                plan.on_report(launched, reported)

        return replace(plan, on_report=on_report)
