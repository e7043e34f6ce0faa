"""Slash commands of every face. Adding one is a function, and its line under [command] in the catalogue."""

from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Command
from nexforge.chat.commands import additions, changes, chats, context, models, modes

CHAT_COMMANDS = [
    *chats.command,
    *context.command,
    *models.command,
    *modes.command,
    *additions.command,
    *changes.command,
]
# The help lists these last, after a face's own.
LAST_COMMANDS: list[Command[CommandContext]] = [
    Command("/help", "", lambda face, _: face.show_help()),
    Command("/quit", "", lambda face, _: face.quit()),
]
