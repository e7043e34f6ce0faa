"""Commands about the changed files. The work of each is in a module that is loaded when it is first used."""

import asyncio

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Table, one_of

command = Table[CommandContext]()


@command("/diff")
async def _diff(context: CommandContext, _: str) -> None:
    from nexforge.snapshots.diffs import file_diff

    context.require_chat()
    changes = context.chat.changes
    if not (differences := await asyncio.to_thread(changes.since)):
        raise UserError(t("changes.none" if changes.exists else "changes.no_record"))
    await context.show_diff([file_diff(changes.snapshots, each) for each in differences])


@command("/rewind", "[undo]")
async def _rewind(context: CommandContext, typed: str) -> None:
    from nexforge.chat.rewinding import rewind, undo_rewind

    context.require_chat()
    context.require_idle()
    if typed and one_of(typed, ["undo"], "/rewind"):
        await undo_rewind(context)
    else:
        await rewind(context)


@command("/review", "[BRANCH]")
async def _review(context: CommandContext, branch: str) -> None:
    from nexforge.chat.reviewing import review

    context.require_chat()
    await context.keep_busy(lambda: review(context, branch))


@command("/commit", "[HINTS]")
async def _commit(context: CommandContext, hints: str) -> None:
    from nexforge.chat.committing import commit

    context.require_chat()
    await context.keep_busy(lambda: commit(context, hints))


@command("/prove", "[BASE] [--check CMD]")
async def _prove(context: CommandContext, typed: str) -> None:
    from nexforge.chat.proving import prove

    context.require_chat()
    await context.keep_busy(lambda: prove(context, typed))
