"""The text of a command file or a skill, and how its placeholders are filled."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from nexforge.agent.extensions.front_matter import Fields, description_of, split_front_matter
from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.config.gaps import Gap

MAX_FILE_BYTES = 200_000

# `$1.50` and `$1,000` are prices.
_PLACEHOLDER = re.compile(
    r"""\$\{CLAUDE_(?P<folder>SKILL|PROJECT)_DIR\}
      | (?P<escape>(?<!\\)\\)? \$ (?: ARGUMENTS\[(?P<index>\d{1,3})\]
                                    | (?P<number>\d{1,3}) (?P<price>[.,]?\d)?
                                    | (?P<name>[A-Za-z_]\w*) )""",
    re.VERBOSE | re.ASCII,
)
_OTHER_VARIABLE = re.compile(r"\$\{CLAUDE_(?!SKILL_DIR|PROJECT_DIR)\w+\}")
_COMMAND_TO_RUN = re.compile(r"(?<!\S)!`[^`\n]+`|^```!", re.MULTILINE)
# Claude Code acts on these fields. To both programs, any other is only a note.
_UNUSED_FIELDS = ("allowed-tools", "disallowed-tools", "model", "effort", "context", "agent", "hooks", "paths")


class Instructions(Struct, frozen=True):
    fields: Fields
    body: str
    folder: Path
    counts_from_zero: bool  # as Claude Code does. NexForge's own command files count from one

    @classmethod
    def of(cls, text: str, folder: Path, counts_from_zero: bool) -> "Instructions":
        fields, body = split_front_matter(text)
        if not body:
            raise UserError(t("plugin.empty_skill"))
        return cls(fields, body, folder, counts_from_zero)

    @property
    def description(self) -> str:
        return one_line(description_of(self.fields, self.body), 80)

    @property
    def argument(self) -> str:
        """As the help shows it."""
        return one_line(self.fields.text("argument-hint") or "[TEXT]", 24)

    def gaps(self, place: str) -> Iterator[Gap]:
        for name in _UNUSED_FIELDS:
            if self.fields.values.get(name) not in (None, "", "inherit"):
                yield Gap("field", place, name)
        for variable in _OTHER_VARIABLE.findall(self.body):
            yield Gap("variable", place, variable)
        if _COMMAND_TO_RUN.search(self.body):
            yield Gap("command_to_run", place)

    def filled_with(self, arguments: str, project: Path) -> str:
        """`$1` stays as it is where there is no such word, since a script in the file may have one of its own."""
        words = _words_in(arguments)
        names = " ".join(self.fields.items("arguments")).split()
        by_name = {name: "".join(words[at : at + 1]) for at, name in enumerate(names)} | {"ARGUMENTS": arguments}
        by_number = dict(enumerate(words, 0 if self.counts_from_zero else 1))

        def value_of(found: re.Match[str]) -> str:
            if found["folder"]:
                return (self.folder if found["folder"] == "SKILL" else project).as_posix()
            if found["name"] and found["name"] not in by_name:
                return found[0]
            if found["escape"] or found["price"]:
                return found[0].removeprefix("\\")
            if found["index"]:
                return dict(enumerate(words)).get(int(found["index"]), found[0])
            if found["number"]:
                return by_number.get(int(found["number"]), found[0])
            return by_name[found["name"]]

        filled = _PLACEHOLDER.sub(value_of, self.body)
        if _COMMAND_TO_RUN.search(self.body):
            filled += f"\n\n{prompt('commands_not_run')}"
        return filled


def _words_in(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments.replace("\\", "\\\\"))
    except ValueError:  # an apostrophe
        return arguments.split()
