"""A connection to one MCP server, through the official SDK. Slow to import, so `mcp_server` uses a thread."""

import asyncio
import base64
import contextlib
import logging
import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import httpx2
import msgspec
from mcp import Client, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, UserAuth
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import MCPError

from nexforge.agent.extensions.mcp_sign_in import auth_for
from nexforge.base.errors import SignInNeeded
from nexforge.base.images import Image, image_of
from nexforge.base.wording import t
from nexforge.config.keys import MASK, expanded
from nexforge.config.places import Places
from nexforge.config.settings import McpServer
from nexforge.system.connection import route_to
from nexforge.system.programs import find_program
from nexforge.tools.tool import Result, ToolError
from nexforge.version import __version__

MAX_PAGES = 100
MAX_IMAGES = 8  # of one result
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 60  # before a stream of changes that has ended is opened again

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

    async def call(self, name: str, arguments: dict[str, Any]) -> Result:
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
        text, images = await asyncio.to_thread(_read, result.content, name)
        if not text.strip() and result.structured_content is not None:
            text = msgspec.json.encode(result.structured_content).decode()
        if self._auth and (tokens := await self._auth.get_tokens()):
            text = text.replace(tokens.access_token, MASK)
        if result.is_error:
            raise ToolError(text)
        return Result(text if text.strip() else "Done, with no output.", images)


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
            await stack.enter_async_context(client)
            await stack.enter_async_context(_listening(client, tools_changed))
            yield McpConnection(client, auth)
        except* AuthorizationRequiredError:
            raise SignInNeeded from None


@contextlib.asynccontextmanager
async def _listening(client: Client, tools_changed: Callable[[], None]) -> AsyncIterator[None]:
    """From protocol 2026-07-28 on, a server tells of changes only on a stream that the client has opened."""

    async def listen() -> None:
        pause = FIRST_PAUSE_SECONDS
        with contextlib.suppress(ListenNotSupportedError, MCPError):  # a lost connection shows at the next call
            while True:
                with contextlib.suppress(SubscriptionLost, TimeoutError):
                    async with client.listen(tools_list_changed=True) as changes:
                        tools_changed()  # what changed while nobody listened is not told afterwards
                        async for _ in changes:
                            pause = FIRST_PAUSE_SECONDS
                            tools_changed()
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    tools = client.server_capabilities.tools
    listening = [asyncio.create_task(listen())] if tools and tools.list_changed else []
    try:
        yield
    finally:
        for task in listening:
            task.cancel()
        await asyncio.gather(*listening, return_exceptions=True)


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


def _read(blocks: Sequence[types.ContentBlock], tool: str) -> tuple[str, tuple[Image, ...]]:
    """The text says where each picture stands. Blocking."""
    texts: list[str] = []
    images: list[Image] = []
    for block in blocks:
        encoded = _picture_in(block)
        if not encoded or len(images) == MAX_IMAGES:
            texts.append(_text_of(block))
            continue
        try:
            image = image_of(f"picture {len(images) + 1} of {tool}", base64.b64decode(encoded))
        except ValueError as error:
            texts.append(f"[A picture that cannot be shown: {error}]")
        else:
            images.append(image)
            texts.append(f"[{image.name}: {image.size}]")
    return "\n".join(texts), tuple(images)


def _picture_in(block: types.ContentBlock) -> str:
    match block:
        case types.ImageContent(data=data):
            return data
        case types.EmbeddedResource(resource=types.BlobResourceContents(blob=data, mime_type=str(kind))):
            return data if kind.startswith("image/") else ""
    return ""


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
    return f"[{getattr(block, 'mime_type', 'binary data')}, not shown]"


def _with_home(word: str) -> str:
    return str(Path(word).expanduser()) if word.startswith("~/") else word
