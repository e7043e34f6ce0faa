"""The part of a `GoalView` that is the same in every face with a chat."""

import asyncio

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_context import CommandContext
from nexforge.chat.goals.news import news_of
from nexforge.chat.goals.session import GoalSession
from nexforge.chat.goals.view import GoalView
from nexforge.display.event_text import line_for
from nexforge.display.figures import APP_COMMAND
from nexforge.events import Event, GoalResult, Notice
from nexforge.goal.service import Goal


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

    def tell_model(self, text: str) -> None:
        self._context.chat.learn(text, self._context.is_working)

    def save_max_rounds(self, max_rounds: int) -> None:
        self._context.toggle("ui", "max_rounds", max_rounds)

    async def tell_model_of_ending(self, goal: Goal, result: GoalResult) -> None:
        if result.archive and result.rounds:
            self.tell_model(await asyncio.to_thread(news_of, goal, result))
