"""The slash commands of an editor's thread: those of every chat, and the ones about goals."""

import asyncio
import dataclasses
import functools

from nexforge.acp.editor_chat import EditorChat
from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_table import Command, Table
from nexforge.chat.commands import CHAT_COMMANDS, LAST_COMMANDS
from nexforge.chat.goal_steps import carry_out, clean_archives, roll_back
from nexforge.commands import NEXT_STEPS, TERM_ARGUMENTS, Pause, SetLimit, SetTerm, SkipTurn, Stop
from nexforge.display.figures import APP_COMMAND, describe_archives, parse_count
from nexforge.display.goal_text import goal_table, status_lines

COMMANDS = command = Table[EditorChat]()

_REFUSALS = {"/key": "editor.no_keys_here"} | dict.fromkeys(("/new", "/clear", "/delete"), "editor.own_threads")
_WORK_ON_THE_DISK = ("/undo", "/rewind", "/diff", "/review", "/commit", "/prove")


@command("/goal", "TEXT")
async def _goal(context: EditorChat, text: str) -> None:
    if not text:
        raise UserError(t("editor.goal_usage"))
    await context.goal.start(context.typed.for_goal(text))


@command("/goal status")
async def _status(context: EditorChat, _: str) -> None:
    if not context.goal.goals.open_goals():
        return context.tell(t("goal.none"))
    goal = context.goal.attached or context.goal.only_one(context.goal.goals.choose)
    return context.tell("\n".join(status_lines(await asyncio.to_thread(goal.summary), APP_COMMAND)))


@command("/goal list")
async def _list(context: EditorChat, _: str) -> None:
    if not (summaries := await asyncio.to_thread(context.goal.goals.summaries)):
        return context.tell(t("away.no_goals"))
    context.show_list(t("app.goals"), goal_table(summaries))
    return context.tell(t("editor.how_to_attach"))


@command("/goal attach", "[ID]")
async def _attach(context: EditorChat, goal_id: str) -> None:
    driver = context.goal
    own = None if goal_id else driver.attached
    driver.attach(own or driver.only_one(lambda: driver.goals.choose(goal_id or None)))


@command("/goal detach")
async def _detach(context: EditorChat, _: str) -> None:
    context.goal.detach()
    context.tell(t("editor.detached"))


@command("/goal pause")
async def _pause(context: EditorChat, _: str) -> None:
    await context.goal.halt(Pause())


@command("/goal resume")
async def _resume(context: EditorChat, _: str) -> None:
    await context.goal.resume()


@command("/goal skip")
async def _skip(context: EditorChat, _: str) -> None:
    if not (context.goal.attached and context.goal.attached.has_worker):
        raise UserError(t("app.no_turn_running"))
    await context.goal.attached.send(SkipTurn())


@command("/goal stop")
async def _stop(context: EditorChat, _: str) -> None:
    await context.goal.halt(Stop())


@command("/goal archive")
async def _archive(context: EditorChat, _: str) -> None:
    context.show_list(t("archive.title"), describe_archives(context.goal.goals.archives()))


@command("/goal archive clean", "[N]")
async def _clean(context: EditorChat, count: str) -> None:
    if await clean_archives(context, context.goal.goals, parse_count(count or "0")):
        context.goal.forget()


@command("/goal diff", "[N]")
async def _diff(context: EditorChat, number: str) -> None:
    diff = await asyncio.to_thread(context.goal.meant().diff, parse_count(number) if number else None)
    if not diff.files:
        context.tell(t("editor.no_changes"))
    await context.show_diff(diff.files)


async def _next_step(step: str, context: EditorChat, _: str) -> None:
    goal = context.goal.meant()
    if not await carry_out(context, goal, step):
        context.tell(t("next.declined"))
    elif step == "discard" and goal.is_in_worktree:
        context.goal.forget()


command += [Command(f"/goal {step}", "", functools.partial(_next_step, step)) for step in NEXT_STEPS]


@command("/goal continue", "TEXT")
async def _continue(context: EditorChat, text: str) -> None:
    if not text:
        raise UserError(t("terms.usage", usage="/goal continue TEXT"))
    await context.goal.start(context.typed.for_goal(text), follows=context.goal.meant())


@command("/goal rollback", "N")
async def _rollback(context: EditorChat, target: str) -> None:
    await roll_back(context, context.goal.meant, target)


async def _set_term(name: str, context: EditorChat, argument: str) -> None:
    await context.goal.change(SetTerm(name, argument))


@command("/max", "N")
async def _max(context: EditorChat, count: str) -> None:
    max_rounds = 0 if count == "∞" else parse_count(count)
    if context.goal.attached:
        await context.goal.change(SetLimit(max_rounds=max_rounds))
    else:
        context.goal.max_rounds = max_rounds
    context.toggle("ui", "max_rounds", max_rounds)
    context.tell(t("app.max_rounds", max=max_rounds or "∞"))


def _fitted(shared: Command[EditorChat]) -> Command[EditorChat]:
    async def run(context: EditorChat, argument: str) -> None:
        if shared.name in _REFUSALS:
            raise UserError(t(_REFUSALS[shared.name]))
        if shared.name in _WORK_ON_THE_DISK and not context.goal.attached:
            await context.warn_of_unsaved()
        await shared.run(context, argument)

    return dataclasses.replace(shared, run=run)


command += [_fitted(each) for each in CHAT_COMMANDS]
command += [Command(f"/{name}", usage, functools.partial(_set_term, name)) for name, usage in TERM_ARGUMENTS.items()]
command += LAST_COMMANDS
