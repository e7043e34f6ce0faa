"""Finds and loads plugins. One that fails adds nothing, and is named."""

import functools
import importlib.util
import inspect
import re
import shutil
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from nexforge.agent.extensions.command_files import free_name
from nexforge.agent.extensions.skills import SKILL_FILE
from nexforge.base.text import one_line
from nexforge.base.threads import run_in_daemon_thread
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.config.trust import PLUGINS
from nexforge.plugin import Plugin
from nexforge.tools.builtin import ALL_TOOLS, OPS_TOOLS
from nexforge.tools.tool import Access, Ask, Tool, call_text
from nexforge.tools.workspace import Workspace

ENTRY_POINTS = "nexforge.plugins"

Function = TypeVar("Function", bound=Callable[..., Any])


class PluginTool(Tool, frozen=True):
    """A `Tool` that a plugin has added."""

    original: Callable[..., Any]

    @property
    def name(self) -> str:
        return self.original.__name__

    @property
    def description(self) -> str:
        return " ".join((self.original.__doc__ or "").split())

    def parse(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"arguments": super().parse(given)}

    def _signature(self) -> list[inspect.Parameter]:
        parameters = list(inspect.signature(self.original, eval_str=True).parameters.values())
        for each in parameters:
            if each.annotation is each.empty or each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                raise TypeError(t("plugin.untyped", tool=self.name, argument=each.name))
        return parameters


class LoadedPlugin(Struct):
    """What `register` is handed, and what it has added."""

    name: str
    project: Path
    tools: list[Tool] = field(default_factory=list)
    commands: dict[str, Callable[[str], Any]] = field(default_factory=dict)
    skill_folders: list[Path] = field(default_factory=list)

    def tool(self, *, read_only: bool = False) -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            async def call(workspace: Workspace, arguments: dict[str, Any], *, ask: Ask) -> str:
                if not read_only:
                    await ask("call", call_text(function.__name__, arguments), function.__name__)
                result = await run_in_daemon_thread(functools.partial(function, **arguments))
                text = result if isinstance(result, str) else msgspec.json.encode(result, enc_hook=str).decode()
                return "Done." if result is None or not text else text

            tool = PluginTool(call, Access.FETCH if read_only else Access.RUN, function)
            if not re.fullmatch(r"(?!mcp__)\w{1,64}", tool.name, re.ASCII) or not tool.parameters:
                raise ValueError(t("plugin.bad_name", name=tool.name))
            self.tools.append(tool)
            return function

        return add

    def command(self, name: str) -> Callable[[Function], Function]:
        if not (isinstance(name, str) and re.fullmatch(r"/?[A-Za-z][\w-]{0,30}", name, re.ASCII)):
            raise ValueError(t("plugin.bad_name", name=name))

        def add(function: Function) -> Function:
            self.commands[f"/{name.removeprefix('/').lower()}"] = function
            return function

        return add

    def skills(self, folder: Path) -> None:
        if not Path(folder).is_dir():
            raise NotADirectoryError(folder)
        self.skill_folders.append(Path(folder))


def load_plugins(config: Config, own_commands: Collection[str], problems: list[str]) -> list[LoadedPlugin]:
    taken = {"use_skill", *(tool.name for tool in (*ALL_TOOLS, *OPS_TOOLS))}
    loaded = []
    for name, load in _candidates(config):
        plugin = LoadedPlugin(name, config.places.project)
        try:
            load(plugin)
            plugin.commands = {free_name(name, own_commands): run for name, run in plugin.commands.items()}
            added = [*(tool.name for tool in plugin.tools), *plugin.commands]
            for own_name in added:
                if own_name in taken or added.count(own_name) > 1:
                    raise ValueError(t("plugin.name_taken", name=own_name))
        except (Exception, SystemExit) as error:
            problems.append(t("plugin.broken", name=name, error=config.keys.mask(_cause(error))))
        else:
            taken.update(added)
            loaded.append(plugin)
    return loaded


def _candidates(config: Config) -> Iterator[tuple[str, Callable[[Plugin], None]]]:
    if _may_have_entry_points():
        from importlib.metadata import entry_points

        for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
            yield entry.name, functools.partial(_register, entry.load)
    folders = {"user": config.places.home / "plugins"}
    if config.has_project_plugins:
        folders["project"] = config.places.of_checkout.project / PLUGINS
    for scope, folder in folders.items():
        for path in sorted(folder.glob("[!._]*")):
            source = path / "__init__.py" if path.is_dir() else path
            if source.suffix.lower() == ".py" and (source.is_file() or not any(path.glob(SKILL_FILE))):
                yield path.name, functools.partial(_register, functools.partial(_imported, scope, path, source))
            elif path.is_dir():
                yield path.name, functools.partial(lambda path, plugin: plugin.skills(path), path)


def _may_have_entry_points() -> bool:
    """A look at the files takes a tenth of what the library takes to load."""
    places = [Path(place or ".") for place in sys.path]
    try:
        listings = [file for place in places for file in place.glob("*-[iI][nN][fF][oO]/entry_points.txt")]
        return any(map(Path.is_file, places)) or any(ENTRY_POINTS.encode() in file.read_bytes() for file in listings)
    except OSError:
        return True


def _register(load: Callable[[], Any], plugin: Plugin) -> None:
    found = load()
    register = getattr(found, "register", found)
    if not callable(register) or inspect.iscoroutinefunction(register):
        raise TypeError(t("plugin.no_register"))
    register(plugin)


def _imported(scope: str, path: Path, source: Path) -> Any:
    if scope == "project":  # trust covers the source, and Python would prefer a compiled file
        for cache in [path.parent / "__pycache__", *path.rglob("__pycache__")]:
            if cache.is_symlink() or cache.exists():
                shutil.rmtree(cache)
    name = f"nexforge_{scope}_plugin_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, source)
    if not (spec and spec.loader and source.is_file()):
        raise ImportError(t("plugin.no_module"))
    for stale in [each for each in sys.modules if each.startswith(f"{name}.")]:
        del sys.modules[stale]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _cause(error: BaseException) -> str:
    ours = str(Path(__file__).parents[2])
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith((ours, "<"))]
    where = f" ({Path(frames[0].filename).name}:{frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {one_line(str(error), 300)}{where}"
