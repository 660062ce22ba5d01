"""The floor: a server on the same SDK, with one tool that does nothing."""

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


async def list_tools(_ctx, _params):
    return types.ListToolsResult(tools=[types.Tool(name="idle", input_schema={"type": "object"})])


async def call_tool(_ctx, _params):
    return types.CallToolResult(content=[types.TextContent(text="{}")], structured_content={})


async def serve():
    server = Server("empty", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


anyio.run(serve)
