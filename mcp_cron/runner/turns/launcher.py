"""Running one turn's program, from a plan to what came of it."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import anyio.lowlevel

from mcp_cron.agenda.turn_records import Conversation, Step, Usage
from mcp_cron.agents import headless
from mcp_cron.agents.headless import TurnOptions
from mcp_cron.config import Profile
from mcp_cron.install.launch import TOKEN_VARIABLE
from mcp_cron.protocol import (
    EVENT_ID_VARIABLE,
    IDENTITY_VARIABLE,
    JOB_ID_VARIABLE,
    STORE_VARIABLE,
    TURN_IN_TOKEN,
)
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.credentials import inherited_by_turns
from mcp_cron.runner.profiles import profile_name
from mcp_cron.runner.turns import memory
from mcp_cron.runner.turns.concluding import conclude
from mcp_cron.runner.turns.logs import Log
from mcp_cron.runner.turns.process import Process, Watchdog, started
from mcp_cron.runner.turns.programs import MODEL_VARIABLE, Output, Program, agent_of, program_name
from mcp_cron.runs.verdict import Failure
from mcp_cron.service.replies import EventView
from mcp_cron.timing.durations import describe_duration, parse_duration
from mcp_cron.worker.tasks import alongside
from mcp_cron.worker.turn import RELEASE, Report, RunningTurn

# These are the runner's own. They would mislead a server in the turn, or hold a secret.
NOT_PASSED_ON = (STORE_VARIABLE, "MCP_CRON_WORKSPACE", "MCP_CRON_NOTIFY", MODEL_VARIABLE)
# `claude --bare` sets this for its children. A turn that had it would have no login and no servers.
BARE_VARIABLE = "CLAUDE_CODE_SIMPLE"
KILLED_STATUSES = (-9, 128 + 9)  # by SIGKILL, as the system and as a shell reports it
KILLED = "The turn was killed from outside. Most often, that is because the memory ran out."
OUTAGE_SECONDS = 45  # an agent may get over a shorter one without losing its work
OUTAGE_POLL_SECONDS = 5


class Timeout(NamedTuple):
    """How long a turn may take, and the words for what set that."""

    length: timedelta
    set_by: str


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How a turn is to run. A step before the turn may `replace` any part."""

    profile: Profile
    folder: Path
    messages: list[str]  # one for each event
    timeout: Timeout
    options: TurnOptions  # the model, the environment, a conversation to continue, and so on
    earlier_usage: Usage | None = None  # as that conversation's last turn reported it
    on_report: Callable[["Plan", headless.AgentReport], None] | None = None  # however the turn ends


class TurnEnding(NamedTuple):
    """What a turn came to: the report for the store, and what its output said."""

    report: Report
    reported: headless.AgentReport  # by the program's output


class Launcher:
    """Plans a turn from its profile, and runs its program."""

    def __init__(
        self,
        backend: Backend,
        watchdog: Watchdog,
        timeout: timedelta,
        on_step: Callable[[Step], None],
    ) -> None:
        self._on_step = on_step
        self._watchdog = watchdog
        self._backend = backend
        self._timeout = Timeout(timeout, "--timeout")

    def plan(self, turn: RunningTurn, profile: Profile, folder: Path) -> Plan:
        """The plan for a turn under this profile, in this folder."""
        event = turn.event
        model = event.get("model") or profile.model
        env = environment_for(event, {**profile.env, **self._backend.environment})
        if self._backend.url and profile.agent:
            token = env.get(TOKEN_VARIABLE, "").strip()
            env[TOKEN_VARIABLE] = f"{token}{TURN_IN_TOKEN}{event['event_id']}"
        return Plan(
            profile=profile,
            folder=folder,
            messages=[lease.event["message"] or "" for lease in turn.leases],
            timeout=self._timeout_for(event, profile),
            options=TurnOptions(
                profile.args,
                model,
                env=env,
                rules=profile.rules,
                has_allow_table=bool(profile.allow),
            ),
        )

    def _timeout_for(self, event: EventView, profile: Profile) -> Timeout:
        longest = self._timeout
        if profile.timeout:
            longest = Timeout(profile.timeout, f"the timeout of the profile {profile_name(event)}")
        if (own := event.get("timeout")) and parse_duration(own) < longest.length:
            return Timeout(parse_duration(own), "the job's timeout")
        return longest

    async def run(
        self, turn: RunningTurn, plan: Plan, on_start: Callable[[], Awaitable[None]]
    ) -> TurnEnding:
        """Run the plan's program. However this ends, the turn's details have what it said."""
        if plan.profile.agent:
            return await self._run(turn, plan, on_start, None)
        with memory.memory_file(turn.event.get("memory")) as file:
            return await self._run(turn, plan, on_start, file)

    async def _run(
        self,
        turn: RunningTurn,
        plan: Plan,
        on_start: Callable[[], Awaitable[None]],
        file: Path | None,
    ) -> TurnEnding:
        env = {**plan.options.env, "PWD": str(plan.folder)}  # some hosts trust it over the real one
        env |= {memory.VARIABLE: str(file)} if file else {}
        program = Program.of(plan.profile, replace(plan.options, env=env, folder=plan.folder))
        message = "\n\n".join(plan.messages)
        prompts = [it.event["prompt"] for it in turn.leases if it.event["prompt"] in message]
        text = program.input_for(message, "\n".join(prompts))
        output, name = None, program_name(plan.profile)
        try:
            with ExitStack() as stack:
                async with started(
                    program.words, plan.folder, program.env, self._watchdog, name
                ) as process:
                    log = stack.enter_context(closing(Log(self._backend.folder, turn.event)))
                    output = program.output
                    output.watch(self._on_step)
                    process.communicate(text, output.on_stdout, output.on_stderr, log.write)
                    turn.add_details(log=log.path)
                    await on_start()
                    in_time = await _wait(process, output, plan.timeout.length.total_seconds())
        finally:
            turn.add_cautions(*program.clean_up())
            if output:
                reported = _with_whole_usage(plan, output.report(process.exit_code))
                _add_details(turn, plan, reported)
                if plan.on_report:
                    plan.on_report(plan, reported)
        if process.ended_by_watchdog and process.exit_code != 0:
            turn.released_because = "the runner was frozen"
            return TurnEnding(RELEASE, reported)
        seen = reported.seen
        if not in_time:
            limit = f"{describe_duration(plan.timeout.length)} ({plan.timeout.set_by})"
            ending = f"The turn timed out after {limit}.\n{output.stderr}"
            seen = replace(seen, failure=Failure(ending.rstrip()))
        elif process.exit_code != 0:
            if process.exit_code in KILLED_STATUSES:
                turn.add_cautions(KILLED)
            # At a shutdown, the turn may get the signal before the runner does.
            await anyio.lowlevel.checkpoint()
        if file:
            seen = replace(seen, memory_file=memory.left_in(file, turn.event.get("memory")))
        return TurnEnding(await conclude(turn, seen), reported)


async def _wait(process: Process, output: Output, seconds: float) -> bool:
    """Whether it exits in time. Some agents would wait out an outage, which is not waited for."""

    async def give_up_on_an_outage() -> None:
        looks = 0
        while looks * OUTAGE_POLL_SECONDS < OUTAGE_SECONDS:
            await anyio.sleep(OUTAGE_POLL_SECONDS)
            looks = looks + 1 if output.has_outage() else 0
        waiting.cancel()

    with anyio.CancelScope() as waiting:
        async with alongside(give_up_on_an_outage):
            return await process.wait(seconds)
    return False


def environment_for(event: EventView, variables: Mapping[str, str]) -> dict[str, str]:
    """The environment of a turn or a check: the runner's, these variables, and its ids."""
    own = inherited_by_turns(variables.get(STORE_VARIABLE))
    left_out = (*NOT_PASSED_ON, BARE_VARIABLE)
    inherited = {name: value for name, value in own.items() if name not in left_out}
    return {
        **inherited,
        **variables,
        EVENT_ID_VARIABLE: event["event_id"],
        JOB_ID_VARIABLE: event["job_id"],
        IDENTITY_VARIABLE: event["identity"],
    }


def _with_whole_usage(plan: Plan, reported: headless.AgentReport) -> headless.AgentReport:
    """The report with the usage from the agent's own files, if it keeps any.

    They also have its subagents, and a turn that did not end.
    """
    agent, conversation = agent_of(plan.profile), reported.conversation
    used = agent.used_so_far(conversation, plan.profile.env) if agent and conversation else None
    return replace(reported, usage=used) if used else reported


def _add_details(turn: RunningTurn, plan: Plan, reported: headless.AgentReport) -> None:
    agent = plan.profile.agent
    turn.add_details(
        usage=reported.usage_since(plan.earlier_usage),
        conversation=Conversation(agent=agent, id=reported.conversation)
        if agent and reported.conversation
        else None,
        denied=tuple(reported.denied),
        steps=tuple(reported.steps),
    )
