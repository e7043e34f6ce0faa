"""The rules that a user and a team have written for agents: `AGENTS.md`, or else `CLAUDE.md`."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from nexforge.agent.toolbox import arguments_of
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.storage import read_text
from nexforge.base.text import clip
from nexforge.base.wording import t
from nexforge.config.places import typed_path
from nexforge.events import Emit, Notice
from nexforge.providers.messages import Message, ToolCall, UserMessage
from nexforge.tools.shell import words_of
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace

MAX_RULES_CHARACTERS, MAX_RULES_BYTES = 40_000, 50_000_000  # of one file
MAX_IMPORTS = 20
_IMPORT = re.compile(r"^(?:[-*] )?@([^\s\0]{1,300}\.md)[ \t]*$", re.MULTILINE | re.IGNORECASE)
_NAMES = ("agents.md", "claude.md")  # in any letter case. The first that a folder has is the one
_ONLY_LOOKING = ("list_dir", "search_content", "search_files", "git_diff")
_NOT_THE_TEAMS = {"node_modules", "site-packages", ".venv", ".git", ".nexforge"}


class RulesFile(Struct, frozen=True):
    name: str  # as seen from the project
    text: str


class ProjectRules:
    """The rules of one project. Those that hold everywhere in it are read at once, for the system prompt."""

    def __init__(self, workspace: Workspace, emit: Emit) -> None:
        self._workspace, self._emit = workspace, emit
        self._of_subfolder: dict[Path, RulesFile | None] = {}
        places = workspace.places
        own = _file_in(places.home)
        found = [self._read(own, f"~/.nexforge/{own.name}") if own else None, *map(self._of, places.folders_from_top)]
        self.files = [file for file in found if file]

    @property
    def text(self) -> str:
        parts = [prompt("project_rules", name=file.name, rules=file.text) for file in self.files]
        return "\n\n".join([*parts, *([prompt("rules_order")] if len(parts) > 1 else [])])

    def news_after(self, calls: Iterable[ToolCall], context: Sequence[Message]) -> Iterator[UserMessage]:
        """The rules of the subfolders that these calls worked in, unless the context has them.

        They go at the end of the conversation, since a change to the system prompt would void the provider's cache.
        """
        folders = sorted({folder for call in calls for folder in self._folders_of(call)})
        for folder in folders:
            if folder not in self._of_subfolder:
                self._of_subfolder[folder] = self._of(folder)
            if (file := self._of_subfolder[folder]) and file.name not in subfolder_rules_in(context):
                yield UserMessage("", prompt("folder_rules", name=file.name, rules=file.text))

    def _folders_of(self, call: ToolCall) -> Iterator[Path]:
        root = self._workspace.root
        for name in _paths_named_in(call):
            with contextlib.suppress(ToolError, OSError):
                path = self._workspace.resolve(name)
                if path.name.lower() not in _NAMES and _NOT_THE_TEAMS.isdisjoint(path.relative_to(root).parts):
                    yield from (each for each in (path, *path.parents) if root in each.parents and each.is_dir())

    def _of(self, folder: Path) -> RulesFile | None:
        if not (path := _file_in(folder) or _file_in(folder / ".claude")):
            return None
        name = Path(os.path.relpath(path, self._workspace.root)).as_posix()
        if not self._workspace.places.is_own_file(path):
            self._emit(Notice(t("file.unreadable", path=name, error=t("turn.rules_outside")), "warning"))
            return None
        return self._read(path, name)

    def _read(self, path: Path, name: str) -> RulesFile | None:
        try:
            text = self._workspace.keys.mask(self._with_imports(path, {path.resolve()})).strip()
        except UserError as error:
            self._emit(Notice(str(error), "warning"))
            return None
        if len(text) > MAX_RULES_CHARACTERS:
            self._emit(Notice(t("turn.rules_cut", path=name, limit=f"{MAX_RULES_CHARACTERS:,}"), "warning"))
        return RulesFile(name, clip(text, MAX_RULES_CHARACTERS, f"read them in {name}")) if text else None

    def _with_imports(self, path: Path, included: set[Path]) -> str:
        """A line such as `@docs/style.md` stands for that file. Only the user's own rules may name any folder."""
        places = self._workspace.places

        def imported(line: re.Match[str]) -> str:
            file = Path(os.path.realpath(path.parent / typed_path(line[1])))
            is_allowed = places.is_own_file(file) or not places.is_own_file(path)
            if file in included or len(included) > MAX_IMPORTS or not (is_allowed and os.path.isfile(file)):  # noqa: PTH113
                return line[0]
            included.add(file)
            return self._with_imports(file, included)

        return _IMPORT.sub(imported, read_text(str(path), MAX_RULES_BYTES))


def subfolder_rules_in(context: Sequence[Message]) -> list[str]:
    """The names of the files."""
    before, after = prompt("folder_rules", name="\0", rules="").split("\0")
    heading = re.compile(f"{re.escape(before)}(.+?){re.escape(after)}")
    told = (heading.match(each.attached) for each in context if isinstance(each, UserMessage) and not each.text)
    return [found[1] for found in told if found]


def _file_in(folder: Path) -> Path | None:
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path for each entry is slow in a large folder)
    except OSError:
        return None
    files = (folder / name for wanted in _NAMES for name in names if name.lower() == wanted)
    return next((file for file in files if file.is_file()), None)


def _paths_named_in(call: ToolCall) -> list[str]:
    given = {} if call.name in _ONLY_LOOKING else arguments_of(call) or {}
    edits = given.get("edits")
    named = [given.get(name) for name in ("path", "source", "destination")]
    if isinstance(edits, list):
        named += [edit.get("path") for edit in edits if isinstance(edit, dict)]
    command = given.get("command")
    if isinstance(command, str):
        named += words_of(command)
    return [name for name in named if isinstance(name, str)]
