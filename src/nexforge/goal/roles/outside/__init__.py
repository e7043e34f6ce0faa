"""Another program as the developer. The rest of this package is loaded only for a goal that has one."""

import shlex
from typing import TYPE_CHECKING

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.keys import Keys
from nexforge.system.programs import find_program

if TYPE_CHECKING:
    from nexforge.goal.roles.outside.command import Command

OUR_OWN = ("", "nexforge", "nf")


def outside_command(typed: str | None, is_sandboxed: bool = False) -> "Command | None":
    """None for NexForge's own developer."""
    if not typed or typed.strip().lower() in OUR_OWN:
        return None
    from nexforge.goal.roles.outside.command import command_of

    return command_of(typed, is_sandboxed)


def outside_name(typed: str | None) -> str:
    """The program's name. Empty for NexForge's own developer."""
    command = outside_command(typed)
    return command.name if command else ""


def checked_developer(given: str | tuple[str, ...], keys: Keys) -> str:
    """As it is stored. Empty is NexForge's own developer."""
    typed = given if isinstance(given, str) else shlex.join(given)
    if keys.mask(typed) != typed:
        raise UserError(t("outside.key_in_command"))
    if not outside_command(typed):
        return ""
    # A path with a space in it has lost its quotes to the user's shell.
    return shlex.quote(typed) if " " in typed and find_program(typed) else typed.strip()
