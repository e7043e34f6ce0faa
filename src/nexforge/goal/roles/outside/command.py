"""From a preset's name or a command line to a program, its arguments and its variables. No shell reads it."""

import itertools
import os
import re
import shlex
import sys
from pathlib import Path

from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.keys import expanded
from nexforge.goal.roles.outside.presets import PRESETS, UNKNOWN, Preset
from nexforge.system.programs import find_program

MAX_CHARACTERS = 10_000
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SHELL_SIGNS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>&1"}
_TEXT_PLACEHOLDER = re.compile(r"(?<!\$)\{(prompt|instruction|task|text|message)\}")


class Command(Struct, frozen=True):
    """An outside developer's program, with its arguments and variables."""

    words: list[str]
    variables: dict[str, str]
    preset: Preset  # also where a command line runs a preset's program

    @property
    def name(self) -> str:
        return Path(self.words[0]).stem

    @property
    def line(self) -> str:
        """For people, and without the variables, which may hold a key."""
        return " ".join(shlex.quote(word) if len(word.split()) != 1 else word for word in self.words)

    def program(self, project: Path) -> str:
        typed = self.words[0]
        is_bare_name = Path(typed).name == typed
        found = find_program(typed if is_bare_name else project / typed)
        if not found:
            raise UserError(t("outside.not_found", program=typed[:200], presets=", ".join(PRESETS)))
        return str(found)


def command_of(typed: str, is_sandboxed: bool = False) -> Command:
    variables, words = _split(typed)
    if len(words) == 1 and (preset := PRESETS.get(words[0].lower())):
        own, words = _split(f"{preset.command} {preset.in_sandbox if is_sandboxed else preset.without_sandbox}")
        return Command(words, own | variables, preset)
    for word in words:
        if word in _SHELL_SIGNS:
            raise UserError(t("outside.no_shell", sign=word))
    if placeholder := _TEXT_PLACEHOLDER.search(typed):
        raise UserError(t("outside.no_text", placeholder=placeholder[0]))
    words = [os.path.expanduser(word) for word in words]  # noqa: PTH111 (most of them are no paths)
    return Command(words, variables, PRESETS.get(Path(words[0]).stem.lower(), UNKNOWN))


def _split(typed: str) -> tuple[dict[str, str], list[str]]:
    if len(typed) > MAX_CHARACTERS or "\0" in typed:
        raise UserError(t("outside.too_long", limit=f"{MAX_CHARACTERS:,}"))
    reader = shlex.shlex(typed, posix=True)
    reader.whitespace_split, reader.commenters, reader.escape = True, "", "" if sys.platform == "win32" else "\\"
    try:
        words = list(reader)
    except ValueError as error:
        raise UserError(t("outside.unreadable", error=error)) from None
    pairs = [word.split("=", 1) for word in itertools.takewhile(_ASSIGNMENT.match, words)]
    if not any(words[len(pairs) :][:1]):
        raise UserError(t("outside.no_program"))
    return {name: expanded(value) for name, value in pairs}, words[len(pairs) :]
