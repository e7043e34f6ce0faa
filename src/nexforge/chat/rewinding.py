"""`/rewind`: back to before an earlier message, in the conversation, the files or both. Nothing is lost by it."""

import asyncio

from nexforge.chat.command_context import CommandContext
from nexforge.chat.file_changes import FileChanges
from nexforge.chat.session import Rewound
from nexforge.errors import UserError
from nexforge.events import Notice
from nexforge.prompts import prompt
from nexforge.providers.messages import UserMessage
from nexforge.snapshots.restoring import restore_as_agent
from nexforge.snapshots.store import Difference
from nexforge.snapshots.taking import watch_nothing
from nexforge.text import listed, one_line
from nexforge.threads import finish_in_thread
from nexforge.wording import t

MAX_NAMED = 20


async def rewind(context: CommandContext) -> None:
    chat, session = context.chat, context.chat.session
    said = [
        (place, each.text) for place, each in enumerate(session.messages) if isinstance(each, UserMessage) and each.text
    ]
    if not said:
        raise UserError(t("session.empty"))
    said.reverse()
    if (picked := await context.pick(t("rewind.title"), [one_line(text, 200) for _, text in said])) is None:
        return
    place, text = said[picked]
    since, later = session.checkpoints.get(place, 0), [each for at, each in session.checkpoints.items() if at >= place]
    try:
        changes, no_files = await asyncio.to_thread(_way_back, chat.changes, since, later), t("rewind.no_files")
    except UserError as error:
        changes, no_files = [], str(error)
    kinds = ["both", "conversation", "files"] if changes else ["conversation"]
    title = t("rewind.what", count=len(changes)) if changes else one_line(no_files, 70)
    if (chosen := await context.pick(title, [t(f"rewind.{kind}") for kind in kinds])) is None:
        return
    kind = kinds[chosen]
    if kind != "conversation" and not await _confirm(context, changes, since):
        return
    context.require_idle()
    if kind != "files":
        _go_back_to(context, place, text)
    if kind != "conversation":
        await _put_back(context, changes, tells_model=kind == "files")
    elif changes:
        chat.learn(prompt("files_kept", names=listed([each.name for each in changes], 50)), is_busy=False)


async def undo_rewind(context: CommandContext) -> None:
    since = context.chat.session.files_before_rewind
    if since is None or not (changes := await asyncio.to_thread(_way_back, context.chat.changes, since, [since])):
        raise UserError(t("rewind.nothing_to_undo"))
    if await _confirm(context, changes, since):
        context.require_idle()
        await _put_back(context, changes, tells_model=True)


def _way_back(record: FileChanges, since: int, needed: list[int]) -> list[Difference]:
    """From the present to what is wanted. A store that was lost and begun again knows only a part of the way."""
    changes = record.since(since)
    if needed and not all(map(record.snapshots.has, needed)):
        raise UserError(t("rewind.record_gone"), "no_snapshots")
    return [Difference(each.name, each.after, each.before) for each in changes]


async def _confirm(context: CommandContext, changes: list[Difference], since: int) -> bool:
    names = [each.name for each in changes]
    by_others = await asyncio.to_thread(context.chat.changes.snapshots.changed_by_others_after_agent, since)
    question = [listed(names, MAX_NAMED)]
    if also_edited := sorted({*names} & {*by_others}):
        question.append(t("rewind.also_edited", names=listed(also_edited, MAX_NAMED)))
    return await context.confirm(t("rewind.confirm"), "\n\n".join([*question, t("rewind.how_to_undo")]))


def _go_back_to(context: CommandContext, place: int, text: str) -> None:
    session = context.chat.session
    title = t("rewind.saved_title", title=session.title)
    context.sessions.copy_of(session, title).release()
    context.chat.keep_only(place)
    context.show_session(session)
    context.refresh()
    context.tell(t("rewind.went_back", title=title))
    context.fill_prompt(text)


async def _put_back(context: CommandContext, changes: list[Difference], tells_model: bool) -> None:
    chat, snapshots = context.chat, context.chat.changes.snapshots
    await asyncio.to_thread(snapshots.take)  # the user may have saved a file while the question was open
    chat.session.store(Rewound(files_before=snapshots.newest))
    restored = await finish_in_thread(restore_as_agent, snapshots, watch_nothing, changes)
    if restored.names:
        context.tell(t("undo.done", names=listed(restored.names, MAX_NAMED)))
    if restored.names and tells_model:
        chat.learn(prompt("files_rewound", names=listed(restored.names, 50)), is_busy=False)
    if left := [*restored.left, *(f"{name} ({why})" for name, why in restored.failed.items())]:
        context.emit(Notice(t("rewind.left", names=listed(left, MAX_NAMED)), "warning"))
