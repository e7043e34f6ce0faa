"""A server's tools, as the model is offered them."""

import hashlib
import re
from typing import Any

from nexforge.agent.extensions.mcp_server import Listed, Server
from nexforge.base.text import clip
from nexforge.providers.tool_schemas import OUTSIDE_PREFIX, as_one_object
from nexforge.tools.tool import Access, Ask, Result, Tool, call_text
from nexforge.tools.workspace import Workspace

MAX_NAME, MAX_DESCRIPTION = 64, 2000


class McpTool(Tool, frozen=True):
    """A `Tool` that an MCP server runs."""

    offered_as: str
    listed: Listed

    @property
    def name(self) -> str:
        return self.offered_as

    @property
    def description(self) -> str:
        return clip(self.listed.description.strip(), MAX_DESCRIPTION)

    @property
    def parameters(self) -> dict[str, Any]:
        return as_one_object(self.listed.schema)

    def parse(self, given: dict[str, Any]) -> dict[str, Any]:
        """The server checks them."""
        return {"arguments": given}


def tools_of(server: Server, taken: set[str]) -> list[Tool]:
    """Those on its whitelist, if it has one. Their names are added to `taken`."""
    wanted = server.settings.tools
    return [_tool(server, each, taken) for each in server.tools if not wanted or each.name in wanted]


def _tool(server: Server, listed: Listed, taken: set[str]) -> Tool:
    whole = f"{OUTSIDE_PREFIX}{server.settings.name}__{listed.name}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", whole)
    if len(name) > MAX_NAME or name in taken or not whole.isascii():
        name = f"{name[: MAX_NAME - 7]}_{hashlib.sha256(f'{whole}{name in taken}'.encode()).hexdigest()[:6]}"
    taken.add(name)

    async def call(workspace: Workspace, arguments: dict[str, Any], *, ask: Ask) -> Result:
        if server.settings.require_approval:
            await ask("call", call_text(whole, arguments), whole)
        return await server.call(listed.name, arguments)

    return McpTool(call, Access.RUN, name, listed)
