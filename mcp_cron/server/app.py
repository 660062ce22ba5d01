"""The MCP server, whatever the transport."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import mcp_types as types
from anyio import create_task_group
from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_cron.agenda.arguments import AckEvent, Arguments, ClaimEvents
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.limits import NAME_CHARACTERS
from mcp_cron.agents.wake.delivered import with_delivered_turn
from mcp_cron.dashboard import APP_URI, APPS_EXTENSION, DATA_URI
from mcp_cron.errors import CronError
from mcp_cron.protocol import (
    CAPABILITIES_META,
    CONSUMER_META,
    DETAILS_META,
    LOG_META,
    RUNNER_META,
    THREAD_META,
    TURN_META,
    WHOLE_INBOX_META,
)
from mcp_cron.server.claims import ClaimTasks, claim, wants_task
from mcp_cron.server.concurrency_limits import Streams, in_lane
from mcp_cron.server.events import Events
from mcp_cron.server.notices import add_notices
from mcp_cron.server.subscriptions import RESOURCES, Context, Subscriptions, contents, listen
from mcp_cron.server.tools import INSTRUCTIONS, RUN_DUE, TOOLS, Tool, takes_type_lists, tool_list
from mcp_cron.service.presence import read_capabilities
from mcp_cron.service.scheduler import Scheduler
from mcp_cron.service.short_ids import short_ids, with_whole_ids
from mcp_cron.service.turn_details import read_details
from mcp_cron.text import cut, quoted
from mcp_cron.timing.zones import machine_zone

RUN_DUE_PROMPT = types.Prompt(
    name="run_due", title="Run what is due", description="Do the scheduled work that is waiting."
)
OLDER_RESOURCE_NOT_FOUND = -32002  # the code before protocol 2026-07-28
STREAMING_METHODS = frozenset({"subscriptions/listen", "events/stream"})


class CronServer:
    """Answers MCP requests from the service.

    The transport says who is calling, and how many streams an identity may keep open.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        caller_of: Callable[[Context], Caller],
        max_streams: int | None = None,
    ) -> None:
        self._scheduler = scheduler
        self._service = scheduler.service
        self._caller_of = caller_of
        self.streams = Streams(max_streams)
        # Unlike `MCPServer`, the low-level one lets us refuse unknown arguments and serve
        # `resources/subscribe`. Its default of never caching a result is the right one here.
        self.mcp: Server[Any] = Server(
            "mcp-cron",
            version=version("mcp-cron"),
            instructions=INSTRUCTIONS,
            lifespan=lambda _: self.connection(),
            get_tool_input_schema=lambda _: None,  # no argument is mirrored in a header
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_resource_templates,
            on_read_resource=self._read_resource,
            on_subscribe_resource=self._subscribe,
            on_unsubscribe_resource=self._unsubscribe,
            on_subscriptions_listen=self._listen,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
        )
        Events(scheduler, self.streams, self._caller).add_to(self.mcp)
        add_notices(self.mcp, self._service, self._caller)
        self._tasks = ClaimTasks(self._service, self._caller)
        self._tasks.add_to(self.mcp)
        self.mcp.extensions[APPS_EXTENSION] = {}
        self.mcp.middleware.extend([self._count_streams, _lists_never_change])

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Subscriptions]:
        """What lasts as long as one client's connection. Handlers get it as `lifespan_context`."""
        async with create_task_group() as tasks:
            yield Subscriptions(self._scheduler, self.streams, tasks)
            tasks.cancel_scope.cancel()

    async def _count_streams(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method not in STREAMING_METHODS:
            return await call_next(ctx)
        with _as_protocol_error(), self.streams.holding(self._caller_of(ctx).identity):
            return await call_next(ctx)

    def _caller(self, ctx: Context) -> Caller:
        caller = replace(
            self._caller_of(ctx),
            runner=_meta(ctx).get(RUNNER_META) is True,
            capabilities=read_capabilities(_meta(ctx).get(CAPABILITIES_META)),
            client=_client_name(ctx),
        )
        if isinstance(turn := _meta(ctx).get(TURN_META), str):
            caller = replace(caller, in_scheduled_turn=True, turn=caller.turn or turn)
        if caller.local and isinstance(thread := _meta(ctx).get(THREAD_META), str):
            caller = replace(caller, conversation=thread)
        if caller.runner or _meta(ctx).get(CONSUMER_META) is True:
            self._service.presence.heard_from(caller)
        return caller

    async def _list_tools(self, ctx: Context, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tool_list(nullable=takes_type_lists(_client_name(ctx))))

    async def _call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> Any:
        if (tool := TOOLS.get(params.name)) is None:
            message = f"Unknown tool {quoted(params.name)}. The tools are {', '.join(TOOLS)}."
            raise MCPError(types.INVALID_PARAMS, message)
        caller = self._caller(ctx)
        try:
            caller = with_delivered_turn(caller)
            request = tool.arguments.parse(params.arguments or {})
            if short_ids(request):
                request = await in_lane(
                    caller.identity, with_whole_ids, self._service, caller, request
                )
            if isinstance(request, ClaimEvents) and wants_task(ctx, caller, request):
                return await in_lane(caller.identity, self._tasks.create, caller, request)
            reply = await self._use(ctx, caller, tool, request)
        except CronError as error:
            why = refusal_text(error, caller)
            if caller.local and caller.shows_the_user:
                why = await in_lane(caller.identity, self._refusal_here, error, caller)
            return types.CallToolResult(content=[types.TextContent(text=why)], is_error=True)
        # Some hosts show the model only the one, and some only the other.
        text = types.TextContent(text=tool.as_text(reply))
        return types.CallToolResult(content=[text], structured_content=reply)

    def _refusal_here(self, error: CronError, caller: Caller) -> str:
        """Word a refusal for this machine's user, who may have nothing but a chat app."""
        if not self._service.reader_for(caller).has_only_chat:
            return refusal_text(error, caller)
        why = refusal_text(CronError(error.code, error.in_chat), caller)
        due = "" if error.may_pass else self._service.due_work(caller)
        return f"{why}\n\n{due}" if due else why

    async def _use(
        self, ctx: Context, caller: Caller, tool: Tool, request: Arguments
    ) -> Mapping[str, Any]:
        if isinstance(request, ClaimEvents):
            return await claim(self._scheduler, self.streams, caller, request)
        if isinstance(request, AckEvent):
            meta = _meta(ctx)
            told = read_details(meta.get(DETAILS_META) or {"log": meta.get(LOG_META)})
            return await in_lane(caller.identity, self._service.ack, caller, request, told)
        return await in_lane(caller.identity, tool.use_case, self._service, caller, request)

    async def _list_resources(self, _ctx: Context, _params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=list(RESOURCES.values()))

    async def _list_resource_templates(
        self, _ctx: Context, _params: object
    ) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def _read_resource(
        self, ctx: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if params.uri.startswith(DATA_URI) or params.uri == APP_URI:
            from mcp_cron.dashboard import mcp_app

            if mcp_app.has(params.uri):
                caller = self._caller(ctx)
                asked = self._service, caller, ctx.request, params.uri
                return await in_lane(caller.identity, mcp_app.read, *asked)
        uri, caller = _known(ctx, params.uri), self._caller(ctx)
        whole = _meta(ctx).get(WHOLE_INBOX_META) is True
        with _as_protocol_error():
            shown = await in_lane(caller.identity, contents, uri, self._service, caller, whole)
        text = json.dumps(shown, ensure_ascii=False)
        resource = types.TextResourceContents(uri=uri, mime_type="application/json", text=text)
        return types.ReadResourceResult(contents=[resource])

    async def _subscribe(
        self, ctx: Context, params: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        uri, send = _known(ctx, params.uri), ctx.session.send_resource_updated
        with _as_protocol_error():
            await _subscriptions(ctx).add(self._caller(ctx), uri, send)
        return types.EmptyResult()

    async def _unsubscribe(
        self, ctx: Context, params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        _subscriptions(ctx).remove(params.uri)
        return types.EmptyResult()

    async def _listen(
        self, ctx: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        wanted = params.notifications.resource_subscriptions or ()
        known = [uri for uri in wanted if uri in RESOURCES]
        return await listen(self._scheduler, self.streams, ctx, self._caller(ctx), known)

    async def _list_prompts(self, _ctx: Context, _params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[RUN_DUE_PROMPT])

    async def _get_prompt(
        self, _ctx: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if params.name != RUN_DUE_PROMPT.name:
            raise MCPError(types.INVALID_PARAMS, f"Unknown prompt {quoted(params.name)}.")
        message = types.PromptMessage(role="user", content=types.TextContent(text=RUN_DUE))
        return types.GetPromptResult(description=RUN_DUE_PROMPT.description, messages=[message])


async def _lists_never_change(ctx: Context, call_next: CallNext) -> HandlerResult:
    """Tell clients that no list of tools, prompts or resources ever changes.

    The SDK promises such notifications of any server that can be listened to, and a host would keep
    a stream open for them.
    """
    result = await call_next(ctx)
    if ctx.method == "server/discover" and isinstance(result, dict):
        for kind in ("tools", "prompts", "resources"):
            result["capabilities"][kind]["listChanged"] = False
    return result


@contextmanager
def _as_protocol_error() -> Iterator[None]:
    try:
        yield
    except CronError as error:
        raise MCPError(types.INTERNAL_ERROR, str(error)) from None


def _subscriptions(ctx: Context) -> Subscriptions:
    subscriptions: Subscriptions = ctx.lifespan_context
    return subscriptions


def _client_name(ctx: Context) -> str | None:
    client = ctx.session.client_params
    return cut(client.client_info.name, NAME_CHARACTERS) if client else None


def _meta(ctx: Context) -> Mapping[str, Any]:
    return ctx.meta or {}


def _known(ctx: Context, uri: str) -> str:
    if uri not in RESOURCES:
        modern = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
        code = types.INVALID_PARAMS if modern else OLDER_RESOURCE_NOT_FOUND
        raise MCPError(code, f"Unknown resource {quoted(uri)}.", {"uri": uri})
    return uri


def refusal_text(error: CronError, caller: Caller) -> str:
    """Word a refusal for a model, which may not know the user's time zone."""
    if "`timezone`" not in error.message:
        return str(error)
    zone = machine_zone() if caller.local else None
    if zone:
        return f"{error} This machine's zone is {zone.key}."
    return f"{error} Ask the user for their zone if it is unknown."
