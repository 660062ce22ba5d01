"""What a run keeps of its turn, in one form for every agent."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, with_config
from typing_extensions import TypedDict

from mcp_cron.agenda.fields import MOST_DOLLARS, MOST_TOKENS, STORED, Dollars, Tokens
from mcp_cron.agenda.limits import RESULT_BYTES
from mcp_cron.agenda.reasons import Reason, because
from mcp_cron.text import cut

STEPS_BYTES = 1024 * 1024  # as JSON


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """What a turn used, as its agent reported it."""

    model: str | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cost_usd: Dollars | None = None

    def plus(self, later: "Usage") -> "Usage":
        """The sum of two usages, with the later one's model."""

        def added(name: str, most: int) -> Any:
            known = [it for it in (getattr(self, name), getattr(later, name)) if it is not None]
            return min(sum(known), most) if known else None

        return Usage(
            model=later.model or self.model,
            input_tokens=added("input_tokens", MOST_TOKENS),
            output_tokens=added("output_tokens", MOST_TOKENS),
            cost_usd=added("cost_usd", MOST_DOLLARS),
        )


class Conversation(TypedDict):
    agent: str
    id: str


class Denied(TypedDict):
    """A call that the host refused. A shell command is `input["command"]` with every agent."""

    tool: str
    input: dict[str, Any] | None  # None if the host did not say, or it is too long to keep


class OwnReport(TypedDict):
    """An ending that a runner's turn gave to `ack_event`."""

    number: int  # it counts the calls, so that a repeated ending is known to be new
    outcome: str
    result: str | None


class Step(TypedDict):
    """The model's message, a call with its input as JSON, or that call's result or error."""

    kind: Literal["message", "call", "result", "error", "omitted"]
    tool: str | None
    text: str


@with_config(STORED)
@dataclass(frozen=True, slots=True)
class CheckResult:
    """What a check said. With a `digest`, a yes counts only if it differs from the last one."""

    answer: Literal["yes", "no", "unknown", "error"]
    text: str  # its output if the answer is yes, and otherwise why not
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class TurnDetails:
    """What a program tells of one attempt, beside the arguments of `ack_event`."""

    log: str | None = None  # the file that holds the turn's output
    usage: Usage | None = None  # told once the turn has ended, and for one event of a batch
    conversation: Conversation | None = None
    afresh: bool = False  # there was one to continue, and it is gone
    denied: tuple[Denied, ...] = ()
    approved: tuple[Denied, ...] = ()  # the calls that a person approved for this turn
    branch: str | None = None
    worktree: str | None = None
    base: str | None = None
    base_branch: str | None = None
    changed: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    check: CheckResult | None = None  # told with `working`, before the turn
    outage: str | None = None  # with `release`: why its agent cannot work, whatever the job
    put_off: str | None = None  # with `release`: what else the turn has to wait for
    quiet: bool = False  # it is done, and has nothing to tell
    cautions: tuple[str, ...] = ()  # what went wrong beside the outcome
    memory: str | None = None  # unlike the argument of `ack_event`, it can be empty

    @property
    def excuse(self) -> Reason | None:
        """Why a release is no fault of the job, if it is none. That claim counts as no attempt."""
        if self.outage:
            return because("outage", cut(self.outage, RESULT_BYTES))
        return because("put_off", cut(self.put_off, RESULT_BYTES)) if self.put_off else None

    @property
    def shows_work(self) -> bool:
        """Whether the turn got as far as calling a tool or spending something."""
        has_spent = bool(self.usage and (self.usage.cost_usd or self.usage.output_tokens))
        return has_spent or any(step["kind"] == "call" for step in self.steps)


NO_DETAILS = TurnDetails()


def describe_call(call: Denied) -> str:
    """A call as its tool's name and its input in JSON."""
    return f"{call['tool']} {json.dumps(call['input'])}"
