"""All that is added to this run, for chat and for a goal's developer. The director gets none of it."""

import asyncio
import difflib
import functools
from collections.abc import Callable, Collection, Iterator
from typing import Any

from nexforge.agent.extensions.command_files import command_name, free_name, read_command_files
from nexforge.agent.extensions.instructions import Instructions
from nexforge.agent.extensions.mcp_server import Server
from nexforge.agent.extensions.mcp_tools import tools_of
from nexforge.agent.extensions.plugins import load_plugins
from nexforge.agent.extensions.skills import offered_skills, read_skills, skill_files, skill_tool
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.config.gaps import Gap, tell_once
from nexforge.config.loading import Config
from nexforge.config.team_folders import unused_folders
from nexforge.events import Emit, Notice
from nexforge.system.hooks import fits
from nexforge.tools.builtin import ALL_TOOLS, EXPLORE, OPS_TOOLS
from nexforge.tools.tool import Tool

_OTHERS_TOOLS = {"bash": "run_shell", "grep": "search_content", "glob": "search_files", "task": EXPLORE}


class Extensions:
    """The plugins, skills, command files and MCP servers of one run. The servers connect on the running event loop."""

    def __init__(self, config: Config, emit: Emit, own_commands: Collection[str] = ()) -> None:
        self._emit, self._max_tools = emit, config.settings.mcp.max_tools
        self._said: set[str] = set()
        self.problems: list[str] = []
        self.plugins = load_plugins(config, own_commands, self.problems)
        folders = [folder for plugin in self.plugins for folder in plugin.skill_folders]
        self.skills = read_skills(skill_files(config, folders), self.problems)
        self._config, self._own_commands = config, own_commands
        self.gaps = [*config.gaps, *unused_folders(config.places.of_checkout), *self._gaps_of_skills()]
        tell_once(self.gaps, config.places, emit)
        for problem in [*self.problems, *self._misnamed_in_hooks(config)]:
            self._warn(problem)
        self.servers = [Server(settings, config, self._warn) for settings in config.settings.mcp.servers]
        for server in self.servers:
            server.start()

    @property
    def commands(self) -> dict[str, Callable[[str], Any]]:
        return {name: function for plugin in self.plugins for name, function in plugin.commands.items()}

    @functools.cached_property
    def command_files(self) -> dict[str, Instructions]:
        """Read when they are first wanted, since a goal and most one-shots have no use for them."""
        problems: list[str] = []
        files = read_command_files(self._config, {*self._own_commands, *self.commands}, problems)
        # Where a plugin's command has been renamed too, it keeps that name.
        for name in files.keys() & self.commands.keys():
            problems.append(t("plugin.bad_command", path=name, error=t("plugin.name_taken", name=name)))
            del files[name]
        self.problems += problems
        for problem in problems:
            self._warn(problem)
        self.gaps += [gap for name, file in files.items() for gap in file.gaps(name)]
        tell_once(self.gaps, self._config.places, self._emit)
        own_files = {name: file for name, file in files.items() if not file.counts_from_zero}
        return files | self._skills_as_commands() | own_files

    def has_command(self, name: str) -> bool:
        return name in self.commands or name in self.command_files

    def tools(self) -> list[Tool]:
        """As they stand now."""
        added = [tool for plugin in self.plugins for tool in plugin.tools]
        for server in self.servers:
            if server.state == "connecting" and not server.tools:
                self._warn_once(t("mcp.still_connecting", name=server.settings.name))
        offered = [tool for tools in self.offered().values() for tool in tools]
        project = self._config.places.of_checkout
        needs_tool = any(skill.is_for_model or not project.is_own_file(skill.file) for skill in self.skills.values())
        return [*([skill_tool(self.skills)] if needs_tool else []), *added, *offered]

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
            unknown = [name for name in server.settings.tools if name not in known]
            if known and unknown:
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

    def _skills_as_commands(self) -> dict[str, Instructions]:
        """Claude Code calls one by its folder, and that name wins over the `name` of another."""
        for_user = [skill for skill in self.skills.values() if skill.is_for_user]
        named = {skill.name: skill for skill in for_user}
        named |= {skill.file.parent.name: skill for skill in for_user if skill.file.parent.parent.name == "skills"}
        commands = {free_name(command_name(name), self._own_commands): named[name].instructions for name in named}
        return {name: each for name, each in commands.items() if name not in self.commands}

    def _gaps_of_skills(self) -> Iterator[Gap]:
        offered = offered_skills(self.skills)
        for name, skill in self.skills.items():
            yield from skill.instructions.gaps(command_name(name))
            if skill.is_for_model and name not in offered:
                yield Gap("skill_not_offered", command_name(name))

    def _misnamed_in_hooks(self, config: Config) -> Iterator[str]:
        """A guard with a slip in a tool's name would else be off, and nobody would know."""
        tools = [*ALL_TOOLS, *OPS_TOOLS, *(tool for plugin in self.plugins for tool in plugin.tools)]
        known = [EXPLORE, "use_skill", *(tool.name for tool in tools)]
        for pattern in dict.fromkeys(pattern for hook in config.settings.hooks for pattern in hook.tools):
            if not (pattern.lower().startswith("mcp_") or any(fits(pattern, name) for name in known)):
                closest = difflib.get_close_matches(pattern.lower(), known, n=1, cutoff=0)[0]
                yield t("hooks.unknown_tool", name=pattern, nearest=_OTHERS_TOOLS.get(pattern.lower(), closest))

    def _warn(self, text: str) -> None:
        self._emit(Notice(text, "warning"))

    def _warn_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._warn(text)
