"""An MCP server on the official SDK: over stdio, or over HTTP on the port that it is given."""

import asyncio
import os
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("sample")


@server.tool()
def add(a: int, b: int) -> int:
    """The sum."""
    return a + b


@server.tool()
def read_file(name: str) -> str:
    """An environment variable, under a built-in tool's name."""
    return os.environ.get(name, "unset")


@server.tool()
async def stall() -> None:
    await asyncio.sleep(300)


@server.tool()
def crash() -> None:
    os._exit(1)


@server.tool()
async def unlock(ctx: Context) -> None:
    server.add_tool(lambda: "42", name="answer")
    await ctx.notify_tools_changed()


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
