"""`/rewind`: back to before an earlier message, in the conversation, the files or both. Nothing is lost by it."""

import asyncio
from dataclasses import dataclass, field

from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import listed, one_line
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.file_changes import FileChanges
from nexforge.chat.session import Rewound
from nexforge.events import Notice
from nexforge.providers.messages import UserMessage
from nexforge.snapshots.rescuing import Rescue, plan_rescue
from nexforge.snapshots.restoring import restore_as_agent, without_rescued
from nexforge.snapshots.store import Difference
from nexforge.snapshots.taking import watch_nothing

MAX_NAMED = 20


@dataclass
class _WayBack:
    """From the present to what is wanted."""

    changes: list[Difference] = field(default_factory=list)
    rescue: Rescue = field(default_factory=Rescue)

    @property
    def names(self) -> list[str]:
        return [*(each.name for each in self.changes), *self.rescue.file_names, *_in_git(self.rescue.git_names)]

    @property
    def deleted(self) -> set[str]:
        return {each.name for each in self.changes if not each.after}


def _in_words(names: list[str], deleted: set[str], wording: str) -> list[str]:
    """A line for those that go back to how they were, and one for those that did not exist then."""
    groups = {
        "restore": [name for name in names if name not in deleted],
        "delete": [name for name in names if name in deleted],
    }
    return [t(f"{wording}_{verb}", names=listed(group, MAX_NAMED)) for verb, group in groups.items() if group]


def _in_git(names: list[str]) -> list[str]:
    return [f"git: {name}" for name in names]


async def rewind(context: CommandContext) -> None:
    chat, session = context.chat, context.chat.session
    said = [
        (place, each.text) for place, each in enumerate(session.messages) if isinstance(each, UserMessage) and each.text
    ]
    if not said:
        raise UserError(t("session.empty"))
    said.reverse()
    picked = await context.pick(t("rewind.title"), [one_line(text, 200) for _, text in said])
    if picked is None:
        return
    place, text = said[picked]
    since, later = session.checkpoints.get(place, 0), [each for at, each in session.checkpoints.items() if at >= place]
    try:
        way, no_files = await asyncio.to_thread(_way_back, chat.changes, since, later), t("rewind.no_files")
    except UserError as error:
        way, no_files = _WayBack(), str(error)
    kinds = ["both", "conversation", "files"] if way.names else ["conversation"]
    title = t("rewind.what", count=len(way.names)) if way.names else one_line(no_files, 70)
    chosen = await context.pick(title, [t(f"rewind.{kind}") for kind in kinds])
    if chosen is None:
        return
    kind = kinds[chosen]
    if kind != "conversation" and not await _confirm(context, way, since):
        return
    context.require_idle()
    if kind != "files":
        _go_back_to(context, place, text)
    if kind != "conversation":
        await _put_back(context, way, tells_model=kind == "files")
    elif way.names:
        chat.learn(prompt("files_kept", names=listed(way.names, 50)), is_busy=False)


async def undo_rewind(context: CommandContext) -> None:
    since = context.chat.session.files_before_rewind
    if since is None or not (way := await asyncio.to_thread(_way_back, context.chat.changes, since, [since])).names:
        raise UserError(t("rewind.nothing_to_undo"))
    if await _confirm(context, way, since):
        context.require_idle()
        await _put_back(context, way, tells_model=True)


def _way_back(record: FileChanges, since: int, needed: list[int]) -> _WayBack:
    """A store that was lost and begun again knows only a part of the way."""
    changes = record.since(since)
    if needed and not all(map(record.snapshots.has, needed)):
        raise UserError(t("rewind.record_gone"), "no_snapshots")
    if not record.exists:
        return _WayBack()
    rescue = plan_rescue(record.snapshots, since)
    backwards = [Difference(each.name, each.after, each.before) for each in changes]
    return _WayBack(without_rescued(backwards, rescue), rescue)


async def _confirm(context: CommandContext, way: _WayBack, since: int) -> bool:
    """It takes out of `way` the files that the user says are their own."""
    snapshots = context.chat.changes.snapshots
    by_others = await asyncio.to_thread(snapshots.changed_by_others_after_agent, since)
    question = _in_words(way.names, way.deleted, "rewind.will")
    if also_edited := sorted({*way.names} & {*by_others, *way.rescue.edited_since}):
        question.append(t("rewind.also_edited", names=listed(also_edited, MAX_NAMED)))
    if not await context.confirm(t("rewind.confirm"), "\n\n".join([*question, t("rewind.how_to_undo")])):
        return False
    doubted = await asyncio.to_thread(snapshots.uncertain_since, since)
    uncertain = [each.name for each in way.changes if each.before and each.name in doubted]
    uncertain += way.rescue.uncertain
    if uncertain:
        question_of_doubt = t("rewind.uncertain", names=listed(uncertain, MAX_NAMED))
        if not await context.confirm(t("rewind.uncertain_title"), question_of_doubt):
            way.changes = [each for each in way.changes if each.name not in uncertain]
            way.rescue.leave_uncertain()
    return True


def _go_back_to(context: CommandContext, place: int, text: str) -> None:
    session = context.chat.session
    title = t("rewind.saved_title", title=session.title)
    context.sessions.copy_of(session, title).release()
    context.chat.keep_only(place)
    context.show_session(session)
    context.refresh()
    context.tell(t("rewind.went_back", title=title))
    context.fill_prompt(text)


async def _put_back(context: CommandContext, way: _WayBack, tells_model: bool) -> None:
    chat, snapshots = context.chat, context.chat.changes.snapshots
    await asyncio.to_thread(snapshots.take)  # the user may have saved a file while the question was open
    chat.session.store(Rewound(files_before=snapshots.newest))
    restored = await finish_in_thread(restore_as_agent, snapshots, watch_nothing, way.changes, way.rescue)
    restored.names += _in_git(restored.git)
    if restored.names:
        context.tell("\n".join(_in_words(restored.names, way.deleted, "rewind.has")))
    if restored.names and tells_model:
        chat.learn(prompt("files_rewound", names=listed(restored.names, 50)), is_busy=False)
    failed = [f"{name} ({why})" for name, why in restored.failed.items()]
    left = [*restored.left, *failed]
    if left:
        context.emit(Notice(t("rewind.left", names=listed(left, MAX_NAMED)), "warning"))
