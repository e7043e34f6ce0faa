"""What a slash command is, and how typed text finds its own."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from nexforge.base.errors import UserError
from nexforge.base.wording import t

AnyContext = TypeVar("AnyContext", contravariant=True)


@dataclass(frozen=True)
class Command(Generic[AnyContext]):
    """One slash command."""

    name: str
    argument: str  # as the help shows it
    run: Callable[[AnyContext, str], Awaitable[None]]
    description: str = ""  # of one that the user has added

    @property
    def usage(self) -> str:
        return f"{self.name} {self.argument}".strip()

    @property
    def meaning(self) -> str:
        return self.description or help_for(self.name)


def help_for(name: str) -> str:
    return t(f"command.{name[1:].replace(' ', '_')}")


class Table(list[Command[AnyContext]]):
    """A list of slash commands. Called as a decorator, it adds one."""

    def __call__(self, name: str, argument: str = "") -> Callable[[Callable[[AnyContext, str], Awaitable[None]]], None]:
        return lambda handler: self.append(Command(name, argument, handler))


async def run_command(commands: Sequence[Command[AnyContext]], context: AnyContext, text: str) -> None:
    found = find_command(commands, text)
    if not found:
        raise UserError(t("app.unknown_command", text=text.split()[0][:60]))
    command, argument = found
    await command.run(context, argument)


def find_command(commands: Sequence[Command[AnyContext]], text: str) -> tuple[Command[AnyContext], str] | None:
    """The command that was typed, and its argument.

    The longest name that fits wins, and a name of several words takes one more at most, or a TEXT.
    So `/goal stop the flicker` is a goal, and `/goal stop` is not.
    """
    if "\0" in text:  # no name of a file, a branch or a program can hold one
        raise UserError(t("app.nul_in_command"))
    known = sorted(commands, key=lambda each: -len(each.name))
    for each in known:
        if match := re.fullmatch(_pattern_of(each), text.strip(), re.IGNORECASE | re.DOTALL):
            return each, "".join(match.groups(""))
    name = text.split()[0].lower()
    for each in known:
        if each.name == name:
            raise UserError(t("terms.usage", usage=each.usage))
    return None


def _pattern_of(command: Command[AnyContext]) -> str:
    name = r"\s+".join(map(re.escape, command.name.split()))
    if not command.argument:
        return name
    if " " in command.name and "TEXT" not in command.argument:
        return name + r"(?:\s+(\S+))?"
    return name + r"(?:\s+(.*))?"


def one_of(typed: str, names: Sequence[str], command: str) -> str:
    if typed.lower() not in names:
        raise UserError(t("terms.usage", usage=f"{command} {'|'.join(names)}"))
    return typed.lower()
