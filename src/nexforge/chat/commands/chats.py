"""Commands about the chat itself: starting, finding, naming, exporting and undoing."""

import itertools

from nexforge.chat.commands.table import Command, Table
from nexforge.chat.desk import Desk
from nexforge.chat.export import as_markdown
from nexforge.chat.session import Session
from nexforge.config.places import typed_path
from nexforge.errors import UserError
from nexforge.events import Notice
from nexforge.text import listed
from nexforge.threads import run_aside
from nexforge.wording import t

command = Table[Desk]()


async def _new(desk: Desk, _: str) -> None:
    await desk.switch_to(None)


command += [Command("/new", "", _new), Command("/clear", "", _new)]


@command("/sessions", "[WORDS]")
async def _sessions(desk: Desk, query: str) -> None:
    await desk.browse_sessions(query)


@command("/rename", "TITLE")
async def _rename(desk: Desk, title: str) -> None:
    if not title:
        raise UserError(t("terms.usage", usage="/rename TITLE"))
    rename(desk, desk.chat.session.id, title)
    desk.tell(t("session.renamed", title=desk.chat.session.title))


@command("/delete")
async def _delete(desk: Desk, _: str) -> None:
    await delete(desk, desk.chat.session.id, desk.chat.session.title)


@command("/export", "[FILE]")
async def _export(desk: Desk, name: str) -> None:
    export(desk, desk.chat.session, name)


@command("/copy")
async def _copy(desk: Desk, _: str) -> None:
    import pyperclip

    if not (answer := desk.chat.last_answer):
        raise UserError(t("session.no_answer"))
    desk.copy_by_terminal(answer)  # the only way over SSH, but not every terminal obeys
    try:
        await run_aside(lambda: pyperclip.copy(answer))
    except (pyperclip.PyperclipException, OSError):
        desk.tell(t("session.copied_by_terminal"))
    else:
        desk.tell(t("session.answer_copied"))


@command("/undo")
async def _undo(desk: Desk, _: str) -> None:
    desk.require_chat()
    desk.require_idle()
    if not (undone := desk.chat.undo()):
        raise UserError(t("undo.nothing"))
    if undone.restored:
        desk.tell(t("undo.done", names=listed(undone.restored, 20)))
    if undone.left:
        desk.emit(Notice(t("undo.left", names=listed(undone.left, 20), path=undone.kept_in), "warning"))


def rename(desk: Desk, session_id: str, title: str) -> None:
    is_open = session_id == desk.chat.session.id
    desk.shelf.rename(desk.chat.session if is_open else session_id, desk.config.keys.mask(title))


async def delete(desk: Desk, session_id: str, title: str) -> None:
    if await desk.confirm(t("session.delete"), t("session.delete_question", title=title)):
        if session_id == desk.chat.session.id:
            await desk.switch_to(None)
        desk.shelf.delete(session_id)
        desk.tell(t("session.deleted", title=title))


def export(desk: Desk, session: Session, name: str = "") -> None:
    """Never over an existing file."""
    if not session.messages:
        raise UserError(t("session.empty"))
    project = desk.config.places.project
    path = project / typed_path(name.strip("\"'"))
    if path.is_dir():
        names = (path / f"chat-{session.id[:15]}{f'-{n}' * (n > 1)}.md" for n in itertools.count(1))
        path = next(each for each in names if not each.exists())
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(as_markdown(session))
    except OSError as error:
        raise UserError(t("file.unwritable", path=path, error=error.strerror)) from None
    desk.tell(t("session.exported", path=path.relative_to(project) if path.is_relative_to(project) else path))
