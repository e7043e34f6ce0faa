"""Commands about the chat itself: starting, finding, naming, exporting and undoing."""

import contextlib

from nexforge.base.errors import UserError
from nexforge.base.text import listed, number_suffixes
from nexforge.base.threads import run_in_daemon_thread
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.command_table import Command, Table
from nexforge.chat.export import markdown_of_chat
from nexforge.chat.session import Session
from nexforge.config.places import typed_path
from nexforge.events import Notice
from nexforge.system.write_log import current_log

command = Table[CommandContext]()


async def _new(context: CommandContext, _: str) -> None:
    await context.switch_to(None)


command += [Command("/new", "", _new), Command("/clear", "", _new)]


@command("/sessions", "[WORDS]")
async def _sessions(context: CommandContext, query: str) -> None:
    await context.browse_sessions(query)


@command("/rename", "TITLE")
async def _rename(context: CommandContext, title: str) -> None:
    if not title:
        raise UserError(t("terms.usage", usage="/rename TITLE"))
    rename(context, context.chat.session.id, title)
    context.tell(t("session.renamed", title=context.chat.session.title))


@command("/delete")
async def _delete(context: CommandContext, _: str) -> None:
    await delete(context, context.chat.session.id, context.chat.session.title)


@command("/export", "[FILE]")
async def _export(context: CommandContext, name: str) -> None:
    export(context, context.chat.session, name)


@command("/copy")
async def _copy(context: CommandContext, _: str) -> None:
    import pyperclip

    if not (answer := context.chat.last_answer):
        raise UserError(t("session.no_answer"))
    context.copy_by_terminal(answer)  # the only way over SSH, but not every terminal obeys
    try:
        await run_in_daemon_thread(lambda: pyperclip.copy(answer))
    except (pyperclip.PyperclipException, OSError):
        context.tell(t("session.copied_by_terminal"))
    else:
        context.tell(t("session.answer_copied"))


@command("/undo")
async def _undo(context: CommandContext, _: str) -> None:
    context.require_chat()
    context.require_idle()
    changes = context.chat.changes
    async with changes.writing() if changes.exists else contextlib.nullcontext():
        if log := current_log.get():
            log.note_sole_writer()
        undone = context.chat.undo()
    if not undone:
        raise UserError(t("undo.nothing"))
    if undone.restored:
        context.tell(t("undo.done", names=listed(undone.restored, 20)))
    if undone.left:
        context.emit(Notice(t("undo.left", names=listed(undone.left, 20), path=undone.kept_in), "warning"))


def rename(context: CommandContext, session_id: str, title: str) -> None:
    is_open = session_id == context.chat.session.id
    context.sessions.rename(context.chat.session if is_open else session_id, context.config.keys.mask(title))


async def delete(context: CommandContext, session_id: str, title: str) -> None:
    if await context.confirm(t("session.delete"), t("session.delete_question", title=title)):
        if session_id == context.chat.session.id:
            await context.switch_to(None)
        context.sessions.delete(session_id)
        context.tell(t("session.deleted", title=title))


def export(context: CommandContext, session: Session, name: str = "") -> None:
    """Never over an existing file."""
    if not session.messages:
        raise UserError(t("session.empty"))
    project = context.config.places.project
    path = project / typed_path(name.strip("\"'"))
    try:
        if path.is_dir():
            names = (path / f"chat-{session.id[:15]}{suffix}.md" for suffix in number_suffixes("-"))
            path = next(each for each in names if not each.exists())
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(markdown_of_chat(session))
    except OSError as error:
        raise UserError(t("file.unwritable", path=path, error=error.strerror), "unwritable") from None
    shown = path.relative_to(project) if path.is_relative_to(project) else path
    context.tell(t("session.exported", path=shown))
