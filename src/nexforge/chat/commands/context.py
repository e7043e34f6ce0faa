"""Commands about the model's context: what is in it, and handing the work over to a fresh one or to a later chat."""

import asyncio

from nexforge.base.prompts import prompt
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Table
from nexforge.chat.handoffs import load_handoff
from nexforge.chat.session import Titled
from nexforge.providers.messages import UserMessage

command = Table[CommandContext]()


@command("/compact", "[FOCUS]")
async def _compact(context: CommandContext, focus: str) -> None:
    context.require_chat()
    await context.keep_busy(lambda: context.chat.compact(focus))


@command("/context")
async def _context(context: CommandContext, _: str) -> None:
    from nexforge.chat.context_report import context_lines

    context.require_chat()
    context.show_list(t("loaded.title"), "\n".join(context_lines(context.chat)))


@command("/init", "[HINTS]")
async def _init(context: CommandContext, hints: str) -> None:
    context.require_chat()
    await context.send(f"/init {hints}".strip())


@command("/pause-work", "[FOCUS]")
async def _pause_work(context: CommandContext, focus: str) -> None:
    async def write() -> None:
        context.tell(t("context.paused", path=await context.chat.pause_work(focus)))

    context.require_chat()
    await context.keep_busy(write)


@command("/resume-work", "[FILE]")
async def _resume_work(context: CommandContext, name: str) -> None:
    """The file does not go through `send`, where a mention in it would attach a file."""
    context.require_chat()
    context.require_idle()
    name, notes = await asyncio.to_thread(load_handoff, context.chat.workspace, name)
    await context.switch_to(None)
    context.chat.session.store(Titled(t("context.resumed_title", name=name.rpartition("/")[2])))
    context.chat.session.add(UserMessage(prompt("context/resume", notes=notes)))
    context.show_list(name, notes)
    await context.send(t("context.go_on"))
