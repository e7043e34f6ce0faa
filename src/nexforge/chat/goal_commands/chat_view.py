"""The part of a `GoalView` that is the same in every face with a chat."""

import asyncio
import contextlib

from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import clip, fenced, listed
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.goal_commands.session import GoalSession
from nexforge.chat.goal_commands.view import GoalView
from nexforge.display.event_text import line_for
from nexforge.display.figures import APP_COMMAND
from nexforge.events import Event, GoalResult, Notice
from nexforge.goal.service import Goal

MAX_TEXT_CHARACTERS = 2000  # of the goal, and of the report
MAX_FILES = 40


class ChatGoalView(GoalView):
    """A view that shows and asks through its chat."""

    command_name = APP_COMMAND

    def __init__(self, context: CommandContext) -> None:
        self._context = context
        self.session = GoalSession(self, context.config.settings.ui.max_rounds)

    def emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._context.emit(event)
        elif line := line_for(event):
            self._context.tell(line.strip())

    def tell(self, text: str) -> None:
        self._context.tell(text)

    def show_list(self, title: str, text: str) -> None:
        self._context.show_list(title, text)

    async def confirm(self, title: str, question: str) -> bool:
        return await self._context.confirm(title, question)

    async def delivers_failing_work(self, title: str, refusal: UserError) -> bool:
        if await self.confirm(title, f"{refusal}\n\n{t('next.force_question')}"):
            return True
        self._context.emit(Notice(str(refusal), "error"))
        return False

    async def resolves_conflict(self, title: str, refusal: UserError) -> bool:
        if await self.confirm(title, f"{refusal}\n\n{t('next.resolve_question')}"):
            return True
        self._context.emit(Notice(str(refusal), "error"))
        return False

    async def confirm_wide(self, title: str, question: str) -> bool:
        return await self._context.confirm(title, question, is_wide=True)

    def tell_model(self, text: str) -> None:
        self._context.chat.learn(text, self._context.is_working)

    def save_max_rounds(self, max_rounds: int) -> None:
        self._context.toggle("ui", "max_rounds", max_rounds)

    async def tell_model_of_ending(self, goal: Goal, result: GoalResult) -> None:
        if result.archive and result.rounds:
            self.tell_model(await asyncio.to_thread(_news_of, goal, result))


def _news_of(goal: Goal, result: GoalResult) -> str:
    """What the chat's model is told of a goal that has ended. Blocking."""
    names: list[str] = []
    with contextlib.suppress(UserError):  # its snapshots are gone
        names = [file.name for file in goal.diff().files]
    return prompt(
        "goal_ended",
        goal=fenced(clip(goal.text, MAX_TEXT_CHARACTERS)),
        ending=f"{result.status}, proof: {result.proof}. {result.reason} Its receipt is in {result.archive}.",
        where=f"Changed on the git branch {result.branch}, not in the checkout" if result.branch else "Changed",
        files=listed(names, MAX_FILES) or "no files",
        report=fenced(clip(goal.report, MAX_TEXT_CHARACTERS) or "(none)"),
    )
