"""A connection to one MCP server, through the official SDK. Slow to import, so `mcp_server` uses a thread."""

import contextlib
import logging
import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any, TextIO

import httpx2
import msgspec
from mcp import Client, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, UserAuth
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from nexforge.agent.extensions.mcp_sign_in import auth_for
from nexforge.base.errors import SignInNeeded
from nexforge.base.wording import t
from nexforge.config.keys import MASK, expanded
from nexforge.config.places import Places
from nexforge.config.settings import McpServer
from nexforge.system.connection import route_to
from nexforge.system.programs import find_program
from nexforge.tools.tool import ToolError
from nexforge.version import __version__

MAX_PAGES = 100

# Its tracebacks would land on the screen. Each failure reaches the user as a notice instead.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class McpConnection:
    """An open session with one MCP server."""

    def __init__(self, client: Client, auth: UserAuth | None) -> None:
        self._client, self._auth = client, auth

    async def tools(self) -> list[tuple[str, str, dict[str, Any]]]:
        found: list[types.Tool] = []
        cursor = None
        for _ in range(MAX_PAGES if self._client.server_capabilities.tools else 0):
            page = await self._client.list_tools(cursor=cursor)
            found += page.tools
            if not (cursor := page.next_cursor):
                break
        return [(tool.name, tool.description or "", tool.input_schema) for tool in found]

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        """Raises `ConnectionError` when the server is gone, and `SignInNeeded` when the sign-in has run out."""
        try:
            result = await self._client.call_tool(name, arguments)
        except AuthorizationRequiredError:
            raise SignInNeeded from None
        except OAuthError as error:
            raise ToolError(str(error)) from None
        except MCPError as error:
            if error.code == types.CONNECTION_CLOSED or "session terminated" in str(error).lower():
                raise ConnectionError(str(error)) from None
            raise ToolError(str(error)) from None
        text = "\n".join(map(_text_of, result.content))
        if not text.strip() and result.structured_content is not None:
            text = msgspec.json.encode(result.structured_content).decode()
        if self._auth and (tokens := await self._auth.get_tokens()):
            text = text.replace(tokens.access_token, MASK)
        if result.is_error:
            raise ToolError(text)
        return text if text.strip() else "Done, with no output."


@contextlib.asynccontextmanager
async def connected(
    server: McpServer, places: Places, environment: Mapping[str, str], errors: TextIO, tools_changed: Callable[[], None]
) -> AsyncIterator[McpConnection]:
    async def on_message(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            tools_changed()

    async with contextlib.AsyncExitStack() as stack:
        auth = auth_for(server, places)
        if url := expanded(server.url):
            headers = {name: expanded(value) for name, value in server.headers.items()}
            http = httpx2.AsyncClient(headers=headers, auth=auth, timeout=None, **route_to(url))
            await stack.enter_async_context(http)
            transport = streamable_http_client(url, http_client=http, max_sse_event_size=50_000_000)
        else:
            variables = {**environment, **{name: expanded(value) for name, value in server.env.items()}}
            program, *words = _command_of(server, variables.get("PATH"), places.project)
            transport = stdio_client(
                StdioServerParameters(command=program, args=words, env=variables, cwd=places.project), errors
            )
        identity = types.Implementation(name="nexforge", version=__version__)
        client = Client(transport, message_handler=on_message, client_info=identity, cache=None)
        try:
            yield McpConnection(await stack.enter_async_context(client), auth)
        except* AuthorizationRequiredError:
            raise SignInNeeded from None


def _command_of(server: McpServer, path: str | None, project: Path) -> list[str]:
    """People also type the whole command line as `command`."""

    def found(program: str) -> str | None:
        if Path(program).name != program:  # from the project, which under an editor is not the current folder
            return find_program(project / program)
        return program if shutil.which(program, path=path) else None

    command = expanded(server.command)
    words = [command] if found(command) else shlex.split(command, posix=sys.platform != "win32")
    words = [_with_home(word) for word in (*words, *server.args)]
    if not (program := found(words[0])):
        raise FileNotFoundError(t("mcp.no_program", program=words[0]))
    return [program, *map(expanded, words[1:])]


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
    return f"[{getattr(block, 'mime_type', 'binary data')}, not shown]"


def _with_home(word: str) -> str:
    return str(Path(word).expanduser()) if word.startswith("~/") else word
