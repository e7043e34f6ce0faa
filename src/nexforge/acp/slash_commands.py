"""The slash commands of an editor's thread: those about goals, and those of every chat as they fit an editor."""

import dataclasses

from nexforge.acp.editor_chat import EditorChat
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.backlog_commands import backlog_slash_commands
from nexforge.chat.command_table import Command
from nexforge.chat.commands import CHAT_COMMANDS, LAST_COMMANDS
from nexforge.chat.goal_commands.table import slash_commands

_REFUSALS = {"/key": "editor.no_keys_here"} | dict.fromkeys(("/new", "/clear", "/delete"), "editor.own_threads")
_WORK_ON_THE_DISK = ("/undo", "/rewind", "/diff", "/review", "/commit", "/prove")


def _fitted(shared: Command[EditorChat]) -> Command[EditorChat]:
    async def run(context: EditorChat, argument: str) -> None:
        if shared.name in _REFUSALS:
            raise UserError(t(_REFUSALS[shared.name]))
        if shared.name in _WORK_ON_THE_DISK and not context.goal.attached:
            await context.warn_of_unsaved()
        await shared.run(context, argument)

    return dataclasses.replace(shared, run=run)


COMMANDS: list[Command[EditorChat]] = [
    *slash_commands(),
    *backlog_slash_commands(),
    *map(_fitted, CHAT_COMMANDS),
    *LAST_COMMANDS,
]
