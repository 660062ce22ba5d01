"""The ten tools, as a model sees them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import mcp_types as types
from pydantic import TypeAdapter

from mcp_cron.agenda import arguments
from mcp_cron.agenda.arguments import Arguments, Options
from mcp_cron.agenda.caller import Caller
from mcp_cron.dashboard import APP_URI
from mcp_cron.service import replies
from mcp_cron.service.service import Service

Schema = dict[str, Any]
INSTRUCTIONS = """\
mcp-cron brings a prompt back as an agent's turn later, also after this conversation has ended.
Use schedule_cron for calendar times ("every weekday at 9"), schedule_timer for "in 20 minutes", \
"tomorrow at 3" or "every 90 minutes", and schedule_trigger for a file change, a webhook or \
another job. For "remind me", add profile=reminder: the prompt itself is then sent to the user, \
and no model runs. To have a job's results sent, set notify_on=all. Use durable=true unless told \
otherwise. Write the prompt so that it stands alone. Tell the user the next run and any warnings. \
list_runs shows what came of each run.
A message that begins [Scheduled] is such a job falling due: do it, and do not schedule it again. \
The mcp-cron service or an open chat runs each job, and a warning says if neither can. If you \
call claim_events, do each event under your usual permissions and report with ack_event."""
RUN_DUE = """\
Run my scheduled work that is waiting. Call claim_events. For the event that it returns, do what \
its `message` says, then call ack_event with its event_id, a short result, and the outcome: done, \
failed, or blocked if a permission was denied. Repeat until claim_events returns no events, then \
tell me what you did."""
# Claude Code shows its model no result of more than 50,000 characters, unless the tool asks for
# more. It grants up to 500,000.
LONG_RESULT_CHARACTERS = 40_000
LONGEST_RESULT = {"anthropic/maxResultSizeChars": 500_000}
IN_THE_MESSAGE = ("prompt", "payload", "previous_result", "memory", "checkpoint")
# How the names begin of Claude Desktop's two clients and of Cursor's. Given a list of types, the
# first drops an argument's choices, and the second refuses every value.
ONE_TYPE_CLIENTS = ("claude-ai", "local-agent-mode", "cursor")


def takes_type_lists(client: str | None) -> bool:
    """Whether the client of this name can be told that an optional argument may be null."""
    return not (client or "").lower().startswith(ONE_TYPE_CLIENTS)


def input_schema(
    arguments: type[Arguments], *, explain_options: bool, nullable: bool = True
) -> Schema:
    """The schema of a tool's arguments.

    Flat scalars: the required ones, then the tool's own, then the options that tools share.
    """
    schema = arguments.model_json_schema()
    required = schema.get("required", [])

    def rank(name: str) -> tuple[bool, bool]:
        return name not in required, name in (*Options.model_fields, "repeated_time")

    properties = {}
    for name in sorted(schema["properties"], key=rank):
        field = schema["properties"][name]
        field = field.pop("anyOf", [{}])[0] | field
        # No model needs to be told that a count is positive.
        unwanted = {"title", "minimum"} | ({"default"} if field.get("default") is None else set())
        if name in Options.model_fields and not explain_options:
            unwanted.add("description")
        field = {key: value for key, value in field.items() if key not in unwanted}
        properties[name] = _nullable(field) if nullable and name not in required else field
    flat = {"type": "object", "properties": properties, "additionalProperties": False}
    return flat | {"required": required} if required else flat


def _nullable(field: Schema) -> Schema:
    """Let a field be null too.

    OpenAI's strict mode makes every argument required, so null is how a model leaves one out.
    A list of types is half the size of `anyOf`.
    """
    choices = {"enum": [*field["enum"], None]} if "enum" in field else {}
    return field | choices | {"type": [field["type"], "null"]}


@cache
def output_schema(reply: type) -> Schema:
    """The schema of a reply, with no references and no titles."""
    schema = TypeAdapter(reply).json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        return {key: inlined(value) for key, value in node.items() if key != "title"}

    whole: Schema = inlined(schema)
    return whole


def _as_json(reply: Mapping[str, Any]) -> str:
    return json.dumps(reply, ensure_ascii=False)


def _claimed_as_text(reply: Mapping[str, Any]) -> str:
    """The text of a reply to `claim_events`.

    An event has its long texts twice, since `message` quotes them. A long reply's text keeps
    only `message`; its structured content is whole.
    """
    if len(text := _as_json(reply)) <= LONG_RESULT_CHARACTERS:
        return text
    events = [
        event | {name: "<in message>" for name in IN_THE_MESSAGE if event.get(name)}
        for event in reply["events"]
    ]
    return _as_json({**reply, "events": events})


def _hints(*, destructive: bool, idempotent: bool, open_world: bool) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=False,
        destructive_hint=destructive,
        idempotent_hint=idempotent,
        open_world_hint=open_world,
    )


READS = types.ToolAnnotations(
    read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """One tool: how a model sees it, and the service's method that does it."""

    name: str
    title: str
    description: str
    arguments: type[arguments.Arguments]
    reply: type
    use_case: Callable[[Service, Caller, Any], Mapping[str, Any]]
    # Whatever causes future turns is open-world: some hosts run other tools unasked.
    hints: types.ToolAnnotations
    meta: Mapping[str, object] = field(default_factory=dict)
    as_text: Callable[[Mapping[str, Any]], str] = _as_json

    def definition(self, *, nullable: bool = True) -> types.Tool:
        """The tool as it is listed. Null is taken for an optional argument, `nullable` or not."""
        explains = self.name == "schedule_cron"
        return types.Tool(
            name=self.name,
            title=self.title,
            description=self.description,
            input_schema=input_schema(self.arguments, explain_options=explains, nullable=nullable),
            output_schema=output_schema(self.reply),
            annotations=self.hints,
            # Or Claude Code hides the tool behind a search.
            _meta={"anthropic/alwaysLoad": True, **self.meta},
        )


TOOLS = {
    tool.name: tool
    for tool in (
        Tool(
            name="schedule_cron",
            title="Schedule by the calendar",
            description="Have an agent do a prompt at calendar times, like every weekday at 9. "
            "Most jobs need no option. A job runs in this project, if any: only the user can "
            "choose another, or grant permissions. Pass on the reply's warnings.",
            arguments=arguments.ScheduleCron,
            reply=replies.Scheduled,
            use_case=Service.schedule,
            hints=_hints(destructive=False, idempotent=True, open_world=True),
        ),
        Tool(
            name="schedule_timer",
            title="Set a timer",
            description="Have an agent do a prompt once (at or after), at an interval (every), or "
            "by a rule that cron cannot say (rrule). For 'remind me', set profile=reminder and "
            "write the prompt to the user. Options as in schedule_cron.",
            arguments=arguments.ScheduleTimer,
            reply=replies.Scheduled,
            use_case=Service.schedule,
            hints=_hints(destructive=False, idempotent=False, open_world=True),
        ),
        Tool(
            name="schedule_trigger",
            title="Set a trigger",
            description="Have an agent do a prompt whenever a file changes, a webhook is called "
            "or another job is done. update_cron sets other options.",
            arguments=arguments.ScheduleTrigger,
            reply=replies.Scheduled,
            use_case=Service.schedule,
            hints=_hints(destructive=False, idempotent=True, open_world=True),
        ),
        Tool(
            name="list_cron",
            title="List jobs",
            description="List all jobs, and the available profiles, checks and channels. With "
            "since or until (tomorrow, 7d) and timezone: what is due then.",
            arguments=arguments.ListCron,
            reply=replies.JobPage,
            use_case=Service.list_jobs,
            hints=READS,
            meta={"ui": {"resourceUri": APP_URI}},  # shown beside the result, with MCP Apps
        ),
        Tool(
            name="cancel_cron",
            title="Cancel a job",
            description="Delete a job and its waiting runs. update_cron pauses one.",
            arguments=arguments.CancelCron,
            reply=replies.Cancelled,
            use_case=Service.cancel,
            hints=_hints(destructive=True, idempotent=True, open_world=False),
        ),
        Tool(
            name="update_cron",
            title="Change a job",
            description="Pause, resume or edit a job. Give only what changes, as in the schedule "
            "tools. skip adds to the days off; skip=next drops one run.",
            arguments=arguments.UpdateCron,
            reply=replies.Updated,
            use_case=Service.update_one_or_all,
            hints=_hints(destructive=True, idempotent=False, open_world=True),
        ),
        Tool(
            name="fire_cron",
            title="Run now",
            description="Queue an extra run of a job now, or replay or answer a run.",
            arguments=arguments.FireCron,
            reply=replies.Fired,
            use_case=Service.fire,
            hints=_hints(destructive=False, idempotent=False, open_world=True),
        ),
        Tool(
            name="claim_events",
            title="Take due work",
            description="For 'run what is due': take waiting work. Do each event's "
            "message, then call ack_event.",
            arguments=arguments.ClaimEvents,
            reply=replies.Claimed,
            use_case=Service.claim,
            hints=_hints(destructive=False, idempotent=False, open_world=True),
            meta=LONGEST_RESULT,
            as_text=_claimed_as_text,
        ),
        Tool(
            name="ack_event",
            title="Report on a run",
            description="Report what came of a claimed event or a [Scheduled] turn.",
            arguments=arguments.AckEvent,
            reply=replies.Acknowledged,
            use_case=Service.ack,
            hints=_hints(destructive=False, idempotent=True, open_world=False),
        ),
        Tool(
            name="list_runs",
            title="List runs",
            description="Show what ran, with results and cost, newest first. unread=true: what "
            "the user has not seen. status=problems: what went wrong.",
            arguments=arguments.ListRuns,
            reply=replies.RunPage,
            use_case=Service.list_runs,
            hints=READS,
        ),
    )
}


@cache
def tool_list(*, nullable: bool) -> list[types.Tool]:
    """Every tool as it is listed."""
    return [tool.definition(nullable=nullable) for tool in TOOLS.values()]
