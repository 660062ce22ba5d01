"""The server's side of a remote runner's notices."""

from collections.abc import Callable
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from mcp_cron import notices_wire as wire
from mcp_cron.core.caller import Caller
from mcp_cron.errors import CronError
from mcp_cron.server.concurrency_limits import in_lane
from mcp_cron.server.subscriptions import Context
from mcp_cron.service.notices import NoticeReport
from mcp_cron.service.service import Service


def add_notices(
    server: Server[Any], service: Service, caller_of: Callable[[Context], Caller]
) -> None:
    async def answer(ctx: Context, call: Callable[[Caller], Any]) -> wire.Answered:
        caller = caller_of(ctx)
        try:
            return wire.Answered(answer=await in_lane(caller.identity, call, caller))
        except CronError as error:
            code = types.INTERNAL_ERROR if error.may_pass else types.INVALID_PARAMS
            raise MCPError(code, str(error)) from None

    async def news(ctx: Context, params: wire.NewsParams) -> wire.Answered:
        return await answer(ctx, lambda caller: service.news(caller, params.since))

    async def report(ctx: Context, params: wire.ReportParams) -> wire.Answered:
        return await answer(
            ctx, lambda caller: service.report_notice(caller, NoticeReport.parse(params.report))
        )

    server.add_method(wire.NEWS, news)
    server.add_method(wire.REPORT, report)
