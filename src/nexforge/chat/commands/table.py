"""What a slash command is, and how typed text finds its own."""

import functools
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nexforge.chat.command_context import CommandContext
from nexforge.errors import UserError
from nexforge.plugin import Prompt
from nexforge.text import one_line
from nexforge.threads import run_in_daemon_thread
from nexforge.wording import t

AnyContext = TypeVar("AnyContext", bound=CommandContext, contravariant=True)


@dataclass(frozen=True)
class Command(Generic[AnyContext]):
    name: str
    argument: str  # as the help shows it
    run: Callable[[AnyContext, str], Awaitable[None]]
    description: str = ""  # a plugin's own

    @property
    def usage(self) -> str:
        return f"{self.name} {self.argument}".strip()

    @property
    def meaning(self) -> str:
        return self.description or t(f"command.{self.name[1:].replace(' ', '_')}")


class Table(list[Command[AnyContext]]):
    def __call__(self, name: str, argument: str = "") -> Callable[[Callable[[AnyContext, str], Awaitable[None]]], None]:
        return lambda handler: self.append(Command(name, argument, handler))


def with_plugins(commands: Sequence[Command[AnyContext]], context: CommandContext) -> list[Command[AnyContext]]:
    added: list[Command[AnyContext]] = [
        Command(name, "[TEXT]", functools.partial(_run_plugin, function), one_line(function.__doc__ or name, 80))
        for name, function in context.chat.extensions.commands.items()
    ]
    return [*commands, *added]


async def run_command(commands: Sequence[Command[AnyContext]], context: AnyContext, text: str) -> None:
    """The longest name that fits wins, and a name of several words takes one more at most.

    So `/goal stop the flicker` is a goal, and `/goal stop` is not.
    """
    known = sorted(with_plugins(commands, context), key=lambda each: -len(each.name))
    for each in known:
        argument = "" if not each.argument else r"(?:\s+(\S+))?" if " " in each.name else r"(?:\s+(.*))?"
        if match := re.fullmatch(each.name.replace(" ", r"\s+") + argument, text.strip(), re.IGNORECASE | re.DOTALL):
            return await each.run(context, "".join(match.groups("")))
    name = text.split()[0]
    if misused := next((each for each in known if each.name == name.lower()), None):
        raise UserError(t("terms.usage", usage=misused.usage))
    raise UserError(t("app.unknown_command", text=name[:60]))


def one_of(typed: str, names: Sequence[str], command: str) -> str:
    if typed.lower() not in names:
        raise UserError(t("terms.usage", usage=f"{command} {'|'.join(names)}"))
    return typed.lower()


async def _run_plugin(function: Callable[[str], Any], context: CommandContext, argument: str) -> None:
    result = await run_in_daemon_thread(lambda: function(argument))
    if isinstance(result, Prompt):
        await context.send(result.text)
    elif result is not None:
        context.show_list("", context.config.keys.mask(str(result)))
