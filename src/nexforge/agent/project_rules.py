"""The rules that a user and a team have written for agents, and when the model gets each."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from nexforge.agent.rule_files import AGENTS, CLAUDES, RulesFile, RulesReader
from nexforge.agent.toolbox import arguments_of
from nexforge.base.prompts import prompt
from nexforge.config.claude_settings import MAX_STARS
from nexforge.config.gaps import Gap, tell_once
from nexforge.config.loading import Config
from nexforge.config.team_folders import CLAUDE, shown_name
from nexforge.events import Emit
from nexforge.providers.messages import Message, ToolCall, UserMessage
from nexforge.tools.patching import plain_calls
from nexforge.tools.shell import words_of
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace

_ONLY_LOOKING = ("list_dir", "search_content", "search_files", "git_diff")
_NOT_THE_TEAMS = {"node_modules", "site-packages", ".venv", ".git", ".nexforge", CLAUDE}


class ProjectRules:
    """The rules of one project. Those that hold everywhere in it are read at once, for the system prompt."""

    def __init__(self, workspace: Workspace, config: Config, emit: Emit) -> None:
        self._workspace, self._emit = workspace, emit
        self._reader = RulesReader(workspace, config, emit)
        of_user = self._reader.of_user()
        self._of_folder = {folder: self._reader.of_folder(folder) for folder in workspace.places.folders_from_top}
        self._of_folder[workspace.root] += [file for file in of_user if file.globs]
        found = [*of_user, *(file for files in self._of_folder.values() for file in files)]
        self.all_files = list(dict.fromkeys(found))
        self.files = [file for file in self.all_files if not file.globs]
        tell_once(self.gaps, workspace.places, emit)

    @property
    def gaps(self) -> list[Gap]:
        return self._reader.gaps

    @property
    def text(self) -> str:
        parts = [prompt("project_rules", name=file.name, rules=file.text) for file in self.files]
        return "\n\n".join([*parts, *([prompt("rules_order")] if len(parts) > 1 else [])])

    def news_after(self, calls: Iterable[ToolCall], context: Sequence[Message]) -> Iterator[UserMessage]:
        """The rules for the subfolders and files that these calls worked on, unless the context has them.

        They go at the end of the conversation, since a change to the system prompt would void the provider's cache.
        """
        paths = sorted({path for call in calls for path in self._paths_of(call)})
        files = [file for path in paths for file in self._rules_for(path) if file not in self.files]
        for file in dict.fromkeys(files):
            if file.name not in subfolder_rules_in(context):
                yield UserMessage("", prompt("folder_rules", name=file.name, rules=file.text))

    def _paths_of(self, call: ToolCall) -> Iterator[Path]:
        for name in _paths_named_in(call):
            with contextlib.suppress(ToolError, OSError):
                path = self._workspace.resolve(name)
                is_teams = _NOT_THE_TEAMS.isdisjoint(path.relative_to(self._workspace.root).parent.parts)
                if path.name.lower() not in (AGENTS, CLAUDES, *_NOT_THE_TEAMS) and is_teams:
                    yield path

    def _rules_for(self, path: Path) -> Iterator[RulesFile]:
        for folder in (*reversed(path.parents), path):
            if folder not in self._of_folder and self._workspace.root in folder.parents and os.path.isdir(folder):  # noqa: PTH112
                self._read_subfolder(folder)
            for file in self._of_folder.get(folder, ()):
                is_file = os.path.isfile(path)  # noqa: PTH113 (a Path raises for a word that is too long for a name)
                if not file.globs or (is_file and _fits(file.globs, path.relative_to(folder).as_posix())):
                    yield file

    def _read_subfolder(self, folder: Path) -> None:
        places = self._workspace.places
        self._of_folder[folder] = self._reader.of_subfolder(folder)
        for name in ("skills", "commands", "settings.json"):
            if (folder / CLAUDE / name).exists():
                self.gaps.append(Gap("in_subfolder", shown_name(folder / CLAUDE / name, places)))
        tell_once(self.gaps, places, self._emit)


def _fits(globs: Sequence[str], name: str) -> bool:
    from nexforge.system.walking import glob_matcher

    for glob in globs:
        with contextlib.suppress(ValueError, re.error):  # as in Claude Code, such a glob fits nothing
            if glob.count("*") <= MAX_STARS and not glob.startswith("!") and glob_matcher(glob)(name):
                return True
    return False


def subfolder_rules_in(context: Sequence[Message]) -> list[str]:
    """The names of the files."""
    before, after = prompt("folder_rules", name="\0", rules="").split("\0")
    heading = re.compile(f"{re.escape(before)}(.+?){re.escape(after)}")
    told = (heading.match(each.attached) for each in context if isinstance(each, UserMessage) and not each.text)
    return [found[1] for found in told if found]


def _paths_named_in(call: ToolCall) -> list[str]:
    given = {} if call.name in _ONLY_LOOKING else arguments_of(call) or {}
    return [name for _, arguments in plain_calls(call.name, given) for name in _paths_among(arguments)]


def _paths_among(given: dict[str, Any]) -> list[str]:
    edits = given.get("edits")
    named = [given.get(name) for name in ("path", "source", "destination")]
    if isinstance(edits, list):
        named += [edit.get("path") for edit in edits if isinstance(edit, dict)]
    command = given.get("command")
    if isinstance(command, str):
        named += words_of(command)
    return [name for name in named if isinstance(name, str)]
