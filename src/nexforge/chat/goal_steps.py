"""What a user can do with a goal's work from a chat, in the app or in an editor."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.goal_news import news_of
from nexforge.commands import NEXT_STEPS, NextStep, Rollback
from nexforge.display.event_text import line_for
from nexforge.display.figures import cleaning_question
from nexforge.events import Event, FilesRolledBack, GoalResult, Notice
from nexforge.goal.service import Goal, Goals


async def carry_out(context: CommandContext, goal: Goal, step: str) -> bool:
    """`step` is one of `NEXT_STEPS`. False if the user declines."""

    def show_progress(event: Event) -> None:
        if line := line_for(event):
            context.tell(line.strip())

    command, title = NEXT_STEPS[step], t(f"next.title_{step}")
    question = await goal.question_for(command)
    if question and not await context.confirm(title, question):
        return False
    command = replace(command, with_uncertain=await _counts_uncertain_files(context, title, goal, command))
    try:
        answer = await goal.send(command, show_progress)
    except UserError as error:
        if error.cause != "checks_fail":
            raise
        if not await context.confirm(title, f"{error}\n\n{t('next.force_question')}"):
            context.emit(Notice(str(error), "error"))
            return False
        answer = await goal.send(replace(command, even_if_failing=True), show_progress)
    if isinstance(answer, Notice):
        context.show_list(title, answer.text)
        context.chat.learn(f"The user ran `/goal {step}`: {answer.text}", context.is_working)
    return True


async def roll_back(context: CommandContext, choose_goal: Callable[[], Goal], target: str) -> None:
    if not target:
        raise UserError(t("terms.usage", usage="/goal rollback N"))
    goal = choose_goal()
    if await context.confirm(t("page.rollback"), await goal.rollback_question(target, may_pause_worker=True)):
        with_uncertain = await _counts_uncertain_files(context, t("page.rollback"), goal, Rollback(target))
        answer = await goal.send(Rollback(target, with_uncertain))
        if isinstance(answer, FilesRolledBack):
            context.show_list(t("page.rollback"), answer.text)


async def _counts_uncertain_files(
    context: CommandContext, title: str, goal: Goal, command: NextStep | Rollback
) -> bool:
    question = await goal.question_of_doubt(command)
    return bool(question) and await context.confirm(title, question)


async def clean_archives(context: CommandContext, goals: Goals, keep: int) -> bool:
    """Whether the user agreed to delete any."""
    archives = goals.archives()
    to_remove = archives[keep:]
    is_agreed = bool(to_remove) and await context.confirm(t("archive.title"), cleaning_question(archives, keep))
    if is_agreed:
        for why_kept in await asyncio.to_thread(goals.delete_archives, to_remove):
            context.emit(Notice(why_kept, "warning"))
    left = len(goals.archives())
    context.tell(t("archive.deleted", count=len(archives) - left, left=left))
    return is_agreed


async def tell_model_of_ending(context: CommandContext, goal: Goal, result: GoalResult) -> None:
    if result.archive and result.rounds:
        context.chat.learn(await asyncio.to_thread(news_of, goal, result), context.is_working)
