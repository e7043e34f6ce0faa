"""The protocol's methods. The chat is loaded only when one is opened, so that `initialize` is answered at once."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib
import logging
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from acp import PROTOCOL_VERSION, Agent, RequestError, schema
from acp.agent.connection import AgentSideConnection
from acp.connection import StreamDirection, StreamEvent

from nexforge.acp.editor import Editor
from nexforge.acp.transport import LineTransport
from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import language, own_language, t
from nexforge.config.keys import Keys
from nexforge.config.loading import Layer
from nexforge.system.log import explain
from nexforge.version import __version__

if TYPE_CHECKING:
    from nexforge.acp.editor_chat import EditorChat
    from nexforge.acp.projects import EditorServer
    from nexforge.acp.prompt_content import Block

LOGIN = "login"
MAX_OPEN_CHATS = 200
# An editor may handle a notification before the answer that came ahead of it, and then not know its session.
ANNOUNCING_SECONDS = 0.05
AUTH_REQUIRED, NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32000, -32002, -32602, -32603

_OPENING_METHODS = ("session/new", "session/load", "session/resume")
_CODES = {"no_key": AUTH_REQUIRED, "not_found": NOT_FOUND}


async def serve(transport: LineTransport, flags: Layer) -> None:
    """Until the input ends. Then the chats end with all that they have started, and goals go on."""
    logging.getLogger("acp").addHandler(_OneLineEach())
    agent = EditorAgent(transport, flags)
    try:
        await agent.connection.listen()
    finally:
        await agent.close_chats()
        await transport.wait_for_answers()
        await agent.connection.close()
        await agent.close_chats()  # one may have been opening


class _OneLineEach(logging.Handler):
    """The SDK logs a traceback even for a notification that it does not know."""

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]}" if record.exc_info else ""
        sys.stderr.write(f"nf: {one_line(Keys.of_environment().mask(record.getMessage() + cause), 300)}\n")


class EditorAgent:
    """What the SDK calls for each of the editor's requests."""

    def __init__(self, transport: LineTransport, flags: Layer) -> None:
        self._transport, self._flags = transport, flags
        self._files = schema.FileSystemCapabilities()
        self._chats: dict[str, EditorChat] = {}
        self._being_opened: dict[object, str] = {}  # the session's id, by the request's
        self._opening = asyncio.Lock()  # so that a chat which is loaded twice is not taken for another window's
        self.connection = AgentSideConnection(cast(Agent, self), transport, listening=False, observers=[self._observe])

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        offered = client_capabilities or schema.ClientCapabilities()
        self._files = offered.fs or self._files
        login: schema.TerminalAuthMethod | schema.AuthMethodAgent
        if offered.auth and offered.auth.terminal:
            login = schema.TerminalAuthMethod(id=LOGIN, name=t("editor.login"), args=["--login"])
        else:
            login = schema.AuthMethodAgent(id=LOGIN, name=t("editor.login"))
        login.description = t("editor.how_to_log_in")
        sessions = schema.SessionCapabilities(
            list=schema.SessionListCapabilities(),
            resume=schema.SessionResumeCapabilities(),
            close=schema.SessionCloseCapabilities(),
            delete=schema.SessionDeleteCapabilities(),
        )
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="nexforge", title="NexForge", version=__version__),
            auth_methods=[login],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
                session_capabilities=sessions,
            ),
        )

    async def authenticate(self, method_id: str, **_: Any) -> None:
        """No key passes through the editor. This only looks whether `nf --login` has saved one by now."""
        async with self._loaded():
            from nexforge.acp.projects import require_key

            if method_id != LOGIN:
                raise UserError(t("editor.not_offered", name=method_id[:60]))
            require_key(self._flags)

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[EditorServer] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        chat = await self._open(cwd, None, mcp_servers)
        return schema.NewSessionResponse(session_id=chat.editor.session_id, **chat.settings_to_offer())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[EditorServer] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        await self._open(cwd, session_id, mcp_servers)
        with self._chat(session_id) as chat:
            await chat.show_history()
            return schema.LoadSessionResponse(**chat.settings_to_offer())

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[EditorServer] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        await self._open(cwd, session_id, mcp_servers)
        with self._chat(session_id) as chat:
            return schema.ResumeSessionResponse(**chat.settings_to_offer())

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        async with self._loaded():
            from nexforge.acp.projects import saved_chats

            if cursor:  # the list is always whole
                raise UserError(t("editor.not_offered", name=cursor[:60]))
            return schema.ListSessionsResponse(sessions=await asyncio.to_thread(saved_chats, cwd))

    async def close_session(self, session_id: str, **_: Any) -> None:
        if chat := self._chats.pop(session_id, None):
            await chat.aclose()

    async def delete_session(self, session_id: str, **_: Any) -> None:
        async with self._loaded():
            from nexforge.acp.projects import delete_chat

            folders = [chat.editor.folder for chat in self._chats.values()]
            await self.close_session(session_id)
            await asyncio.to_thread(delete_chat, session_id, folders)

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with self._chat(session_id) as chat:
            await chat.set_option("mode", mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with self._chat(session_id) as chat:
            await chat.set_option(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=chat.menus())

    async def prompt(self, session_id: str, prompt: Sequence[Block], **_: Any) -> schema.PromptResponse:
        from nexforge.providers.failures import Fault

        with self._chat(session_id) as chat:
            outcome = await chat.answer(prompt)
        if isinstance(outcome, str):
            return schema.PromptResponse(stop_reason=outcome)
        if outcome.limit:
            return schema.PromptResponse(stop_reason="max_tokens" if outcome.limit == "tokens" else "max_turn_requests")
        if outcome.fault is Fault.REFUSED:
            return schema.PromptResponse(stop_reason="refusal")
        raise RequestError(AUTH_REQUIRED if outcome.fault is Fault.KEY else INTERNAL_ERROR, outcome.cause)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if chat := self._chats.get(session_id):
            chat.turns.cancel()

    async def close_chats(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._chats)))

    async def _open(self, cwd: str, session_id: str | None, servers: Sequence[EditorServer] | None) -> EditorChat:
        async with self._loaded(), self._opening:
            from nexforge.acp.editor_chat import EditorChat
            from nexforge.acp.projects import config_for
            from nexforge.acp.slash_commands import COMMANDS

            config = config_for(cwd, self._flags, servers or ())
            if (earlier := self._chats.get(session_id or "")) and earlier.config.places == config.places:
                if earlier.config.flags == config.flags or not earlier.chat.session.path.exists():
                    return earlier
                session_id_on_disk: str | None = earlier.chat.session.id  # it is opened again, with its new servers
                await self.close_session(earlier.editor.session_id)
            else:
                session_id_on_disk = session_id
            if len(self._chats) >= MAX_OPEN_CHATS:
                raise UserError(t("editor.too_many_chats", limit=MAX_OPEN_CHATS))
            editor = Editor(self.connection, self._transport, self._files, Path(cwd), session_id or "")
            chat = EditorChat(config, COMMANDS, editor, session_id_on_disk)
            self._chats[editor.session_id] = chat
            return chat

    def _observe(self, event: StreamEvent) -> None:
        """A chat's commands are told after the answer that opens it. Earlier, an editor has nowhere to keep them."""
        message, request_id = event.message, event.message.get("id")
        if event.direction is StreamDirection.INCOMING:
            if message.get("method") in _OPENING_METHODS and isinstance(message.get("params"), dict):
                self._being_opened[request_id] = str(message["params"].get("sessionId"))
        elif "method" not in message and (asked_for := self._being_opened.pop(request_id, None)) is not None:
            result = message.get("result")
            if result and (chat := self._chats.get(result.get("sessionId", asked_for))):
                asyncio.get_running_loop().call_later(ANNOUNCING_SECONDS, chat.refresh)

    @contextlib.asynccontextmanager
    async def _loaded(self) -> AsyncIterator[None]:
        """Around a request that needs the chat's code. The settings that it reads choose no other chat's language."""
        with own_language(language()), _as_request_errors(Keys.of_environment()):
            await asyncio.to_thread(_load_chat)
            yield

    @contextlib.contextmanager
    def _chat(self, session_id: str) -> Iterator[EditorChat]:
        if not (chat := self._chats.get(session_id)):
            raise RequestError(NOT_FOUND, t("editor.not_open"), {"sessionId": session_id})
        with own_language(chat.language), _as_request_errors(chat.config.keys):
            yield chat


@functools.cache
def _load_chat() -> None:
    importlib.import_module("nexforge.acp.slash_commands")


@contextlib.contextmanager
def _as_request_errors(keys: Keys) -> Iterator[None]:
    """Else the SDK would print a traceback, and the editor would show "Internal error"."""
    try:
        yield
    except Exception as error:
        code = _CODES.get(error.cause, INVALID_PARAMS) if isinstance(error, UserError) else INTERNAL_ERROR
        raise RequestError(code, explain(error, None, keys)) from None
