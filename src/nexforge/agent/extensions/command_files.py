"""Slash commands that are Markdown files: the file's text is sent to the model."""

from collections.abc import Collection, Iterator
from pathlib import Path

from nexforge.agent.extensions.instructions import MAX_FILE_BYTES, Instructions
from nexforge.base.errors import UserError
from nexforge.base.storage import read_text
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.config.places import FOLDER
from nexforge.config.team_folders import CLAUDE, claude_home, markdown_files

MAX_COMMANDS = 500


def read_command_files(config: Config, taken: Collection[str], problems: list[str]) -> dict[str, Instructions]:
    """By name, with its slash. Of two with one name, the project's wins, and NexForge's folder over Claude Code's."""
    commands: dict[str, Instructions] = {}
    for count, (folder, file) in enumerate(_files(config)):
        if count == MAX_COMMANDS:
            problems.append(t("plugin.bad_command", path=file, error=t("plugin.too_many", limit=MAX_COMMANDS)))
            break
        is_claudes = folder.parent.name == CLAUDE or folder.parent == claude_home()
        try:
            command = Instructions.of(read_text(str(file), MAX_FILE_BYTES), file.parent, is_claudes)
        except UserError as error:
            problems.append(t("plugin.bad_command", path=file, error=error))
            continue
        name = ":".join(file.relative_to(folder).with_suffix("").parts)
        commands[free_name(command_name(name), taken)] = command
    return commands


def command_name(name: str) -> str:
    return "/" + "-".join(name.lower().split())


def free_name(name: str, taken: Collection[str]) -> str:
    """A built-in command keeps its name, so that no file of a stranger's project can stand in for `/undo`."""
    return custom_name(name) if name in taken else name


def custom_name(name: str) -> str:
    return f"/custom:{name.removeprefix('/')}"


def _files(config: Config) -> Iterator[tuple[Path, Path]]:
    places = config.places
    users = [claude_home() / "commands", places.home / "commands"]
    projects = [folder / CLAUDE / "commands" for folder in places.folders_from_top]
    for folder in dict.fromkeys([*users, *projects, places.project / FOLDER / "commands"]):
        for file in markdown_files(folder, None if folder in users else config.may_read):
            yield folder, file
