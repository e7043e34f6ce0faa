"""What a slash command is, and how typed text finds its own."""

import functools
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nexforge.chat.desk import Desk
from nexforge.errors import UserError
from nexforge.plugin import Prompt
from nexforge.text import one_line
from nexforge.threads import run_aside
from nexforge.wording import t

AnyDesk = TypeVar("AnyDesk", bound=Desk, contravariant=True)


@dataclass(frozen=True)
class Command(Generic[AnyDesk]):
    name: str
    argument: str  # as the help shows it
    run: Callable[[AnyDesk, str], Awaitable[None]]
    description: str = ""  # a plugin's own

    @property
    def usage(self) -> str:
        return f"{self.name} {self.argument}".strip()

    @property
    def meaning(self) -> str:
        return self.description or t(f"command.{self.name[1:].replace(' ', '_')}")


class Table(list[Command[AnyDesk]]):
    def __call__(self, name: str, argument: str = "") -> Callable[[Callable[[AnyDesk, str], Awaitable[None]]], None]:
        return lambda handler: self.append(Command(name, argument, handler))


def with_plugins(commands: Sequence[Command[AnyDesk]], desk: Desk) -> list[Command[AnyDesk]]:
    added: list[Command[AnyDesk]] = [
        Command(name, "[TEXT]", functools.partial(_run_plugin, function), one_line(function.__doc__ or name, 80))
        for name, function in desk.chat.extensions.commands.items()
    ]
    return [*commands, *added]


async def run_command(commands: Sequence[Command[AnyDesk]], desk: AnyDesk, text: str) -> None:
    """The longest name that fits wins, and a name of several words takes one more at most.

    So `/goal stop the flicker` is a goal, and `/goal stop` is not.
    """
    known = sorted(with_plugins(commands, desk), key=lambda each: -len(each.name))
    for each in known:
        argument = "" if not each.argument else r"(?:\s+(\S+))?" if " " in each.name else r"(?:\s+(.*))?"
        if match := re.fullmatch(each.name.replace(" ", r"\s+") + argument, text.strip(), re.IGNORECASE | re.DOTALL):
            return await each.run(desk, "".join(match.groups("")))
    name = text.split()[0]
    if misused := next((each for each in known if each.name == name.lower()), None):
        raise UserError(t("terms.usage", usage=misused.usage))
    raise UserError(t("app.unknown_command", text=name[:60]))


def one_of(typed: str, names: Sequence[str], command: str) -> str:
    if typed.lower() not in names:
        raise UserError(t("terms.usage", usage=f"{command} {'|'.join(names)}"))
    return typed.lower()


async def _run_plugin(function: Callable[[str], Any], desk: Desk, argument: str) -> None:
    result = await run_aside(lambda: function(argument))
    if isinstance(result, Prompt):
        await desk.send(result.text)
    elif result is not None:
        desk.show_list("", desk.config.keys.mask(str(result)))
