"""One MCP server's life: connecting in the background, failing without harm, and starting again after a crash."""

import asyncio
import contextlib
import hashlib
import importlib
import os
import tempfile
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TextIO, cast

import msgspec
from msgspec import Struct

from nexforge.base.errors import SignInNeeded
from nexforge.base.storage import read_or_empty, write_json
from nexforge.base.text import one_line
from nexforge.base.threads import run_in_daemon_thread
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.config.settings import McpServer
from nexforge.system.process_tree import MARK_VARIABLE, kill_leftover_processes
from nexforge.tools.tool import Result, ToolError

if TYPE_CHECKING:
    from nexforge.agent.extensions.mcp_connection import McpConnection

PARTING_SECONDS = 0.5
# After a server has timed out, nothing waits for its tools for this long.
GRUDGE_SECONDS = 3600

State = Literal["off", "connecting", "ready", "failed", "crashed", "signed_out"]


class Listed(Struct, frozen=True):
    """A tool as its server lists it."""

    name: str
    description: str
    schema: dict[str, Any]


class _Memory(Struct, frozen=True):
    """What is kept of a server's last start, so that the next need not wait."""

    version: Literal[1] = 1
    tools: tuple[Listed, ...] | None = None
    timed_out_at: float = 0


class Server:
    """One configured MCP server, with its state and its tools."""

    def __init__(self, settings: McpServer, config: Config, warn: Callable[[str], None]) -> None:
        self.settings, self._config, self._warn = settings, config, warn
        self.state: State = "off"
        self.cause = ""
        digest = hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:16]
        self._file = config.places.of_checkout.private / "mcp" / f"{digest}.json"
        self._memory = read_or_empty(self._file, _Memory)
        self._owner = os.urandom(8).hex()
        self._connection: McpConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._after_automatic_moves, self._tools_changed = asyncio.Event(), asyncio.Event()

    @property
    def tools(self) -> tuple[Listed, ...]:
        return () if self.state in ("off", "failed", "signed_out") else self._memory.tools or ()

    @property
    def is_worth_waiting_for(self) -> bool:
        return self._memory.tools is None and time.time() - self._memory.timed_out_at > GRUDGE_SECONDS

    def start(self) -> None:
        if self.settings.enabled and self.state not in ("connecting", "ready"):
            self.state, self.cause = "connecting", ""
            self._after_automatic_moves.clear()
            self._task = asyncio.create_task(self._serve(self._task))

    async def settle(self) -> None:
        if self.state == "connecting":
            await self._after_automatic_moves.wait()

    async def call(self, name: str, arguments: dict[str, Any]) -> Result:
        if self.state == "crashed":
            self.start()
        await self.settle()
        if not (self._connection and self._task and self.state == "ready"):
            raise ToolError(f"The MCP server {self.settings.name} is not available: {self.cause}")
        seconds = self._config.settings.mcp.call_timeout
        call, serving = asyncio.create_task(self._connection.call(name, arguments)), self._task
        try:
            await asyncio.wait([call, serving], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if call.done():
                return call.result()
            if not serving.done():
                raise ToolError(f"No answer within {seconds:g} s (mcp.call_timeout). It may still take effect.")
        except ConnectionError as error:
            self._fail("crashed", str(error))
            serving.cancel()
        except SignInNeeded:
            self._fail("signed_out", t("mcp.how_to_sign_in", name=self.settings.name))
            serving.cancel()
            raise ToolError("The user has to sign in to this MCP server again, and has been told.") from None
        finally:
            call.cancel()
        raise ToolError("The MCP server ended during the call, which may have taken effect. The next call restarts it.")

    async def close(self) -> None:
        self.state = "off"
        self._after_automatic_moves.set()
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task], timeout=PARTING_SECONDS)
            kill_leftover_processes(self._owner)
            await asyncio.wait([self._task], timeout=5)

    async def _serve(self, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier])
        with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace") as errors:
            try:
                await self._stay_connected(cast(TextIO, errors))
            except Exception as error:
                size = errors.seek(0, os.SEEK_END)
                errors.seek(max(size - 400, 0))
                said = " ".join(errors.read().split())
                if isinstance(cause := _innermost(error), SignInNeeded):
                    self._fail("signed_out", t("mcp.how_to_sign_in", name=self.settings.name))
                else:
                    told = f"{str(cause).rstrip('.。') or type(cause).__name__}. {said}"
                    self._fail("crashed" if self.state == "ready" else "failed", told)
            finally:
                self._connection = None
                kill_leftover_processes(self._owner)

    async def _stay_connected(self, errors: TextIO) -> None:
        if bool(self.settings.command) == bool(self.settings.url):
            raise ValueError(t("mcp.command_or_url"))
        await run_in_daemon_thread(lambda: importlib.import_module("nexforge.agent.extensions.mcp_connection"))
        from nexforge.agent.extensions.mcp_connection import connected

        environment = {**self._config.keys.environment(), MARK_VARIABLE: f"{self._owner}:mcp"}
        seconds = self._config.settings.mcp.connect_timeout
        deadline = asyncio.get_running_loop().call_later(seconds, self._time_out, seconds)
        try:
            places = self._config.places
            async with connected(self.settings, places, environment, errors, self._tools_changed.set) as connection:
                while True:
                    self._tools_changed.clear()
                    self._remember(_Memory(tools=tuple(Listed(*tool) for tool in await connection.tools())))
                    deadline.cancel()
                    self._connection, self.state = connection, "ready"
                    self._after_automatic_moves.set()
                    await self._tools_changed.wait()
        finally:
            deadline.cancel()

    def _time_out(self, seconds: float) -> None:
        """Told at once, since ending the server takes seconds more."""
        self._remember(_Memory(timed_out_at=time.time()))
        self._fail("failed", t("mcp.timed_out", seconds=f"{seconds:g}"))
        if self._task:
            self._task.cancel()

    def _fail(self, state: State, cause: str) -> None:
        if self.state in ("connecting", "ready"):
            self.state, self.cause = state, one_line(self._config.keys.mask(cause), 600)
            self._after_automatic_moves.set()
            self._warn(t(f"mcp.has_{state}", name=self.settings.name, cause=self.cause))

    def _remember(self, memory: _Memory) -> None:
        if memory != self._memory:
            self._memory = memory
            with contextlib.suppress(OSError):  # the next start waits for the server, then
                self._config.places.make_private()
                write_json(self._file, memory)


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
