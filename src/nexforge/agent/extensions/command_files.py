"""Slash commands that are Markdown files: the file's text is sent to the model."""

import itertools
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from nexforge.agent.extensions.front_matter import description_of, split_front_matter
from nexforge.base.errors import UserError
from nexforge.base.storage import read_text
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.config.places import FOLDER, Places

MAX_COMMANDS, MAX_COMMAND_BYTES = 500, 200_000
_PLACEHOLDER = re.compile(r"\$(?:ARGUMENTS\b|([1-9])(?!\d))")


class CommandFile(Struct, frozen=True):
    description: str
    argument: str  # as the help shows it
    body: str

    def filled_with(self, arguments: str) -> str:
        """`$1` stays as it is where there is no such word, since a script in the file may have one of its own."""
        try:
            words = shlex.split(arguments.replace("\\", "\\\\"))
        except ValueError:  # an apostrophe
            words = arguments.split()
        values = {None: arguments} | {str(number): word for number, word in enumerate(words, 1)}
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), self.body)


def read_command_files(places: Places, taken: Collection[str], problems: list[str]) -> dict[str, CommandFile]:
    """By name, with its slash. Of two with one name, the project's wins, and NexForge's folder over Claude Code's."""
    commands: dict[str, CommandFile] = {}
    for count, (folder, file) in enumerate(_files(places)):
        if count == MAX_COMMANDS:
            problems.append(t("plugin.bad_command", path=file, error=t("plugin.too_many", limit=MAX_COMMANDS)))
            break
        try:
            fields, body = split_front_matter(read_text(str(file), MAX_COMMAND_BYTES))
            if not body:
                raise UserError(t("plugin.empty_skill"))
        except UserError as error:
            problems.append(t("plugin.bad_command", path=file, error=error))
            continue
        name = "-".join(":".join(file.relative_to(folder).with_suffix("").parts).lower().split())
        argument = one_line(fields.get("argument-hint") or "[TEXT]", 24)
        command = CommandFile(one_line(description_of(fields, body), 80), argument, body)
        commands[free_name(f"/{name}", taken)] = command
    return commands


def free_name(name: str, taken: Collection[str]) -> str:
    """A built-in command keeps its name, so that no file of a stranger's project can stand in for `/undo`."""
    return custom_name(name) if name in taken else name


def custom_name(name: str) -> str:
    return f"/custom:{name.removeprefix('/')}"


def _files(places: Places) -> Iterator[tuple[Path, Path]]:
    users = [Path.home() / ".claude/commands", places.home / "commands"]
    projects = [
        *(folder / ".claude/commands" for folder in places.folders_from_top),
        places.project / FOLDER / "commands",
    ]
    for folder in dict.fromkeys([*users, *projects]):
        for file in sorted(itertools.islice(folder.rglob("*.[Mm][Dd]"), MAX_COMMANDS + 1)):
            if file.is_file() and not file.name.startswith(".") and (folder in users or places.is_own_file(file)):
                yield folder, file
