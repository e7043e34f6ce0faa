"""Slash commands of every face. Adding one is a function, and its line under [command] in the catalogue."""

from nexforge.chat.commands import additions, chats, context, models, modes

CHAT_COMMANDS = [*chats.command, *context.command, *models.command, *modes.command, *additions.command]
