"""All that is added to this run, for chat and for a goal's developer. The director gets none of it."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from nexforge.config.loading import Config
from nexforge.events import Emit, Notice
from nexforge.extensions.mcp_server import Server
from nexforge.extensions.mcp_tools import tools_of
from nexforge.extensions.plugins import load_plugins
from nexforge.extensions.skills import SKILL_FILE, read_skills, skill_tool
from nexforge.text import listed
from nexforge.tools.tool import Tool
from nexforge.wording import t


class Extensions:
    """The plugins, skills and MCP servers of one run. It needs a running event loop, on which the servers connect."""

    def __init__(self, config: Config, emit: Emit, own_commands: Collection[str] = ()) -> None:
        self._emit, self._max_tools = emit, config.settings.mcp.max_tools
        self._said: set[str] = set()
        self.problems: list[str] = []
        self.plugins = load_plugins(config, own_commands, self.problems)
        folders = [folder for plugin in self.plugins for folder in plugin.skill_folders]
        # A project's skills need no trust, being text. But a link in a clone could lead to any file of the user's.
        own = [file.parent for file in sorted(config.places.of_checkout.local.glob(f"skills/*/{SKILL_FILE}"))]
        folders += [config.places.home / "skills", *(folder for folder in own if folder.resolve() == folder)]
        self.skills = read_skills(folders, self.problems)
        for problem in self.problems:
            self._warn(problem)
        self.servers = [Server(settings, config, self._warn) for settings in config.settings.mcp.servers]
        for server in self.servers:
            server.start()

    @property
    def commands(self) -> dict[str, Callable[[str], Any]]:
        return {name: function for plugin in self.plugins for name, function in plugin.commands.items()}

    def tools(self) -> list[Tool]:
        """As they stand now."""
        added = [tool for plugin in self.plugins for tool in plugin.tools]
        for server in self.servers:
            if server.state == "connecting" and not server.tools:
                self._warn_once(t("mcp.still_connecting", name=server.settings.name))
        offered = [tool for tools in self.offered().values() for tool in tools]
        return [*([skill_tool(self.skills)] if self.skills else []), *added, *offered]

    def offered(self) -> dict[Server, list[Tool]]:
        """Each server's tools, up to the limit for all together."""
        taken: set[str] = set()
        room, offered, cut = self._max_tools, {}, []
        for server in self.servers:
            tools = tools_of(server, taken)
            offered[server] = tools[:room]
            cut += [tool.name for tool in tools[room:]]
            room -= len(offered[server])
            known = [tool.name for tool in server.tools]
            if known and (unknown := [name for name in server.settings.tools if name not in known]):
                name = server.settings.name
                self._warn_once(t("mcp.unknown_tools", name=name, unknown=listed(unknown, 10), known=listed(known, 30)))
        if cut:
            self._warn_once(t("mcp.cut", limit=self._max_tools, count=len(cut), names=listed(cut, 10)))
        return offered

    async def wait_for_tools(self) -> None:
        """For a run with no later turn. Only a server whose tools are not yet known is waited for."""
        await asyncio.gather(*(server.settle() for server in self.servers if server.is_worth_waiting_for))

    async def aclose(self) -> None:
        await asyncio.gather(*(server.close() for server in self.servers))

    def _warn(self, text: str) -> None:
        self._emit(Notice(text, "warning"))

    def _warn_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._warn(text)
