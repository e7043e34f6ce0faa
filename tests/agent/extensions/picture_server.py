"""An MCP server whose tool gives a picture, and something that only claims to be one."""

from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Image

server = MCPServer("camera")


@server.tool(structured_output=False)
def shoot() -> list:
    return ["Here.", Image(data=Path("shot.png").read_bytes(), format="png"), Image(data=b"junk", format="png")]


server.run()
