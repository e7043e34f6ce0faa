"""The app's slash commands: those about goals, those of every chat, and the one about its looks."""

from nexforge.chat.backlog_commands import backlog_slash_commands
from nexforge.chat.command_table import Table, one_of
from nexforge.chat.commands import CHAT_COMMANDS, LAST_COMMANDS
from nexforge.chat.goal_commands.table import slash_commands
from nexforge.tui.app_context import AppContext

COMMANDS = command = Table[AppContext]([*slash_commands(), *backlog_slash_commands(), *CHAT_COMMANDS])


@command("/theme", "[dark|light]")
async def _theme(context: AppContext, name: str) -> None:
    other = "light" if context.config.settings.ui.theme == "dark" else "dark"
    context.toggle("ui", "theme", one_of(name or other, ["dark", "light"], "/theme"))


command += LAST_COMMANDS
