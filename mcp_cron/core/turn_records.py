"""What a run keeps of its turn, in one form for every agent."""

from typing import Any, Literal

from typing_extensions import TypedDict


class Conversation(TypedDict):
    agent: str
    id: str


class Denied(TypedDict):
    """A call that the host refused. A shell command is `input["command"]` with every agent."""

    tool: str
    input: dict[str, Any] | None  # None if the host did not say, or it is too long to keep


class Step(TypedDict):
    """The model's message, a call with its input as JSON, or that call's result or error."""

    kind: Literal["message", "call", "result", "error", "omitted"]
    tool: str | None
    text: str
